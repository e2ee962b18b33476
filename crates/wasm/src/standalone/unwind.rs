//! Walks the frames of compiled code by the image's tables, to throw and to report traps.

use aloop_codegen::Stub;
use aloop_ir::{Convention, Symbol, TrapCode};
use aloop_link::SITE_FORMAT;

use super::Runtime;
use super::words::*;
use crate::error::{Frame, Trap};

const ABORTED: i32 = 134;
const MAX_BACKTRACE_FRAMES: usize = 100;

/// A function's row has eight u32. The last four are where its part of a table ends, and the row before has its start.
mod row {
    pub const START: i32 = 0;
    pub const RELEASED: i32 = 4;
    pub const RETURN_DEPTH: i32 = 8;
    pub const STEPS: i32 = 16;
    pub const HANDLERS: i32 = 20;
    pub const SITES: i32 = 24;
    pub const NAME: i32 = 28;
    pub const BYTES: i32 = 32;
}

/// The state of a walk.
mod walk {
    pub const PC: i32 = 0;
    pub const SP: i32 = 8;
    /// The return address of the innermost frame, if it has not saved that.
    pub const LINK: i32 = 16;
    pub const HAS_CALLED: i32 = 24;
    /// What `locate` finds.
    pub const ROW: i32 = 32;
    pub const OFFSET: i32 = 40;
    /// What `find_site` finds.
    pub const SOURCE: i32 = 48;
    pub const INLINED: i32 = 56;
    pub const BYTES: usize = 64;
}

/// The return address and the stack pointer of the request that is being served; zeros if there is none.
pub(super) fn suspension() -> [Var; 2] {
    [global("suspended_pc"), global("suspended_sp")]
}

fn pairs(pairs: &[(u32, u32)]) -> Vec<u8> {
    pairs.iter().flat_map(|&(first, second)| [first, second]).flat_map(u32::to_le_bytes).collect()
}

/// The last of some sorted entries whose first u32 is at most `key`; the place before them if there is none.
fn search(start: Word, count: Word, size: i32, key: Word) -> Word {
    routine("search", words![start, count, size, key], |[start, count, size, key]| {
        let (low, high) = (var(0), var(count));
        repeat_while(
            || low.get().below(high.get()),
            || {
                let middle = (low.get() + high.get()) >> 1;
                let is_early = (start + middle * size).get32(0).at_most(key);
                low.set(is_early.pick(middle + 1, low.get()));
                high.set(is_early.pick(high.get(), middle));
            },
        );
        start + (low.get() - 1) * size
    })
}

/// A function's part of a table of elements of some size, and their number.
fn part(table: Word, row: Word, field: i32, size: i32) -> (Word, Word) {
    let first = row.get32(field - row::BYTES);
    (table + first * size, row.get32(field) - first)
}

impl Runtime<'_> {
    /// How a backtrace names each function of the image: not at all for a trampoline.
    fn frame_names(&self) -> impl Iterator<Item = String> {
        (0..self.image.extents.len() as u32).map(|symbol| {
            let function = self.info.function_of(Symbol(symbol));
            let frame =
                |function| Frame { function, name: self.info.function_name(function).map(Into::into), offset: None };
            function.map(frame).map_or(String::new(), |frame| frame.to_string())
        })
    }

    fn function_rows(&self) -> Word {
        let bytes = || {
            let (mut words, mut names_end) = (vec![0; 8], 0);
            for ((extent, row), name) in self.image.extents.iter().zip(&self.image.tables.rows).zip(self.frame_names())
            {
                names_end += name.len();
                words.extend([extent.start, row.released_bytes, row.return_depth.unwrap_or(u32::MAX), 0]);
                words.extend([row.steps, row.handlers, row.sites, names_end].map(|end| end as u32));
            }
            words.into_iter().flat_map(u32::to_le_bytes).collect()
        };
        constant("functions", bytes) + row::BYTES
    }

    fn sites(&self, walk: Word) -> (Word, Word) {
        part(constant("sites", || self.image.tables.sites.clone()), walk.get(walk::ROW), row::SITES, 1)
    }

    /// Finds the function of a walk's frame, and gives whether there is one.
    fn locate(&self, walk: Word) -> Word {
        routine("locate", [walk], |[walk]| {
            let offset = walk.get(walk::PC) - self.image_start();
            let within = offset - walk.get(walk::HAS_CALLED);
            when(within.below(self.image.code.len()).zero(), || give(0));
            let row = search(self.function_rows(), self.image.extents.len().into(), row::BYTES, within);
            (walk + walk::ROW).set_all([row, offset - row.get32(row::START)]);
            1
        })
    }

    /// Goes to the caller's frame.
    fn step_out(&self, walk: Word) {
        routine("step_out", [walk], |[walk]| {
            let (row, sp) = (walk.get(walk::ROW), walk.get(walk::SP));
            let (steps, count) = part(constant("steps", || pairs(&self.image.tables.steps)), row, row::STEPS, 8);
            let (step, depth, pc) =
                (search(steps, count, 8, walk.get(walk::OFFSET)), var(0), var(walk.get(walk::LINK)));
            when(steps.at_most(step), || depth.set(step.get32(4)));
            let (depth, return_depth) = (depth.get(), row.get32(row::RETURN_DEPTH));
            when(return_depth.at_most(depth), || pc.set((sp + depth - return_depth).get(0)));
            walk.set_all(words![pc.get(), sp + depth + row.get32(row::RELEASED), 0, 1]);
        });
    }

    /// Gives 0 for a call, one more than the code of a trap, or -1 if the frame is at neither.
    fn find_site(&self, walk: Word) -> Word {
        routine("find_site", [walk], |[walk]| {
            let ([kind_bits, code_bits], (start, len)) = (SITE_FORMAT, self.sites(walk));
            let (next, long_form) = (var(start + 4 + start.get32(0) * 12), (1 << kind_bits) - 1);
            let [kind, offset, source, inlined] = [0; 4].map(var);
            (walk + walk::SOURCE).set_all(words![0, 0]);
            repeat(|sites| {
                sites.leave_if(next.get().equals(start + len));
                let word = next.advance(4).get32(0);
                let (low, source_step) = (word & long_form, word >> (kind_bits + code_bits));
                kind.set(low.equals(long_form).pick(word >> kind_bits, low));
                offset.advance((word >> kind_bits) & ((1 << code_bits) - 1));
                source.set((source.get() + (source_step ^ 0x8000) - 0x8000) & u32::MAX);
                when(low.equals(long_form), || [offset, source, inlined].map(|it| it.set(next.advance(4).get32(0))));
                when(
                    offset.get().equals(walk.get(walk::OFFSET)) & kind.get().zero().equals(walk.get(walk::HAS_CALLED)),
                    || {
                        (walk + walk::SOURCE).set_all([source.get(), inlined.get()]);
                        give(kind.get());
                    },
                );
            });
            -1
        })
    }

    fn walk_from(&self, first: [Word; 4]) -> Word {
        let walk = local(walk::BYTES);
        walk.set_all(first);
        walk
    }

    fn walk_from_request(&self) -> Word {
        let [pc, sp] = suspension().map(Var::get);
        self.walk_from(words![pc, sp, 0, 1])
    }

    /// Goes to the handler of the innermost frame that has one, or ends the program.
    pub(super) fn throw(&self, exception: Word, outer_suspension: [Word; 2]) {
        let walk = self.walk_from_request();
        repeat_while(
            || self.locate(walk),
            || {
                let (table, row) = (constant("handlers", || pairs(&self.image.tables.handlers)), walk.get(walk::ROW));
                let (handlers, count) = part(table, row, row::HANDLERS, 8);
                let handler = search(handlers, count, 8, walk.get(walk::OFFSET));
                when(handlers.at_most(handler), || {
                    when(handler.get32(0).equals(walk.get(walk::OFFSET)), || {
                        let landing = self.image_start() + row.get32(row::START) + handler.get32(4);
                        suspension().into_iter().zip(outer_suspension).for_each(|(now, outer)| now.set(outer));
                        call(Convention::C, self.stub(Stub::Land), &[exception, landing, walk.get(walk::SP)]);
                    });
                });
                self.step_out(walk);
            },
        );
        self.abort("uncaught exception");
    }

    /// Fills an array with the rows and source offsets of a walk's functions, and gives its end.
    fn collect_frames(&self, walk: Word, frames: Word) -> Word {
        let (end, limit) = (var(frames), frames + 16 * (MAX_BACKTRACE_FRAMES + 1));
        let add = |row: Word, source: Word| {
            let is_named = row.get32(row::NAME).differs(row.get32(row::NAME - row::BYTES));
            when(is_named & end.get().below(limit), || end.advance(16).set_all([row, source]));
        };
        repeat_while(
            || self.locate(walk) & end.get().below(limit),
            || {
                self.find_site(walk);
                let [source, inlined] = [walk::SOURCE, walk::INLINED].map(|field| var(walk.get(field)));
                repeat_while(
                    || inlined.get(),
                    || {
                        let call = self.sites(walk).0 + 4 + (inlined.get() - 1) * 12;
                        add(self.function_rows() + call.get32(0) * row::BYTES, source.get());
                        source.set(call.get32(4));
                        inlined.set(call.get32(8));
                    },
                );
                add(walk.get(walk::ROW), source.get());
                self.step_out(walk);
            },
        );
        end.get()
    }

    /// Ends the line of an error, prints a backtrace as `aloop run` does, and ends the program.
    fn finish_error(&self, walk: Word) {
        routine("finish_error", [walk], |[walk]| {
            let frames = zeroed("backtrace", 16 * (MAX_BACKTRACE_FRAMES + 2));
            let found = self.collect_frames(walk, frames);
            let (next, end) = (var(frames), found.least(frames + 16 * MAX_BACKTRACE_FRAMES));
            when(frames.below(end), || self.print(text("\nbacktrace:")));
            repeat(|lines| {
                let first = next.get();
                lines.leave_if(first.equals(end));
                let is_same = |other: Word| other.get(0).equals(first.get(0)) & other.get(8).equals(first.get(8));
                repeat_while(|| next.get().below(end) & is_same(next.get()), || next.advance(16));
                self.print(text("\n"));
                self.print_number((first - frames) / 16, 10, 4);
                self.print(text(": "));
                let names = constant("names", || self.frame_names().collect::<String>().into());
                let (name, len) = part(names, first.get(0), row::NAME, 1);
                self.print_bytes(name, len);
                when(first.get(8), || {
                    self.print(text(" at offset 0x"));
                    self.print_number(first.get(8), 16, 0);
                });
                when((next.get() - first).above(16), || {
                    self.print(text(", "));
                    self.print_number((next.get() - first) / 16, 10, 0);
                    self.print(text(" times"));
                });
            });
            when(found.above(end), || self.print(text("\n      and more")));
            self.print(text("\n"));
            self.exit(ABORTED);
        });
    }

    /// Ends the program, after a message that was begun during a request.
    pub(super) fn finish_abort(&self) {
        routine("finish_abort", [], |[]| self.finish_error(self.walk_from_request()));
    }

    pub(super) fn abort(&self, message: &str) {
        routine("abort", [text(message)], |[message]| {
            self.begin_error();
            self.print(message);
            self.finish_abort();
        });
    }

    pub(super) fn trap(&self, trap: Trap) {
        self.abort(&trap_message(trap));
    }

    /// Ends the program if a fault is a trap, and else does nothing. The address is the one that was touched.
    pub(super) fn report_fault(&self, context: Word, address: Word) {
        let linux = self.linux();
        let link = linux.link_at.map_or_else(|| 0.into(), |at| context.get(at));
        let walk = self.walk_from(words![context.get(linux.pc_at), context.get(linux.sp_at), link, 0]);
        let has_overflowed = self.is_in_stack_guard(address);
        when(self.locate(walk), || {
            let kind = has_overflowed.pick(TrapCode::StackOverflow as i32 + 1, self.find_site(walk));
            self.begin_error();
            for &code in TrapCode::ALL {
                when(kind.equals(code as i32 + 1), || self.print(text(trap_message(code.into()))));
            }
            let unknown = format!("unexpected fault: the program needs a processor with {}", self.cpu.name());
            when(kind.negative(), || self.print(text(unknown)));
            self.finish_error(walk);
        });
        when(has_overflowed, || self.trap(Trap::StackOverflow));
    }
}

fn trap_message(trap: Trap) -> String {
    crate::Error::from(trap).to_string()
}
