//! Every operation, at every type and lane, against the evaluator: at boundary operands, given in each way that
//! instruction selection treats differently.

use std::sync::Arc;

use aloop_fuzz::{Native, Setting};
use aloop_ir::eval::{Bits, evaluate};
use aloop_ir::interpret::Stop;
use aloop_ir::{
    Access, Builder, Convention, Function, Inst, Lane, Op, Region, Signature, Symbol, TrapCode, Type, Typing, verify,
};
use aloop_testkit::HEAP_BYTES;
use fastrand::Rng;

const TYPES: [Type; 6] = [Type::I32, Type::I64, Type::F32, Type::F64, Type::V128, Type::Ref];

/// An operation with its types.
struct Instance {
    /// Its operands are placeholders.
    inst: Inst,
    operands: Vec<Type>,
}

/// Where an operand comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    Register,
    Constant(Bits),
    /// The last bytes of the memory, so that a wider load faults.
    Memory,
    /// The same value as the first operand.
    First,
}

/// What becomes of the result.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Return,
    /// A branch or a select on it gives 0 or 1.
    Branch,
    Select,
}

impl Instance {
    /// All the typings that the verifier accepts.
    fn all(op: Op) -> Vec<Self> {
        let arity = u32::from(op.info().arity);
        let lanes: Vec<_> = Lane::ALL.iter().copied().filter(|&lane| op.allows_lane(lane)).map(Some).collect();
        let mut instances = Vec::new();
        for lane in if op.has_lane() { lanes } else { vec![None] } {
            let indexed = matches!(op, Op::VExtract | Op::VInsert);
            for index in 0..lane.filter(|_| indexed).map_or(1, |lane| lane.count(Type::V128)) {
                for typing in 0..TYPES.len().pow(arity + 1) {
                    let mut types = (0..=arity).map(|digit| TYPES[typing / TYPES.len().pow(digit) % TYPES.len()]);
                    let inst = Inst::new(op, types.next().unwrap(), &vec![Default::default(); arity as usize]);
                    let inst = lane.map_or(inst, |lane| inst.with_lane(lane).with_lane_index(index as u8));
                    instances.push(Self { inst, operands: types.collect() });
                }
            }
        }
        let zeros = vec![Source::Constant(0); arity as usize];
        instances.retain(|instance| verify(&instance.function(&zeros, Use::Return)).is_ok());
        instances
    }

    fn function(&self, sources: &[Source], usage: Use) -> Function {
        let signature = Signature::new(self.operands.clone(), [self.inst.ty], Convention::Internal);
        let mut builder = Builder::new("test", Arc::new(signature));
        let mut inst = self.inst;
        for (index, (&source, &ty)) in sources.iter().zip(&self.operands).enumerate() {
            inst.args_mut()[index] = match source {
                Source::Register => builder.func[Function::ENTRY].params[index],
                Source::Constant(bits) => builder.func.constant_from(ty, bits),
                Source::First => inst.arg(0),
                Source::Memory => {
                    let address = builder.func.constant(Type::I32, HEAP_BYTES as i64 - i64::from(ty.bytes()));
                    builder.load(
                        Op::Load,
                        ty,
                        address,
                        0,
                        Access::new(Region::new(0)).trapping(TrapCode::MemoryOutOfBounds),
                    )
                }
            };
        }
        let mut result = builder.push(inst);
        if usage != Use::Return {
            let [zero, one] = [0, 1].map(|bits| builder.func.constant(inst.ty, bits));
            if usage == Use::Select {
                result = builder.select(result, one, zero);
            } else {
                let (taken, otherwise) = (builder.func.add_block(), builder.func.add_block());
                builder.branch(result, taken, otherwise);
                builder.switch_to(taken);
                builder.ret(&[one]);
                builder.switch_to(otherwise);
                result = zero;
            }
        }
        builder.ret(&[result]);
        builder.finish().clone()
    }

    fn boundaries(&self, operand: usize, random: &mut Rng) -> Vec<Bits> {
        let lane = match self.inst.op {
            Op::VShuffle if operand == 2 => return shuffles(random),
            Op::VFromIntS | Op::VFromIntU => Lane::I32,
            Op::VPromote => Lane::F32,
            Op::VDemote => Lane::F64,
            op if op.has_lane() => self.inst.lane(),
            _ => Lane::I8,
        };
        match self.operands[operand] {
            Type::I32 => scalars(Lane::I32),
            Type::I64 => scalars(Lane::I64),
            Type::F32 => scalars(Lane::F32),
            Type::F64 => scalars(Lane::F64),
            Type::Ref => vec![0, 8, 1 << 32],
            _ => vectors(lane, random),
        }
    }

    /// The ways to give the operands and use the result.
    fn forms(&self, values: &[Vec<Bits>], random: &mut Rng) -> Vec<(Vec<Source>, Use)> {
        let with = |operand: usize, source| {
            let mut sources = vec![Source::Register; values.len()];
            sources[operand] = source;
            sources
        };
        let mut forms = vec![with(0, Source::Register)];
        for (operand, values) in values.iter().enumerate() {
            forms.push(with(operand, Source::Memory));
            forms.extend(
                (operand > 0 && self.operands[operand] == self.operands[0]).then(|| with(operand, Source::First)),
            );
            forms.extend(values.iter().map(|&bits| with(operand, Source::Constant(bits))));
        }
        for round in 0..12 {
            let mut sources: Vec<_> = values.iter().map(|it| Source::Constant(*random.choice(it).unwrap())).collect();
            if round % 2 == 0 {
                sources[random.usize(..values.len().min(2))] = Source::Memory;
            }
            forms.push(sources);
        }
        if self.inst.op == Op::VShuffle {
            let masks = forms.extract_if(.., |sources| matches!(sources[2], Source::Constant(_))).collect::<Vec<_>>();
            let variants =
                |it: &Vec<Source>| [it[1], Source::First, Source::Constant(0)].map(|second| vec![it[0], second, it[2]]);
            forms = masks.iter().flat_map(variants).collect();
        }
        let tests =
            matches!(self.inst.op.info().typing, Typing::IntCompare | Typing::FloatCompare | Typing::VectorTest);
        let sets_flags = matches!(self.inst.op, Op::And | Op::Or | Op::Xor | Op::Add | Op::Sub | Op::Shl | Op::ShrU);
        let uses: &[Use] = if tests || sets_flags { &[Use::Return, Use::Branch, Use::Select] } else { &[Use::Return] };
        uses.iter().flat_map(|&usage| forms.iter().map(move |sources| (sources.clone(), usage))).collect()
    }

    /// Arithmetic may give any quiet NaN where the evaluator gives one.
    fn settle(&self, bits: Bits) -> Bits {
        use Op::*;
        let lane = match self.inst.op {
            FAdd | FSub | FMul | FDiv | FMin | FMax | FSqrt | FCeil | FFloor | FTrunc | FNearest | Promote | Demote => {
                if self.inst.ty == Type::F32 {
                    Lane::F32
                } else {
                    Lane::F64
                }
            }
            VAdd | VSub | VMul | VDiv | VMin | VMax | VSqrt | VCeil | VFloor | VTrunc | VNearest | VFma => {
                self.inst.lane()
            }
            VPromote => Lane::F64,
            VDemote => Lane::F32,
            _ => return bits,
        };
        let quiet: Bits = if lane == Lane::F32 { 0x7fc << 20 } else { 0x7ff8 << 48 };
        let nans = (0..128).step_by(lane.bits() as usize).filter(|at| lane.is_float() && bits >> at & quiet == quiet);
        nans.fold(bits, |bits, at| bits | mask(lane) << at)
    }

    fn check(&self) -> Result<(), String> {
        let random = &mut Rng::with_seed(0);
        let values: Vec<_> = (0..self.operands.len()).map(|operand| self.boundaries(operand, random)).collect();
        let mut forms = self.forms(&values, random);
        // The only constant reference is null.
        forms.retain(|(sources, usage)| verify(&self.function(sources, *usage)).is_ok());
        let functions: Vec<_> = forms.iter().map(|(sources, usage)| self.function(sources, *usage)).collect();
        for setting in Setting::all().filter(|it| self.inst.op != Op::VFma || it.cpu.has_fma()) {
            let mut native = Native::compile(&functions, setting).map_err(|error| {
                let culprit = functions.chunks(1).find(|function| Native::compile(function, setting).is_err());
                format!("{setting}: {error}\n{}", culprit.unwrap_or(&functions)[0])
            })?;
            for (index, (sources, usage)) in forms.iter().enumerate() {
                for operands in operand_lists(sources, &values, random) {
                    if let Some(operand) = sources.iter().position(|&source| source == Source::Memory) {
                        let bytes = &operands[operand].to_le_bytes()[..self.operands[operand].bytes() as usize];
                        native.memory().rchunks_mut(bytes.len()).next().unwrap().copy_from_slice(bytes);
                    }
                    let expected = evaluate(&self.inst, self.operands[0], operands).map_err(Stop::Trap);
                    let expected =
                        expected.map(|it| if *usage == Use::Return { self.settle(it) } else { (it != 0).into() });
                    let actual = native.call(Symbol(index as u32), &operands).map(|results| self.settle(results[0]));
                    if actual != expected {
                        let function = &functions[index];
                        return Err(format!(
                            "{setting}: {operands:x?} gives {actual:x?}, not {expected:x?}\n{function}"
                        ));
                    }
                }
            }
        }
        Ok(())
    }
}

/// Every combination that the sources allow, or a sample if there are thousands.
fn operand_lists(sources: &[Source], values: &[Vec<Bits>], random: &mut Rng) -> Vec<[Bits; 3]> {
    let mut lists = vec![[0; 3]];
    for (operand, &source) in sources.iter().enumerate() {
        let all = lists.len() * values[operand].len() < if sources.len() < 3 { 2500 } else { 100 };
        let extend = |list: [Bits; 3]| {
            let choices = match source {
                Source::Constant(bits) => vec![bits],
                Source::First => vec![list[0]],
                _ if all => values[operand].clone(),
                _ => vec![*random.choice(&values[operand]).unwrap()],
            };
            choices.into_iter().map(move |bits| std::array::from_fn(|at| if at == operand { bits } else { list[at] }))
        };
        lists = lists.into_iter().flat_map(extend).collect();
    }
    lists
}

fn mask(lane: Lane) -> Bits {
    (1 << lane.bits()) - 1
}

fn scalars(lane: Lane) -> Vec<Bits> {
    let mut values: Vec<Bits> = if lane.is_float() {
        let bits = |it: f64| if lane == Lane::F32 { Bits::from((it as f32).to_bits()) } else { it.to_bits().into() };
        let plain = [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 0.1, f64::INFINITY, f64::NAN].map(bits);
        // The limits of the conversions to integers, the least denormal, the largest float and a signalling NaN.
        let limits = [31, 32, 63, 64].map(|power| bits(2f64.powi(power))).map(|it| [it - 1, it]);
        let odd = [bits(2147483649.0), 1, bits(f64::INFINITY) - 1, bits(f64::INFINITY) + 1];
        [&plain, limits.as_flattened(), &odd]
            .concat()
            .iter()
            .flat_map(|it| [*it, it | 1 << (lane.bits() - 1)])
            .collect()
    } else {
        let small = [0, 1, 2, 3, 5, 7, 8, 9, 10, 16, 31, 32, 33, 63, 64, 65, -1, -2, -7, 0x1234_5678_9abc_def1];
        let powers = [7, 8, 15, 16, 31, 32, 63].map(|power| 1i128 << power).map(|it| [it - 1, it, -it]);
        let lowest = 1 << (lane.bits() - 1);
        let all =
            [&small, powers.as_flattened(), &[-129, -(1 << 31) - 1, lowest + 1, (1 << 63) + (1 << 39) + 1]].concat();
        all.into_iter().map(|it| it as Bits & mask(lane)).collect()
    };
    values.sort_unstable();
    values.dedup();
    values
}

/// Some splats, then vectors that hold every boundary of the lane between them.
fn vectors(lane: Lane, random: &mut Rng) -> Vec<Bits> {
    let count = lane.count(Type::V128) as usize;
    let pack = |lanes: &[Bits]| lanes.iter().fold(0, |vector, it| vector << lane.bits() | it);
    let mut lanes = scalars(lane).repeat(count.div_ceil(4));
    random.shuffle(&mut lanes);
    let splats = [0, 1, mask(lane), 1 << (lane.bits() - 1)].map(|it| pack(&vec![it; count]));
    splats.into_iter().chain(lanes.chunks(count).map(pack)).collect()
}

/// At each lane width: the patterns that have instructions of their own, and random ones.
fn shuffles(random: &mut Rng) -> Vec<Bits> {
    let mut masks = Vec::new();
    for width in [1, 2, 4, 8] {
        let count = 16 / width;
        let mut add = |lane: &mut dyn FnMut(u8) -> u8| {
            let bytes: Vec<u8> = (0..count).map(lane).flat_map(|it| it * width..(it + 1) * width).collect();
            for swap in [0, 16] {
                masks.push(Bits::from_le_bytes(std::array::from_fn(|at| bytes[at] ^ swap)));
            }
        };
        for start in 0..count {
            add(&mut |_| start);
            add(&mut |lane| lane + start);
            add(&mut |lane| (lane + start) % count);
            add(&mut |lane| if lane == start { count } else { lane });
        }
        for half in [0, count / 2] {
            add(&mut |lane| half + lane / 2 + lane % 2 * count);
            add(&mut |lane| 2 * lane + u8::from(half != 0));
        }
        add(&mut |lane| count - 1 - lane);
        for _ in 0..4 {
            add(&mut |_| random.u8(..count));
            add(&mut |_| random.u8(..2 * count));
            add(&mut |lane| lane + random.u8(..2) * count);
            add(&mut |lane| random.u8(..count) + if lane < count / 2 { 0 } else { count });
        }
    }
    masks
}

fn check_operations(vector: bool) {
    let computes = |op: &Op| (op.is_pure() || op.can_trap()) && op.info().typing != Typing::Special;
    let mut failures = Vec::new();
    for op in Op::ALL.iter().copied().filter(computes).filter(|op| op.to_string().starts_with('v') == vector) {
        let instances = Instance::all(op);
        assert!(!instances.is_empty(), "{op} has no valid typing");
        failures.extend(instances.iter().filter_map(|instance| instance.check().err()));
    }
    assert!(failures.is_empty(), "{} operations fail:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn scalar_operations_match_the_evaluator() {
    check_operations(false);
}

#[test]
fn vector_operations_match_the_evaluator() {
    check_operations(true);
}
