//! JSON text inside a JSON string, which is how every result's text block holds it.
//!
//! General escapers expect few quotes, and start afresh after each. Here about every fifth byte is one. So this finds
//! all the bytes to escape in a block at once and then only copies what is between them, which takes half the time.

/// How many bytes are escaped in one step.
const BLOCK: usize = 32;
/// A step reads its block and the one after, so that every copy can have the fixed length of a block. A copy of a
/// fixed length is only a few instructions.
const WINDOW: usize = 2 * BLOCK;
/// The room that a step may write to: a block with every byte escaped, and what the last copy writes past its end.
const STEP_ROOM: usize = 4 * BLOCK;
/// The output grows by at most this much at a time, so that the zeroed room is still in the CPU's cache when written.
const MAX_GROWTH: usize = 8192;

/// Appends `json`, which must be well-formed JSON text, as a quoted JSON string.
pub(super) fn push_quoted(json: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');

    // While a whole window is left, blocks are escaped straight into `out`, which is valid up to `end`.
    let mut rest = json;
    let mut end = out.len();
    while let Some(window) = rest.first_chunk() {
        if let Some(room) = out[end..].first_chunk_mut() {
            end += BLOCK + escape_block(window, room);
            rest = &rest[BLOCK..];
        } else {
            out.resize(end + rest.len().min(MAX_GROWTH) + STEP_ROOM, 0);
        }
    }
    out.truncate(end);

    // The last blocks are padded to a window with spaces, which need no escape.
    for block in rest.chunks(BLOCK) {
        let mut window = [b' '; WINDOW];
        let mut escaped = [0; STEP_ROOM];
        window[..block.len()].copy_from_slice(block);
        let added = escape_block(&window, &mut escaped);
        out.extend_from_slice(&escaped[..block.len() + added]);
    }

    out.push(b'"');
}

/// Escapes the first block of `window` into `escaped`, and returns how many bytes longer that made it.
#[inline(always)]
fn escape_block(window: &[u8; WINDOW], escaped: &mut [u8; STEP_ROOM]) -> usize {
    let mut positions = positions_to_escape(window);
    escaped[..BLOCK].copy_from_slice(&window[..BLOCK]);
    let mut added = 0;
    while positions != 0 {
        // The remainders never change a value. They let the compiler leave out the bounds checks.
        let from = positions.trailing_zeros() as usize % BLOCK;
        let to = (from + added) % (2 * BLOCK);
        // A backslash goes in, and the rest of the block moves one byte further.
        escaped[to] = b'\\';
        escaped[to + 1..][..BLOCK].copy_from_slice(&window[from..][..BLOCK]);
        if window[from] < b' ' {
            // JSON text has no control characters but these three.
            escaped[to + 1] = match window[from] {
                b'\t' => b't',
                b'\r' => b'r',
                _ => b'n',
            };
        }
        // This clears the lowest bit that is set.
        positions &= positions - 1;
        added += 1;
    }
    added
}

/// A mask in which bit `n` is set if byte `n` of the window's first block must be escaped.
#[inline(always)]
fn positions_to_escape(window: &[u8; WINDOW]) -> u64 {
    /// Multiplying by this gathers the lowest bits of eight bytes in the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let flags: [u8; BLOCK] = std::array::from_fn(|index| u8::from(needs_escape(window[index])));
    let (groups, _) = flags.as_chunks::<8>();
    let mut positions = 0;
    for (index, group) in groups.iter().enumerate() {
        let bits = u64::from_le_bytes(*group).wrapping_mul(GATHER) >> 56;
        positions |= bits << (8 * index);
    }
    positions
}

/// This uses `|` and not `||`: without branches, the compiler tests a whole block with vector instructions.
#[inline(always)]
fn needs_escape(byte: u8) -> bool {
    (byte == b'"') | (byte == b'\\') | (byte < b' ')
}

#[cfg(test)]
mod tests {
    use crate::json::JsonText;

    #[test]
    fn quoting_agrees_with_serde_at_every_length_and_density() {
        let mut random = fastrand::Rng::with_seed(7);
        let items = [r#""""#, r#""\"\\\"\\""#, "\r\n\t1", r#""é\u0001𝄞""#, "{}", "123456789012345678901234567890"];
        for count in 0..400 {
            let kinds = &items[..=count % items.len()];
            let text =
                format!("[{}]", Vec::from_iter((0..count).map(|_| kinds[random.usize(..kinds.len())])).join(","));
            let all_escapes = format!("[{}]", "\n".repeat(count));
            for text in [text, all_escapes] {
                let mut quoted = Vec::new();
                JsonText::check(&text.clone().into()).unwrap().push_quoted(&mut quoted);
                assert_eq!(quoted, serde_json::to_vec(&text).unwrap());
            }
        }
    }
}
