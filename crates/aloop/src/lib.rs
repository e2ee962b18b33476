//! An optimizing compiler: fast code, compiled quickly.
//!
//! This library compiles WebAssembly to machine code and runs it in the calling process. A [`Module`] is compiled
//! once; an [`Instance`] of it lives in a [`Store`] and gets its host functions from [`Imports`].
//!
//! ```
//! use aloop::{Error, FuncType, Imports, Instance, Module, Store, ValType, Value};
//!
//! let module = Module::new(
//!     r#"(module
//!         (import "host" "shout" (func $shout (param i32)))
//!         (memory (export "memory") 1)
//!         (data (i32.const 0) "hello")
//!         (func (export "run") (param $len i32) (result i32)
//!             (call $shout (local.get $len))
//!             (i32.load8_u (i32.const 0))))"#,
//! )?;
//!
//! let mut imports = Imports::new();
//! imports.func("host", "shout", FuncType::new([ValType::I32], []), |caller, arguments, _results| {
//!     let [Value::I32(len)] = *arguments else { unreachable!("the type is checked") };
//!     let text = caller.memory().and_then(|memory| memory.get_mut(..len as u32 as usize));
//!     text.ok_or_else(|| Error::host("the text is outside the memory"))?.make_ascii_uppercase();
//!     Ok(())
//! });
//!
//! let mut store = Store::new();
//! let instance = Instance::new(&mut store, &module, &imports)?;
//! let results = instance.func(&store, "run")?.call(&mut store, &[Value::I32(4)])?;
//!
//! assert_eq!(results, [Value::I32('H' as i32)]);
//! assert_eq!(&instance.memory(&store, "memory")?.data(&store)[..5], b"HELLo");
//! # Ok::<(), Error>(())
//! ```
//!
//! # Surviving a runaway module
//!
//! [`Limits`] bound a store's memory and stack, and a deadline bounds its time. A trap comes back as an [`Error`]
//! with a backtrace, and the store can be used again.
//!
//! ```
//! use std::time::{Duration, Instant};
//!
//! use aloop::{ErrorKind, Imports, Instance, Limits, Module, Store, Trap};
//!
//! let module = Module::new(r#"(module (func $spin (export "run") (loop (br 0))))"#)?;
//! let mut limits = Limits::default();
//! limits.memory_bytes = Some(16 << 20);
//! let mut store = Store::with_limits(limits);
//! let instance = Instance::new(&mut store, &module, &Imports::new())?;
//!
//! store.set_deadline(Some(Instant::now() + Duration::from_millis(10)));
//! let error = instance.func(&store, "run")?.call(&mut store, &[]).unwrap_err();
//! assert_eq!(error.kind(), ErrorKind::Trap(Trap::Deadline));
//! # Ok::<(), aloop::Error>(())
//! ```
//!
//! # Signals
//!
//! The first call installs handlers for `SIGSEGV`, `SIGBUS`, `SIGILL` and `SIGFPE`, and the first deadline one for
//! `SIGURG`. A signal that WebAssembly did not cause goes to the handler that was there before. A handler installed
//! later must pass on the signals that it does not know.

#![warn(missing_docs)]

pub use aloop_wasm::{
    AsStore, Backtrace, Caller, Capture, Cpu, Error, ErrorKind, Exception, Extern, Frame, Func, FuncType, Global,
    Imports, Instance, Limits, Location, Memory, Module, OptLevel, Options, Progress, Store, Table, Tag, Trap, ValType,
    Value, Wasi,
};
