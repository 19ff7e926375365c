//! Which sources share one copy of their spec in the database.

use toolgate_core::crypto::digest;
use url::Url;

use super::context::SourceContext;
use crate::config::{FetchSettings, HttpSettings};
use crate::load::constants::DatabaseUse;
use crate::load::feeds::SpecCopy;
use crate::store::database::ServerRef;

/// `None` without a database, and for the commands that are to report what the spec's host says now.
pub fn spec_copy<'a>(
    urls: impl Iterator<Item = &'a Url>,
    fetch: &FetchSettings<'_>,
    http: &HttpSettings<'_>,
    context: &SourceContext<'_>,
) -> Option<SpecCopy> {
    let (headers, tls, proxy) = (fetch.headers, http.tls, http.proxy);
    let is_plain = headers.is_empty() && tls.is_none() && proxy.is_none();
    let owner = owner(context);
    // These say where the secrets are and not what they are, so the copy outlasts their rotation.
    let folder = context.folder.strip_prefix(context.main_folder).unwrap_or(context.folder);
    let access = if is_plain { String::new() } else { format!("{:?}", (&owner, folder, headers, tls, proxy)) };
    let urls = urls.map(|url| url.as_str().as_bytes());
    let parts: Vec<&[u8]> = [b"spec", access.as_bytes()].into_iter().chain(urls).collect();
    copy(&parts, owner, context)
}

/// Like [`spec_copy`], for a schema that comes by introspection. It is one server's, as it may depend on the credential.
pub fn introspection_copy(urls: &[&Url], context: &SourceContext<'_>) -> Option<SpecCopy> {
    let owner = context.definition.origin.server_ref(context.definition.id.clone());
    let access = format!("{owner:?}");
    let urls = urls.iter().map(|url| url.as_str().as_bytes());
    let parts: Vec<&[u8]> = [b"introspection", access.as_bytes()].into_iter().chain(urls).collect();
    copy(&parts, owner, context)
}

fn copy(identity: &[&[u8]], owner: ServerRef, context: &SourceContext<'_>) -> Option<SpecCopy> {
    if !context.settings.has_database || context.constants.database != DatabaseUse::Followed {
        return None;
    }
    Some(SpecCopy::new(digest(identity), owner, context.settings.directory.clone()))
}

/// Who has the secrets that the source names. The id is empty unless they are one tenant's.
fn owner(context: &SourceContext<'_>) -> ServerRef {
    let definition = context.definition;
    match &definition.filling {
        Some(filling) if filling.template.shares_tools() => ServerRef::in_files("".into()),
        Some(_) => definition.origin.server_ref(definition.id.clone()),
        None => definition.origin.server_ref("".into()),
    }
}
