//! JSON text inside a JSON string, which is how every result's text block holds it.
//!
//! General escapers expect few quotes, and start afresh after each. Here about every fifth byte is one, so a block's
//! places are found at once and then only copied between, which takes half the time.

use super::JsonText;

const BLOCK: usize = 32;
/// Room is zeroed this much at a time, so that it is still in the CPU's cache when it is written.
const ROOM_AT_ONCE: usize = 8192;

impl JsonText {
    /// Appends this text as a quoted JSON string.
    pub fn push_quoted(&self, out: &mut Vec<u8>) {
        out.push(b'"');
        let (mut rest, mut end) = (&self.bytes()[..], out.len());
        while let Some(window) = rest.first_chunk() {
            match out[end..].first_chunk_mut() {
                Some(room) => (end, rest) = (end + BLOCK + escape_block(window, room), &rest[BLOCK..]),
                None => out.resize(end + rest.len().min(ROOM_AT_ONCE) + 4 * BLOCK, 0),
            }
        }
        out.truncate(end);
        for last in rest.chunks(BLOCK) {
            let (mut window, mut escaped) = ([b' '; 2 * BLOCK], [0; 4 * BLOCK]);
            window[..last.len()].copy_from_slice(last);
            let added = escape_block(&window, &mut escaped);
            out.extend_from_slice(&escaped[..last.len() + added]);
        }
        out.push(b'"');
    }
}

/// Escapes the first half of `window`, and tells how many bytes that added. The second half lets each copy have one
/// fixed length, which makes it a few instructions.
#[inline(always)]
fn escape_block(window: &[u8; 2 * BLOCK], escaped: &mut [u8; 4 * BLOCK]) -> usize {
    /// Multiplying by this gathers the low bits of eight bytes in the top one.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let flags: [u8; BLOCK] =
        std::array::from_fn(|at| u8::from((window[at] == b'"') | (window[at] == b'\\') | (window[at] < b' ')));
    let eights = flags.as_chunks().0.iter().map(|eight| u64::from_le_bytes(*eight).wrapping_mul(GATHER) >> 56);
    let mut places = eights.enumerate().fold(0, |places, (count, bits)| places | bits << (8 * count));
    escaped[..BLOCK].copy_from_slice(&window[..BLOCK]);
    let mut added = 0;
    while places != 0 {
        // The remainders change nothing, and spare the checks of bounds.
        let from = places.trailing_zeros() as usize % BLOCK;
        let to = (from + added) % (2 * BLOCK);
        escaped[to] = b'\\';
        escaped[to + 1..][..BLOCK].copy_from_slice(&window[from..][..BLOCK]);
        if window[from] < b' ' {
            // JSON text has no other control characters.
            escaped[to + 1] = match window[from] {
                b'\t' => b't',
                b'\r' => b'r',
                _ => b'n',
            };
        }
        (places, added) = (places & (places - 1), added + 1);
    }
    added
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_agrees_with_serde_at_every_length_and_density() {
        let mut chance = fastrand::Rng::with_seed(7);
        let items = [r#""""#, r#""\"\\\"\\""#, "\r\n\t1", r#""é\u0001𝄞""#, "{}", "123456789012345678901234567890"];
        for count in 0..400 {
            let kinds = &items[..=count % items.len()];
            let text =
                format!("[{}]", Vec::from_iter((0..count).map(|_| kinds[chance.usize(..kinds.len())])).join(","));
            let all_escapes = format!("[{}]", "\n".repeat(count));
            for text in [text, all_escapes] {
                let mut quoted = Vec::new();
                JsonText::check(&text.clone().into()).unwrap().push_quoted(&mut quoted);
                assert_eq!(quoted, serde_json::to_vec(&text).unwrap());
            }
        }
    }
}
