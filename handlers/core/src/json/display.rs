//! Showing other people's text to a person or a model.

use std::borrow::Cow;

/// The start of `text`, for quoting it in a message.
pub fn excerpt(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let end = text.floor_char_boundary(max_bytes);
    format!("{}…", &text[..end]).into()
}

/// Whether `character` could hide or reorder what a person reads.
pub fn is_invisible(character: char) -> bool {
    matches!(
        character,
        '\u{7f}'..='\u{9f}' // Delete and the C1 controls
            | '\u{ad}' | '\u{34f}' | '\u{180e}' // The soft hyphen, and other marks without a glyph
            | '\u{61c}' // The Arabic direction mark
            | '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}' // Hangul fillers
            | '\u{200b}'..='\u{200f}' // Zero-width characters and direction marks
            | '\u{2028}'..='\u{202e}' // Line separators and direction overrides
            | '\u{2060}'..='\u{206f}' // Invisible operators and direction isolates
            | '\u{feff}' // The byte order mark
            | '\u{e0000}'..='\u{e01ef}' // Tags and variation selectors
    )
}
