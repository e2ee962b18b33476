//! Package-level variables: their data, and which of their initializers must run.

use std::rc::Rc;

use aloop_go::types::{Basic, Type};
use aloop_go::{Diagnostic, Embedded, Flags, Initializer, Object, ObjectKind, PackageId, Program};
use aloop_go_syntax::Name;
use aloop_ir::{Data, Definition, Storage, Symbol};
use rustc_hash::FxHashMap;

use super::image::Image;
use super::names::{object_name, symbol_prefix};
use super::{Declarations, Job, Key, Purity, World};
use crate::source::Source;

pub(super) struct Globals<'p> {
    initializers: FxHashMap<Object, (PackageId, usize)>,
    embedded: FxHashMap<Object, &'p Embedded>,
    /// The values given with `-X`.
    strings: FxHashMap<Object, String>,
    purities: FxHashMap<(PackageId, usize), Purity>,
    images: FxHashMap<Object, Rc<Image>>,
    /// The functions of the initializers that must run.
    pub(super) running: FxHashMap<(PackageId, usize), Symbol>,
    /// Variables whose data is not written yet.
    pub(super) undefined: Vec<(Object, Symbol)>,
}

impl<'p> Globals<'p> {
    pub(super) fn new(
        program: &'p Program,
        declarations: &Declarations<'p>,
        given: &[(String, String)],
        errors: &mut Vec<Diagnostic>,
    ) -> Self {
        let (mut initializers, mut embedded, mut strings) = Default::default();
        for (id, package) in program.ids().zip(&program.packages) {
            for (index, initializer) in package.initializers.iter().enumerate() {
                let entries = initializer.variables.iter().map(|&variable| (variable, (id, index)));
                FxHashMap::extend(&mut initializers, entries);
            }
            FxHashMap::extend(&mut embedded, package.embedded.iter().map(|it| (it.variable, it)));
        }
        // As for gc's linker, a name that the program lacks is no error, so that one build script serves many.
        for (name, object, value) in given.iter().filter_map(|(name, it)| Some((name, declarations.find(name)?, it))) {
            if program.store.object(object).kind == ObjectKind::Global && program.store.type_of(object) == Type::STRING
            {
                FxHashMap::insert(&mut strings, object, value.clone());
            } else {
                errors.push(Diagnostic::general(format!("-X cannot set {name}, which is no variable of type string")));
            }
        }
        let (purities, images, running, undefined) = Default::default();
        Self { initializers, embedded, strings, purities, images, running, undefined }
    }
}

impl<'p> World<'p> {
    pub fn initializer(&self, package: PackageId, index: usize) -> (Source<'p>, &'p Initializer) {
        let initializer = &self.program.packages[package.index()].initializers[index];
        (Source::new(self.program, package, initializer.file), initializer)
    }

    pub(super) fn initializer_purity(&mut self, package: PackageId, index: usize) -> Purity {
        if let Some(&known) = self.globals.purities.get(&(package, index)) {
            return known;
        }
        let (source, initializer) = self.initializer(package, index);
        let purity = match initializer.variables[..] {
            [variable] => self.purity(&source, initializer.value, self.store.type_of(variable)),
            _ => Purity::Effects,
        };
        self.globals.purities.insert((package, index), purity);
        purity
    }

    pub(super) fn run_initializer(&mut self, package: PackageId, index: usize) {
        if !self.globals.running.contains_key(&(package, index)) {
            let name = format!("{}.{}", symbol_prefix(self.program, package), Name::INIT);
            let signature = self.shapes.signature([], Type::UNIT);
            let symbol = self.add_function(name, signature, Job::Initializer(package, index));
            self.globals.running.insert((package, index), symbol);
        }
    }

    pub fn global(&mut self, object: Object) -> Symbol {
        let object = self.declarations.variable(object);
        self.once(Key::Global(object), |world| {
            if world.shapes.of(world.store.type_of(object)).size == 0 {
                return world.runtime_global("zerobase");
            }
            let name = object_name(world.program, object);
            if let Some(linked) = world.declarations.link_name(object).filter(|&linked| linked != name) {
                let message = format!("{name} is linked to {linked}, which aloop's runtime does not have");
                world.refuse_declaration(object, message);
            }
            let symbol = world.reserve(name);
            world.globals.undefined.push((object, symbol));
            symbol
        })
    }

    pub fn runtime_global(&mut self, name: &str) -> Symbol {
        self.global(self.declarations.of_runtime(name))
    }

    fn is_assigned(&self, object: Object) -> bool {
        [Flags::ADDRESSED, Flags::REASSIGNED].iter().any(|&flag| self.store.has_flag(object, flag))
            || self.declarations.shared_variables.contains(&object)
    }

    /// Whether it keeps a value that is known now. One without an initializer does not count, since the library makes
    /// pointers escape behind such variables.
    pub fn is_fixed(&mut self, object: Object) -> bool {
        let initializer = self.globals.initializers.get(&object).copied();
        !self.is_assigned(object) && initializer.is_some_and(|it| self.initializer_purity(it.0, it.1) <= Purity::Static)
    }

    /// Its bytes before any code runs.
    pub fn initial_image(&mut self, object: Object) -> Rc<Image> {
        if let Some(image) = self.globals.images.get(&object) {
            return image.clone();
        }
        let (ty, mut image) = (self.store.type_of(object), Image::default());
        let initializer = self.globals.initializers.get(&object).copied();
        let dynamic = initializer.filter(|it| self.initializer_purity(it.0, it.1) > Purity::Static);
        if let Some((package, index)) = dynamic {
            self.run_initializer(package, index);
        } else if let Some(text) = self.globals.strings.get(&object).cloned() {
            self.put_string(&mut image, 0, text.as_bytes());
        } else if let Some((package, index)) = initializer {
            let (source, initializer) = self.initializer(package, index);
            image = self.static_image(&source, initializer.value, ty, &object_name(self.program, object));
        } else if let Some(&embedded) = self.globals.embedded.get(&object) {
            image = self.embedded_image(embedded, self.is(ty, Basic::STRING));
        }
        self.globals.images.entry(object).or_insert(image.into()).clone()
    }

    pub(super) fn define_global(&mut self, object: Object, symbol: Symbol) {
        let (ty, data) = (self.store.type_of(object), self.store.object(object));
        if self.shapes.of(ty).size > Data::MAX_SIZE {
            let message = format!("{} is larger than the limit of {} bytes for a variable", data.name, Data::MAX_SIZE);
            let source = Source::of(self.program, object, Type::UNIT);
            return self.refuse(&source, data.node.expect("it is declared"), message);
        }
        let image = Image::clone(&self.initial_image(object));
        let is_mutable = !self.is_fixed(object);
        self.define_value(symbol, ty, image, is_mutable);
    }

    pub(super) fn define_value(&mut self, symbol: Symbol, ty: Type, image: Image, is_mutable: bool) {
        let (shape, storage) = (self.shapes.of(ty), if is_mutable { Storage::Mutable } else { Storage::Constant });
        self.module.items[symbol].definition =
            Definition::Data(image.into_data(storage, shape.size.max(1), shape.align));
        if is_mutable && shape.has_pointers() {
            let layout = self.layout(ty);
            self.roots.push((symbol, layout));
        }
    }

    pub fn add_value(&mut self, name: &str, ty: Type, image: Image, is_mutable: bool) -> Symbol {
        if self.shapes.of(ty).size == 0 {
            return self.runtime_global("zerobase");
        }
        let symbol = self.reserve(name);
        self.define_value(symbol, ty, image, is_mutable);
        symbol
    }
}
