//! A self-contained environment: a list of functions and one stretch of memory around the context.

use std::ops::Range;

use super::{Environment, Stop};
use crate::eval::Bits;
use crate::{Function, Symbol};

const CODE: u64 = 0x1000_0000_0000;
const STACK: Range<u64> = 0x7000_0000_0000..0x7000_0001_0000;

/// Symbol N is the list's function N. Higher symbols are external: each call to one is logged, and then goes to
/// [`Sandbox::external`].
pub struct Sandbox<'a> {
    functions: &'a [Function],
    /// The mapped bytes below and above [`Sandbox::CONTEXT`].
    pub memory: Vec<u8>,
    below: u64,
    stack: Vec<u8>,
    /// By default, it throws its first argument.
    pub external: fn(Symbol, &[Bits]) -> Result<Vec<Bits>, Stop>,
    pub external_calls: Vec<(Symbol, Vec<Bits>)>,
}

impl<'a> Sandbox<'a> {
    /// The context to run with.
    pub const CONTEXT: u64 = 0x2000_0000_0000;

    /// The first `below` bytes of `memory` lie below the context.
    pub fn new(functions: &'a [Function], memory: Vec<u8>, below: usize) -> Self {
        Self {
            functions,
            memory,
            below: below as u64,
            stack: vec![0; (STACK.end - STACK.start) as usize],
            external: |_, args| Err(Stop::Thrown(args.first().map_or(0, |&first| first as u64))),
            external_calls: Vec::new(),
        }
    }
}

impl<'a> Environment<'a> for Sandbox<'a> {
    fn body(&self, symbol: Symbol) -> Option<&'a Function> {
        self.functions.get(symbol.0 as usize)
    }

    fn symbol_address(&self, symbol: Symbol) -> u64 {
        CODE + u64::from(symbol.0)
    }

    fn symbol_at(&self, address: u64) -> Option<Symbol> {
        address.wrapping_sub(CODE).try_into().ok().map(Symbol)
    }

    fn call_external(&mut self, symbol: Symbol, _: u64, args: &[Bits]) -> Result<Vec<Bits>, Stop> {
        self.external_calls.push((symbol, args.to_vec()));
        (self.external)(symbol, args)
    }

    fn memory(&mut self, address: u64, len: usize) -> Option<&mut [u8]> {
        let (bytes, start) = match STACK.contains(&address) {
            true => (&mut self.stack, STACK.start),
            false => (&mut self.memory, Self::CONTEXT - self.below),
        };
        bytes.get_mut(usize::try_from(address.checked_sub(start)?).ok()?..)?.get_mut(..len)
    }

    fn stack(&self) -> Range<u64> {
        STACK
    }
}
