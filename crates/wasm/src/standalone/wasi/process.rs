//! Arguments, environment, clocks, randomness and exit.

use super::{INTERRUPTED, fail_if, translated};
use crate::standalone::words::*;
use crate::standalone::{Runtime, bytes};
use crate::wasi::abi::Errno;

const SECOND: i64 = 1_000_000_000;

/// WASI's form of the time at an address. One that it cannot hold becomes the nearest that it can.
pub(super) fn nanoseconds(time: Word) -> Word {
    routine("nanoseconds", [time], |[time]| {
        let (seconds, total) = (time.get(0), time.get(0) * SECOND + time.get32(8));
        let is_too_late = seconds.above(u64::MAX / SECOND as u64) | total.below(time.get32(8));
        seconds.negative().pick(0, is_too_late.pick(-1, total))
    })
}

pub(super) fn timespec(nanoseconds: Word) -> [Word; 2] {
    [nanoseconds / SECOND, nanoseconds % SECOND]
}

/// Runs `body` on each string of a list that ends in null.
fn for_each_string<R>(list: Word, body: impl FnOnce(Word) -> R) {
    let next = var(list);
    repeat_while(|| next.get().get(0), || body(next.advance(8).get(0)));
}

/// A variable's whole entry, or null.
pub(super) fn find_variable(environment: Word, name: &[u8]) -> Word {
    routine("find_variable", [environment, text([name, b"="].concat())], |[environment, prefix]| {
        for_each_string(environment, |entry| {
            let at = var(0);
            let wanted = || (prefix + at.get()).get8(0);
            repeat_while(|| wanted().differs(0) & wanted().equals((entry + at.get()).get8(0)), || at.advance(1));
            when(wanted().zero(), || give(entry));
        });
    })
}

impl Runtime<'_> {
    fn variables(&self) -> Word {
        zeroed("variables", 8 * (self.settings.variables.len() + 1))
    }

    pub(super) fn choose_variables(&self, environment: Word) {
        let (all, end) = (&self.settings.variables, var(self.variables()));
        for (index, (name, value)) in all.iter().enumerate() {
            if all[index + 1..].iter().all(|later| later.0 != *name) {
                let fixed = value.as_ref().map(|value| text([&name[..], b"=", value].concat()));
                let entry = fixed.unwrap_or_else(|| find_variable(environment, name));
                when(entry, || end.advance(8).set(0, entry));
            }
        }
    }

    /// The number of strings, and their bytes with a NUL after each.
    fn sizes(&self, list: Word) -> [Word; 2] {
        let (count, size) = (var(0), var(0));
        for_each_string(list, |string| [count.advance(1), size.advance(bytes::length(string) + 1)]);
        [count.get(), size.get()]
    }

    fn write_sizes(&self, list: Word, outs: [Word; 2]) {
        outs.into_iter().zip(self.sizes(list)).for_each(|(out, size)| self.write_u32(out, size));
    }

    fn write_strings(&self, list: Word, [pointers, buffer]: [Word; 2]) {
        let [count, size] = self.sizes(list);
        let (slot, start, used) = (var(self.array(pointers, count, 4, 4)), self.array(buffer, size, 1, 1), var(0));
        for_each_string(list, |string| {
            let size = bytes::length(string) + 1;
            slot.advance(4).set32(0, buffer + used.get());
            bytes::copy(start + used.advance(size), string, size);
        });
    }

    pub(super) fn args_get(&self, outs: [Word; 2]) {
        self.write_strings(global("arguments").get(), outs);
    }

    pub(super) fn args_sizes_get(&self, outs: [Word; 2]) {
        self.write_sizes(global("arguments").get(), outs);
    }

    pub(super) fn environ_get(&self, outs: [Word; 2]) {
        self.write_strings(self.variables(), outs);
    }

    pub(super) fn environ_sizes_get(&self, outs: [Word; 2]) {
        self.write_sizes(self.variables(), outs);
    }

    /// WASI numbers its four clocks as the kernel does.
    pub(super) fn ask_clock(&self, question: &str, id: impl Into<Word>) -> Word {
        let (id, time) = (id.into(), local(16));
        fail_if(id.above(3), Errno::Inval);
        self.try_system(question, [id, time]);
        nanoseconds(time)
    }

    pub(super) fn clock_res_get(&self, [id, out]: [Word; 2]) {
        self.write_words(out, [self.ask_clock("clock_getres", id)]);
    }

    pub(super) fn clock_time_get(&self, [id, _precision, out]: [Word; 3]) {
        self.write_words(out, [self.ask_clock("clock_gettime", id)]);
    }

    pub(super) fn proc_exit(&self, [code]: [Word; 1]) {
        self.exit(code);
    }

    pub(super) fn proc_raise(&self, [_signal]: [Word; 1]) {
        give(Errno::NotSup);
    }

    pub(super) fn sched_yield(&self, []: [Word; 0]) {
        self.system("sched_yield", []);
    }

    pub(super) fn random_get(&self, [buffer, length]: [Word; 2]) {
        let (start, done) = (self.array(buffer, length, 1, 1), var(0));
        repeat_while(
            || done.get().below(length),
            || {
                let filled = self.system("getrandom", words![start + done.get(), length - done.get(), 0]);
                when(filled.differs(INTERRUPTED), || done.advance(translated(filled).checked()));
            },
        );
    }
}
