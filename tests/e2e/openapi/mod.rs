//! From a spec to tools, and from a call to exactly the right request.
