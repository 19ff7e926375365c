//! Streams that stay open for hours, on HTTP/1.1.
//!
//! hyper's buffers are half of what such a client costs, and nothing more is read from it. So once hyper has sent the
//! reply's head, it is dropped and the body is written here.

use std::io;

use http_body_util::BodyExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::watchdog::WatchedBody;

/// Sends `body` in the chunked coding, until it ends or the client hangs up.
pub async fn send_chunks(mut stream: impl AsyncRead + AsyncWrite + Unpin, mut body: WatchedBody) -> io::Result<()> {
    let mut ignored = [0; 16];
    loop {
        let frame = tokio::select! {
            frame = body.frame() => frame,
            read = stream.read(&mut ignored) => if read? == 0 { return Ok(()) } else { continue },
        };
        // No frame is empty, so an empty chunk is the last.
        let data = frame.and_then(|frame| frame.ok()?.into_data().ok()).unwrap_or_default();
        stream.write_all(&[format!("{:x}\r\n", data.len()).as_bytes(), &data, b"\r\n"].concat()).await?;
        if data.is_empty() {
            return stream.shutdown().await;
        }
        stream.flush().await?;
    }
}
