//! What holds for any text that a stranger gives as a client's id, metadata document or redirect URI.

use serde_json::Value;
use url::Url;

use super::client::{Client, plain_name};
use super::documents::{read, url_of};
use super::redirects::{Destination, matches, without_port};
use super::registration::{decode, encode};

const DOCUMENT_URL: &str = "https://app.example/client.json";

/// The input is an id. It is also a name, and a redirect URI on a second line, to register with.
pub fn client_id(input: &str) {
    if let Some(url) = url_of(input) {
        assert!(url.as_str() == input && !url.authority().contains('@') && decode(input).is_none());
        assert!(!input.contains('#') && !url.path().split('/').any(|segment| matches!(segment, "." | "..")));
    }
    if let Some(client) = decode(input) {
        assert_has_plain_name(&client);
    }

    let (name, uri) = input.split_once('\n').unwrap_or((input, "http://localhost/"));
    if without_port(uri).is_none() {
        return;
    }
    let id = encode(&plain_name(Some(name)), &[uri]);
    let Some(client) = decode(&id) else { return assert!(id.len() > 1024, "{id}") };
    assert_eq!((&client.name, &client.redirect_uris), (&plain_name(Some(name)), &vec![uri.to_owned()]));
    assert!(decode(&id[..input.len() % id.len()]).is_none());
}

/// The input is the document at `https://app.example/client.json`.
pub fn client_document(input: &str) {
    let Ok(url) = Url::parse(DOCUMENT_URL) else { return };
    let Ok(client) = read(&url, input.as_bytes()) else { return };
    let document: Value = serde_json::from_str(input).unwrap_or_default();
    assert!(document["client_id"] == DOCUMENT_URL && client.id == DOCUMENT_URL && document["client_secret"].is_null());
    assert_has_plain_name(&client);
}

/// The input is a registered URI, and on a second line the one that is asked for.
pub fn redirect_uri(input: &str) {
    let (registered, asked) = input.split_once('\n').unwrap_or((input, input));
    assert_eq!(matches(registered, asked), matches(asked, registered));
    let destination = Destination::of(asked);
    if without_port(asked).is_some() {
        let is_loopback = |url: Url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        assert!(Url::parse(asked).is_ok_and(is_loopback) && destination.is_local, "{asked}");
    }
    if registered != asked && matches(registered, asked) {
        let but_for_port = |uri: &str| {
            let mut url = Url::parse(uri).ok()?;
            url.set_port(None).ok().map(|()| url)
        };
        assert!(without_port(asked).is_some());
        assert_eq!(but_for_port(registered), but_for_port(asked));
    }
}

fn assert_has_plain_name(client: &Client) {
    let name = &client.name;
    assert!((1..=80).contains(&name.chars().count()) && !name.contains(char::is_control), "{name:?}");
    assert_eq!(&plain_name(Some(name)), name);
}
