//! Redacting each kind of content that a tool's result can hold.

use serde_json::Value;
use toolgate_core::json::JsonText;
use toolgate_core::result::Media;
use toolgate_core::{Content, ToolResult};

use super::redactor::{BYTES_WITHHELD, Redactor, Withheld};
use crate::catalogue::trim::{Body, hide_in_headers};

impl Redactor {
    pub fn result(&self, result: &mut ToolResult) {
        let original = result.structured.clone();
        if let Some(json) = &mut result.structured {
            self.json(json);
        }
        let body = match (&original, &result.structured) {
            (Some(whole), Some(allowed)) => Body::Json { whole, allowed },
            _ if result.content.len() == result.notes().count() => Body::Empty,
            _ => Body::Other,
        };
        // The gateway or a module then reports a failure in its own words.
        let is_local_error = result.is_error && result.upstream_status.is_none();
        let mut sentences = Vec::new();
        result.content.retain_mut(|content| {
            match (&mut *content, &result.structured) {
                (Content::Json(json), Some(masked)) if Some(&*json) == original.as_ref() => *json = masked.clone(),
                (Content::Text(text), _) if is_local_error => self.own_text(text),
                _ => return self.block(content, body).map_err(|sentence| sentences.push(sentence)).is_ok(),
            }
            true
        });
        sentences.sort_unstable();
        sentences.dedup();
        result.content.extend(sentences.into_iter().map(|sentence| Content::Note(sentence.to_owned())));
        self.other_members(&mut result.others);
    }

    fn block(&self, content: &mut Content, body: Body<'_>) -> Result<(), Withheld> {
        match content {
            Content::Json(json) => self.json(json),
            Content::Text(text) => self.document(text)?,
            Content::Note(text) => self.own_text(text),
            Content::Block(block) => self.written_object(block),
            Content::UpstreamError { heading, body } => {
                self.own_text(heading);
                self.document_or_note(body);
            }
            Content::UpstreamHeaders(headers) => {
                if self.scanner.has_fields() {
                    hide_in_headers(headers, &|name| self.scanner.has_field(name), body);
                }
                headers.iter_mut().for_each(|(_, value)| self.label(value));
            }
            Content::Image(_) | Content::Audio(_) => return Err(BYTES_WITHHELD),
            Content::Resource(media) => self.media(media)?,
            Content::File { name, media } => {
                self.label(name);
                self.media(media)?;
            }
        }
        Ok(())
    }

    fn media(&self, media: &mut Media) -> Result<(), Withheld> {
        if let Some(masked) = self.bytes(&media.media_type, &media.data)? {
            media.data = masked.into();
        }
        self.label(&mut media.media_type);
        Ok(())
    }

    /// They are redacted as one object, since their own keys may be fields.
    fn other_members(&self, others: &mut Vec<(String, JsonText)>) {
        if others.is_empty() {
            return;
        }
        let members = others.iter().map(|(key, value)| format!("{}:{}", Value::from(key.as_str()), value.as_str()));
        let mut object = JsonText::written(format!("{{{}}}", Vec::from_iter(members).join(",")).into_bytes());
        self.json(&mut object);
        *others = object.members().unwrap_or_default().into_iter().collect();
    }
}
