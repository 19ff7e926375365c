//! Keeping the tools of a source current: by following a spec, or by asking a handler for its listing.

mod feed;
mod lowering;
mod spec;
mod spec_cache;
mod spec_copy;
mod spec_loader;
mod spec_urls;
mod tool_listing;

pub use feed::{Feed, FeedStarter, SpecSize};
pub use lowering::{GraphQlDocuments, Lowering};
pub use spec_cache::{SharedSpec, SpecCache};
pub use spec_copy::SpecCopy;
pub use spec_loader::SpecLocation;
pub use spec_urls::{SpecFetcher, is_http};
pub use tool_listing::ListingFollower;
