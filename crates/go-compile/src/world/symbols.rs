//! The symbols of functions, and of the small data that code refers to.

use std::sync::Arc;

use aloop_go::types::{Basic, Member, Selected, Type, TypeKind};
use aloop_go::{Object, ObjectKind};
use aloop_go_syntax::Name;
use aloop_ir::{CallSite, Callee, Definition, Signature, Storage, Symbol};

use super::image::Image;
use super::names::{method_name, object_name, type_string};
use super::{Callable, Gate, Job, Key, Target, Thunk, World};
use crate::shape::WORD;
use crate::source::{Source, array_of, select, signature_of};

/// Large functions that much code mentions, with what it takes for each to run.
const GATES: [(&str, Gate); 2] =
    [("reflect.makeMethodValue", Gate::Reached("reflect.Value.Method")), ("runtime.printPanicFloat", Gate::LiveFloat)];
/// Objects up to this size have a class for each size and pointer mask.
const MAX_CLASS_BYTES: u64 = 512;

impl<'p> World<'p> {
    /// The types of a declared function's receiver and parameters, and the tuple of its results.
    pub fn declared_types(&self, object: Object, args: Type) -> (Vec<Type>, Type) {
        let source = Source::of(self.program, object, args);
        let signature = signature_of(self.store, source.type_of(object));
        let receiver = match self.store.object(object).kind {
            ObjectKind::Method { pointer_receiver, base: Some(base) } => {
                let base = self.store.intern(TypeKind::Named { object: base, args });
                Some(if pointer_receiver { self.store.pointer(base) } else { base })
            }
            _ => None,
        };
        (receiver.into_iter().chain(self.store.list(signature.params).iter().copied()).collect(), signature.results)
    }

    pub fn function(&mut self, declared: Object, args: Type) -> Symbol {
        self.once(Key::Function(declared, args), |world| {
            let object = world.declarations.definition(declared);
            if object != declared {
                return world.function(object, Type::UNIT);
            }
            let (params, results) = world.declared_types(object, args);
            let (signature, mut name) = (world.shapes.signature(params, results), object_name(world.program, object));
            let data = world.store.object(object);
            let inits = &world.declarations.inits[data.package.index()];
            if let Some(index) = inits.iter().position(|&init| init == object) {
                name = format!("{name}.{index}");
            }
            let gate = GATES.iter().find(|gate| gate.0 == name).map(|gate| gate.1);
            let symbol = world.add(name, Definition::ImportedFunction(signature));
            match gate {
                Some(gate) => world.gated.push((gate, symbol, Job::Declared(object, args))),
                None => world.jobs.push_back((symbol, Job::Declared(object, args))),
            }
            symbol
        })
    }

    pub fn runtime_function(&mut self, name: &str) -> Symbol {
        self.function(self.declarations.of_runtime(name), Type::UNIT)
    }

    pub fn runtime_call(&mut self, name: &str) -> CallSite {
        let symbol = self.runtime_function(name);
        CallSite::new(Callee::Direct(symbol), self.signature(symbol))
    }

    /// A copy of a signature by whose address [`World::callable_of`] knows a call, even once that is inlined.
    pub fn tag(&mut self, signature: Arc<Signature>, callable: Callable) -> Arc<Signature> {
        let tagged = self.tagged.entry((signature, callable)).or_insert_with_key(|key| Arc::new((*key.0).clone()));
        self.callables.insert(Arc::as_ptr(tagged) as usize, callable);
        tagged.clone()
    }

    pub fn callable_of(&self, signature: &Arc<Signature>) -> Option<Callable> {
        self.callables.get(&(Arc::as_ptr(signature) as usize)).copied()
    }

    /// Whether the runtime defines a function, wherever it is declared.
    pub fn is_of_runtime(&self, object: Object) -> bool {
        self.store.object(self.declarations.definition(object)).package == self.declarations.runtime
    }

    pub fn runtime_type(&self, name: &str) -> Type {
        self.store.type_of(self.declarations.of_runtime(name))
    }

    /// The offset of a field in one of the runtime's structs.
    pub fn runtime_offset(&mut self, ty: &str, field: &str) -> i32 {
        let ty = self.runtime_type(ty);
        let member = Member::new(Name::new(field), self.declarations.runtime);
        let Selected::Field(index) = select(self.store, ty, member).selected else { unreachable!("it is a field") };
        self.shapes.of(ty).offsets[index as usize] as i32
    }

    /// The symbol of a function or variable, if anything has mentioned it.
    pub fn reached(&self, name: &str) -> Option<Symbol> {
        let object = self.declarations.find(name)?;
        [Key::Function(object, Type::UNIT), Key::Global(object)].iter().find_map(|key| self.symbols.get(key)).copied()
    }

    /// A function that the back end, or a WebAssembly host, defines.
    pub fn import(&mut self, name: &str, signature: Arc<Signature>) -> Symbol {
        let key = Key::Import(format!("{name}{signature}"));
        self.once(key, |world| world.add(name.into(), Definition::ImportedFunction(signature)))
    }

    /// A type's method as a function. With `takes_word`, its receiver is the data word of an interface.
    pub fn method(&mut self, ty: Type, member: Member, takes_word: bool) -> Symbol {
        let takes_word = takes_word && !self.shapes.of(ty).is_direct();
        if takes_word && self.store.method_set_has(self.store.pointer(ty), member) {
            return self.method(self.store.pointer(ty), member, false);
        }
        self.once(Key::Method(ty, member, takes_word), |world| {
            let (store, selection) = (world.store, select(world.store, ty, member));
            if let (Selected::Method { object, pointer_receiver }, []) = (selection.selected, &selection.path[..])
                && let TypeKind::Named { args, .. } = *store.kind(selection.holder)
                && pointer_receiver == (ty != selection.holder)
                && !takes_word
            {
                return world.function(object, args);
            }
            let signature = signature_of(store, store.selected_type(&selection));
            let receiver = if takes_word { Type::UNSAFE_POINTER } else { ty };
            let params = [receiver].into_iter().chain(store.list(signature.params).iter().copied());
            let signature = world.shapes.signature(params, signature.results);
            world.add_function(method_name(world.program, ty, member), signature, Job::Method(ty, member, takes_word))
        })
    }

    pub fn thunk(&mut self, thunk: Thunk) -> Symbol {
        self.once(Key::Thunk(thunk), |world| {
            let (store, program) = (world.store, world.program);
            let callee = match (thunk.target, store.list(thunk.held)) {
                (Target::Declared(object, _), _) => object_name(program, object),
                (Target::Invoke(index), &[interface, ..]) => {
                    method_name(program, interface, world.interface_methods(interface)[index as usize].0)
                }
                (Target::Builtin(builtin), _) => format!("go:builtin.{}", builtin.name()),
                _ => "go:builtin.call".into(),
            };
            let (suffix, results) = if thunk.drops_results { ("wrap", Type::UNIT) } else { ("fm", thunk.results) };
            let signature = world.shapes.signature(store.list(thunk.params).iter().copied(), results);
            world.add_function(format!("{callee}-{suffix}"), signature, Job::Thunk(thunk))
        })
    }

    /// A type that compares and hashes alike, so that many share their functions.
    fn canonical(&mut self, ty: Type) -> Type {
        match self.shapes.of(ty) {
            shape if shape.is_plain && shape.size == WORD => Type::UINT64,
            shape if shape.is_plain => array_of(self.store, Type::UINT8, shape.size),
            _ => self.store.underlying(ty),
        }
    }

    /// A function of two addresses.
    pub fn equality(&mut self, ty: Type) -> Symbol {
        let ty = self.canonical(ty);
        self.once(Key::Equal(ty), |world| {
            let signature = world.shapes.signature([Type::UNSAFE_POINTER; 2], world.store.tuple(&[Type::BOOL]));
            world.add_function(format!("type:.eq.{}", world.short_name(ty)), signature, Job::Equal(ty))
        })
    }

    /// A function of an address and a seed.
    pub fn hasher(&mut self, ty: Type) -> Symbol {
        let ty = self.canonical(ty);
        self.once(Key::Hash(ty), |world| {
            let results = world.store.tuple(&[Type::UINTPTR]);
            let signature = world.shapes.signature([Type::UNSAFE_POINTER, Type::UINTPTR], results);
            world.add_function(format!("type:.hash.{}", world.short_name(ty)), signature, Job::Hash(ty))
        })
    }

    pub(super) fn short_name(&self, ty: Type) -> String {
        const MOST: usize = 60;
        type_string(self.program, ty).chars().take(MOST).collect()
    }

    /// The value of a function that captures nothing.
    pub fn closure(&mut self, function: Symbol) -> Symbol {
        self.once(Key::Closure(function), |world| {
            let mut image = Image::default();
            image.point(0, function);
            world.add_constant(&format!("{}·f", world.module.items[function].name), image, WORD)
        })
    }

    /// The code of a constant closure.
    pub fn function_in(&self, closure: Symbol) -> Option<Symbol> {
        let Definition::Data(data) = &self.module.items[closure].definition else { return None };
        data.pointers.first().filter(|_| data.storage == Storage::Constant).map(|pointer| pointer.symbol)
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> Symbol {
        self.once(Key::Bytes(bytes.into()), |world| {
            let data = Image::of(bytes).into_data(Storage::Constant, bytes.len().max(1) as u64, 1);
            world.add("go:string".into(), Definition::Data(data))
        })
    }

    pub fn slot_tag(&mut self, ty: Type) -> u32 {
        if !self.shapes.of(ty).has_pointers() {
            return 0;
        }
        *self.slot_tags.entry(ty).or_insert_with(|| {
            self.slot_masks.push(self.shapes.pointer_mask(ty));
            self.slot_masks.len() as u32 - 1
        })
    }

    /// The allocator's class for a small type.
    pub fn class(&mut self, ty: Type) -> Option<u64> {
        let size = self.shapes.of(ty).size;
        if size > MAX_CLASS_BYTES {
            return None;
        }
        let mask = Image::of(self.shapes.pointer_mask(ty)).read(0, 8);
        let class = (size.next_multiple_of(WORD).max(2 * WORD), mask);
        let index = *self.class_numbers.entry(class).or_insert_with(|| {
            self.classes.push(class);
            self.classes.len() - 1
        });
        Some(self.runtime_constant("sizedClasses") + index as u64)
    }

    pub fn runtime_constant(&self, name: &str) -> u64 {
        let value = self.store.constant(self.declarations.of_runtime(name)).and_then(|value| value.to_i128());
        value.expect("it is an integer constant") as u64
    }

    pub fn basic(&self, ty: Type) -> Option<Basic> {
        self.store.underlying(ty).basic()
    }

    /// Whether the type is a basic one of any of the classes.
    pub fn is(&self, ty: Type, classes: u8) -> bool {
        self.basic(ty).is_some_and(|basic| basic.is(classes))
    }
}
