//! The limits that follow from what the operating system allows this process.

use std::path::Path;
use std::sync::LazyLock;

use toolgate_core::memory::Amount;
use toolgate_core::settings::Size;
use toolgate_upstream::open_files;

use crate::config::Limits;

const MEMORY_WITHOUT_CGROUP: Size = Size::mebibytes(512);
/// A version 1 cgroup without a limit states a number above this.
const NO_CGROUP_LIMIT: u64 = 1 << 60;

/// What all requests in flight may hold.
pub fn capacity(limits: &Limits) -> Amount {
    static DEFAULT_MEMORY: LazyLock<usize> = LazyLock::new(|| {
        let memberships = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        cgroup_limit(Path::new("/sys/fs/cgroup"), &memberships).map_or(MEMORY_WITHOUT_CGROUP.0, |limit| limit / 2)
    });
    let bytes = limits.memory.map_or_else(|| *DEFAULT_MEMORY, |memory| memory.0);
    // Some connections have no request, and one of those can be closed to make room for a new one.
    Amount { bytes, requests: max_connections() / 4 * 3 }
}

/// No request reserves over half of the memory, so larger ones than that are not held to it.
pub fn memory_warning(limits: &Limits) -> Option<String> {
    let memory = Size(capacity(limits).bytes);
    let needed = Size(limits.request_body.0.saturating_mul(16).max(limits.upstream_reply.0.saturating_mul(6)));
    (memory.0 < needed.0).then(|| {
        format!("`limits.memory` is {memory}, and one call can pass it; give {needed}, or lower `request_body` and `upstream_reply`")
    })
}

/// Clients get half of the open files. The rest are for upstreams, child processes and configuration.
pub fn max_connections() -> usize {
    static MAX: LazyLock<usize> = LazyLock::new(|| open_files::limit() / 2);
    *MAX
}

/// The lowest memory limit of the process's cgroup and those above it. `memberships` is `/proc/self/cgroup`.
fn cgroup_limit(root: &Path, memberships: &str) -> Option<usize> {
    let mut limits = Vec::new();
    for line in memberships.lines() {
        let mut fields = line.splitn(3, ':').skip(1);
        let (Some(controllers), Some(cgroup)) = (fields.next(), fields.next()) else { continue };
        for folder in Path::new(cgroup.trim_start_matches('/')).ancestors() {
            let file = match controllers {
                "" => root.join(folder).join("memory.max"),
                "memory" => root.join("memory").join(folder).join("memory.limit_in_bytes"),
                _ => break,
            };
            // A version 2 cgroup without a limit states `max`.
            limits.extend(std::fs::read_to_string(file).unwrap_or_default().trim().parse::<u64>());
        }
    }
    limits.into_iter().filter(|limit| *limit < NO_CGROUP_LIMIT).min()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_of_either_version_counts() {
        let root = tempfile::tempdir().unwrap();
        let write = |file: &str, text: &str| {
            let path = root.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        };
        write("pod/container/memory.max", "max\n");
        write("memory/memory.limit_in_bytes", "9223372036854771712\n");
        assert_eq!(cgroup_limit(root.path(), "0::/pod/container\n4:memory:/job\n"), None);
        write("pod/memory.max", "1073741824\n");
        assert_eq!(cgroup_limit(root.path(), "0::/pod/container\n"), Some(1 << 30));
        write("memory/job/memory.limit_in_bytes", "4096\n");
        assert_eq!(cgroup_limit(root.path(), "5:cpu,cpuacct:/pod\n4:memory:/job\n"), Some(4096));
    }
}
