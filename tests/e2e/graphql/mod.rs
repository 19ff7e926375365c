//! Sources with `graphql`.

mod calls;
mod introspection;
mod loading;
mod replies;
mod support;
mod tools;
mod yoga;
