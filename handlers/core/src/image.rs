//! The images that models take. A model's API refuses any other, or a wrong label, and with it the whole conversation.

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use memchr::memmem;
use serde_json::Value;

use crate::json::{JsonText, push_string};

const TYPES: [&str; 5] = ["image/png", "image/jpeg", "image/jpg", "image/gif", "image/webp"];
const UNKNOWN_TYPE: &str = "application/octet-stream";
/// So many characters of base64 hold the twelve bytes that tell a type.
const SIGNATURE_CHARACTERS: usize = 16;

type Members = IndexMap<String, JsonText>;

/// The media type of a PNG, JPEG, GIF or WebP, by its first bytes.
pub fn type_of(data: &[u8]) -> Option<&'static str> {
    match data {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// The media type for a resource. Clients make an image of one that is labelled so, and that label must be true.
pub fn true_label<'a>(stated: &'a str, data: &[u8]) -> &'a str {
    let essence = stated.split(';').next().unwrap_or_default().trim();
    if TYPES.iter().any(|known| known.eq_ignore_ascii_case(essence)) {
        type_of(data).unwrap_or(UNKNOWN_TYPE)
    } else {
        stated
    }
}

/// What to send in place of another server's content block, if that is or claims to be an image that a model refuses.
/// Such an image becomes a resource at `uri`.
pub fn corrected_block(block: &JsonText, uri: &str) -> Option<JsonText> {
    memmem::find(block.bytes(), b"image")?;
    let mut members = block.members()?;
    match text_of(&members, "type")?.as_str() {
        "image" => {
            let stated = text_of(&members, "mimeType").unwrap_or_else(|| UNKNOWN_TYPE.to_owned());
            let start = first_bytes(members.get("data")?);
            match type_of(&start) {
                Some(media_type) if media_type == stated => return None,
                Some(media_type) => set_text(&mut members, "mimeType", media_type),
                None => {
                    let mut resource = Members::from([("blob".to_owned(), members.shift_remove("data")?)]);
                    set_text(&mut resource, "uri", uri);
                    set_text(&mut resource, "mimeType", true_label(&stated, &start));
                    members.shift_remove("mimeType");
                    set_text(&mut members, "type", "resource");
                    members.insert("resource".to_owned(), object_of(&resource));
                }
            }
        }
        "resource" => {
            let mut resource = members.get("resource")?.members()?;
            let stated = text_of(&resource, "mimeType")?;
            let label = true_label(&stated, &first_bytes(resource.get("blob")?));
            if label == stated {
                return None;
            }
            set_text(&mut resource, "mimeType", label);
            members.insert("resource".to_owned(), object_of(&resource));
        }
        _ => return None,
    }
    Some(object_of(&members))
}

/// The start of what a JSON string holds in base64. PHP escapes each `/` in it, and .NET each `+`.
fn first_bytes(string: &JsonText) -> Vec<u8> {
    let start = string.bytes().iter().skip(1).take_while(|byte| **byte != b'"').take(SIGNATURE_CHARACTERS * 6);
    let start: String = start.map(|byte| char::from(*byte)).collect();
    let start = start.replace(r"\/", "/").replace(r"\u002B", "+").replace(r"\u002b", "+").replace(r"\u003d", "=");
    BASE64_STANDARD.decode(start.get(..SIGNATURE_CHARACTERS).unwrap_or(&start)).unwrap_or_default()
}

fn text_of(members: &Members, key: &str) -> Option<String> {
    serde_json::from_slice(members.get(key)?.bytes()).ok()
}

fn set_text(members: &mut Members, key: &str, text: &str) {
    members.insert(key.to_owned(), JsonText::from(&Value::from(text)));
}

fn object_of(members: &Members) -> JsonText {
    let mut text = vec![b'{'];
    for (key, value) in members {
        if text.len() > 1 {
            text.push(b',');
        }
        push_string(&mut text, key);
        text.push(b':');
        text.extend_from_slice(value.bytes());
    }
    text.push(b'}');
    JsonText::written(text)
}
