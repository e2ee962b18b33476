//! Writes random functions as statements over mutable variables, the way a front door would.
//!
//! Every loop counts down or is counted, and a function calls only later ones, so every program ends.

mod arrays;
mod control;
mod expression;
mod memory;

use std::sync::Arc;

use aloop_ir::Type::{F32, F64, I32, I64, Ref, V128};
use aloop_ir::{
    Access, Block, Builder, CallSite, Callee, Convention, Function, Lane, Op, Position, Region, Signature, Slot,
    StackSlot, Symbol, Type, Value, Variable,
};
use fastrand::Rng;

pub use expression::interesting_bits;

use crate::Features;

const HEAP: Region = Region::new(0);
const TABLE: Region = Region::new(1);
const SCRATCH: Region = Region::new(2);
const VARIABLES: Region = Region::new(3);
/// The first of the globals' regions.
const GLOBALS: u8 = 4;

pub(crate) fn functions(seed: u64, features: Features) -> Vec<Function> {
    let mut rng = Rng::with_seed(seed);
    // Programs with few types and variables meet the optimizer's patterns more often.
    let mut types = vec![I32, I32, I64];
    if rng.bool() {
        types.extend([I32, I64, F32, F64]);
        types.extend((features.vectors && rng.bool()).then_some([V128, V128]).into_iter().flatten());
        types.extend((rng.u8(..4) == 0).then_some(Ref));
    }
    let mut signatures = vec![Arc::new(Signature::new([I64, I64], [I64], Convention::Internal))];
    for _ in 0..rng.u8(..4) {
        let is_c = rng.u8(..5) == 0;
        let mut some_types = |most: usize| -> Vec<Type> {
            let most = if rng.u8(..4) == 0 { most } else { most.min(3) };
            (0..rng.usize(..=most)).map(|_| types[rng.usize(..types.len())]).collect()
        };
        let (params, results) = (some_types(20), some_types(if is_c { 1 } else { 8 }));
        let results = if rng.bool() { results } else { vec![I64] };
        signatures.push(Arc::new(Signature::new(
            params,
            results,
            if is_c { Convention::C } else { Convention::Internal },
        )));
    }
    let generate = |index| Generator::new(rng.fork(), features, &types, &signatures, index).finish();
    (0..signatures.len()).map(generate).collect()
}

#[derive(Clone, Copy)]
struct Local {
    ty: Type,
    variable: Variable,
    slot: Option<Slot>,
}

struct Generator<'a> {
    rng: Rng,
    features: Features,
    types: &'a [Type],
    signatures: &'a [Arc<Signature>],
    index: usize,
    builder: Builder,
    /// The variables that statements assign.
    locals: Vec<Local>,
    /// The counters of the enclosing loops, which statements only read.
    counters: Vec<Local>,
    /// The blocks after the enclosing statements.
    exits: Vec<Block>,
    /// The seeds of earlier expressions and addresses, for writing them again.
    seeds: Vec<u64>,
    scratch: Slot,
    statements_left: u32,
    /// One in this many chances to trap is taken.
    caution: u32,
}

impl<'a> Generator<'a> {
    fn new(
        mut rng: Rng,
        features: Features,
        types: &'a [Type],
        signatures: &'a [Arc<Signature>],
        index: usize,
    ) -> Self {
        let mut builder = Builder::new(&format!("f{index}"), signatures[index].clone());
        builder.func.extent = (signatures[index].convention == Convention::Internal).then_some(crate::EXTENT);
        let scratch = builder.func.slots.push(StackSlot::new(memory::SCRATCH_BYTES, 16));
        let statements_left = if index > 0 && rng.bool() { rng.u32(..4) } else { rng.u32(4..50) };
        let caution = if rng.u8(..4) == 0 { 12 } else { 400 };
        let (locals, counters, exits, seeds) = Default::default();
        Self {
            rng,
            features,
            types,
            signatures,
            index,
            builder,
            locals,
            counters,
            exits,
            seeds,
            scratch,
            statements_left,
            caution,
        }
    }

    fn finish(mut self) -> Function {
        for param in self.builder.func[Function::ENTRY].params.clone() {
            let local = self.local(param);
            self.locals.push(local);
        }
        self.clear_scratch();
        let pressure = if self.one_in(5) { 40 } else { 3 };
        let mut types = self.types.to_vec();
        types.dedup();
        types.extend((0..self.rng.u32(..pressure)).map(|_| self.any_type()));
        for ty in types {
            let value = self.expression(ty, 1);
            let local = self.local(value);
            self.locals.push(local);
        }
        while self.statements_left > 0 {
            self.statement(3);
        }
        self.leave();
        self.builder.finish().clone()
    }

    /// A function with the C convention has no context, so it reaches neither memory nor functions that might.
    fn has_context(&self) -> bool {
        self.signatures[self.index].convention == Convention::Internal
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn takes_risk(&mut self) -> bool {
        self.one_in(self.caution)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn any_type(&mut self) -> Type {
        self.pick(self.types)
    }

    fn constant(&mut self, ty: Type, bits: i64) -> Value {
        self.builder.func.constant(ty, bits)
    }

    fn local(&mut self, value: Value) -> Local {
        let ty = self.builder.func.ty(value);
        let slot = self.features.variables_in_slots.then(|| self.builder.func.slots.push(StackSlot::new(16, 16)));
        let local = Local { ty, variable: self.builder.variable(ty), slot };
        self.set(local, value);
        local
    }

    fn get(&mut self, local: Local) -> Value {
        let Some(slot) = local.slot else { return self.builder.get(local.variable) };
        let address = self.builder.func.slot_address(slot);
        self.builder.load(Op::Load, local.ty, address, 0, Access::new(VARIABLES))
    }

    fn set(&mut self, local: Local, value: Value) {
        let Some(slot) = local.slot else { return self.builder.set(local.variable, value) };
        let address = self.builder.func.slot_address(slot);
        self.builder.store(Op::Store, address, value, 0, Access::new(VARIABLES));
    }

    fn any_local(&mut self, ty: Type) -> Option<Local> {
        let fitting: Vec<Local> = self.locals.iter().copied().filter(|local| local.ty == ty).collect();
        self.rng.choice(fitting)
    }

    fn assign(&mut self, value: Value) {
        if let Some(local) = self.any_local(self.builder.func.ty(value)) {
            self.set(local, value);
        }
    }

    fn statement(&mut self, depth: u32) {
        self.statements_left = self.statements_left.saturating_sub(1);
        self.builder.position = Position::at(self.builder.position.offset + 1);
        match self.rng.u32(..if depth == 0 { 14 } else { 24 }) {
            0..=6 => {
                let (ty, depth) = (self.any_type(), self.rng.u32(..5));
                let value = self.expression(ty, depth);
                self.assign(value);
            }
            7..=9 => self.store(),
            10 if self.one_in(4) => self.atomic(),
            10 => self.update_in_memory(),
            11 => self.call(),
            12 => self.neighbouring_stores(),
            13 => self.check(),
            14..=16 => self.conditional(depth - 1),
            17 | 18 => self.counted_loop(depth - 1),
            19 => self.array_loop(),
            20 => self.switch(depth - 1),
            21 => self.tangle(depth - 1),
            22 => self.dispatcher(depth - 1),
            _ => self.early_exit(),
        }
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.rng.u32(..4).min(self.statements_left + 1) {
            self.statement(depth);
        }
    }

    /// A call to one of the later functions that `fits`.
    fn call_site(&mut self, fits: impl Fn(&Signature) -> bool) -> Option<(CallSite, Vec<Value>)> {
        let later = (self.index + 1..self.signatures.len()).filter(|&callee| fits(&self.signatures[callee]));
        let callee = self.rng.choice(later.collect::<Vec<_>>()).filter(|_| self.has_context())?;
        let (symbol, signature) = (Symbol(callee as u32), self.signatures[callee].clone());
        let mut operands: Vec<Value> = signature.params.iter().map(|&ty| self.expression(ty, 1)).collect();
        let mut site = CallSite::new(Callee::Direct(symbol), signature);
        if site.signature.convention == Convention::C {
            site.writes = aloop_ir::RegionSet::EMPTY;
        } else if self.one_in(8) {
            site.switches_context = true;
            operands.push(self.builder.func.context());
        }
        if self.one_in(4) {
            site.callee = Callee::Indirect;
            operands.push(self.builder.func.symbol_address(symbol));
        }
        Some((site, operands))
    }

    fn call(&mut self) {
        let throws = self.features.exceptions && self.has_context() && self.one_in(5);
        let Some((site, operands)) = (if throws { Some(self.throw_site()) } else { self.call_site(|_| true) }) else {
            return;
        };
        let catches = self.features.exceptions && (throws && self.index == 0 || self.one_in(3));
        if !catches {
            return self.builder.call(site, &operands).into_iter().for_each(|result| self.assign(result));
        }
        let [handler, after] = self.blocks();
        let thrown = self.builder.func.add_param(handler, I64);
        self.builder.try_call(site, &operands, handler).into_iter().for_each(|result| self.assign(result));
        self.builder.jump(after);
        self.builder.switch_to(handler);
        self.assign(thrown);
        self.enter(after);
    }

    fn throw_site(&mut self) -> (CallSite, Vec<Value>) {
        let thrower = Callee::Direct(Symbol(self.signatures.len() as u32));
        (CallSite::new(thrower, Arc::new(Signature::new([I64], [], Convention::C))), vec![self.expression(I64, 1)])
    }

    /// Returns, with every variable mixed into an i64 result.
    fn leave(&mut self) {
        let own = self.signatures[self.index].clone();
        let can_replace = |other: &Signature| other.convention == Convention::Internal && other.results == own.results;
        if self.one_in(4)
            && let Some((site, operands)) = self.call_site(can_replace)
        {
            return self.builder.tail_call(site, &operands);
        }
        let results: Vec<Value> =
            own.results.iter().map(|&ty| if ty == I64 { self.digest() } else { self.expression(ty, 1) }).collect();
        self.builder.ret(&results);
    }

    fn digest(&mut self) -> Value {
        let mut digest = self.constant(I64, 0);
        for local in self.locals.clone() {
            let (value, builder) = (self.get(local), &mut self.builder);
            let words = match local.ty {
                I64 => vec![value],
                I32 => vec![builder.convert(Op::Zext, I64, value)],
                F32 => {
                    let bits = builder.convert(Op::Bitcast, I32, value);
                    vec![builder.convert(Op::Zext, I64, bits)]
                }
                V128 => vec![builder.extract_lane(Lane::I64, 0, value), builder.extract_lane(Lane::I64, 1, value)],
                _ => vec![builder.convert(Op::Bitcast, I64, value)],
            };
            for word in words {
                digest = builder.binary_constant(Op::Mul, digest, 0x1_0000_01b3);
                digest = builder.binary(Op::Xor, digest, word);
            }
        }
        digest
    }
}
