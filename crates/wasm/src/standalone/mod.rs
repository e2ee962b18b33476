//! A compiled module as a file that needs nothing of aloop: an executable, an object or a shared library.
//!
//! The runtime in [`crate::runtime`] is Rust, which aloop cannot compile for another machine. So such a file gets a
//! small one of its own, for a single instance. It is written in the notation of [`words`], and goes through the same
//! optimizer and back ends as the module. Only the parts that the module can use are generated.

mod bytes;
mod entries;
mod exceptions;
mod instance;
mod precompiled;
mod requests;
mod system;
mod unwind;
mod wasi;
mod words;

use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use aloop_builder::{Emit, Options, compile};
use aloop_codegen::{Backend, Cpu, Linux, Stub};
use aloop_ir::{Convention, Function, Signature, Storage, Symbol, Timings};
use aloop_link::{Contents, Extent, Image, Program};
use rustc_hash::FxHashMap;

pub use self::precompiled::is_precompiled;
use self::words::Word;
use crate::abi::Layout;
use crate::compile::{Artifact, codegen_error};
use crate::error::{Error, ErrorKind, Location, Result, printable};
use crate::info::{Import, Item, ModuleInfo};
use crate::translate::trampolines;
use crate::types::{FunctionType, TypeId, WasmType};

/// It is the first item, so its code starts the text.
const IMAGE: Symbol = Symbol(0);

/// What a standalone file knows of the world.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// For its error messages.
    pub name: String,
    /// What the names of a library's functions start with.
    pub prefix: String,
    /// The folders that it may always reach, and their names for it.
    pub folders: Vec<[Vec<u8>; 2]>,
    /// Its variables. One without a value has that of its process, if there is one.
    pub variables: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

/// A module with its runtime, ready to be written.
#[derive(Debug)]
pub struct Standalone {
    kind: Emit,
    program: Program,
    /// What makes an object a precompiled module.
    attachment: Vec<u8>,
    /// What of the module the file does not offer, and why.
    pub notes: Vec<String>,
    /// What generating and compiling the runtime took.
    pub runtime_time: Duration,
}

enum HostFunction<'a> {
    Wasi(&'static crate::wasi::Function),
    C(&'a str, Arc<Signature>),
}

/// Offsets in the image, by the module's types.
#[derive(Default)]
struct Trampolines {
    to_host: FxHashMap<TypeId, u32>,
    from_host: FxHashMap<TypeId, u32>,
}

/// What the runtime is generated from.
struct Runtime<'a> {
    cpu: Cpu,
    info: &'a ModuleInfo,
    layout: Layout,
    image: &'a Image,
    settings: &'a Settings,
    imports: Vec<HostFunction<'a>>,
    trampolines: Trampolines,
    /// Their first values.
    globals: Vec<u128>,
    stubs: RefCell<Vec<(Symbol, Stub)>>,
}

impl Runtime<'_> {
    fn linux(&self) -> &'static Linux {
        &self.cpu.architecture().linux
    }

    fn image_start(&self) -> Word {
        IMAGE.into()
    }

    fn procedure_export(&self, name: &str) -> Option<u32> {
        procedure_export(self.info, name)
    }
}

/// The export with this name, if it is a function that takes and gives nothing.
fn procedure_export(info: &ModuleInfo, name: &str) -> Option<u32> {
    let Item::Function(index) = info.export(name)? else { return None };
    let ty = type_of(info, index);
    (ty.params.is_empty() && ty.results.is_empty()).then_some(index)
}

fn type_of(info: &ModuleInfo, function: u32) -> &FunctionType {
    &info.types[info.functions[function as usize] as usize]
}

/// Nothing for a type with references or several results.
fn c_signature(ty: &FunctionType) -> Option<Signature> {
    let has_references = ty.params.iter().chain(&ty.results).any(|ty| matches!(ty, WasmType::Ref { .. }));
    (!has_references && ty.results.len() < 2).then(|| Signature { convention: Convention::C, ..ty.signature() })
}

/// An executable has only WASI. Other files leave any other function to the C linker, under its own name.
fn host_functions(info: &ModuleInfo, kind: Emit) -> Result<Vec<HostFunction<'_>>> {
    let mut signatures = FxHashMap::default();
    let mut functions = Vec::new();
    for Import { module, name, item, offset } in &info.imports {
        let refuse = |reason: &str| {
            let message = format!("the import {module:?} {name:?} {reason}");
            Err(Error::new(ErrorKind::Link, message).at(Location::Offset(*offset)))
        };
        let &Item::Function(index) = item else { return refuse("is not a function") };
        let wasi = crate::wasi::FUNCTIONS.iter().find(|it| module == crate::wasi::MODULE && it.name == name);
        functions.push(match (wasi, c_signature(type_of(info, index))) {
            (Some(wasi), Some(ty)) if ty.params == wasi.params && ty.results == wasi.results() => {
                HostFunction::Wasi(wasi)
            }
            (Some(_), _) => return refuse("does not have the type that WASI gives it"),
            _ if kind == Emit::Executable => {
                return refuse("is not part of WASI preview 1, which is all that an executable has");
            }
            (_, Some(ty))
                if !name.is_empty() && !name.contains('\0') && *signatures.entry(name).or_insert(ty.clone()) == ty =>
            {
                HostFunction::C(name, Arc::new(ty))
            }
            _ => return refuse("cannot be a C function"),
        });
    }
    Ok(functions)
}

/// What a library offers: a name, and a function with its signature or else a memory.
type Export = (String, u32, Option<Signature>);

fn library_exports(info: &ModuleInfo, prefix: &str, notes: &mut Vec<String>) -> Vec<Export> {
    let export = |(name, item): &(String, Item)| match *item {
        _ if name == "_initialize" => None,
        Item::Memory(index) if !name.contains('\0') => Some((format!("{prefix}{name}"), index, None)),
        Item::Function(index) => {
            let signature = c_signature(type_of(info, index)).filter(|_| !name.contains('\0'));
            notes.extend(signature.is_none().then(|| format!("the export {name:?} cannot be a C function")));
            Some((format!("{prefix}{name}"), index, Some(signature?)))
        }
        _ => None,
    };
    info.exports.iter().filter_map(export).collect()
}

/// Adds the trampolines of the imports, and of the functions that are called from outside.
fn add_trampolines(
    cpu: Cpu,
    info: &ModuleInfo,
    image: &mut Image,
    entered: impl Iterator<Item = u32>,
) -> Result<Trampolines> {
    let (mut found, mut backend) = (Trampolines::default(), Backend::new(cpu, Default::default()));
    let mut add = |offsets: &mut FxHashMap<TypeId, u32>, function: u32, make: fn(&Signature) -> Function| {
        let ty = info.functions[function as usize];
        if let std::collections::hash_map::Entry::Vacant(entry) = offsets.entry(ty) {
            let compiled = backend.compile(&mut make(&type_of(info, function).signature()), &mut Timings::default());
            image
                .append(cpu, vec![compiled.map_err(codegen_error)?.into()])
                .ok_or(Error::limit("the code is too large"))?;
            entry.insert(image.extents[image.extents.len() - 1].start);
        }
        Ok::<_, Error>(())
    };
    (0..info.imported.functions).try_for_each(|import| add(&mut found.to_host, import, trampolines::wasm_to_host))?;
    entered.into_iter().try_for_each(|function| add(&mut found.from_host, function, trampolines::host_to_wasm))?;
    Ok(found)
}

fn from_builder(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unsupported, printable(&error.to_string()))
}

impl Standalone {
    /// `source` is what the artifact was compiled from. A module that exports `_start` gets a `main`, and any other is
    /// a library.
    pub fn new(
        artifact: Artifact,
        source: Vec<u8>,
        kind: Emit,
        settings: &Settings,
        options: &Options,
    ) -> Result<Self> {
        let attachment = if kind == Emit::Object { precompiled::describe(&artifact) } else { Vec::new() };
        let mut names: Vec<_> = artifact.names().collect();
        let (Artifact { cpu, ref info, mut image, .. }, mut notes, start) = (artifact, Vec::new(), Instant::now());
        let body = procedure_export(info, "_start");
        if kind == Emit::Executable && body.is_none() && info.start.is_none() {
            let message = "an executable needs the export \"_start\"; --emit obj and --emit shared make libraries";
            return Err(Error::new(ErrorKind::Link, message));
        }
        let is_command = kind == Emit::Executable || kind == Emit::Object && body.is_some();
        let imports = match host_functions(info, kind) {
            Err(error) if kind == Emit::Object => {
                notes.push(format!("the object exports nothing, since {}", error.message()));
                None
            }
            imports => Some(imports.map_err(|error| crate::locate_error(&source, error))?),
        };
        let offers_exports = imports.is_some() && !is_command;
        let exports = if offers_exports { library_exports(info, &settings.prefix, &mut notes) } else { Vec::new() };
        let entered = exports.iter().filter(|export| export.2.is_some()).map(|export| export.1);
        let entered = entered.chain(body).chain(info.start).chain(procedure_export(info, "_initialize"));
        let trampolines = add_trampolines(cpu, info, &mut image, entered)?;

        let (layout, mut stubs) = (Layout::new(info)?, Vec::new());
        let module = words::write_module(|| {
            words::item("image", || words::data_of(Storage::Constant, 0, Vec::new()));
            let Some(imports) = imports else { return };
            let (globals, image) = (Vec::new(), &image);
            let mut runtime = Runtime {
                cpu,
                info,
                layout,
                image,
                settings,
                imports,
                trampolines,
                globals,
                stubs: RefCell::default(),
            };
            info.global_values.iter().for_each(|value| runtime.globals.push(runtime.evaluate(value)));
            if is_command {
                runtime.define_main(body);
            }
            for (name, index, signature) in exports {
                match signature {
                    Some(signature) => runtime.define_export(&name, index, signature),
                    None => runtime.define_memory_export(&name, index),
                }
            }
            stubs = runtime.stubs.take();
        });
        let mut options = options.clone();
        (options.progress, options.debug) = (None, false);
        compile::check(&module, cpu.target()).map_err(from_builder)?;
        let mut program =
            compile::program_for(module, cpu, kind, &options, &mut Timings::default()).map_err(from_builder)?;

        for (symbol, stub) in stubs {
            let (code, item) = ((cpu.architecture().linux.stub)(stub), &mut program.items[symbol]);
            let extent = Extent { start: 0, len: code.len() as u32, text_bytes: code.len() as u32 };
            item.contents = Contents::Packed { code, align: 16, functions: vec![(item.name.clone(), extent)] };
        }
        let runtime_time = start.elapsed();
        let attachment =
            if kind == Emit::Object { precompiled::section(cpu, &options, source, &attachment) } else { attachment };
        names.resize(image.extents.len(), "aloop.trampoline".into());
        let functions = names.into_iter().zip(image.extents).collect();
        program.items[IMAGE].contents = Contents::Packed { code: image.code, align: 4096, functions };
        Ok(Self { kind, program, attachment, notes, runtime_time })
    }

    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        if self.kind == Emit::Object {
            return self
                .program
                .write_object(&[(precompiled::SECTION, &self.attachment)], out)
                .map_err(io::Error::other)?;
        }
        out.write_all(&compile::write(&self.program, self.kind).map_err(io::Error::other)?)
    }
}
