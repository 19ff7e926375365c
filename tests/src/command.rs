//! Finding the `toolgate` binary, and running its commands.

use std::path::{Path, PathBuf};

use crate::wait::PROGRAM_TIMEOUT;

/// `$TOOLGATE`, or the binary that was built beside the running test.
pub fn binary() -> PathBuf {
    if let Some(path) = std::env::var_os("TOOLGATE") {
        return std::path::absolute(path).unwrap();
    }
    let test = std::env::current_exe().unwrap();
    test.ancestors().map(|folder| folder.join("toolgate-under-test")).find(|path| path.is_file()).unwrap()
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Standard output of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, 0, "{self:?}");
        self.stdout
    }

    /// All that a command printed, which must have exited 1.
    #[track_caller]
    pub fn failure(self) -> String {
        assert_eq!(self.code, 1, "{self:?}");
        self.stdout + &self.stderr
    }
}

/// Runs a command of the CLI to its end.
pub async fn run(folder: &Path, arguments: &[&str], variables: &[(&str, &str)]) -> Output {
    let mut command = tokio::process::Command::new(binary());
    command.current_dir(folder).args(arguments).envs(variables.iter().copied()).kill_on_drop(true);
    let output = tokio::time::timeout(PROGRAM_TIMEOUT, command.output()).await.unwrap().unwrap();
    Output {
        code: output.status.code().unwrap_or(-1),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}
