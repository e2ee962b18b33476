//! Runs a module's IR in the reference interpreter, on the same contexts, memories and tables as its machine code.
//! It is the oracle of the differential tests.

use std::ops::Range;

use aloop_ir::eval::Bits;
use aloop_ir::interpret::{Environment, Interpreter, Stop};
use aloop_ir::{Function, Handle, Symbol};
use aloop_link::{LoadedImage, Mapping};

use super::call::Call;
use super::sys::{self, Resumption};
use super::unwind::Origin;
use super::{State, at};
use crate::abi::{Request, function_record};
use crate::error::{Error, ErrorKind, Result, Trap};

const STACK_BYTES: usize = 1 << 20;

/// The symbols that stand for what generated code calls outside its module.
const REQUEST: Symbol = Symbol(u32::MAX);
const MEMMOVE: Symbol = Symbol(u32::MAX - 1);
const MEMSET: Symbol = Symbol(u32::MAX - 2);

struct Machine<'a> {
    state: &'a mut State,
    image: &'a LoadedImage,
    functions: &'a [Function],
    /// Why a request failed.
    error: Option<Error>,
}

impl State {
    /// Like [`State::call`], in a store with one instance, no imports, and `functions` as the IR of its module.
    /// Running out of `fuel` is reported as passing the deadline.
    pub(crate) fn interpret(
        &mut self,
        functions: &[Function],
        fuel: u64,
        record: usize,
        values: &mut [u128],
    ) -> Result<()> {
        let module = self.instances[0].module.clone();
        let [code, context] =
            [function_record::CODE, function_record::CONTEXT].map(|it| self.space.word(at(record, it)));
        let symbol = module.image.locate(code).ok_or_else(|| Error::usage("the function is not the module's"))?.symbol;
        let stack = Mapping::guarded(STACK_BYTES, 0).map_err(|cause| Error::refused("a stack", cause))?;
        // The collector cannot see the interpreter's values.
        self.exceptions.stop_collecting();
        self.calls.push(Call { stack, suspension: Default::default() });
        let mut interpreter =
            Interpreter::new(Machine { state: self, image: &module.image, functions, error: None }, fuel);
        let args = &values[..functions[symbol.index()].signature.params.len()];
        let outcome = interpreter.run(symbol, context as u64, args);
        let failed_request = interpreter.environment.error;
        self.calls.pop();
        let results = outcome.map_err(|stop| match stop {
            Stop::Trap(code) => Trap::from(code).into(),
            Stop::Thrown(_) => Error::new(ErrorKind::Exception, "uncaught exception"),
            Stop::OutOfFuel => Trap::Deadline.into(),
            Stop::Undefined(why) => failed_request.unwrap_or_else(|| Error::new(ErrorKind::Internal, why)),
        })?;
        values[..results.len()].copy_from_slice(&results);
        Ok(())
    }
}

impl<'a> Environment<'a> for Machine<'a> {
    fn body(&self, symbol: Symbol) -> Option<&'a Function> {
        self.functions.get(symbol.index())
    }

    fn symbol_address(&self, symbol: Symbol) -> u64 {
        self.image.address_of(symbol) as u64
    }

    fn symbol_at(&self, address: u64) -> Option<Symbol> {
        let outside =
            [(sys::request_entry(), REQUEST), (sys::memmove_address(), MEMMOVE), (sys::memset_address(), MEMSET)];
        let own = self.image.locate(address as usize).filter(|point| point.offset == 0).map(|point| point.symbol);
        own.or_else(|| outside.into_iter().find(|&(start, _)| start == address as usize).map(|(_, symbol)| symbol))
    }

    fn call_external(&mut self, symbol: Symbol, _: u64, args: &[Bits]) -> Result<Vec<Bits>, Stop> {
        let word = |index: usize| args[index] as usize;
        if symbol != REQUEST {
            let unmapped = || Stop::Undefined("a copy or a fill touches unmapped memory".into());
            let bytes = match symbol {
                MEMMOVE => self.memory(word(1) as u64, word(2)).ok_or_else(unmapped)?.to_vec(),
                _ => vec![word(1) as u8; word(2)],
            };
            self.memory(word(0) as u64, word(2)).ok_or_else(unmapped)?.copy_from_slice(&bytes);
            return Ok(vec![args[0]]);
        }
        match Request::ALL[word(1)] {
            Request::Throw => Err(Stop::Thrown(self.state.innermost_call().stack.word(word(3)).unwrap_or(0) as u64)),
            request => match self.state.perform(request, word(2), word(3), Origin::Callee { return_address: 0, sp: 0 })
            {
                Ok(Resumption::Return(answer)) => Ok(vec![answer.into()]),
                Ok(Resumption::Land { .. }) => unreachable!("only a throw lands"),
                Err(error) => Err(Stop::Undefined(self.error.insert(error).to_string())),
            },
        }
    }

    fn memory(&mut self, address: u64, len: usize) -> Option<&mut [u8]> {
        let State { space, calls, tables, exceptions, .. } = &mut *self.state;
        let address = address as usize;
        let mappings = space.mappings.iter_mut().chain(calls.iter_mut().map(|call| &mut call.stack));
        let tables = tables.iter_mut().map(|table| bytemuck::cast_slice_mut(&mut table.elements));
        let mut arrays = tables.chain(exceptions.values_mut().map(bytemuck::cast_slice_mut::<_, u8>));
        let in_mapping = mappings.filter_map(|mapping| mapping.bytes_mut(address, len)).next();
        in_mapping.or_else(|| {
            arrays.find_map(|array| {
                let offset = address.checked_sub(array.as_ptr().addr())?;
                array.get_mut(offset..)?.get_mut(..len)
            })
        })
    }

    fn stack(&self) -> Range<u64> {
        let Range { start, end } = self.state.innermost_call().stack.open();
        start as u64..end as u64
    }
}
