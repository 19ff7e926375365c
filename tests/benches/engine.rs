//! The two kinds of database that a workload can run on.

use toolgate_tests::PostgresServer;
use toolgate_tests::sign_in::SignInWorld;

use crate::report::{Skipped, require_program};

pub const ENGINES: [(&str, Engine); 2] = [("SQLite", Engine::Sqlite), ("PostgreSQL", Engine::Postgres)];

#[derive(Clone, Copy)]
pub enum Engine {
    Sqlite,
    Postgres,
}

impl Engine {
    /// A world whose gateways use this engine, with the server if the engine needs one.
    pub async fn world(self) -> Result<(SignInWorld, Option<PostgresServer>), Skipped> {
        let mut world = SignInWorld::new().await;
        match self {
            Self::Sqlite => Ok((world, None)),
            Self::Postgres => {
                require_program("initdb")?;
                let postgres = PostgresServer::running().await;
                world.use_postgres(&postgres.url());
                Ok((world, Some(postgres)))
            }
        }
    }
}
