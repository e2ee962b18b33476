//! Does what generated code asks for. This runs on the host's stack, so it cannot overflow the program's.

use smallvec::SmallVec;

use super::sys::{Resumption, Suspension};
use super::unwind::Origin;
use super::{BoundHostFunction, State};
use crate::abi::{Request, VALUE_BYTES};
use crate::api::{Caller, Value};
use crate::error::{Error, ErrorKind, Result, Trap};

/// Enough for any function of WASI without allocating.
type Values = SmallVec<[Value; 10]>;

const ON_STACK: &str = "a request's operands are on the stack";

impl State {
    /// `subject` is the index of an instance or a host function, and `exchange` the address of the operands.
    pub(super) fn serve(
        &mut self,
        request: Request,
        subject: usize,
        exchange: usize,
        suspension: Suspension,
    ) -> Result<Resumption> {
        self.innermost_call_mut().suspension = suspension;
        let origin = Origin::Callee { return_address: suspension.return_address, sp: suspension.sp };
        self.perform(request, subject, exchange, origin)
            .and_then(|resumption| if self.is_past_deadline() { Err(Trap::Deadline.into()) } else { Ok(resumption) })
            .map_err(|error| self.with_backtrace(error, origin))
    }

    pub(super) fn perform(
        &mut self,
        request: Request,
        subject: usize,
        exchange: usize,
        origin: Origin,
    ) -> Result<Resumption> {
        let mut answer = 0;
        match request {
            Request::CallHost => self.call_host(subject, exchange)?,
            Request::MemoryGrow => {
                let [memory, pages] = self.words(exchange);
                let memory = self.instances[subject].memories[memory as usize];
                answer = self.grow_memory(memory, pages).unwrap_or(u64::MAX);
            }
            Request::MemoryInit => self.init_memory(subject, self.words(exchange))?,
            Request::DataDrop => {
                let [segment] = self.words(exchange);
                self.instances[subject].dropped_data[segment as usize] = true;
            }
            Request::TableGrow => {
                let [table, element, count] = self.words(exchange);
                let table = self.instances[subject].tables[table as usize];
                answer = self.grow_table(table, element, count).unwrap_or(u64::MAX);
            }
            Request::TableFill => self.fill_table(subject, self.words(exchange))?,
            Request::TableCopy => self.copy_table(subject, self.words(exchange))?,
            Request::TableInit => self.init_table(subject, self.words(exchange))?,
            Request::ElementDrop => {
                let [segment] = self.words(exchange);
                self.instances[subject].elements[segment as usize] = Vec::new();
            }
            Request::NewException => {
                let [tag] = self.words(exchange);
                let tag = self.instances[subject].tags[tag as usize];
                let payload = (1..=self.types.get(self.tags[tag]).params.len()).map(|it| self.operand(exchange, it));
                answer = self.new_exception(std::iter::once(tag as u128).chain(payload).collect())? as u64;
            }
            Request::Throw => {
                let [exception] = self.words(exchange);
                let handler = self.frames(origin).find_map(|frame| Some((frame.point.landing()?, frame.sp)));
                let (pc, sp) = handler.ok_or_else(|| Error::new(ErrorKind::Exception, "uncaught exception"))?;
                return Ok(Resumption::Land { pc, sp, exception });
            }
        }
        Ok(Resumption::Return(answer))
    }

    /// The bits above the operand's width are arbitrary.
    fn operand(&self, exchange: usize, index: usize) -> u128 {
        let bytes = self.innermost_call().stack.bytes(exchange + index * VALUE_BYTES, VALUE_BYTES);
        u128::from_le_bytes(*bytes.and_then(<[u8]>::first_chunk).expect(ON_STACK))
    }

    fn words<const N: usize>(&self, exchange: usize) -> [u64; N] {
        std::array::from_fn(|index| self.operand(exchange, index) as u64)
    }

    fn call_host(&mut self, index: usize, exchange: usize) -> Result<()> {
        let BoundHostFunction { ref function, instance } = self.host_functions[index];
        let function = function.clone();
        let param = |(index, &ty)| Value::from_bits(self.operand(exchange, index), ty, self);
        let params: Values = function.ty.params.iter().enumerate().map(param).collect();
        let mut results: Values = function.ty.results.iter().map(|&ty| Value::from_bits(0, ty, self)).collect();
        (function.body)(&mut Caller { state: self, instance }, &params, &mut results)?;
        for (index, (result, &ty)) in results.iter().zip(&function.ty.results).enumerate() {
            let bits = result.to_bits(ty, self, format_args!("result {index} of the host function"))?;
            let slot = self.innermost_call_mut().stack.bytes_mut(exchange + index * VALUE_BYTES, VALUE_BYTES);
            slot.expect(ON_STACK).copy_from_slice(&bits.to_le_bytes());
        }
        Ok(())
    }
}
