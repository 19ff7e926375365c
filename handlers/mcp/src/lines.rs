//! Reading a child's output line by line, however long a line is.

use bytes::Bytes;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use toolgate_core::memory::{Part, Share};

use crate::outline::Outline;
use crate::pace::Pace;
use crate::room;

const READ_BYTES: usize = 32 << 10;

pub(crate) enum Line {
    Whole(Bytes),
    /// The [`Outline`] of a line for which there was no room in memory.
    NoRoom(Bytes),
    /// The [`Outline`] of a line that was over the limit.
    Oversized(Bytes),
}

pub(crate) struct Lines<R> {
    reader: BufReader<R>,
    limit: usize,
    pace: Pace,
    /// The room of the latest line.
    room: Part,
    /// The latest large line found no room. The next does not wait, as that would hold up all lines behind it again.
    was_refused: bool,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(output: R, limit: usize, memory: &Share) -> Self {
        let reader = BufReader::with_capacity(READ_BYTES, output);
        Self { reader, limit, pace: Pace::default(), room: memory.reservation().part(), was_refused: false }
    }

    /// Gives back the room of the latest line.
    pub fn release(&mut self) {
        let _ = self.room.try_resize(0);
    }

    /// Returns `None` when no more can be read.
    pub async fn next(&mut self) -> Option<Line> {
        self.release();
        let mut line = Vec::new();
        let mut length_of_line = 0_usize;
        let mut outline: Option<Outline> = None;
        loop {
            self.pace.yield_if_due().await;
            let available = self.reader.fill_buf().await.ok()?;
            if available.is_empty() {
                // The last line needs no line feed.
                return if line.is_empty() { None } else { Some(Line::Whole(line.into())) };
            }
            let end = memchr::memchr(b'\n', available);
            let piece = &available[..end.unwrap_or(available.len())];
            length_of_line = length_of_line.saturating_add(piece.len());
            let mut is_kept = outline.is_none() && length_of_line <= self.limit;
            if is_kept && let bytes @ 1.. = room::to_read(length_of_line, self.limit) {
                let made = if self.was_refused { self.room.try_resize(bytes) } else { self.room.resize(bytes).await };
                is_kept = made.is_ok();
                self.was_refused |= !is_kept;
            }
            if is_kept {
                line.extend_from_slice(piece);
            } else {
                let outline = outline.get_or_insert_default();
                for earlier in std::mem::take(&mut line).chunks(READ_BYTES) {
                    outline.feed(earlier);
                    self.pace.count(earlier.len());
                    self.pace.yield_if_due().await;
                }
                outline.feed(piece);
                let _ = self.room.try_resize(0);
            }
            let length = piece.len();
            self.pace.count(length);
            if end.is_some() {
                self.reader.consume(length + 1);
                return Some(match outline {
                    Some(outline) if length_of_line > self.limit => Line::Oversized(outline.finish()),
                    Some(outline) => Line::NoRoom(outline.finish()),
                    None => {
                        self.was_refused &= room::to_read(length_of_line, self.limit) == 0;
                        Line::Whole(line.into())
                    }
                });
            }
            self.reader.consume(length);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use toolgate_core::memory::Amount;

    use super::*;

    #[tokio::test]
    async fn output_that_is_always_ready_does_not_keep_the_thread() {
        let limit = Amount { bytes: 64 << 20, requests: 0 };
        let memory = Share { pool: Default::default(), server: Default::default(), caller: None, limit };
        let mut endless_line = Lines::new(tokio::io::repeat(b'x'), 1 << 20, &memory);
        assert!(endless_line.next().now_or_never().is_none());
        let mut empty_lines = Lines::new(tokio::io::repeat(b'\n'), 1 << 20, &memory);
        assert!((0..1000).any(|_| empty_lines.next().now_or_never().is_none()));
    }
}
