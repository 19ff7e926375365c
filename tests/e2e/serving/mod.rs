//! The main job: routes, the protocol in both eras, tokens, limits, the CLI and the official clients.

mod routing;
