//! The manual agrees with the product, and with itself.

mod examples;
mod files;
mod links;
mod reference;
