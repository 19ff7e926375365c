//! A database that an earlier release wrote must still work.
//!
//! Each folder in `samples` has, for each engine, a dump and what the gateway's clients held at that time. All secrets
//! in them are made up. Never edit one that has been released. This writes the sample of a new release:
//!
//! ```sh
//! TOOLGATE_SAMPLE=0.2.0 cargo test --test e2e -- --ignored a_new_sample
//! ```

mod engine;
mod reading;
mod scene;
mod services;
mod writing;

use std::path::{Path, PathBuf};

use engine::Engine;
use toolgate_tests::PostgresServer;

fn samples_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("e2e/released/database/samples")
}

fn samples() -> Vec<PathBuf> {
    let samples: Vec<_> = samples_folder().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!samples.is_empty(), "there is no sample");
    samples
}

async fn postgres() -> Engine {
    Engine::Postgres(PostgresServer::running().await)
}

fn sqlite() -> Engine {
    Engine::Sqlite(tempfile::tempdir().unwrap())
}

#[tokio::test]
async fn every_released_sqlite_database_works() {
    for sample in samples() {
        reading::check(&sample, sqlite()).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn every_released_postgres_database_works() {
    for sample in samples() {
        reading::check(&sample, postgres().await).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_new_sample_is_written_and_works() {
    let scratch = tempfile::tempdir().unwrap();
    let kept = std::env::var_os("TOOLGATE_SAMPLE").map(|name| samples_folder().join(name));
    let sample = kept.as_deref().unwrap_or(scratch.path());
    writing::write(sample, sqlite()).await;
    reading::check(sample, sqlite()).await;
    writing::write(sample, postgres().await).await;
    reading::check(sample, postgres().await).await;
}
