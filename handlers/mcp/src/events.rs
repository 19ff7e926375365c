//! Reading a stream of server-sent events.

use std::time::Duration;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// An unfinished line may pass the limit by this much, as it still holds its field's name.
const FIELD_NAME_ALLOWANCE: usize = 8;
/// A stream may stay open for days, so it does not keep the room that one large event took.
const MAX_IDLE_CAPACITY: usize = 64 << 10;

/// Gives each event's data. Comments and empty events are passed over.
pub struct EventParser {
    lines: LineBuffer,
    framing: Framing,
    limit: usize,
    /// Whether the event that is being read is named `endpoint`.
    is_endpoint: bool,
    /// Likewise for the event that was given last.
    pub(crate) gave_endpoint: bool,
    /// The data of the event that is being read, with a line feed after each line.
    data: Vec<u8>,
    /// The id of the event that is being read.
    id: Option<Vec<u8>>,
    pub(crate) resume_point: ResumePoint,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Framing {
    Events,
    /// Each line counts as an event. No revision has this, but some servers stream a reply of JSON in that way.
    Lines,
}

/// What a stream has said about opening it again.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ResumePoint {
    pub last_event_id: Option<Vec<u8>>,
    /// How long to wait first.
    pub retry: Option<Duration>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("an event is over the limit")]
pub struct EventTooLarge;

impl EventParser {
    /// No event may be larger than `limit`.
    pub fn new(limit: usize) -> Self {
        Self::with_framing(limit, Framing::Events)
    }

    pub(crate) fn with_framing(limit: usize, framing: Framing) -> Self {
        Self {
            lines: LineBuffer::default(),
            framing,
            limit,
            is_endpoint: false,
            gave_endpoint: false,
            data: Vec::new(),
            id: None,
            resume_point: ResumePoint::default(),
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.lines.feed(bytes);
    }

    /// The bytes that have been fed and not given out.
    pub(crate) fn held_bytes(&self) -> usize {
        let ids = [&self.id, &self.resume_point.last_event_id];
        self.lines.buffer.len() + self.data.len() + ids.into_iter().flatten().map(Vec::len).sum::<usize>()
    }

    /// Returns `None` when more must be fed.
    pub fn next_event(&mut self) -> Result<Option<Vec<u8>>, EventTooLarge> {
        while let Some(line) = self.lines.next_line() {
            let (field, ends_event) = match self.framing {
                Framing::Events => (split_field(line), line.is_empty()),
                Framing::Lines => ((&b"data"[..], line), true),
            };
            match field {
                (b"event", name) => self.is_endpoint = name == b"endpoint",
                (b"data", value) => {
                    self.data.extend_from_slice(value);
                    self.data.push(b'\n');
                }
                (b"id", value) => self.id = Some(value.to_vec()),
                (b"retry", value) => {
                    if let Some(retry) = parse_milliseconds(value) {
                        self.resume_point.retry = Some(retry);
                    }
                }
                _ => {}
            }
            // The last line feed is not part of the event.
            if self.data.len() > self.limit.saturating_add(1) {
                return Err(EventTooLarge);
            }
            if ends_event && let Some(data) = self.finish_event() {
                return Ok(Some(data));
            }
        }
        self.lines.compact();
        if self.data.len() + self.lines.unread_len() > self.limit.saturating_add(FIELD_NAME_ALLOWANCE) {
            return Err(EventTooLarge);
        }
        Ok(None)
    }

    /// Returns the event's data, unless it is blank.
    fn finish_event(&mut self) -> Option<Vec<u8>> {
        if let Some(id) = self.id.take() {
            // An empty id withdraws the one before it.
            self.resume_point.last_event_id = if id.is_empty() { None } else { Some(id) };
        }
        self.gave_endpoint = std::mem::take(&mut self.is_endpoint);
        let mut data = std::mem::take(&mut self.data);
        data.pop();
        if data.trim_ascii().is_empty() { None } else { Some(data) }
    }
}

/// Splits a line into its field's name and value.
fn split_field(line: &[u8]) -> (&[u8], &[u8]) {
    let Some(colon) = memchr::memchr(b':', line) else { return (line, &[]) };
    let value = &line[colon + 1..];
    (&line[..colon], value.strip_prefix(b" ").unwrap_or(value))
}

fn parse_milliseconds(digits: &[u8]) -> Option<Duration> {
    let milliseconds: u32 = str::from_utf8(digits).ok()?.parse().ok()?;
    Some(Duration::from_millis(milliseconds.into()))
}

/// Cuts bytes into lines, which end in a line feed, a carriage return or both.
#[derive(Default)]
struct LineBuffer {
    buffer: Vec<u8>,
    /// How much of `buffer` has been given out as lines.
    consumed: usize,
    /// How much of the rest is known to hold no line end, so that a long line is searched only once.
    searched: usize,
    /// The last line ended in a carriage return, so a line feed that follows belongs to it.
    is_after_return: bool,
    /// Only the first line can start with a byte order mark.
    is_past_first_line: bool,
}

impl LineBuffer {
    fn feed(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// Frees the lines that have been given out.
    fn compact(&mut self) {
        if self.consumed > 0 {
            self.buffer.drain(..self.consumed);
            self.buffer.shrink_to(MAX_IDLE_CAPACITY);
            self.consumed = 0;
        }
    }

    fn unread_len(&self) -> usize {
        self.buffer.len() - self.consumed
    }

    /// The next whole line, without its ending.
    fn next_line(&mut self) -> Option<&[u8]> {
        if self.is_after_return && self.buffer.get(self.consumed) == Some(&b'\n') {
            self.consumed += 1;
            self.is_after_return = false;
        }
        let unread = &self.buffer[self.consumed..];
        let Some(offset) = memchr::memchr2(b'\n', b'\r', &unread[self.searched..]) else {
            self.searched = unread.len();
            return None;
        };
        let end = self.searched + offset;
        self.consumed += end + 1;
        self.searched = 0;
        self.is_after_return = unread[end] == b'\r';

        let line = &unread[..end];
        if self.is_past_first_line {
            return Some(line);
        }
        self.is_past_first_line = true;
        Some(line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line))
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
            let mut parser = EventParser::new(64);
            let mut events = Vec::new();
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
    fn only_a_whole_event_moves_the_resume_point() {
        let mut parser = EventParser::new(64);
        parser.feed(b"id: 1\nretry: 250\n\nretry: soon\n\nid: 2\ndata: cut\n");
        assert_eq!(parser.next_event(), Ok(None));
        assert_eq!(
            parser.resume_point,
            ResumePoint { last_event_id: Some(b"1".into()), retry: Some(Duration::from_millis(250)) }
        );
    }

    #[test]
    fn an_endless_event_is_refused() {
        for stream in ["data: x\n".repeat(40), "x".repeat(80)] {
            let mut parser = EventParser::new(64);
            parser.feed(stream.as_bytes());
            assert_eq!(parser.next_event(), Err(EventTooLarge));
        }
    }
}
