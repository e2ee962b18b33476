//! The ways in from outside: `main`, a library's functions, and signals.

use aloop_codegen::{CompiledFunction, Stub};
use aloop_ir::Type::{I32, I64};
use aloop_ir::{Convention, Signature, Symbol};

use super::Runtime;
use super::words::*;
use crate::abi::{VALUE_BYTES, function_record};

const STACK_BYTES: usize = 64 << 20;
/// The stack pointer itself may sink a guard's length before anything is touched.
const GUARD_BYTES: usize = 2 * CompiledFunction::STACK_GUARD as usize;
const SIGNAL_STACK_BYTES: usize = 128 << 10;

/// `SIGILL`, `SIGBUS`, `SIGFPE` and `SIGSEGV`.
const FAULTS: [i32; 4] = [4, 7, 8, 11];
/// `SA_SIGINFO`, `SA_RESTORER` and `SA_ONSTACK`.
const HANDLER_FLAGS: i32 = 0x0c00_0004;
const MASK_BYTES: i32 = 8;

/// Where the action that a signal had before is kept.
fn earlier_action(signal: Word) -> Word {
    zeroed("earlier_actions", 32 * 16) + signal * 32
}

impl Runtime<'_> {
    fn stack_bottom(&self) -> Word {
        global("stack").get()
    }

    pub(super) fn stack_top(&self) -> Word {
        self.stack_bottom() + STACK_BYTES
    }

    pub(super) fn is_in_stack_guard(&self, address: Word) -> Word {
        (self.stack_bottom() - 1 - address).below(GUARD_BYTES)
    }

    /// A signal that is no trap gets its earlier action back, and happens again.
    fn signal_handler(&self) -> Symbol {
        procedure("handle_signal", |[signal, details, context]| {
            let (signal, is_fault) = (signal & 0xff, Word::from(0).less_signed(details.get32_signed(8)));
            when(is_fault, || self.report_fault(context, details.get(16)));
            self.system("rt_sigaction", words![signal, earlier_action(signal), 0, MASK_BYTES]);
            when(is_fault.zero(), || self.system("tkill", [self.system("gettid", []), signal]));
        })
    }

    /// Sets everything up. `arguments` are followed by the environment, as a C program's are.
    fn start(&self, count: Word, arguments: Word) {
        routine("start_instance", [count, arguments], |[count, arguments]| {
            global("stack").set(self.allocate(STACK_BYTES, GUARD_BYTES));
            self.system(
                "sigaltstack",
                words![record(words![self.allocate(SIGNAL_STACK_BYTES, 0), 0, SIGNAL_STACK_BYTES]), 0],
            );
            let action = record(words![self.signal_handler(), HANDLER_FLAGS, self.stub(Stub::SignalReturn), 0]);
            for signal in FAULTS.map(Word::from) {
                self.system("rt_sigaction", words![signal, action, earlier_action(signal), MASK_BYTES]);
            }
            self.start_wasi(count, arguments);
            self.instantiate();
            self.info.start.into_iter().for_each(|start| self.enter(start, local(VALUE_BYTES)));
        });
    }

    /// Calls a function of the module, with its arguments and results in `exchange`.
    fn enter(&self, function: u32, exchange: Word) {
        let trampoline = self.image_start() + self.trampolines.from_host[&self.info.functions[function as usize]];
        routine(
            "enter",
            [self.context() + self.layout.function(function), exchange, trampoline],
            |[record, exchange, trampoline]| {
                let [code, context] = [function_record::CODE, function_record::CONTEXT].map(|field| record.get(field));
                // An import that calls back is on the module's stack already.
                when((local(8) - self.stack_bottom()).below(STACK_BYTES), || {
                    give(call(Convention::C, trampoline, &[code, context, exchange]))
                });
                call(
                    Convention::C,
                    self.stub(Stub::CallOnStack),
                    &[code, context, exchange, trampoline, self.stack_top()],
                )
            },
        );
    }

    pub(super) fn define_main(&self, body: Option<u32>) {
        let main = function("main", Signature::new([I32, I64], [I32], Convention::C), |params| {
            self.start(Word::from_i32(params[0]), Word(params[1]));
            body.into_iter().for_each(|body| self.enter(body, local(VALUE_BYTES)));
            vec![Word::from(0).to_i32()]
        });
        publish(main, "main");
    }

    fn start_library(&self) {
        routine("start_library", [], |[]| {
            when(self.context().zero(), || {
                self.start(0.into(), zeroed("no_arguments", 16));
                self.procedure_export("_initialize").into_iter().for_each(|it| self.enter(it, local(VALUE_BYTES)));
            });
        });
    }

    pub(super) fn define_export(&self, name: &str, index: u32, signature: Signature) {
        let (size, results) = (signature.params.len().max(1) * VALUE_BYTES, signature.results.clone());
        let export = function(&format!("export.{name}"), signature, |params| {
            self.start_library();
            let exchange = local(size);
            (0..).step_by(VALUE_BYTES).zip(params).for_each(|(offset, &param)| exchange.set_value(offset, param));
            self.enter(index, exchange);
            results.iter().map(|&ty| exchange.get_value(ty, 0)).collect()
        });
        publish(export, name);
    }

    /// A function that gives a memory's address, and stores its size unless the pointer for that is null.
    pub(super) fn define_memory_export(&self, name: &str, index: u32) {
        let export = procedure(&format!("export.{name}"), |[size_out]| {
            self.start_library();
            let [size, base, _] = self.memory_fields(index.into());
            when(size_out, || size_out.set(0, size.get(0)));
            base.get(0)
        });
        publish(export, name);
    }
}
