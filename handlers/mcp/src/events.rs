//! Reading a stream of server-sent events.

use std::time::Duration;

/// Gives each event's data. Comments and empty events are passed over.
#[derive(Default)]
pub struct EventParser {
    buffer: Vec<u8>,
    /// How much of `buffer` has been read, and how much of the rest is known to hold no line end.
    consumed: usize,
    searched: usize,
    data: Vec<u8>,
    /// The last line ended in a carriage return, so a line feed that follows belongs to it.
    is_after_return: bool,
    /// A byte order mark, until the first line has been read.
    mark: &'static [u8],
    limit: usize,
    /// That of the event that is being read.
    id: Option<Vec<u8>>,
    pub(super) bookmark: Bookmark,
}

/// What a stream has said about opening it again.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Bookmark {
    pub last_id: Option<Vec<u8>>,
    pub retry: Option<Duration>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct TooLarge;

impl EventParser {
    /// No event may be larger than `limit`.
    pub fn new(limit: usize) -> Self {
        Self { mark: "\u{feff}".as_bytes(), limit, ..Self::default() }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        self.buffer.extend_from_slice(bytes);
    }

    /// `None` when more must be fed.
    pub fn next_event(&mut self) -> Result<Option<Vec<u8>>, TooLarge> {
        loop {
            let rest = &self.buffer[self.consumed..];
            let Some(end) = memchr::memchr2(b'\n', b'\r', &rest[self.searched..]).map(|end| self.searched + end) else {
                self.searched = rest.len();
                return if self.data.len() + rest.len() > self.limit.saturating_add(8) {
                    Err(TooLarge)
                } else {
                    Ok(None)
                };
            };
            let (line, ending) =
                (rest[..end].strip_prefix(std::mem::take(&mut self.mark)).unwrap_or(&rest[..end]), rest[end]);
            (self.consumed, self.searched) = (self.consumed + end + 1, 0);
            if std::mem::replace(&mut self.is_after_return, ending == b'\r') && end == 0 && ending == b'\n' {
                continue;
            }
            let (field, value) =
                memchr::memchr(b':', line).map_or((line, &[][..]), |at| (&line[..at], &line[at + 1..]));
            match (field, value.strip_prefix(b" ").unwrap_or(value)) {
                (b"data", value) => {
                    self.data.extend_from_slice(value);
                    self.data.push(b'\n');
                }
                (b"id", value) => self.id = Some(value.to_vec()),
                (b"retry", value) => {
                    let milliseconds = str::from_utf8(value).ok().and_then(|digits| digits.parse::<u32>().ok());
                    self.bookmark.retry =
                        milliseconds.map(|it| Duration::from_millis(it.into())).or(self.bookmark.retry);
                }
                _ => {}
            }
            if self.data.len() > self.limit.saturating_add(1) {
                return Err(TooLarge);
            }
            if line.is_empty() {
                self.bookmark.last_id = self.id.take().or(self.bookmark.last_id.take()).filter(|id| !id.is_empty());
                let mut data = std::mem::take(&mut self.data);
                data.pop();
                if !data.trim_ascii().is_empty() {
                    return Ok(Some(data));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_however_the_bytes_arrive() {
        let stream =
            "\u{feff}data: a\r\ndata:b\r\n\r\n: comment\n\nid: 1\ndata:\n\nevent: message\rdata:  c\r\rdata: cut";
        for size in 1..stream.len() {
            let (mut parser, mut events) = (EventParser::new(64), Vec::new());
            for chunk in stream.as_bytes().chunks(size) {
                parser.feed(chunk);
                events.extend(std::iter::from_fn(|| parser.next_event().unwrap()));
            }
            assert_eq!(events, [&b"a\nb"[..], b" c"], "in chunks of {size}");
        }
    }

    #[test]
    fn a_field_needs_no_colon_and_only_the_first_line_has_a_byte_order_mark() {
        let mut parser = EventParser::new(64);
        parser.feed("data: a\ndata\n\u{feff}\n\u{feff}data: x\ndata: b\n\n".as_bytes());
        assert_eq!(parser.next_event().unwrap().unwrap(), b"a\n\nb");
    }

    #[test]
    fn only_a_whole_event_moves_the_bookmark() {
        let mut parser = EventParser::new(64);
        parser.feed(b"id: 1\nretry: 250\n\nretry: soon\n\nid: 2\ndata: cut\n");
        assert_eq!(parser.next_event(), Ok(None));
        assert_eq!(parser.bookmark, Bookmark { last_id: Some(b"1".into()), retry: Some(Duration::from_millis(250)) });
    }

    #[test]
    fn an_endless_event_is_refused() {
        for stream in ["data: x\n".repeat(40), "x".repeat(80)] {
            let mut parser = EventParser::new(64);
            parser.feed(stream.as_bytes());
            assert_eq!(parser.next_event(), Err(TooLarge));
        }
    }
}
