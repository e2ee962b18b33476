//! Lowers all that the roots reach, and then writes the tables that depend on the whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use aloop_go::types::{Basic, Type, TypeKind};
use aloop_go::{Diagnostic, Object, PackageId};
use aloop_go_syntax::Name;
use aloop_ir::{Signature, Symbol, Type as Machine};

use super::image::Image;
use super::names::{package_path, type_string};
use super::{Gate, Job, Key, Note, Purity, World};
use crate::shape::WORD;
use crate::source::{select, signature_of};

/// The ways between reflection and the code of each signature, by the runtime's name for that.
#[derive(Default)]
struct Adapters {
    by_name: BTreeMap<String, [Symbol; 2]>,
    needs: (bool, bool),
    descriptors_seen: usize,
    methods_seen: usize,
}

impl<'p> World<'p> {
    /// The `main` of the program. Its absence is an error.
    pub fn main_function(&mut self) -> Option<Object> {
        let main = self.declarations.find("main.main");
        if main.is_none() {
            self.errors.push(Diagnostic::general("function main is undeclared in the main package"));
        }
        main
    }

    /// The specification's order: each time, the first by path of those whose imports are done. The runtime leads.
    fn initialization_order(&self) -> Vec<PackageId> {
        let program = self.program;
        let mut waiting: Vec<_> = program.ids().collect();
        waiting.sort_by_key(|&id| (id != self.declarations.runtime, package_path(program, id)));
        let (mut order, mut is_done) = (Vec::new(), vec![false; waiting.len()]);
        let imports = |id: PackageId| program.packages[id.index()].unit.imported();
        while let Some(at) = waiting.iter().position(|&id| imports(id).all(|import| is_done[import.index()])) {
            is_done[waiting[at].index()] = true;
            order.push(waiting.remove(at));
        }
        order
    }

    pub fn lower_all(&mut self) {
        let order = self.initialization_order();
        for &package in &order {
            for index in 0..self.program.packages[package.index()].initializers.len() {
                if self.initializer_purity(package, index) == Purity::Effects {
                    self.run_initializer(package, index);
                }
            }
            for init in self.declarations.inits[package.index()].clone() {
                self.function(init, Type::UNIT);
            }
        }
        let mut adapters = Adapters::default();
        self.drain(&mut adapters);
        let mut steps = Vec::new();
        for package in order {
            let count = self.program.packages[package.index()].initializers.len();
            steps.extend((0..count).filter_map(|index| self.globals.running.get(&(package, index))));
            steps.extend(
                self.declarations.inits[package.index()].iter().map(|&it| self.symbols[&Key::Function(it, Type::UNIT)]),
            );
        }
        let initialize = self.initialize_function();
        self.jobs.push_back((initialize, Job::Sequence(steps)));
        for (_, symbol, _) in std::mem::take(&mut self.gated) {
            self.jobs.push_back((symbol, Job::Unreachable));
        }
        self.drain(&mut adapters);
        self.write_descriptors();
        self.write_itabs();
        self.write_tables(&adapters);
        if self.reached("reflect.StructOf").is_none() {
            self.call_only_implementations();
        }
    }

    /// The function that initializes all packages.
    pub fn initialize_function(&mut self) -> Symbol {
        let signature = self.shapes.signature([], Type::UNIT);
        self.import(&format!("runtime.{}", Name::INIT), signature)
    }

    fn drain(&mut self, adapters: &mut Adapters) {
        loop {
            while let Some((symbol, job)) = self.jobs.pop_front() {
                crate::body::lower(self, symbol, job);
            }
            while let Some((object, symbol)) = self.globals.undefined.pop() {
                self.define_global(object, symbol);
            }
            self.advance_methods();
            if self.reached("runtime.adapters").is_some() {
                self.add_adapters(adapters);
            }
            for (gate, symbol, job) in std::mem::take(&mut self.gated) {
                let is_open = match gate {
                    Gate::Reached(name) => self.reached(name).is_some(),
                    Gate::LiveFloat => self.methods.live.iter().any(|&ty| self.is(ty, Basic::FLOAT | Basic::COMPLEX)),
                };
                if is_open { self.jobs.push_back((symbol, job)) } else { self.gated.push((gate, symbol, job)) }
            }
            if self.jobs.is_empty() && self.globals.undefined.is_empty() {
                return;
            }
        }
    }

    fn add_adapters(&mut self, adapters: &mut Adapters) {
        let (store, mut wanted) = (self.store, Vec::new());
        // Without reflection, they serve only finalizers, which have one parameter.
        let (calls_any, calls_methods) = (self.reached("reflect.funcLayout").is_some(), self.reflects_on_methods());
        if std::mem::replace(&mut adapters.needs, (calls_any, calls_methods)) != (calls_any, calls_methods) {
            adapters.descriptors_seen = 0;
        }
        for &(ty, _) in &self.methods.descriptors[adapters.descriptors_seen..] {
            if let TypeKind::Func(signature) = *store.under(ty)
                && (calls_any || store.list(signature.params).len() == 1)
            {
                wanted.push((None, signature));
                wanted.extend(calls_methods.then_some((Some(Type::UNSAFE_POINTER), signature)));
            }
        }
        for &(ty, member) in &self.methods.found[adapters.methods_seen..] {
            wanted.push((Some(ty), signature_of(store, store.selected_type(&select(store, ty, member)))));
        }
        (adapters.descriptors_seen, adapters.methods_seen) = (self.methods.descriptors.len(), self.methods.found.len());
        for (receiver, signature) in wanted {
            let params = receiver.into_iter().chain(store.list(signature.params).iter().copied());
            let signature = self.shapes.signature(params, signature.results);
            adapters
                .by_name
                .entry(signature_name(&signature))
                .or_insert_with_key(|name| self.adapter_pair(name, signature));
        }
    }

    fn adapter_pair(&mut self, name: &str, signature: Arc<Signature>) -> [Symbol; 2] {
        let caller = self.shapes.intern(vec![Machine::Ref; 2], Vec::new());
        let call = self.add_function(format!("reflect.call.{name}"), caller, Job::CallAdapter(signature.clone()));
        let entry = self.add("reflect.makeFuncStub".into(), aloop_ir::Definition::ImportedFunction(signature.clone()));
        self.gated.push((Gate::Reached("runtime.madeFunction.adapt"), entry, Job::EntryAdapter(signature)));
        [call, entry]
    }

    /// Makes a symbol a constant slice with its elements.
    pub fn define_list(&mut self, symbol: Symbol, len: usize, stride: u64, elements: &Image) {
        self.define(symbol, Image::slice(symbol, len, elements), 3 * WORD + len as u64 * stride);
    }

    /// Fills in one of the runtime's slices, if it is used.
    fn write_table<T>(&mut self, name: &str, stride: u64, rows: &[T], write: impl Fn(&mut Self, &mut Image, u64, &T)) {
        if let Some(symbol) = self.reached(&format!("runtime.{name}")) {
            let mut image = Image::default();
            (0..).zip(rows).for_each(|(index, row)| write(self, &mut image, index * stride, row));
            self.define_list(symbol, rows.len(), stride, &image);
            self.roots.retain(|root| root.0 != symbol);
        }
    }

    fn write_tables(&mut self, adapters: &Adapters) {
        let short = |_: &mut Self, image: &mut Image, at, symbol: &Symbol| image.point_short(at, *symbol);
        let itabs: Vec<_> = self.methods.itabs.iter().map(|itab| itab.2).collect();
        self.write_table("staticItabs", 4, &itabs, short);
        self.write_table("packagePaths", 4, &self.methods.paths.clone(), short);
        let mut unnamed = self.methods.descriptors.clone();
        unnamed.retain(|it| !self.store.has_name(it.0) && self.reached("runtime.typeLinks").is_some());
        unnamed.sort_by_cached_key(|it| type_string(self.program, it.0));
        self.write_table("typeLinks", 4, &unnamed, |_, image, at, it| image.point_short(at, it.1));
        self.write_table("shapedClasses", 2 * WORD, &self.classes.clone(), |_, image, at, &(size, mask)| {
            image.put_word(at, size);
            image.put_word(at + WORD, mask);
        });
        let adapters: Vec<_> = adapters.by_name.iter().collect();
        self.write_table("adapters", 4 * WORD, &adapters, |world, image, at, (name, [call, entry])| {
            world.put_string(image, at, name.as_bytes());
            image.point(at + 2 * WORD, *call);
            if world.reached("runtime.madeFunction.adapt").is_some() {
                image.point(at + 3 * WORD, *entry);
            }
        });
        // These are written once the code is final.
        let late = ["roots", "functions", "frameRecords", "scopeRecords", "longMasks", "records"];
        let late = late.map(|name| self.reached(&format!("runtime.{name}")));
        self.roots.retain(|root| !late.contains(&Some(root.0)));
    }

    /// The address and the layout of each variable that the collector starts from.
    pub fn root_table(&self, is_used: impl Fn(Symbol) -> bool) -> Image {
        let (mut image, used) = (Image::default(), self.roots.iter().filter(|root| is_used(root.0)));
        (0..)
            .zip(used.flat_map(|root| [root.0, root.1]))
            .for_each(|(index, symbol)| image.point_short(4 * index, symbol));
        image
    }

    fn call_only_implementations(&mut self) {
        for symbol in self.traits.keys() {
            for (call, note) in self.traits[symbol].notes.clone() {
                if let Note::Invoke(interface, index) = note
                    && let Some(only) = self.only_implementation(interface, index)
                    && let callee = self.signature(only)
                    && let aloop_ir::Definition::Function(func) = &mut self.module.items[symbol].definition
                    && func.call_site(call).signature == callee
                {
                    let operands = func.operands(call).to_vec();
                    func.redirect_call(call, aloop_ir::Callee::Direct(only), &operands[..operands.len() - 1]);
                }
            }
        }
    }
}

/// As `runtime/signatures.go` spells it.
fn signature_name(signature: &Signature) -> String {
    let letter = |ty: &Machine| match ty {
        Machine::I32 => 'w',
        Machine::I64 => 'l',
        Machine::F32 => 's',
        Machine::F64 => 'd',
        _ => 'p',
    };
    signature.params.iter().map(letter).chain([':']).chain(signature.results.iter().map(letter)).collect()
}
