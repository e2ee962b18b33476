//! Shares work on functions among threads, so that the outcome does not depend on them.

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use aloop_ir::Timings;

/// Less of a module than this does not repay a thread.
const BYTES_PER_THREAD: usize = 8 << 10;

#[derive(Clone, Copy, Debug)]
pub struct Workers {
    count: usize,
}

impl Workers {
    pub fn new(jobs: Option<NonZeroUsize>, module_bytes: usize) -> Self {
        let count = match module_bytes / BYTES_PER_THREAD {
            0 | 1 => 1,
            useful => jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, |jobs| useful.min(jobs.get())),
        };
        Self { count }
    }

    /// A state for each thread.
    pub fn states<S>(self, new: impl Fn() -> S) -> Vec<S> {
        std::iter::repeat_with(new).take(self.count).collect()
    }
}

/// Does `work` for each index below `count`, on a thread for each state. It gives the results in order, or the error
/// with the least index. The largest items go first, so that no thread is left alone with one at the end.
pub fn map_in_parallel<S: Send, T: Send, E: Send>(
    states: &mut [S],
    count: usize,
    size: impl Fn(usize) -> usize,
    timings: &mut Timings,
    work: impl Fn(&mut S, usize, &mut Timings) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by_cached_key(|&index| Reverse(size(index)));
    let (next, first_error) = (AtomicUsize::new(0), AtomicUsize::new(count));
    let run = |state: &mut S, timings: &mut Timings| {
        let taken = std::iter::from_fn(|| order.get(next.fetch_add(1, Relaxed)).copied());
        let attempt =
            |index| (index, work(state, index, timings).inspect_err(|_| _ = first_error.fetch_min(index, Relaxed)));
        taken.filter(|&index| index < first_error.load(Relaxed)).map(attempt).collect::<Vec<_>>()
    };
    let (own, others) = states.split_first_mut().expect("there is at least one worker");
    let mut outcomes = thread::scope(|scope| {
        let spawn = |state| {
            let (run, mut timings) = (&run, Timings::new(timings.is_enabled()));
            // If the system refuses a thread, the others take its share.
            thread::Builder::new().spawn_scoped(scope, move || (run(state, &mut timings), timings)).ok()
        };
        let threads: Vec<_> = others.iter_mut().filter_map(spawn).collect();
        let mut outcomes = run(own, timings);
        for thread in threads {
            let (more, spent) = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            outcomes.extend(more);
            timings.merge(&spent);
        }
        outcomes
    });
    outcomes.sort_unstable_by_key(|&(index, _)| index);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}
