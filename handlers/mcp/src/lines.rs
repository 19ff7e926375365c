//! Reading a child's output line by line, however long a line is.

use bytes::Bytes;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use crate::outline::Outline;
use crate::pace::Pace;

const READ_BYTES: usize = 32 << 10;

pub(crate) enum Line {
    Whole(Bytes),
    /// The [`Outline`] of a line that was over the limit.
    Oversized(Bytes),
}

pub(crate) struct Lines<R> {
    reader: BufReader<R>,
    limit: usize,
    pace: Pace,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(output: R, limit: usize) -> Self {
        Self { reader: BufReader::with_capacity(READ_BYTES, output), limit, pace: Pace::default() }
    }

    /// Returns `None` when no more can be read.
    pub async fn next(&mut self) -> Option<Line> {
        let mut line = Vec::new();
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
            if outline.is_none() && line.len() + piece.len() <= self.limit {
                line.extend_from_slice(piece);
            } else {
                let outline = outline.get_or_insert_default();
                for earlier in std::mem::take(&mut line).chunks(READ_BYTES) {
                    outline.feed(earlier);
                    self.pace.count(earlier.len());
                    self.pace.yield_if_due().await;
                }
                outline.feed(piece);
            }
            let length = piece.len();
            self.pace.count(length);
            if end.is_some() {
                self.reader.consume(length + 1);
                return Some(match outline {
                    Some(outline) => Line::Oversized(outline.finish()),
                    None => Line::Whole(line.into()),
                });
            }
            self.reader.consume(length);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn output_that_is_always_ready_does_not_keep_the_thread() {
        let mut endless_line = Lines::new(tokio::io::repeat(b'x'), 1 << 20);
        assert!(endless_line.next().now_or_never().is_none());
        let mut empty_lines = Lines::new(tokio::io::repeat(b'\n'), 1 << 20);
        assert!((0..1000).any(|_| empty_lines.next().now_or_never().is_none()));
    }
}
