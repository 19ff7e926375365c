//! However the bytes arrive, the events are those that a plain reading of the whole stream gives.
#![no_main]

use toolgate_mcp::EventParser;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let expected = read_whole(&input.iter().map(|byte| char::from(*byte)).collect::<String>());
    for size in [1, 2, 7, input.len().max(1)] {
        assert_eq!(read(input, size, input.len()), Some(expected.clone()), "in chunks of {size}");
        assert!(read(input, size, 16).into_iter().flatten().all(|event| event.len() <= 16));
    }
});

/// `None` if an event is too large.
fn read(input: &[u8], chunk_size: usize, limit: usize) -> Option<Vec<Vec<u8>>> {
    let (mut parser, mut events) = (EventParser::new(limit), Vec::new());
    for chunk in input.chunks(chunk_size) {
        parser.feed(chunk);
        while let Some(event) = parser.next_event().ok()? {
            events.push(event);
        }
    }
    Some(events)
}

/// The HTML standard's algorithm, less blank events. Each character of `stream` stands for one byte.
fn read_whole(stream: &str) -> Vec<Vec<u8>> {
    let stream = stream.strip_prefix("\u{ef}\u{bb}\u{bf}").unwrap_or(stream).replace("\r\n", "\n").replace('\r', "\n");
    let (mut events, mut data) = (Vec::<Vec<u8>>::new(), Vec::new());
    for line in stream.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        match line.split_once(':').unwrap_or((line, "")) {
            ("data", value) => data.push(value.strip_prefix(' ').unwrap_or(value)),
            _ if line.is_empty() => {
                events.push(std::mem::take(&mut data).join("\n").chars().map(|it| it as u8).collect())
            }
            _ => {}
        }
    }
    events.retain(|event| !event.trim_ascii().is_empty());
    events
}
