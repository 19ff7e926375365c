//! A stream of server-sent events, read one event at a time.

use serde_json::Value;

pub struct Events {
    response: reqwest::Response,
    unread: Vec<u8>,
}

impl Events {
    #[track_caller]
    pub fn of(response: reqwest::Result<reqwest::Response>) -> Self {
        let response = response.unwrap();
        assert_eq!(response.status(), 200);
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self { response, unread: Vec::new() }
    }

    /// The next event's name and data, or `None` at the end of the stream. Comments are skipped.
    pub async fn event(&mut self) -> Option<(String, String)> {
        loop {
            let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") else {
                let chunk = self.response.chunk().await.unwrap()?;
                self.unread.extend(chunk);
                continue;
            };
            let event = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
            if !event.starts_with(':') {
                let (name, data) = event.strip_prefix("event: ").unwrap().split_once("\ndata: ").unwrap();
                return Some((name.to_owned(), data.trim_end().to_owned()));
            }
        }
    }

    pub async fn next(&mut self) -> Value {
        let (name, data) = self.event().await.expect("the stream has ended");
        assert_eq!(name, "message");
        serde_json::from_str(&data).unwrap()
    }

    /// Waits for the end of the stream, which must be all that is left of it.
    pub async fn ends(mut self) {
        assert_eq!(self.event().await, None);
    }
}
