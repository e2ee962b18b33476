//! Writes a function's body: its scopes, its steps, and the copies on its edges.

use aloop_ir::analysis::Loops;
use aloop_ir::{Block, Edge, Function, Op, TrapCode, Type, Typing, Value};
use wasm_encoder::{BlockType, Catch, Encode, HeapType, InstructionSink, MemArg, ValType};

use super::locals::Locals;
use super::order::{Order, Scope};
use super::references::Types;
use super::stack::{Code, Step};
use super::{Environment, scalar, vector};

/// The tag with which a `try_call` catches an i64.
pub(super) const THROWN_TAG: u32 = 0;

pub(super) fn body(
    func: &Function,
    loops: &Loops,
    order: &Order,
    code: &Code,
    locals: &Locals,
    types: &Types,
    environment: &dyn Environment,
) -> Vec<u8> {
    let params = func.signature.params.len();
    let mut bytes = Vec::with_capacity(code.steps.len() * 3);
    let runs = locals.types[params..].chunk_by(|left, right| left == right);
    runs.clone().count().encode(&mut bytes);
    for run in runs {
        run.len().encode(&mut bytes);
        run[0].encode(&mut bytes);
    }
    let is_written = (0..locals.count()).map(|local| local < params).collect();
    let labels = vec![[0; 2]; order.blocks.len()];
    let block = Function::ENTRY;
    let mut emitter =
        Emitter { func, loops, order, locals, types, environment, bytes, block, depth: 0, labels, is_written };
    let mut open = Vec::new();
    for (rank, &block) in order.blocks.iter().enumerate() {
        for &scope in &order.scopes[rank] {
            emitter.open(scope);
            open.push(scope.end as usize);
        }
        let ends_function = rank + 1 == order.blocks.len() && open.is_empty();
        emitter.block(block, code.of(block), ends_function);
        while open.pop_if(|end| *end == rank + 1).is_some() {
            emitter.end();
            if rank + 1 == order.blocks.len() && open.is_empty() && !func.signature.results.is_empty() {
                emitter.sink().unreachable();
            }
        }
    }
    emitter.sink().end();
    emitter.bytes
}

/// The values that an edge passes, and the locals that they go to.
type Copies = Vec<(Value, u32)>;

struct Emitter<'a> {
    func: &'a Function,
    loops: &'a Loops,
    order: &'a Order,
    locals: &'a Locals,
    types: &'a Types,
    environment: &'a dyn Environment,
    bytes: Vec<u8>,
    block: Block,
    /// The number of open scopes.
    depth: u32,
    /// For each rank, the depth inside the `block` that ends there and inside the `loop` that starts there.
    labels: Vec<[u32; 2]>,
    /// Whether code so far has written each local. Outside loops, the others still hold zero.
    is_written: Vec<bool>,
}

impl Emitter<'_> {
    fn sink(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.bytes)
    }

    fn open(&mut self, Scope { start, end, is_loop }: Scope) {
        self.depth += 1;
        self.labels[if is_loop { start } else { end } as usize][usize::from(is_loop)] = self.depth;
        match is_loop {
            true => self.sink().loop_(BlockType::Empty),
            false => self.sink().block(BlockType::Empty),
        };
    }

    fn end(&mut self) {
        self.depth -= 1;
        self.sink().end();
    }

    fn label(&self, target: Block) -> u32 {
        let rank = self.order.rank[target];
        self.depth - self.labels[rank as usize][usize::from(rank <= self.order.rank[self.block])]
    }

    fn local(&self, value: Value) -> u32 {
        self.locals.of(value).expect("what is read from a local was put in one")
    }

    fn block(&mut self, block: Block, steps: &[Step], ends_function: bool) {
        self.block = block;
        for step in steps {
            if let Step::Set(value) | Step::Tee(value) = *step {
                let local = self.local(value);
                self.is_written[local as usize] = true;
            }
        }
        let (func, last) = (self.func, self.func[block].terminator());
        match func[last].op {
            Op::Branch => return self.branch(steps, func[last].arg(0)),
            Op::Switch => return self.switch(steps, last),
            _ => self.steps(steps),
        }
        match func[last].op {
            Op::Jump => self.go_straight(&func[block].edges[0]),
            Op::Return if ends_function => {}
            Op::Return => _ = self.sink().return_(),
            Op::Trap => self.trap(func[last].trap_code()),
            Op::TailCall => self.environment.call(func.call_site(last), true, &mut self.bytes),
            Op::TryCall => self.try_call(last),
            op => unreachable!("{op} ends no block"),
        }
    }

    fn steps(&mut self, mut steps: &[Step]) {
        while let [step, rest @ ..] = steps {
            steps = rest;
            match *step {
                Step::Constant(value) if self.func.ty(value) == Type::Ref => {
                    let heap_type = self.types.reference(value).heap_type;
                    self.sink().ref_null(heap_type);
                }
                Step::Constant(value) => scalar::constant(&mut self.bytes, self.func, value),
                Step::Get(value) => self.access_local(value, |sink, local| _ = sink.local_get(local)),
                Step::Set(value) => self.access_local(value, |sink, local| _ = sink.local_set(local)),
                Step::Tee(value) => self.access_local(value, |sink, local| _ = sink.local_tee(local)),
                Step::Drop => _ = self.sink().drop(),
                Step::Try => {
                    let catch = Catch::One { tag: THROWN_TAG, label: 0 };
                    self.sink().block(BlockType::Result(ValType::I64)).try_table(BlockType::Empty, [catch]);
                    self.depth += 2;
                }
                Step::Compute(value) => match vector::load_into_vector(&mut self.bytes, self.func, value, rest) {
                    0 => self.compute(value, false),
                    merged => steps = &rest[merged..],
                },
                Step::Swapped(value) => self.compute(value, true),
            }
        }
    }

    fn access_local(&mut self, value: Value, write: fn(&mut InstructionSink<'_>, u32)) {
        let local = self.local(value);
        write(&mut self.sink(), local);
    }

    fn compute(&mut self, value: Value, is_swapped: bool) {
        let (func, inst) = (self.func, &self.func[value]);
        match inst.op.info().typing {
            Typing::IntCompare | Typing::FloatCompare => {
                scalar::compare(&mut self.bytes, func, value, is_swapped, false)
            }
            Typing::Load | Typing::Store => scalar::access(&mut self.bytes, func, value, self.environment),
            Typing::Select => {
                self.test(inst.arg(0), false);
                match self.types.of(func, value) {
                    ty @ ValType::Ref(_) => self.sink().typed_select(ty),
                    _ => self.sink().select(),
                };
            }
            Typing::Bitcast if inst.ty == Type::Ref => _ = self.sink().ref_as_non_null(),
            Typing::Special if inst.op == Op::TrapIf => {
                self.test(inst.arg(0), false);
                self.sink().if_(BlockType::Empty);
                self.trap(inst.trap_code());
                self.sink().end();
            }
            Typing::Special if inst.op == Op::Call => {
                self.environment.call(func.call_site(value), false, &mut self.bytes)
            }
            _ if inst.ty == Type::V128 || func.ty(inst.arg(0)) == Type::V128 => {
                vector::compute(&mut self.bytes, func, inst)
            }
            _ => scalar::compute(&mut self.bytes, inst, func.ty(inst.arg(0))),
        }
    }

    /// Turns the integer on the stack into an i32 that is not zero if it is not; or, if `negates`, if it is.
    fn test(&mut self, condition: Value, negates: bool) {
        match (self.func.ty(condition), negates) {
            (Type::I32, false) => {}
            (Type::I32, true) => _ = self.sink().i32_eqz(),
            (_, false) => _ = self.sink().i64_const(0).i64_ne(),
            (_, true) => _ = self.sink().i64_eqz(),
        }
    }

    /// Provokes the engine's own trap where it has one.
    fn trap(&mut self, code: TrapCode) {
        let (overflow, has_references) = (self.environment.overflow_function(), self.types.has_references);
        let mut sink = self.sink();
        match code {
            TrapCode::DivisionByZero => _ = sink.i32_const(0).i32_const(0).i32_div_u(),
            TrapCode::IntegerOverflow => _ = sink.f32_const(f32::INFINITY.into()).i32_trunc_f32_s(),
            TrapCode::InvalidConversion => _ = sink.f32_const(f32::NAN.into()).i32_trunc_f32_s(),
            TrapCode::MemoryOutOfBounds => {
                sink.i32_const(-1).i32_load(MemArg {
                    offset: 0,
                    align: 0,
                    target: wasm_encoder::MemArgTarget::Memory(0),
                    ordering: None,
                });
            }
            TrapCode::NullReference if has_references => _ = sink.ref_null(HeapType::FUNC).ref_as_non_null(),
            TrapCode::StackOverflow if let Some(function) = overflow => _ = sink.call(function),
            _ => {}
        }
        sink.unreachable();
    }

    fn copies(&self, edge: &Edge) -> Copies {
        let runs_once = self.loops.innermost(self.block).is_none();
        let changes = |&(arg, local): &(Value, u32)| match self.func.constant_value(arg) {
            Some(bits) => bits != 0 || !runs_once || self.is_written[local as usize],
            None => self.locals.of(arg) != Some(local),
        };
        let pairs = edge.args.iter().zip(&self.func[edge.target].params);
        pairs.filter_map(|(&arg, &param)| Some((arg, self.locals.of(param)?))).filter(changes).collect()
    }

    /// All values pass through the stack, so none is overwritten before it is read.
    fn copy(&mut self, copies: &Copies) {
        for &(arg, _) in copies {
            self.steps(&[if self.func[arg].op.is_constant() { Step::Constant(arg) } else { Step::Get(arg) }]);
        }
        for &(_, local) in copies.iter().rev() {
            self.is_written[local as usize] = true;
            self.sink().local_set(local);
        }
    }

    fn br(&mut self, target: Block) {
        let label = self.label(target);
        self.sink().br(label);
    }

    /// Takes an edge from the very end of the block.
    fn go_straight(&mut self, edge: &Edge) {
        self.copy(&self.copies(edge));
        if !self.order.is_next(self.block, edge.target) {
            self.br(edge.target);
        }
    }

    fn branch(&mut self, steps: &[Step], condition: Value) {
        let (func, straight) = (self.func, self.order.straight_edge(self.func, self.block));
        let (edges, negates) = (&func[self.block].edges, straight == 0);
        match steps {
            [earlier @ .., last @ (Step::Compute(value) | Step::Swapped(value))]
                if func[*value].op.info().typing == Typing::IntCompare =>
            {
                self.steps(earlier);
                scalar::compare(&mut self.bytes, func, *value, matches!(last, Step::Swapped(_)), negates);
            }
            _ => {
                self.steps(steps);
                self.test(condition, negates);
            }
        }
        let (taken, copies) = (edges[1 - straight].target, self.copies(&edges[1 - straight]));
        if copies.is_empty() {
            let label = self.label(taken);
            self.sink().br_if(label);
        } else {
            self.sink().if_(BlockType::Empty);
            self.depth += 1;
            self.copy(&copies);
            self.br(taken);
            self.end();
        }
        self.go_straight(&edges[straight]);
    }

    /// An edge that copies gets a `block` of its own, after whose end it does so.
    fn switch(&mut self, steps: &[Step], switch: Value) {
        let edges = &self.func[self.block].edges;
        let copies: Vec<Copies> = edges.iter().map(|edge| self.copies(edge)).collect();
        let mut detours: Vec<usize> = (0..edges.len()).filter(|&edge| !copies[edge].is_empty()).collect();
        detours.sort_by_key(|&edge| self.order.is_next(self.block, edges[edge].target));
        for _ in &detours {
            self.sink().block(BlockType::Empty);
            self.depth += 1;
        }
        self.steps(steps);
        let mut labels: Vec<u32> = edges.iter().map(|edge| self.label(edge.target)).collect();
        detours.iter().zip(0..).for_each(|(&edge, label)| labels[edge] = label);
        let (&default, table) = self.func.switch_table(switch).split_last().expect("a switch has a default");
        self.sink().br_table(table.iter().map(|&edge| labels[edge as usize]), labels[default as usize]);
        for (index, &edge) in detours.iter().enumerate() {
            self.end();
            self.copy(&copies[edge]);
            if index + 1 < detours.len() || !self.order.is_next(self.block, edges[edge].target) {
                self.br(edges[edge].target);
            }
        }
    }

    /// [`Step::Try`] has opened a `block` and a `try_table`.
    fn try_call(&mut self, call: Value) {
        let (func, site) = (self.func, self.func.call_site(call));
        let [returned, threw] = [0, 1].map(|edge| func[self.block].edges[edge].target);
        self.environment.call(site, false, &mut self.bytes);
        let mut results = vec![None; site.signature.results.len()];
        func[returned].params.iter().for_each(|&result| results[func[result].result_index() as usize] = Some(result));
        results.into_iter().rev().for_each(|result| self.receive(result));
        self.br(returned);
        self.end();
        self.sink().unreachable();
        self.end();
        self.receive(func[threw].params.first().copied());
        self.br(threw);
    }

    fn receive(&mut self, value: Option<Value>) {
        match value.and_then(|value| self.locals.of(value)) {
            Some(local) => {
                self.is_written[local as usize] = true;
                self.sink().local_set(local)
            }
            None => self.sink().drop(),
        };
    }
}
