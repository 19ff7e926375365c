//! Running in production: reloads, limits across replicas, draining and telemetry.
