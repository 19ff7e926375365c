//! Whose job the pool runs next: servers take turns, and so do the callers of each.

use std::collections::VecDeque;

/// Far more than the calls that a server has in flight by default. One caller may have half.
const MAX_WAITING_PER_SERVER: usize = 8192;

/// Hashes that stand for a server and one of its callers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    pub server: u64,
    pub caller: u64,
}

pub struct Turns<J> {
    threads: usize,
    /// The first that may run is next, and then goes to the back. No queue is empty.
    servers: VecDeque<ServerQueue<J>>,
    running: Vec<Owner>,
}

struct ServerQueue<J> {
    server: u64,
    callers: VecDeque<CallerQueue<J>>,
}

struct CallerQueue<J> {
    caller: u64,
    jobs: VecDeque<J>,
}

impl<J> Turns<J> {
    pub fn new(threads: usize) -> Self {
        Self { threads, servers: VecDeque::new(), running: Vec::new() }
    }

    /// Gives the job back if its owner has too many waiting.
    pub fn push(&mut self, owner: Owner, job: J) -> Result<(), J> {
        let Some(queue) = self.servers.iter_mut().find(|queue| queue.server == owner.server) else {
            let callers = [CallerQueue { caller: owner.caller, jobs: [job].into() }].into();
            self.servers.push_back(ServerQueue { server: owner.server, callers });
            return Ok(());
        };
        if queue.callers.iter().map(|queue| queue.jobs.len()).sum::<usize>() >= MAX_WAITING_PER_SERVER {
            return Err(job);
        }
        match queue.callers.iter_mut().find(|queue| queue.caller == owner.caller) {
            Some(queue) if queue.jobs.len() >= MAX_WAITING_PER_SERVER / 2 => return Err(job),
            Some(queue) => queue.jobs.push_back(job),
            None => queue.callers.push_back(CallerQueue { caller: owner.caller, jobs: [job].into() }),
        }
        Ok(())
    }

    /// Takes out a job that is still waiting.
    pub fn remove(&mut self, owner: Owner, is_it: impl Fn(&J) -> bool) -> Option<J> {
        let server = self.servers.iter().position(|queue| queue.server == owner.server)?;
        let callers = &mut self.servers[server].callers;
        let caller = callers.iter().position(|queue| queue.caller == owner.caller)?;
        let jobs = &mut callers[caller].jobs;
        let job = jobs.remove(jobs.iter().position(is_it)?);
        if jobs.is_empty() {
            callers.remove(caller);
        }
        if callers.is_empty() {
            self.servers.remove(server);
        }
        job
    }

    /// The next job that may run. It counts as running until [`Turns::finish`].
    pub fn start(&mut self) -> Option<(Owner, J)> {
        let (server, caller) = self.next()?;
        let mut server = self.servers.remove(server)?;
        let mut caller = server.callers.remove(caller)?;
        let owner = Owner { server: server.server, caller: caller.caller };
        let job = caller.jobs.pop_front()?;
        if !caller.jobs.is_empty() {
            server.callers.push_back(caller);
        }
        if !server.callers.is_empty() {
            self.servers.push_back(server);
        }
        self.running.push(owner);
        Some((owner, job))
    }

    pub fn finish(&mut self, owner: Owner) {
        if let Some(index) = self.running.iter().position(|running| *running == owner) {
            self.running.swap_remove(index);
        }
    }

    pub fn can_start(&self) -> bool {
        self.next().is_some()
    }

    pub fn running(&self) -> usize {
        self.running.len()
    }

    fn next(&self) -> Option<(usize, usize)> {
        for (server_index, queue) in self.servers.iter().enumerate() {
            let may_run = |caller: &CallerQueue<J>| self.may_run(Owner { server: queue.server, caller: caller.caller });
            if let Some(caller_index) = queue.callers.iter().position(may_run) {
                return Some((server_index, caller_index));
            }
        }
        None
    }

    /// A server holds at most half of the threads, and a caller a quarter. Once half are busy, the rest are kept for
    /// callers that hold none, and the last quarter is kept for servers that hold none.
    fn may_run(&self, owner: Owner) -> bool {
        let of_server = self.running.iter().filter(|running| running.server == owner.server).count();
        let of_caller = self.running.iter().filter(|running| **running == owner).count();
        let caller_limit = if self.running.len() < self.threads / 2 { self.threads / 4 } else { 1 };
        let server_limit = if self.running.len() < self.threads / 4 * 3 { self.threads / 2 } else { 1 };
        self.running.len() < self.threads && of_server < server_limit && of_caller < caller_limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turns_of(jobs: &[(u64, u64)]) -> Turns<usize> {
        let mut turns = Turns::new(8);
        for (job, &(server, caller)) in jobs.iter().enumerate() {
            turns.push(Owner { server, caller }, job).unwrap();
        }
        turns
    }

    fn start_all(turns: &mut Turns<usize>) -> Vec<usize> {
        std::iter::from_fn(|| turns.start()).map(|(_, job)| job).collect()
    }

    #[test]
    fn servers_take_turns_and_so_do_their_callers() {
        let mut turns = turns_of(&[(1, 1), (1, 1), (1, 1), (1, 2), (2, 1), (2, 1)]);
        let mut order = Vec::new();
        while let Some((owner, job)) = turns.start() {
            turns.finish(owner);
            order.push(job);
        }
        assert_eq!(order, [0, 4, 3, 5, 1, 2]);
    }

    #[test]
    fn a_caller_and_a_server_leave_threads_for_the_others() {
        assert_eq!(start_all(&mut turns_of(&[(1, 1); 8])), [0, 1]);
        let mut turns = turns_of(&[(1, 1), (1, 2), (1, 3), (1, 4), (1, 5)]);
        assert_eq!(start_all(&mut turns), [0, 1, 2, 3]);
        for job in [10, 11] {
            turns.push(Owner { server: 2, caller: 1 }, job).unwrap();
        }
        assert_eq!(start_all(&mut turns), [10]);
    }

    #[test]
    fn two_busy_servers_leave_a_thread_for_a_third() {
        let jobs: Vec<_> = (0..16).map(|caller| (caller % 2, caller)).collect();
        let mut turns = turns_of(&jobs);
        assert_eq!(start_all(&mut turns).len(), 6);
        turns.push(Owner { server: 2, caller: 1 }, 20).unwrap();
        assert_eq!(start_all(&mut turns), [20]);
    }

    #[test]
    fn a_caller_s_full_queue_refuses_nobody_else() {
        let mut turns = turns_of(&[(1, 1); MAX_WAITING_PER_SERVER / 2]);
        assert_eq!(turns.push(Owner { server: 1, caller: 1 }, 0), Err(0));
        assert_eq!(turns.push(Owner { server: 1, caller: 2 }, 0), Ok(()));
    }

    #[test]
    fn a_removed_job_does_not_run() {
        let mut turns = turns_of(&[(1, 1), (2, 1)]);
        assert_eq!(turns.remove(Owner { server: 1, caller: 1 }, |job| *job == 0), Some(0));
        assert_eq!(start_all(&mut turns), [1]);
    }
}
