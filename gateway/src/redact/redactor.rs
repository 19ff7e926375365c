//! The rules that apply to one caller, and what they do to each kind of content.

use std::sync::Arc;

use serde_json::Value;
use toolgate_core::json::JsonText;
use toolgate_upstream::media::{MediaKind, essence, kind_of};

use super::scan::{MASK, NotJson, Scanner};
use crate::identity::APPROVALS_PATH;
use crate::identity::connections::LINK_PATH;

pub(super) const TEXT_WITHHELD: &str =
    "(Content that is not JSON is withheld, because this server redacts fields and cannot find them in it.)";
pub(super) const BYTES_WITHHELD: &str =
    "(Content that is not text is withheld, because this server redacts some values and cannot find them in it.)";

/// Its methods spend the thread's budget of steps. If they use it up, what they leave must be discarded.
#[derive(Clone)]
pub struct Redactor {
    pub(super) scanner: Scanner,
    pub(super) public_url: Arc<str>,
}

/// The sentence that takes the place of content which the rules cannot inspect.
pub(super) type Withheld = &'static str;

impl Redactor {
    pub fn json(&self, json: &mut JsonText) {
        if let Some(masked) = self.scanner.json(json.as_str()) {
            *json = JsonText::written(masked.into_bytes());
        }
    }

    pub fn value(&self, value: &mut Value) {
        if let Some(masked) = self.scanner.json(&value.to_string()) {
            *value = serde_json::from_str(&masked).unwrap_or_else(|_| MASK.into());
        }
    }

    /// Text that the gateway wrote, which may quote arguments. Its own links stay whole, so that they work.
    pub fn own_text(&self, text: &mut String) {
        let is_in_link = |character: char| character.is_ascii_alphanumeric() || "/_-.".contains(character);
        let mut masked = String::new();
        let mut rest = text.as_str();
        // A link in quoted arguments is not the gateway's, and there is a quote before those.
        while let Some((before, after)) = rest.split_once(&*self.public_url)
            && !before.contains('"')
        {
            // An API may share the gateway's host, and have data in its paths.
            let is_own = after.starts_with(APPROVALS_PATH) || after.starts_with(LINK_PATH);
            let path_length = if is_own { after.find(|next| !is_in_link(next)).unwrap_or(after.len()) } else { 0 };
            let (path, after) = after.split_at(path_length);
            masked.extend([self.scanner.text(before).as_deref().unwrap_or(before), &self.public_url, path]);
            rest = after;
        }
        *text = masked + self.scanner.text(rest).as_deref().unwrap_or(rest);
    }

    /// A name, a URI or another short text that describes content, and so is never withheld.
    pub fn label(&self, text: &mut String) {
        if let Some(masked) = self.scanner.text(text) {
            *text = masked;
        }
    }

    /// Text that a source gives as content.
    pub(super) fn document(&self, text: &mut String) -> Result<(), Withheld> {
        if let Some(masked) = self.scanner.document(text).map_err(|NotJson| TEXT_WITHHELD)? {
            *text = masked;
        }
        Ok(())
    }

    /// The same, where the sentence can stand in the text's own place.
    pub fn document_or_note(&self, text: &mut String) {
        if let Err(sentence) = self.document(text) {
            *text = sentence.to_owned();
        }
    }

    /// Bytes are inspected only if they are text in UTF-8, and their type does not say otherwise.
    pub(super) fn bytes(&self, media_type: &str, bytes: &[u8]) -> Result<Option<String>, Withheld> {
        let may_be_text = matches!(kind_of(media_type), MediaKind::Json | MediaKind::Form | MediaKind::Text)
            || matches!(essence(media_type).as_str(), "" | "application/octet-stream");
        // UTF-16 can pass for UTF-8 with NUL in it.
        let text = str::from_utf8(bytes).ok().filter(|text| may_be_text && !text.contains('\0'));
        let text = text.filter(|text| !text.starts_with("%PDF-")).ok_or(BYTES_WITHHELD)?;
        self.scanner.document(text).map_err(|NotJson| TEXT_WITHHELD)
    }
}

#[cfg(test)]
mod tests {
    use super::super::scan::Matcher;
    use super::*;

    #[test]
    fn only_the_gateways_own_links_stay_whole() {
        let redactor = Redactor { scanner: Scanner::new(vec![Matcher::Card]), public_url: "https://a.test".into() };
        let mut text = "https://a.test/cards/4111111111111111 https://a.test/approvals/4111111111111111".to_owned();
        redactor.own_text(&mut text);
        assert_eq!(text, format!("https://a.test/cards/{MASK} https://a.test/approvals/4111111111111111"));
    }
}
