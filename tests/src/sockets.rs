//! Raw TCP connections, for tests that send what an HTTP client would not.

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::TIMEOUT;

pub async fn connect(url: &str) -> TcpStream {
    TcpStream::connect(url.trim_start_matches("http://")).await.unwrap()
}

/// What the gateway sends before it closes the connection.
pub async fn until_closed(mut stream: TcpStream) -> String {
    let mut reply = Vec::new();
    let _ = timeout(TIMEOUT, stream.read_to_end(&mut reply)).await.unwrap();
    String::from_utf8(reply).unwrap()
}

/// A port that nothing listens on, for programs that cannot be told to pick one.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
