//! Deciding what is adopted, starting only that, and publishing it.
//!
//! A change goes through `planning`, which validates what is new, and through `verdict` if it is one of the main file.
//! Only then does `starting` run feeds, and `publishing` show the outcome. The supervisor has a thread of its own and
//! may block, but once it serves, it waits only briefly for any one server.

mod building;
mod edits;
mod known_tools;
mod lazy;
mod narrowing;
mod planning;
mod publishing;
mod refused_file;
mod served;
mod spec_sizes;
mod starting;
mod state;
mod stored;
mod tenants;
mod tracked;
mod verdict;
mod waiting;
mod watch;

pub use state::Supervisor;
