//! Running the gateway: starting its parts, and stopping them in order.

mod parts;
mod serving;
mod signals;
mod threads;

pub use parts::{Stdout, audit, gateway, redis_settings, tracing};
pub use serving::Serving;
pub use threads::{off_thread, runtime, start_loading};
