//! Reading and writing the standard streams, a message on each line.

use std::io;

use bytes::Bytes;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use toolgate_core::json::as_line;

const READ_BUFFER_BYTES: usize = 64 * 1024;
const MAX_LINES_PER_WRITE: usize = 64;

pub enum Line {
    Whole(Bytes),
    /// It has been skipped, and was never held whole.
    TooLong,
}

pub struct LineReader {
    input: BufReader<Box<dyn AsyncRead + Unpin + Send>>,
    max_bytes: usize,
}

impl LineReader {
    pub fn of_stdin(max_bytes: usize) -> Self {
        Self { input: BufReader::with_capacity(READ_BUFFER_BYTES, stdin()), max_bytes }
    }

    /// `None` at the end of input. The last line needs no line break.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        let mut line = Vec::new();
        let mut is_too_long = false;
        loop {
            let mut bounded = (&mut self.input).take((self.max_bytes as u64).saturating_add(1));
            let read = bounded.read_until(b'\n', &mut line).await?;
            if read <= self.max_bytes || line.ends_with(b"\n") {
                break;
            }
            is_too_long = true;
            line.clear();
        }
        if is_too_long {
            Ok(Some(Line::TooLong))
        } else if line.is_empty() {
            Ok(None)
        } else {
            Ok(Some(Line::Whole(line.into())))
        }
    }
}

/// Returns when every sender has gone, or nobody reads any more.
pub async fn write_to_stdout(mut messages: mpsc::Receiver<Bytes>) -> io::Result<()> {
    let mut output = stdout();
    let mut batch = Vec::new();
    while messages.recv_many(&mut batch, MAX_LINES_PER_WRITE).await > 0 {
        let lines: Vec<_> = batch.drain(..).map(|message| as_line(&message)).collect();
        output.write_all(&lines.concat()).await?;
        output.flush().await?;
    }
    Ok(())
}

/// Pipes are polled, and so are sockets, which Node gives its children. Anything else goes through a thread, which
/// costs each message two wake-ups.
fn stdin() -> Box<dyn AsyncRead + Unpin + Send> {
    #[cfg(unix)]
    if let Ok(pipe) = polled::duplicate(io::stdin()).and_then(polled::Receiver::from_owned_fd) {
        return Box::new(pipe);
    } else if let Ok(socket) = polled::socket(io::stdin()) {
        return Box::new(socket);
    }
    Box::new(tokio::io::stdin())
}

fn stdout() -> Box<dyn AsyncWrite + Unpin + Send> {
    #[cfg(unix)]
    if let Ok(pipe) = polled::duplicate(io::stdout()).and_then(polled::Sender::from_owned_fd) {
        return Box::new(pipe);
    } else if let Ok(socket) = polled::socket(io::stdout()) {
        return Box::new(socket);
    }
    Box::new(tokio::io::stdout())
}

#[cfg(unix)]
mod polled {
    use std::io::Result;
    use std::os::fd::{AsFd, OwnedFd};

    use tokio::net::UnixStream;
    pub use tokio::net::unix::pipe::{Receiver, Sender};

    pub fn duplicate(stream: impl AsFd) -> Result<OwnedFd> {
        stream.as_fd().try_clone_to_owned()
    }

    pub fn socket(stream: impl AsFd) -> Result<UnixStream> {
        let socket = std::os::unix::net::UnixStream::from(duplicate(stream)?);
        // This fails for anything but a Unix socket.
        socket.local_addr()?;
        socket.set_nonblocking(true)?;
        UnixStream::from_std(socket)
    }
}
