//! Waiting for clocks and descriptors.

use super::descriptors::{HOST, has_type, lookup};
use super::metadata::SIZE;
use super::process::timespec;
use super::{INTERRUPTED, fail_if, translated};
use crate::standalone::Runtime;
use crate::standalone::words::*;
use crate::wasi::abi::{Errno, Filetype, Rights};

pub(super) const READABLE: i32 = 1;
pub(super) const WRITABLE: i32 = 4;
const FAILED_OR_HUNG_UP: i32 = 0x18;
const COUNT_READABLE: i32 = 0x541b;
const MONOTONIC: i32 = 1;

const CLOCK: i32 = 0;
const FD_READ: i32 = 1;
const FD_WRITE: i32 = 2;
const MAX_SUBSCRIPTIONS: usize = 1 << 16;

/// What is kept of a subscription, since the events may overwrite it.
const USERDATA: i32 = 0;
const KIND: i32 = 8;
/// A delay, a descriptor, or an error that answers it at once.
const AWAITED: i32 = 16;
/// A descriptor's entry in the list that is polled.
const POLLED: i32 = 24;
const KEPT_BYTES: usize = 32;

impl Runtime<'_> {
    /// Gives how many of some `pollfd`s are ready, after at most `timeout` nanoseconds unless that is negative.
    pub(super) fn wait(&self, polled: Word, count: Word, timeout: Word) -> Word {
        let outcome = routine("wait", [polled, count, timeout], |[polled, count, timeout]| {
            // The kernel leaves the time that remains here.
            let left = timeout.negative().pick(0, record(timespec(timeout)));
            repeat(|_| {
                let ready = self.system("ppoll", words![polled, count, left, 0, 0]);
                when(ready.differs(INTERRUPTED), || give(translated(ready)));
            });
        });
        outcome.checked()
    }

    /// The delay of a clock's subscription, or an error.
    fn delay(&self, subscription: Word) -> Word {
        routine("delay", [subscription], |[subscription]| {
            let (id, time, flags) = (subscription.get32(16), subscription.get(24), subscription.get16(40));
            let now = self.ask_clock("clock_gettime", id);
            // A program that waits uses no processor time.
            fail_if(id.above(MONOTONIC), Errno::NotSup);
            fail_if(flags.above(1), Errno::Inval);
            flags.pick(time - now.least(time), time).least(i64::MAX)
        })
    }

    fn readable_bytes(&self, descriptor: Word) -> Word {
        let outcome = routine("readable_bytes", [descriptor], |[descriptor]| {
            let (file, count) = (descriptor.get(HOST), record(words![0]));
            when(has_type(descriptor, Filetype::RegularFile), || {
                give(self.status(file, text("")).checked().get(SIZE) - self.try_system("lseek", words![file, 0, 1]));
            });
            self.try_system("ioctl", words![file, COUNT_READABLE, count]);
            count.get32(0)
        });
        outcome.negative().pick(0, outcome)
    }

    pub(super) fn poll_oneoff(&self, [subscriptions, events, count, count_out]: [Word; 4]) {
        let (subscriptions, events) = (self.array(subscriptions, count, 48, 8), self.array(events, count, 32, 8));
        fail_if((count - 1).above(MAX_SUBSCRIPTIONS - 1), Errno::Inval);
        let (kept, polled) =
            (zeroed("subscriptions", KEPT_BYTES * MAX_SUBSCRIPTIONS), zeroed("polled", 8 * MAX_SUBSCRIPTIONS));
        let (next_kept, next_polled, timeout) = (var(kept), var(polled), var(-1));
        for_each(subscriptions, count, 48, |subscription| {
            let (kind, awaited, entry) = (subscription.get8(8), var(0), next_polled.get());
            fail_if(kind.above(FD_WRITE), Errno::Inval);
            when(kind.equals(CLOCK), || {
                awaited.set(self.delay(subscription));
                timeout.set(timeout.get().least(awaited.get()));
            });
            when(kind.differs(CLOCK), || {
                let right = kind.equals(FD_READ).pick(Rights::FD_READ, Rights::FD_WRITE);
                awaited.set(lookup(subscription.get32(16), right | Rights::POLL_FD_READWRITE));
                when(awaited.get().negative().zero(), || {
                    next_polled
                        .advance(8)
                        .set(0, awaited.get().get(HOST) | kind.equals(FD_READ).pick(READABLE, WRITABLE) << 32);
                });
            });
            timeout.set(awaited.get().negative().pick(0, timeout.get()));
            next_kept.advance(KEPT_BYTES).set_all([subscription.get(0), kind, awaited.get(), entry]);
        });

        let start = self.ask_clock("clock_gettime", MONOTONIC);
        self.wait(polled, (next_polled.get() - polled) / 8, timeout.get());
        let (elapsed, end) = (self.ask_clock("clock_gettime", MONOTONIC) - start, var(events));
        for_each(kept, count, KEPT_BYTES, |it| {
            let (kind, awaited) = (it.get(KIND), it.get(AWAITED));
            let report = |[error, bytes, hung_up]: [Word; 3]| {
                end.advance(32).set_all([it.get(USERDATA), error | kind << 16, bytes, hung_up])
            };
            when(awaited.negative(), || report(words![Word::from(0) - awaited, 0, 0]));
            when(kind.equals(CLOCK) & awaited.at_most(elapsed), || report(words![0, 0, 0]));
            when(kind.differs(CLOCK) & awaited.negative().zero(), || {
                let (happened, bytes) = (it.get(POLLED).get16(6), var(1));
                when(happened.differs(0) & kind.equals(FD_READ), || bytes.set(self.readable_bytes(awaited)));
                when(happened, || report(words![0, bytes.get(), happened.has_any(FAILED_OR_HUNG_UP)]));
            });
        });
        self.write_u32(count_out, (end.get() - events) / 32);
    }
}
