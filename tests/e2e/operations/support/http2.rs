//! An HTTP/2 client of single frames, which can leave undone what any library would do.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use toolgate_tests::connect;

const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const ACK: u8 = 1;
const END_STREAM_AND_HEADERS: u8 = 5;

pub struct RawHttp2(TcpStream);

impl RawHttp2 {
    /// Asks for `/healthz` with room for `window` bytes of the reply, and returns once the reply's head has come.
    pub async fn probe(url: &str, window: u32) -> Self {
        let mut client = Self(connect(url).await);
        client.0.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").await.unwrap();
        client.send(SETTINGS, 0, 0, &[&[0, 4][..], &window.to_be_bytes()].concat()).await;
        client.send(HEADERS, END_STREAM_AND_HEADERS, 1, b"\x82\x86\x04\x08/healthz\x01\x09localhost").await;
        while client.receive().await.unwrap() != HEADERS {}
        client
    }

    /// Stays alive, as far as pings can tell, until the gateway closes the connection.
    pub async fn wait_for_close(mut self) {
        while self.receive().await.is_some() {}
    }

    async fn send(&mut self, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
        let length = (payload.len() as u32).to_be_bytes();
        let _ = self.0.write_all(&[&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()).await;
    }

    /// The next frame's type, after acknowledging it where that is due.
    async fn receive(&mut self) -> Option<u8> {
        let mut head = [0; 9];
        self.0.read_exact(&mut head).await.ok()?;
        let mut payload = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
        self.0.read_exact(&mut payload).await.ok()?;
        match (head[3], head[4]) {
            (PING, 0) => self.send(PING, ACK, 0, &payload).await,
            (SETTINGS, 0) => self.send(SETTINGS, ACK, 0, &[]).await,
            _ => {}
        }
        Some(head[3])
    }
}
