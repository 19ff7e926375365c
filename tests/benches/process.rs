//! CPU time, memory and limits of a process, read from `/proc`.

use std::collections::HashMap;
use std::fs::{read_dir, read_to_string};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The unit of `/proc/<pid>/stat`, on every architecture that the gateway is built for.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub struct Process(pub u32);

/// The CPU time that a process has used so far. The default stands for the start of the process.
#[derive(Default)]
pub struct CpuMark {
    nanoseconds_by_thread: HashMap<PathBuf, u64>,
    ticks: Option<u32>,
}

impl Process {
    pub fn current() -> Self {
        Self(std::process::id())
    }

    pub fn cpu_mark(self) -> CpuMark {
        let mut nanoseconds_by_thread = HashMap::new();
        for thread in read_dir(format!("/proc/{}/task", self.0)).unwrap().flatten() {
            if let Some(nanoseconds) = thread_nanoseconds(&thread.path()) {
                nanoseconds_by_thread.insert(thread.path(), nanoseconds);
            }
        }
        CpuMark { nanoseconds_by_thread, ticks: Some(self.ticks()) }
    }

    /// User and system time together.
    pub fn cpu_since(self, mark: &CpuMark) -> Duration {
        let mut of_live_threads = Duration::ZERO;
        for (thread, now) in self.cpu_mark().nanoseconds_by_thread {
            let earlier = mark.nanoseconds_by_thread.get(&thread).copied().unwrap_or(0);
            of_live_threads += Duration::from_nanos(now.saturating_sub(earlier));
        }
        // Only the count of ticks includes threads that have exited. Its user and system parts are each rounded down,
        // so the mark can be up to two ticks too low.
        let min_ticks = self.ticks().saturating_sub(mark.ticks.map_or(0, |ticks| ticks + 2));
        of_live_threads.max(TICK * min_ticks)
    }

    /// The numbers of the CPUs that it may run on.
    pub fn allowed_cpus(self) -> Vec<usize> {
        let mut cpus = Vec::new();
        for range in self.word_after("status", "Cpus_allowed_list:").unwrap().split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            cpus.extend(first.parse::<usize>().unwrap()..=last.parse().unwrap());
        }
        cpus
    }

    /// Whether it has exited. Its CPU time can be read until it is waited for.
    pub fn has_exited(self) -> bool {
        self.stat()[0] == "Z"
    }

    pub fn memory(self) -> usize {
        self.number_after("status", "VmRSS:").unwrap() * 1024
    }

    /// `None` once it has exited.
    pub fn peak_memory(self) -> Option<usize> {
        Some(self.number_after("status", "VmHWM:")? * 1024)
    }

    pub fn open_files_limit(self) -> Option<usize> {
        self.number_after("limits", "Max open files")
    }

    /// The sum of the fields `utime` and `stime`.
    fn ticks(self) -> u32 {
        self.stat()[11..13].iter().map(|field| field.parse::<u32>().unwrap()).sum()
    }

    /// The fields after the program's name.
    fn stat(self) -> Vec<String> {
        let text = read_to_string(format!("/proc/{}/stat", self.0)).unwrap();
        let (_, fields) = text.rsplit_once(") ").unwrap();
        fields.split(' ').map(str::to_owned).collect()
    }

    fn number_after(self, file: &str, label: &str) -> Option<usize> {
        self.word_after(file, label)?.parse().ok()
    }

    fn word_after(self, file: &str, label: &str) -> Option<String> {
        let text = read_to_string(format!("/proc/{}/{file}", self.0)).ok()?;
        let (_, rest) = text.split_once(label)?;
        rest.split_whitespace().next().map(str::to_owned)
    }
}

/// The CPU time of the thread with this folder in `/proc`, or `None` if it has just exited.
fn thread_nanoseconds(folder: &Path) -> Option<u64> {
    let text = read_to_string(folder.join("schedstat")).ok()?;
    text.split(' ').next()?.parse().ok()
}
