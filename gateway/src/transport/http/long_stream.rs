//! Long-lived streams on HTTP/1.1, which may stay open for hours.
//!
//! hyper's buffers are half of the memory that such a connection takes, and no further request is read from it. So
//! once hyper has sent the response's head, hyper's connection is dropped and the body is written here.

use std::io;

use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::body::WatchedBody;

/// Sends `body` in the chunked transfer coding, until it ends or the client hangs up.
pub async fn send_chunks(mut stream: impl AsyncRead + AsyncWrite + Unpin, mut body: WatchedBody) -> io::Result<()> {
    // The stream is read only to notice that the client has hung up.
    let mut ignored = [0; 16];
    loop {
        let frame = tokio::select! {
            frame = body.frame() => frame,
            bytes_read = stream.read(&mut ignored) => {
                if bytes_read? == 0 {
                    return Ok(());
                }
                continue;
            }
        };
        // An empty chunk ends a chunked body. No frame is empty, so one is sent only after the last frame.
        let data = match frame {
            Some(Ok(frame)) => frame.into_data().unwrap_or_default(),
            _ => Bytes::new(),
        };
        stream.write_all(&encode_chunk(&data)).await?;
        if data.is_empty() {
            return stream.shutdown().await;
        }
        stream.flush().await?;
    }
}

fn encode_chunk(data: &[u8]) -> Vec<u8> {
    let size_line = format!("{:x}\r\n", data.len());
    [size_line.as_bytes(), data, b"\r\n"].concat()
}
