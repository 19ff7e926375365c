//! What `/proc` says of a process.

use std::collections::HashMap;
use std::fs::{read_dir, read_to_string};
use std::time::Duration;

/// The unit of `/proc/<pid>/stat`, on every architecture that the gateway is built for.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub struct Process(pub u32);

/// The CPU time that a process has had so far. The default is that at its start.
#[derive(Default)]
pub struct CpuMark {
    nanoseconds_by_thread: HashMap<String, u64>,
    ticks: Option<u32>,
}

impl Process {
    pub fn cpu_mark(self) -> CpuMark {
        let of_thread = |thread: std::io::Result<std::fs::DirEntry>| {
            let path = thread.ok()?.path().join("schedstat");
            Some((path.display().to_string(), read_to_string(&path).ok()?.split(' ').next()?.parse().ok()?))
        };
        let threads = read_dir(format!("/proc/{}/task", self.0)).unwrap();
        CpuMark { nanoseconds_by_thread: threads.filter_map(of_thread).collect(), ticks: Some(self.ticks()) }
    }

    /// User and system time together.
    pub fn cpu_since(self, mark: &CpuMark) -> Duration {
        let earlier = |thread| mark.nanoseconds_by_thread.get(thread).copied().unwrap_or(0);
        let threads = self.cpu_mark().nanoseconds_by_thread;
        let of_living = threads.iter().map(|(thread, now)| now.saturating_sub(earlier(thread))).sum();
        // Only the coarse count has the threads that have ended. Its two parts are each rounded down.
        let at_least = self.ticks().saturating_sub(mark.ticks.map_or(0, |ticks| ticks + 2));
        Duration::from_nanos(of_living).max(TICK * at_least)
    }

    /// Whether it has exited. Its CPU time can be read until it is waited for.
    pub fn has_ended(self) -> bool {
        self.stat()[0] == "Z"
    }

    pub fn memory(self) -> usize {
        self.number_after("status", "VmRSS:").unwrap() * 1024
    }

    /// `None` once it has ended.
    pub fn peak_memory(self) -> Option<usize> {
        Some(self.number_after("status", "VmHWM:")? * 1024)
    }

    pub fn open_files_limit(self) -> Option<usize> {
        self.number_after("limits", "Max open files")
    }

    fn ticks(self) -> u32 {
        self.stat()[11..13].iter().map(|field| field.parse::<u32>().unwrap()).sum()
    }

    /// The fields after the program's name.
    fn stat(self) -> Vec<String> {
        let text = read_to_string(format!("/proc/{}/stat", self.0)).unwrap();
        text.rsplit_once(") ").unwrap().1.split(' ').map(str::to_owned).collect()
    }

    fn number_after(self, file: &str, label: &str) -> Option<usize> {
        let text = read_to_string(format!("/proc/{}/{file}", self.0)).ok()?;
        text.split_once(label)?.1.split_whitespace().next()?.parse().ok()
    }
}
