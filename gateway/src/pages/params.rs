//! The parameters of a query or a form.

use foldhash::HashMap;
use http::Method;

use super::reply::Request;

#[derive(Default)]
pub struct Params(HashMap<String, String>);

/// Two readers might each take another of the values.
#[derive(Debug, thiserror::Error)]
#[error("The parameter `{0}` is given twice")]
pub struct RepeatedParam(String);

impl Params {
    /// One without a value counts as absent (RFC 6749, section 3.1).
    pub fn parse(encoded: &[u8]) -> Result<Self, RepeatedParam> {
        let mut params = Self::default();
        for (name, value) in form_urlencoded::parse(encoded).filter(|(_, value)| !value.is_empty()) {
            // Some clients add a `resource` that their endpoint's URL has already.
            if params.0.insert(name.to_string(), value.to_string()).is_some_and(|earlier| earlier != value) {
                return Err(RepeatedParam(toolgate_core::json::excerpt(&name, 40).into_owned()));
            }
        }
        Ok(params)
    }

    /// Those of the form in a POST, and else of the query.
    pub fn of(request: &Request) -> Result<Self, RepeatedParam> {
        if request.method() == Method::POST {
            return Self::parse(request.body());
        }
        Self::parse(request.uri().query().unwrap_or_default().as_bytes())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }
}
