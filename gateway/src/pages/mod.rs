//! What all of the pages for people share. Each is plain HTML that works without scripts.

mod assets;
mod cookies;
mod frame;
mod message;
mod params;
mod person;
mod reply;

pub use assets::asset;
pub use cookies::Cookie;
pub use frame::{page, root_path};
pub use message::Message;
pub use params::Params;
pub use person::{display_name, visible};
pub use reply::{Reply, Request, json_reply, redirect, serialized_reply};
