//! Builds functions and data, and compiles them into this process or to a file.
//!
//! Declare each item of a [`Module`], give each function a body with a [`FunctionBuilder`], and call [`Module::jit`]
//! or `Module::emit`. A [`Variable`] may be set many times; the builder makes SSA form of it.
//!
//! ```
//! use aloop::builder::{Linkage, Module, Signature, Type};
//! use aloop::{Options, Target};
//!
//! let mut module = Module::new(Target::host().expect("aloop has a target for this machine"));
//! let signature = Signature::c([Type::I64.into()], Some(Type::I64.into()));
//! let factorial = module.declare_function("factorial", Linkage::Export, &signature)?;
//!
//! let mut f = module.define_function(factorial)?;
//! let (left, product) = (f.variable(Type::I64), f.variable(Type::I64));
//! let (n, one) = (f.param(0), f.i64(1));
//! f.set(left, n);
//! f.set(product, one);
//! let (test, body, done) = (f.block(), f.block(), f.block());
//! f.jump(test);
//!
//! f.switch_to(test);
//! let (n, so_far) = (f.get(left), f.get(product));
//! let goes_on = f.gt_s(n, one);
//! f.branch(goes_on, body, done);
//!
//! f.switch_to(body);
//! let (fewer, larger) = (f.sub(n, one), f.mul(so_far, n));
//! f.set(left, fewer);
//! f.set(product, larger);
//! f.jump(test);
//!
//! f.switch_to(done);
//! f.ret(&[so_far]);
//! f.finish()?;
//!
//! let jit = module.jit(&Options::default(), |_import| None)?;
//! // SAFETY: this is the function's signature, and `jit` outlives the call.
//! let factorial: extern "C" fn(i64) -> i64 = unsafe { std::mem::transmute(jit.address(factorial).unwrap()) };
//! assert_eq!(factorial(10), 3_628_800);
//! # Ok::<(), aloop::builder::Error>(())
//! ```
//!
//! # Mistakes
//!
//! No method of a [`FunctionBuilder`] panics. The first mistake is kept, and [`FunctionBuilder::finish`] gives it.
//!
//! ```
//! # use aloop::builder::{Linkage, Module, Signature, Type};
//! let mut module = Module::new(aloop::Target::Aarch64Linux);
//! let mixed = module.declare_function("mixed", Linkage::Export, &Signature::new([Type::I32], [Type::I32]))?;
//! let mut f = module.define_function(mixed)?;
//! f.set_position("shapes.src", 12, 5);
//! let (narrow, wide) = (f.param(0), f.i64(1));
//! let sum = f.add(narrow, wide);
//! f.ret(&[sum]);
//!
//! let error = f.finish().unwrap_err();
//! assert_eq!((error.item(), error.position()), (Some("mixed"), Some(("shapes.src", 12, 5))));
//! assert!(error.to_string().contains("add"));
//! # Ok::<(), aloop::builder::Error>(())
//! ```
//!
//! # Calling C
//!
//! A [C signature](Signature::c) may hold structures, unions, 128-bit integers and `...`.
//!
//! ```
//! use aloop::builder::{CType, Data, Linkage, Module, Signature, Storage, Type, system_symbol};
//!
//! let mut module = Module::new(aloop::Target::host().unwrap());
//! let (pointer, int) = (CType::from(Type::I64), CType::from(Type::I32));
//! let signature = Signature::c_variadic([pointer.clone(), pointer.clone()], Some(int));
//! let sprintf = module.declare_function("sprintf", Linkage::Import, &signature)?;
//! let format = module.declare_data("format", Linkage::Local, Storage::Constant);
//! module.define_data(format, Data::new("%.2f\0"))?;
//!
//! let show = module.declare_function("show", Linkage::Export, &Signature::c([pointer, Type::F64.into()], None))?;
//! let mut f = module.define_function(show)?;
//! let (buffer, number, format) = (f.param(0), f.param(1), f.address_of(format));
//! f.call_variadic(sprintf, &[buffer, format], &[(Type::F64.into(), number)]);
//! f.ret(&[]);
//! f.finish()?;
//!
//! let jit = module.jit(&aloop::Options::default(), system_symbol)?;
//! // SAFETY: this is the function's signature, and `jit` outlives the call.
//! let show: extern "C" fn(*mut u8, f64) = unsafe { std::mem::transmute(jit.address(show).unwrap()) };
//! let mut text = [0; 8];
//! show(text.as_mut_ptr(), 2.718);
//! assert_eq!(&text[..5], b"2.72\0");
//! # Ok::<(), aloop::builder::Error>(())
//! ```

#[cfg(feature = "files")]
pub use aloop_builder::Emit;
pub use aloop_builder::{
    Block, CType, Data, DataId, Edge, Error, FuncId, FunctionBuilder, ItemId, Jit, Lane, Linkage, Module, Result,
    Signature, Storage, TrapSite, Type, Value, Variable, system_symbol,
};
