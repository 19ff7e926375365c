//! What commands print, and how they end.

use std::process::ExitCode;

/// Prints a line. Unlike `println!`, it does not panic when the reader has gone away, as after `| head`.
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stdout(), $($text)*);
    }};
}
pub(crate) use say;

/// A command's error is only printed, so it may be of any type.
pub type CommandResult<T = ExitCode> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub fn exit_code(is_success: bool) -> ExitCode {
    if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Replaces the control characters in text from a spec or an upstream, which could otherwise drive a terminal.
pub fn printable(text: &str) -> String {
    let is_unsafe = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    // The second step keeps the carriage return of a CRLF from showing at the end of each line.
    text.replace(is_unsafe, "\u{fffd}").replace("\u{fffd}\n", "\n")
}

/// A count with its noun, as in "1 tool" or "2 tools".
pub fn counted(count: usize, noun: &str) -> String {
    if count == 1 { format!("1 {noun}") } else { format!("{count} {noun}s") }
}
