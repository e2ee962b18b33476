//! The things that instances import and export.

use smallvec::{SmallVec, smallvec};

use super::{AsStore, FuncType, Handle, Value};
use crate::error::{Error, Result};
use crate::runtime::{Definition, Object, State};
use crate::types::Bounds;

macro_rules! externs {
    ($($(#[$doc:meta])* $kind:ident = $object:ident,)*) => {
        /// Anything that can be imported or exported.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Extern { $($(#[$doc])* $kind($kind),)* }

        impl Extern {
            pub(super) fn new(state: &State, object: Object) -> Self {
                match object { $(Object::$object(index) => Self::$kind($kind(Handle::new(state, index))),)* }
            }

            pub(super) fn definition(self) -> Definition {
                match self {
                    $(Self::$kind($kind(Handle { store, index })) => {
                        Definition::Object { store, object: Object::$object(index) }
                    })*
                }
            }
        }

        $($(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $kind(pub(super) Handle);

        impl From<$kind> for Extern {
            fn from(item: $kind) -> Self {
                Self::$kind(item)
            }
        })*
    };
}

externs! {
    /// A function in a store.
    Func = Function,
    /// A table of references in a store.
    Table = Table,
    /// A linear memory in a store.
    Memory = Memory,
    /// A global variable in a store.
    Global = Global,
    /// A class of exceptions in a store.
    Tag = Tag,
}

impl Func {
    /// The types of the parameters and the results.
    pub fn ty(self, store: &impl AsStore) -> FuncType {
        let state = store.state();
        FuncType::from_wasm(state.types.get(state.function_type(self.0.index(state))))
    }

    /// Calls the function and returns its results. After an error, even a trap, the store can still be used.
    pub fn call(self, store: &mut impl AsStore, arguments: &[Value]) -> Result<Vec<Value>> {
        self.call_in(store.state_mut(), arguments, State::call)
    }

    /// Like [`Func::call`], but interprets `functions`: the IR of the store's one module, which has no imports.
    #[cfg(feature = "interpreter")]
    #[doc(hidden)]
    pub fn interpret(
        self,
        store: &mut impl AsStore,
        arguments: &[Value],
        functions: &[aloop_ir::Function],
        fuel: u64,
    ) -> Result<Vec<Value>> {
        self.call_in(store.state_mut(), arguments, |state, record, values| {
            state.interpret(functions, fuel, record, values)
        })
    }

    fn call_in(
        self,
        state: &mut State,
        arguments: &[Value],
        run: impl FnOnce(&mut State, usize, &mut [u128]) -> Result<()>,
    ) -> Result<Vec<Value>> {
        let record = self.0.index(state);
        let id = state.function_type(record);
        let ty = state.types.get(id);
        if arguments.len() != ty.params.len() {
            return Err(Error::usage(format!("a function {ty} was given {} arguments", arguments.len())));
        }
        let count = ty.results.len();
        let mut values: SmallVec<[u128; 8]> = smallvec![0; arguments.len().max(count)];
        for (index, (argument, &ty)) in arguments.iter().zip(&ty.params).enumerate() {
            values[index] = argument.to_bits(ty, state, format_args!("argument {index}"))?;
        }
        run(state, record, &mut values)?;
        Ok((0..count).map(|index| Value::from_bits(values[index], state.types.get(id).results[index], state)).collect())
    }
}

impl Memory {
    /// A 32-bit memory for a module to import. Its sizes are in pages of 64 KiB.
    pub fn new(store: &mut impl AsStore, pages: u64, max_pages: Option<u64>) -> Result<Self> {
        let state = store.state_mut();
        let index = state.add_lone_memory(Bounds { min: pages, max: max_pages, is_64: false })?;
        Ok(Self(Handle::new(state, index)))
    }

    /// All of the memory's bytes.
    pub fn data(self, store: &impl AsStore) -> &[u8] {
        store.state().memory(self.0.index(store.state()))
    }

    /// All of the memory's bytes, to write.
    pub fn data_mut(self, store: &mut impl AsStore) -> &mut [u8] {
        let index = self.0.index(store.state());
        store.state_mut().memory_mut(index)
    }

    /// Adds pages of 64 KiB, and returns how many there were.
    pub fn grow(self, store: &mut impl AsStore, pages: u64) -> Result<u64> {
        let index = self.0.index(store.state());
        store.state_mut().grow_memory(index, pages)
    }
}

impl Table {
    /// The number of elements.
    pub fn size(self, store: &impl AsStore) -> u64 {
        store.state().tables[self.0.index(store.state())].ty.bounds.min
    }

    /// An element, if the table has one at `index`.
    pub fn get(self, store: &mut impl AsStore, index: u64) -> Option<Value> {
        let state = store.state_mut();
        let table = &state.tables[self.0.index(state)];
        Some(Value::from_bits((*table.elements.get(index as usize)?).into(), table.ty.element, state))
    }

    /// Replaces an element.
    pub fn set(self, store: &mut impl AsStore, index: u64, value: Value) -> Result<()> {
        let state = store.state_mut();
        let table = self.0.index(state);
        let bits = value.to_bits(state.tables[table].ty.element, state, format_args!("the element"))?;
        let element = state.tables[table].elements.get_mut(index as usize);
        *element.ok_or_else(|| Error::usage(format!("the table has no element {index}")))? = bits as u64;
        Ok(())
    }
}

impl Global {
    /// The present value.
    pub fn get(self, store: &mut impl AsStore) -> Value {
        let state = store.state_mut();
        let index = self.0.index(state);
        Value::from_bits(state.global(index), state.globals[index].ty.content, state)
    }

    /// Replaces the value of a mutable global.
    pub fn set(self, store: &mut impl AsStore, value: Value) -> Result<()> {
        let state = store.state_mut();
        let index = self.0.index(state);
        let ty = state.globals[index].ty;
        if !ty.mutable {
            return Err(Error::usage("the global is not mutable"));
        }
        state.set_global(index, value.to_bits(ty.content, state, format_args!("the value"))?);
        Ok(())
    }
}
