//! The npm package oidc-provider, as `tests/peers/sign_in/provider.ts` sets it up.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::{TIMEOUT, peer};

/// It knows the client `toolgate`, whose secret is `secret`. It is stopped when this is dropped.
pub struct RealProvider {
    pub url: String,
    _process: Child,
}

impl RealProvider {
    /// For a gateway that will listen at the address `listen`.
    pub async fn start(listen: &str) -> Self {
        let mut command = peer("sign_in/provider.ts");
        command.arg(format!("http://{listen}/oauth/callback")).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let url = tokio::time::timeout(TIMEOUT, lines.next_line()).await.unwrap().unwrap().unwrap();
        Self { url, _process: process }
    }
}
