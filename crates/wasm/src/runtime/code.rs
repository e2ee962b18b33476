//! The machine code that a store can run: its modules, and the trampolines that all stores share.

use std::collections::hash_map::Entry;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use aloop_codegen::{Backend, Cpu};
use aloop_ir::{Signature, Symbol, Timings};
use aloop_link::{Image, LoadedImage};
use rustc_hash::FxHashMap;

use crate::abi::Layout;
use crate::compile::{Artifact, codegen_error};
use crate::error::{Error, ErrorKind, Result};
use crate::info::ModuleInfo;
use crate::translate::trampolines;
use crate::types::{TypeId, TypeRegistry};

pub(crate) struct LoadedModule {
    pub image: LoadedImage,
    pub info: ModuleInfo,
    pub layout: Layout,
}

impl LoadedModule {
    pub(crate) fn new(artifact: Artifact) -> Result<Self> {
        if !artifact.cpu.runs_here() {
            let message = format!("this processor cannot run code for {}", artifact.cpu.name());
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(Self { layout: Layout::new(&artifact.info)?, image: load(artifact.image)?, info: artifact.info })
    }
}

fn load(image: Image) -> Result<LoadedImage> {
    LoadedImage::new(image).map_err(|cause| Error::refused("executable memory", cause))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Direction {
    HostToWasm,
    WasmToHost,
}

pub(super) enum Code {
    Module(Arc<LoadedModule>),
    Trampoline(Arc<LoadedImage>),
}

impl Code {
    pub(super) fn image(&self) -> &LoadedImage {
        match self {
            Self::Module(module) => &module.image,
            Self::Trampoline(image) => image,
        }
    }
}

#[derive(Default)]
pub(super) struct CodeMap {
    /// Sorted by address.
    images: Vec<Code>,
    trampolines: FxHashMap<(Direction, TypeId), usize>,
}

impl CodeMap {
    pub(super) fn add(&mut self, code: Code) {
        let start = |code: &Code| code.image().addresses().start;
        if let Err(index) = self.images.binary_search_by_key(&start(&code), start) {
            self.images.insert(index, code);
        }
    }

    /// The code at an address. It allocates nothing, so a signal handler may ask.
    pub(super) fn find(&self, address: usize) -> Option<&Code> {
        let index = self.images.partition_point(|code| code.image().addresses().end <= address);
        self.images.get(index).filter(|code| code.image().addresses().contains(&address))
    }

    /// The address of a trampoline.
    pub(super) fn trampoline(&mut self, direction: Direction, ty: TypeId, types: &TypeRegistry) -> Result<usize> {
        if let Some(&address) = self.trampolines.get(&(direction, ty)) {
            return Ok(address);
        }
        let image = shared_trampoline(direction, types.get(ty).signature())?;
        let address = image.address_of(Symbol(0));
        self.add(Code::Trampoline(image));
        self.trampolines.insert((direction, ty), address);
        Ok(address)
    }
}

fn shared_trampoline(direction: Direction, signature: Signature) -> Result<Arc<LoadedImage>> {
    type Trampolines = FxHashMap<(Direction, Signature), Arc<LoadedImage>>;
    static COMPILED: LazyLock<Mutex<Trampolines>> = LazyLock::new(Mutex::default);
    match COMPILED.lock().unwrap_or_else(PoisonError::into_inner).entry((direction, signature)) {
        Entry::Occupied(entry) => Ok(entry.get().clone()),
        Entry::Vacant(entry) => {
            let image = compile_trampoline(direction, &entry.key().1)?;
            Ok(entry.insert(Arc::new(image)).clone())
        }
    }
}

fn compile_trampoline(direction: Direction, signature: &Signature) -> Result<LoadedImage> {
    let mut func = match direction {
        Direction::HostToWasm => trampolines::host_to_wasm(signature),
        Direction::WasmToHost => trampolines::wasm_to_host(signature),
    };
    debug_assert_eq!(aloop_ir::verify(&func), Ok(()));
    let options = aloop_codegen::Options { check: cfg!(debug_assertions), ..Default::default() };
    let cpu = Cpu::host().expect("a module was loaded");
    let mut backend = Backend::new(cpu, options);
    let compiled = backend.compile(&mut func, &mut Timings::default()).map_err(codegen_error)?;
    load(Image::link(cpu, vec![compiled.into()]).expect("a trampoline is small"))
}
