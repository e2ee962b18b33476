//! Functions that are a few instructions, or that no Go can express.

use aloop_go::Object;
use aloop_go::types::{Basic, Type};
use aloop_ir::{CallSite, Callee, Convention, Lane, Op, Signature, Type as Machine, Value, ValueList};
use smallvec::smallvec;

use super::{Body, MEMORY, Operand};
use crate::world::Note;
use crate::world::names::package_path;

#[derive(Clone, Copy)]
enum Intrinsic {
    /// The operation on the arguments as they are.
    Plain(Op),
    Bitcast(Machine),
    /// A count of bits, as an `int`.
    Count(Op),
    BitLength,
    RotateLeft,
    FullProduct,
    Carrying(Op),
    Atomic(Op),
    Identity,
    HidePointer,
    Leak,
    CodeAddress,
    KeepAlive,
    Registers,
    SystemCall,
    /// A call, with two pointers, to code at an address.
    CallCode,
    /// A function that the back end supplies.
    Stub,
    /// A call of a known function.
    CallDirectly,
    Initialize,
    Main,
    /// Loads 16 bytes at each offset, and then stores them all.
    MoveVectors,
    ClearVector,
    /// A bit for each of 16 bytes that equals a byte, or the one at the same place in other memory.
    MatchBytes,
}

fn find(package: &str, name: &str, is_wasm: bool) -> Option<Intrinsic> {
    use Intrinsic::*;
    let stem = name.trim_end_matches(|char: char| char.is_ascii_digit());
    Some(match (package, name) {
        ("math", "Sqrt" | "sqrt") => Plain(Op::FSqrt),
        ("math", "Floor") => Plain(Op::FFloor),
        ("math", "Ceil") => Plain(Op::FCeil),
        ("math", "Trunc") => Plain(Op::FTrunc),
        ("math", "RoundToEven") => Plain(Op::FNearest),
        ("math", "Abs") | ("runtime", "abs") => Plain(Op::FAbs),
        ("math", "Copysign") | ("runtime", "copysign") => Plain(Op::FCopysign),
        ("math", "Float64bits") => Bitcast(Machine::I64),
        ("math", "Float32bits") => Bitcast(Machine::I32),
        ("math", "Float64frombits") => Bitcast(Machine::F64),
        ("math", "Float32frombits") => Bitcast(Machine::F32),
        ("math/bits" | "internal/runtime/sys", _) => match (stem, &name[stem.len()..]) {
            ("TrailingZeros", "" | "32" | "64") => Count(Op::Ctz),
            ("OnesCount", _) => Count(Op::Popcnt),
            ("Len", _) => BitLength,
            ("RotateLeft", "" | "32" | "64") => RotateLeft,
            ("ReverseBytes" | "Bswap", "" | "32" | "64") => Plain(Op::Bswap),
            ("Mul", "" | "64") => FullProduct,
            ("Add", "" | "64") => Carrying(Op::Add),
            ("Sub", "" | "64") => Carrying(Op::Sub),
            _ => return None,
        },
        ("sync/atomic", _) => {
            let verb = ["Int", "Uint", "Pointer"].iter().filter_map(|ty| name.find(ty)).min()?;
            Atomic(match &name[..verb] {
                "Load" => Op::AtomicLoad,
                "Store" => Op::AtomicStore,
                "Swap" => Op::AtomicSwap,
                "Add" => Op::AtomicAdd,
                "And" => Op::AtomicAnd,
                "Or" => Op::AtomicOr,
                "CompareAndSwap" => Op::AtomicCas,
                _ => return None,
            })
        }
        ("crypto/internal/constanttime", "boolToUint8") => Identity,
        ("internal/abi", "NoEscape") | ("runtime", "noescape") => HidePointer,
        ("internal/abi", "EscapeNonString") => Leak,
        ("internal/abi", "FuncPCABI0" | "FuncPCABIInternal") => CodeAddress,
        ("runtime", "KeepAlive") => KeepAlive,
        ("runtime", "regs") => Registers,
        ("runtime", "systemCall") => SystemCall,
        ("runtime", "callCode") => CallCode,
        ("runtime", "initializePackages") => Initialize,
        ("runtime", "callMain") => Main,
        ("runtime", "moveTwo" | "moveFour") => MoveVectors,
        ("runtime", "clearVector") => ClearVector,
        ("runtime", "matchByte" | "matchBytes") => MatchBytes,
        ("runtime", "onSystemStack") if is_wasm => CallDirectly,
        ("runtime", "here") if !is_wasm => Stub,
        ("runtime", _) if name.starts_with("stub") || crate::wasm::FACTS.contains(&name) => Stub,
        _ => return None,
    })
}

impl Body<'_, '_> {
    fn find_intrinsic(&self, object: Object) -> Option<Intrinsic> {
        let data = self.store.object(object);
        let is_function = data.kind == aloop_go::ObjectKind::Function;
        let is_standard = is_function && self.world.program.packages[data.package.index()].unit.is_standard;
        is_standard
            .then(|| find(package_path(self.world.program, data.package), data.name.as_str(), self.world.is_wasm()))?
    }

    pub(super) fn is_intrinsic(&self, object: Object) -> bool {
        self.find_intrinsic(object).is_some()
    }

    pub(super) fn intrinsic(&mut self, object: Object, args: &[Operand]) -> Option<ValueList> {
        let intrinsic = self.find_intrinsic(object)?;
        let values: ValueList = args.iter().flat_map(Operand::values).copied().collect();
        let result = match (intrinsic, &values[..]) {
            (Intrinsic::Plain(op), &[x]) => self.builder.unary(op, x),
            (Intrinsic::Plain(op), &[x, y]) => self.op(op, x, y),
            (Intrinsic::Bitcast(to), &[x]) => self.builder.convert(Op::Bitcast, to, x),
            (Intrinsic::Count(op), &[x]) => {
                let count = self.builder.unary(op, x);
                self.widen(&Operand::new(Type::UINT32, &[count]))
            }
            (Intrinsic::BitLength, _) => {
                let (wide, width) = (self.widen(&args[0]), self.int(64));
                let zeros = self.builder.unary(Op::Clz, wide);
                self.op(Op::Sub, width, zeros)
            }
            (Intrinsic::RotateLeft, &[x, count]) => {
                let is_narrow = self.machine(x) == Machine::I32;
                let count = if is_narrow { self.builder.convert(Op::Wrap, Machine::I32, count) } else { count };
                self.op(Op::Rotl, x, count)
            }
            (Intrinsic::FullProduct, &[x, y]) => {
                return Some(smallvec![self.op(Op::MulHighU, x, y), self.op(Op::Mul, x, y)]);
            }
            (Intrinsic::Carrying(op), &[x, y, carry]) => return Some(self.carrying(op, x, y, carry)),
            (Intrinsic::Atomic(op), _) => return Some(self.atomic(op, args).into_iter().collect()),
            (Intrinsic::Identity, &[x]) => x,
            (Intrinsic::HidePointer, &[pointer]) => self.mark(Note::Hide, &[pointer])[0],
            (Intrinsic::CodeAddress, &[_, closure]) => self.code_address(closure),
            (Intrinsic::Registers, _) => {
                let registers = self.registers();
                self.cast(registers, Machine::Ref)
            }
            (Intrinsic::SystemCall, &[number, ref operands @ ..]) => {
                let signature = Signature::new(vec![Machine::I64; operands.len()], [Machine::I64], Convention::System);
                self.emit_call(CallSite::new(Callee::Indirect, signature.into()), &[operands, &[number]].concat(), None)
                    [0]
            }
            (Intrinsic::Stub, _) => {
                let (params, results) = self.world.declared_types(object, Type::UNIT);
                let signature = self.world.shapes.signature(params, results);
                let stub = self.world.import(&format!("runtime.{}", self.store.object(object).name), signature);
                return Some(self.call_symbol(stub, &values, Some(Note::Harmless)));
            }
            (Intrinsic::CallDirectly, &[closure, ref operands @ ..]) => {
                let function = self.world.function_in(self.builder.func[closure].symbol()).expect("it is a constant");
                return Some(self.call_symbol(function, operands, None));
            }
            (Intrinsic::MatchBytes, &[address, other]) => {
                let bytes = self.builder.load(Op::Load, Machine::V128, address, 0, MEMORY);
                let wanted = match self.machine(other) {
                    Machine::Ref => self.builder.load(Op::Load, Machine::V128, other, 0, MEMORY),
                    _ => self.builder.vector(Op::VSplat, Lane::I8, &[other]),
                };
                let matches = self.builder.vector(Op::VEq, Lane::I8, &[bytes, wanted]);
                self.builder.vector(Op::VBitmask, Lane::I8, &[matches])
            }
            _ => {
                self.intrinsic_effect(intrinsic, args, &values);
                return Some(ValueList::new());
            }
        };
        Some(smallvec![result])
    }

    /// That of a stub is the stub's own, and not that of a function which calls it.
    fn code_address(&mut self, closure: Value) -> Value {
        let inst = self.builder.func[closure];
        let function = (inst.op == Op::SymbolAddress).then(|| self.world.function_in(inst.symbol())).flatten();
        let Some(mut function) = function else { return self.builder.load(Op::Load, Machine::I64, closure, 0, MEMORY) };
        let name = self.world.module.items[function].name.clone();
        if name.starts_with("runtime.stub") {
            function = self.world.import(&name, self.world.signature(function));
        }
        self.builder.func.symbol_address(function)
    }

    fn intrinsic_effect(&mut self, intrinsic: Intrinsic, args: &[Operand], values: &[Value]) {
        match (intrinsic, values) {
            (Intrinsic::Leak, _) if self.world.is(args[0].ty, Basic::STRING) => {}
            (Intrinsic::Leak, _) => self.leak(&args[0]),
            (Intrinsic::KeepAlive, &[_, data]) => self.keep_alive(data),
            (Intrinsic::CallCode, &[code, first, second]) => {
                let signature = self.world.shapes.intern(vec![Machine::Ref; 2], Vec::new());
                self.emit_call(
                    CallSite::new(Callee::Indirect, signature),
                    &[first, second, code],
                    Some(Note::Harmless),
                );
            }
            (Intrinsic::Initialize, _) => {
                let function = self.world.initialize_function();
                self.call_symbol(function, &[], None);
            }
            (Intrinsic::Main, _) => {
                let main = self.world.main_function().map(|main| self.world.function(main, Type::UNIT));
                main.into_iter().for_each(|main| _ = self.call_symbol(main, &[], None));
            }
            (Intrinsic::MoveVectors, &[to, from, ref offsets @ ..]) => {
                let load = |&offset: &Value| {
                    let address = self.offset(from, offset);
                    self.builder.load(Op::Load, Machine::V128, address, 0, MEMORY)
                };
                for (vector, &offset) in offsets.iter().map(load).collect::<ValueList>().into_iter().zip(offsets) {
                    let address = self.offset(to, offset);
                    self.builder.store(Op::Store, address, vector, 0, MEMORY);
                }
            }
            (Intrinsic::ClearVector, &[address]) => {
                let zeros = self.builder.func.zero(Machine::V128);
                self.builder.store(Op::Store, address, zeros, 0, MEMORY);
            }
            _ => unreachable!("the library declares it with other parameters"),
        }
    }

    /// A sum or difference with a carry in and out.
    fn carrying(&mut self, op: Op, x: Value, y: Value, carry: Value) -> ValueList {
        let partial = self.op(op, x, y);
        let result = self.op(op, partial, carry);
        let pairs = if op == Op::Add { [(partial, x), (result, partial)] } else { [(x, y), (partial, carry)] };
        let [first, second] = pairs.map(|(left, right)| self.op(Op::LtU, left, right));
        let either = self.op(Op::Or, first, second);
        smallvec![result, self.builder.convert(Op::Zext, Machine::I64, either)]
    }

    fn atomic(&mut self, op: Op, args: &[Operand]) -> Option<Value> {
        let (address, ty) = (args[0].first(), crate::source::element_of(self.store, args[0].ty));
        let machine = self.world.shapes.of(ty).leaves().unwrap_or_default()[0].scalar.machine();
        let (lane, bits) = if machine == Machine::I32 { (Lane::I32, machine) } else { (Lane::I64, Machine::I64) };
        args[1..].last().into_iter().for_each(|stored| self.leak(stored));
        if machine == Machine::Ref {
            self.mark(Note::Leak(1), &[address]);
        }
        self.check_not_nil(address);
        let operands: ValueList = args[1..].iter().map(|arg| self.cast(arg.first(), bits)).collect();
        let old = match self.world.is_wasm() {
            true => self.lone_atomic(op, address, bits, &operands),
            false => self.builder.atomic(op, lane, &[&[address], &operands[..]].concat()),
        };
        match op {
            Op::AtomicStore => None,
            Op::AtomicAdd => Some(self.op(Op::Add, old, operands[0])),
            Op::AtomicCas => Some(self.op(Op::Eq, old, operands[0])),
            _ => Some(self.cast(old, machine)),
        }
    }

    /// With one thread, ordinary accesses will do.
    fn lone_atomic(&mut self, op: Op, address: Value, ty: Machine, operands: &[Value]) -> Value {
        let old = self.builder.load(Op::Load, ty, address, 0, MEMORY);
        let new = match op {
            Op::AtomicLoad => return old,
            Op::AtomicAdd => self.op(Op::Add, old, operands[0]),
            Op::AtomicAnd => self.op(Op::And, old, operands[0]),
            Op::AtomicOr => self.op(Op::Or, old, operands[0]),
            Op::AtomicCas => {
                let is_expected = self.op(Op::Eq, old, operands[0]);
                self.builder.select(is_expected, operands[1], old)
            }
            _ => operands[0],
        };
        self.builder.store(Op::Store, address, new, 0, MEMORY);
        old
    }
}
