//! System calls, address space and messages.

use aloop_codegen::Stub;
use aloop_ir::{Convention, Storage};

use super::words::*;
use super::{Runtime, bytes};

const READ_AND_WRITE: i32 = 3;
const PRIVATE_UNRESERVED_MEMORY: i32 = 0x4022;
const HUGE_PAGES: i32 = 14;

impl Runtime<'_> {
    /// The result is a negated number of the kernel's if it fails.
    pub(super) fn system<const N: usize>(&self, name: &str, args: [Word; N]) -> Word {
        call(Convention::System, self.linux().system_call(name).into(), &args)
    }

    pub(super) fn stub(&self, stub: Stub) -> Word {
        let symbol = item(&format!("stub.{stub:?}"), || data_of(Storage::Constant, 0, Vec::new()));
        self.stubs.borrow_mut().push((symbol, stub));
        symbol.into()
    }

    pub(super) fn exit(&self, code: impl Into<Word>) {
        self.system("exit_group", [code.into()]);
    }

    /// Address space that cannot be touched yet.
    pub(super) fn reserve(&self, size: impl Into<Word>) -> Word {
        routine("reserve", [size.into()], |[size]| {
            let start = self.system("mmap", words![0, size, 0, PRIVATE_UNRESERVED_MEMORY, -1, 0]);
            when(start.negative(), || self.refuse("the system refused the address space that the program needs"));
            start
        })
    }

    /// Like [`Runtime::reserve`]. Large memories run faster with fewer page faults.
    pub(super) fn reserve_huge(&self, size: impl Into<Word>) -> Word {
        let size = size.into();
        let start = self.reserve(size);
        self.system("madvise", words![start, size, HUGE_PAGES]);
        start
    }

    /// Makes reserved space usable, or gives an error.
    pub(super) fn open(&self, start: Word, size: impl Into<Word>) -> Word {
        let size = size.into();
        // Linux accepts an empty range, but qemu-user does not.
        size.pick(self.system("mprotect", words![start, size, READ_AND_WRITE]), 0)
    }

    /// Usable memory above `guard` bytes that fault.
    pub(super) fn allocate(&self, size: impl Into<Word>, guard: usize) -> Word {
        routine("allocate", words![size.into(), guard], |[size, guard]| {
            let start = self.reserve(size + guard) + guard;
            when(self.open(start, size).negative(), || {
                self.refuse("the system refused the memory that the program needs")
            });
            start
        })
    }

    pub(super) fn print_bytes(&self, start: Word, len: Word) {
        self.system("write", words![2, start, len]);
    }

    pub(super) fn print(&self, text: Word) {
        routine("print", [text], |[text]| self.print_bytes(text, bytes::length(text)));
    }

    /// With spaces before it, to fill `width`.
    pub(super) fn print_number(&self, number: Word, base: i32, width: i32) {
        routine("print_number", words![number, base, width], |[number, base, width]| {
            let end = local(32) + 32;
            let (rest, start) = (var(number), var(end));
            repeat(|digits| {
                (start.advance(-1) - 1).set8(0, (text("0123456789abcdef") + rest.get() % base).get8(0));
                rest.set(rest.get() / base);
                digits.leave_if(rest.get().zero());
            });
            repeat_while(|| (end - start.get()).below(width), || (start.advance(-1) - 1).set8(0, b' '));
            self.print_bytes(start.get(), end - start.get());
        });
    }

    pub(super) fn begin_error(&self) {
        self.print(text(format!("error: {}: ", crate::error::printable(&self.settings.name))));
    }

    /// Ends a program that could not start.
    pub(super) fn refuse(&self, reason: &str) {
        self.begin_error();
        self.print(text(format!("{reason}\n")));
        self.exit(1);
    }
}
