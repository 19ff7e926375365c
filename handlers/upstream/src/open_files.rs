//! The process's limit on open files, which clients' and services' connections share.

/// This stands in where the system has no limit.
const FALLBACK_LIMIT: usize = 1 << 20;

pub fn limit() -> usize {
    #[cfg(unix)]
    if let Some(soft_limit) = limits().current {
        return usize::try_from(soft_limit).unwrap_or(FALLBACK_LIMIT);
    }
    FALLBACK_LIMIT
}

/// How many connections to services there may be. Clients' connections may take half of the descriptors, and an eighth
/// is left for files, children and the store.
pub fn for_upstreams() -> usize {
    limit() / 8 * 3
}

/// Raises the limit as far as is allowed. The usual soft limit of 1,024 is there only for programs that use `select`.
pub fn raise_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, setrlimit};
        let maximum = limits().maximum;
        // Where this is refused, the soft limit stays.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    }
}

#[cfg(unix)]
fn limits() -> rustix::process::Rlimit {
    rustix::process::getrlimit(rustix::process::Resource::Nofile)
}
