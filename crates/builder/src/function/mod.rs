//! Builds one function, and checks each step.

mod c_calls;
mod calls;
mod control;
mod memory;
mod operations;
mod variadic;
mod vectors;

use aloop_ir::{Builder, Definition, Function, Inst, NamedSlot, Op, Region, StackSlot, Symbol, Table, ValueList};

pub use self::control::{Block, Edge};
use crate::module::new_owner;
use crate::signature::{Form, Plan};
use crate::{Error, Module, Result, Signature, Type};

/// The outcome of a step: if it failed, the reason.
type Step<T> = Result<T, String>;

/// The result of an instruction, a parameter or a constant. It belongs to one function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value {
    raw: aloop_ir::Value,
    owner: u32,
}

/// As errors name it.
impl std::fmt::Debug for Value {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.raw.fmt(out)
    }
}

/// A value that can change. It is zero until it is set, and it lives in registers like any other value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    raw: aloop_ir::Variable,
    owner: u32,
}

/// Builds a function's body, block by block.
///
/// Blocks may be made and filled in any order, but each is filled in one go, up to an instruction that ends it. A value
/// may be used wherever its definition has surely run; to merge values, use [variables](Self::variable) or a block's
/// [parameters](Self::add_param).
///
/// No method panics or returns an error. The first mistake is kept, later steps do nothing, and
/// [`finish`](Self::finish) reports it with the function, the instruction and the source position.
///
/// Integers wrap, shift counts are taken modulo the width, and no operation has an undefined result. A *trap* stops the
/// program with a signal, or in WebAssembly with a trap.
#[derive(Debug)]
#[must_use = "the function is not defined until `finish` is called"]
pub struct FunctionBuilder<'a> {
    module: &'a mut Module,
    symbol: Symbol,
    signature: Signature,
    builder: Builder,
    owner: u32,
    error: Option<Error>,
    params: ValueList,
    /// Each variable's type, and the address of its home if it has a name.
    variables: Table<aloop_ir::Variable, (aloop_ir::Type, Option<aloop_ir::Value>)>,
    region: Region,
    /// For a C function that is not simple.
    plan: Option<Plan>,
    /// For a variadic function: the address of a `va_list` that stands after the named parameters.
    rest: Option<aloop_ir::Value>,
}

impl<'a> FunctionBuilder<'a> {
    pub(crate) fn new(module: &'a mut Module, symbol: Symbol) -> Self {
        let item = &module.ir.items[symbol];
        let builder = Builder::new(&item.name, item.signature().expect("the handle is for a function").clone());
        let signature = module.declarations[symbol].signature.clone().expect("the handle is for a function");
        let (params, owner, region) = (builder.func[Function::ENTRY].params.clone(), new_owner(), Region::new(0));
        let (error, variables, plan, rest) = Default::default();
        let mut this = Self { module, symbol, signature, builder, owner, error, params, variables, region, plan, rest };
        if let Form::C(c) = this.signature.0.clone() {
            this.step("param", |this| this.receive_c_params(&c));
        }
        this
    }

    /// The module, in which to declare more items, and to define data.
    pub fn module(&mut self) -> &mut Module {
        self.module
    }

    /// Checks the function, and makes it the definition. After an error, the function can be defined again.
    pub fn finish(mut self) -> Result<()> {
        self.error.take().map_or(Ok(()), Err)?;
        self.check_blocks()?;
        let (func, module) = (self.builder.into_function(), self.module);
        aloop_ir::verify(&func).map_err(|it| Error::new(it.reason).in_function(&func, it.value, &module.ir.places))?;
        let awaited = module.declarations.get(self.symbol).is_some_and(|it| it.awaits_definition);
        if !awaited || module.ir.items[self.symbol].signature() != Some(&func.signature) {
            return Err(Error::new("it was defined while this body was being built").in_item(&func.name));
        }
        module.declarations[self.symbol].awaits_definition = false;
        module.ir.items[self.symbol].definition = Definition::Function(Box::new(func));
        Ok(())
    }

    /// Gives the next instructions a place in the source, for errors, traps and debuggers. Lines and columns count from
    /// one, and column zero is unknown. Positions never change the code.
    pub fn set_position(&mut self, file: &str, line: u32, column: u32) {
        self.builder.position = self.module.position(file, line, column);
    }

    /// Keeps the function from being inlined, so that its [regions](Self::set_region) need hold only within one call.
    pub fn never_inline(&mut self) {
        self.builder.func.inlining = aloop_ir::Inlining::Never;
    }

    /// One of the function's parameters.
    pub fn param(&mut self, index: usize) -> Value {
        self.value("param", |this| {
            let count = this.params.len();
            this.params.get(index).copied().ok_or_else(|| format!("there is no parameter {index} among {count}"))
        })
    }

    /// A value's type. It gives nothing for the value of a step that failed, or of another function.
    pub fn type_of(&self, value: Value) -> Option<Type> {
        Type::from_ir(self.builder.func.ty(self.raw(value).ok()?))
    }

    /// A new variable.
    pub fn variable(&mut self, ty: Type) -> Variable {
        self.variables.push((ty.ir(), None));
        Variable { raw: self.builder.variable(ty.ir()), owner: self.owner }
    }

    /// A new variable that a debugger can print, if [`Options::debug`](crate::Options::debug) is set.
    pub fn named_variable(&mut self, name: &str, ty: Type) -> Variable {
        let (variable, func) = (self.variable(ty), &mut self.builder.func);
        let slot = func.slots.push(StackSlot::new(ty.bytes(), ty.bytes().min(16)));
        func.variables.push(NamedSlot { name: name.to_owned(), slot, ty: ty.ir() });
        self.variables[variable.raw].1 = Some(func.slot_address(slot));
        variable
    }

    /// A variable's value at this point.
    pub fn get(&mut self, variable: Variable) -> Value {
        self.value("get", |this| {
            this.require_own(variable.owner, "variable").and_then(|()| this.require_open())?;
            Ok(this.builder.get(variable.raw))
        })
    }

    /// Changes a variable.
    pub fn set(&mut self, variable: Variable, value: Value) {
        self.step("set", |this| {
            this.require_own(variable.owner, "variable").and_then(|()| this.require_open())?;
            let (ty, home) = this.variables[variable.raw];
            let value = this.typed(value, ty, "the value")?;
            this.builder.set(variable.raw, value);
            if let (Some(home), Some(block)) = (home, this.builder.current_block()) {
                // With no position of its own, it is not a place where a debugger stops.
                this.builder.func.append(
                    block,
                    Inst::new(Op::Reveal, aloop_ir::Type::Void, &[home, value]),
                    Default::default(),
                );
            }
            Ok(())
        });
    }

    /// Does some work, unless an earlier step failed. `name` is the method's, for an error.
    fn step<T>(&mut self, name: &'static str, work: impl FnOnce(&mut Self) -> Step<T>) -> Option<T> {
        if self.error.is_some() {
            return None;
        }
        let next = aloop_ir::Value(self.builder.func.value_count() as u32);
        let outcome = work(self).map_err(|reason| {
            let error = Error::new(reason).in_item(&self.builder.func.name).at_instruction(next, name);
            self.error = Some(error.at_position(self.builder.position, &self.module.ir.places));
        });
        outcome.ok()
    }

    fn value(&mut self, name: &'static str, work: impl FnOnce(&mut Self) -> Step<aloop_ir::Value>) -> Value {
        let raw = self.step(name, work);
        self.wrap_value(raw)
    }

    /// What a failed step gives belongs to no function.
    fn wrap_value(&self, raw: Option<aloop_ir::Value>) -> Value {
        Value { raw: raw.unwrap_or_default(), owner: raw.map_or(0, |_| self.owner) }
    }

    fn require_own(&self, owner: u32, what: &str) -> Step<()> {
        if owner == self.owner { Ok(()) } else { Err(format!("a {what} belongs to another function")) }
    }

    fn require_open(&self) -> Step<()> {
        self.builder.current_block().map(drop).ok_or_else(|| "the block has ended, so switch to another first".into())
    }

    fn raw(&self, value: Value) -> Step<aloop_ir::Value> {
        self.require_own(value.owner, "value").map(|()| value.raw)
    }

    fn raws(&self, values: &[Value]) -> Step<ValueList> {
        values.iter().map(|&value| self.raw(value)).collect()
    }

    fn typed(&self, value: Value, wanted: aloop_ir::Type, what: &str) -> Step<aloop_ir::Value> {
        let (raw, ty) = self.raw(value).map(|raw| (raw, self.builder.func.ty(raw)))?;
        if ty == wanted { Ok(raw) } else { Err(format!("{what} must be {wanted}, but {raw} is {ty}")) }
    }

    fn all_typed(
        &self,
        values: &[Value],
        types: impl ExactSizeIterator<Item = aloop_ir::Type>,
        what: &str,
    ) -> Step<ValueList> {
        if values.len() != types.len() {
            return Err(format!("the number of {what}s must be {}, not {}", types.len(), values.len()));
        }
        let typed =
            |(index, (&value, ty))| self.typed(value, ty, "").map_err(|reason| format!("{what} {index}{reason}"));
        self.raws(values).and_then(|_| values.iter().zip(types).enumerate().map(typed).collect())
    }

    fn push(&mut self, inst: Inst) -> Step<aloop_ir::Value> {
        self.require_open()?;
        let value = self.builder.push(inst);
        aloop_ir::verify_types(&self.builder.func, value).map(|()| value)
    }

    /// An instruction with only operands. Without `ty`, its result has the type of its last operand.
    fn operation(
        &mut self,
        op: Op,
        ty: Option<aloop_ir::Type>,
        operands: &[Value],
        adjust: impl FnOnce(Inst) -> Inst,
    ) -> Value {
        self.value(op.name(), |this| {
            let operands = this.raws(operands)?;
            let ty = ty.unwrap_or_else(|| this.builder.func.ty(operands[operands.len() - 1]));
            let is_wide = |first: &aloop_ir::Type| ty == aloop_ir::Type::V128 && first.is_wide();
            let ty = operands.first().map(|&first| this.builder.func.ty(first)).filter(is_wide).unwrap_or(ty);
            this.push(adjust(Inst::new(op, ty, &operands)))
        })
    }
}
