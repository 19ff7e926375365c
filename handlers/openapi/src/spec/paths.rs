//! Finding a spec's operations without parsing them, so that too many or too much is refused before any is lowered.

use http::Method;
use toolgate_core::json::excerpt;
use toolgate_core::settings::ConfigError;

use super::{Documents, Place};

const MOST_OPERATIONS: usize = 50_000;
/// Each operation keeps several copies of its path, and few servers would take a longer one.
const LONGEST_PATH: usize = 2048;
const METHODS: [&str; 9] = ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];

/// Where an operation stands, and what it shares with the others of its path.
pub(super) struct Found {
    pub method: Method,
    pub path: String,
    pub place: Place,
    pub shared_parameters: Option<Place>,
    pub shared_servers: Option<Place>,
}

/// Each operation, or why it is skipped.
pub(super) fn operations(documents: &mut Documents<'_>) -> Result<Vec<Result<Found, String>>, ConfigError> {
    let mut all = Vec::new();
    let paths = documents.member_places(&Place::default().child("paths"))?;
    for (path, place) in paths.iter().filter(|(path, _)| !path.starts_with("x-")) {
        match of_path(documents, path, place) {
            Ok(operations) => all.extend(operations),
            Err(why) => all.push(Err(format!("{}: {why}", excerpt(path, 200)))),
        }
        documents.check_usable()?;
        if all.len() > MOST_OPERATIONS {
            return Err(ConfigError::new(format!("the spec has over {MOST_OPERATIONS} operations")));
        }
    }
    let parts = all.iter().flatten().flat_map(|found| {
        [Some(&found.place), found.shared_parameters.as_ref(), found.shared_servers.as_ref()].into_iter().flatten()
    });
    documents.check_room_for(parts)?;
    Ok(all)
}

fn of_path(documents: &mut Documents<'_>, path: &str, place: &Place) -> Result<Vec<Result<Found, String>>, String> {
    if path.len() > LONGEST_PATH {
        return Err(format!("the path is longer than {LONGEST_PATH} bytes"));
    }
    let members = documents.member_places(place)?;
    let additional = members.get("additionalOperations").map(|place| documents.member_places(place));
    let additional = additional.transpose()?.unwrap_or_default();
    let found = |method: Method, place: &Place| Found {
        method,
        path: path.to_owned(),
        place: place.clone(),
        shared_parameters: members.get("parameters").cloned(),
        shared_servers: members.get("servers").cloned(),
    };
    let usual = members.iter().filter_map(|(name, place)| Some(Ok(found(method_of(name)?, place))));
    let additional = additional.iter().map(|(name, place)| match name.parse::<Method>() {
        Ok(method) if method != Method::CONNECT => Ok(found(method, place)),
        _ => Err(format!("{name} {path}: this method cannot be sent")),
    });
    Ok(usual.chain(additional).take(MOST_OPERATIONS + 1).collect())
}

pub(super) fn method_of(key: &str) -> Option<Method> {
    let known = METHODS.iter().find(|method| method.eq_ignore_ascii_case(key))?;
    known.to_ascii_uppercase().parse().ok()
}
