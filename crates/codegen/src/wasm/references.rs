//! Gives each reference its WebAssembly type, which the IR does not keep.
//!
//! Parameters and results have declared types, and where references meet they get the least type that holds them all.
//! Every local allows null, so a use that does not is preceded by a `bitcast`, which stands for `ref.as_non_null`.

use aloop_ir::analysis::Cfg;
use aloop_ir::{Function, Groups, Inst, Op, Type, Value};
use rustc_hash::FxHashMap;
use wasm_encoder::{AbstractHeapType, HeapType, RefType, ValType};

use super::{Cursor, Environment, FunctionType, rebuild, refusal, value_type};
use crate::CodegenError;

/// The types of a function's values.
pub(super) struct Types {
    references: FxHashMap<Value, RefType>,
    pub has_references: bool,
}

impl Types {
    pub fn new(func: &mut Function, cfg: &Cfg, environment: &dyn Environment) -> Result<Self, CodegenError> {
        let has_references = (0..func.value_count() as u32).any(|index| func.ty(Value(index)) == Type::Ref);
        let mut types = Self { references: FxHashMap::default(), has_references };
        if has_references {
            let own = environment.own_type();
            types.infer(func, cfg, &own, environment);
            rebuild(func, |cursor, value| types.convert_uses(cursor, value, &own, environment))?;
        }
        Ok(types)
    }

    pub fn of(&self, func: &Function, value: Value) -> ValType {
        match func.ty(value) {
            Type::Ref => ValType::Ref(self.reference(value)),
            ty => value_type(ty),
        }
    }

    /// What is only ever null has no type of its own, and any will do.
    pub fn reference(&self, value: Value) -> RefType {
        self.references.get(&value).copied().unwrap_or(RefType::FUNCREF)
    }

    fn infer(&mut self, func: &Function, cfg: &Cfg, [params, _]: &FunctionType, environment: &dyn Environment) {
        let is_reference = |value: Value| func.ty(value) == Type::Ref;
        let mut declared: Vec<_> = func[Function::ENTRY].params.iter().copied().zip(params.iter().copied()).collect();
        let mut flows = Vec::new();
        for data in cfg.order().iter().map(|&block| &func[block]) {
            for &value in data.insts.iter().filter(|&&value| is_reference(value)) {
                let inst = &func[value];
                if inst.op == Op::Result {
                    let [_, results] = environment.callee_type(func.call_site(inst.arg(0)));
                    declared.push((value, nullable(results[inst.result_index() as usize])));
                } else {
                    flows.extend(inst.args().iter().map(|&arg| (arg, value)));
                }
            }
            for edge in &data.edges {
                flows.extend(edge.args.iter().copied().zip(func[edge.target].params.iter().copied()));
            }
        }
        flows.retain(|&(from, _)| is_reference(from));
        let flows = Groups::new(func.value_count(), flows.into_iter());
        let mut work = Vec::new();
        for (value, ty) in declared {
            if let ValType::Ref(ty) = ty {
                self.references.insert(value, ty);
                work.push(value);
            }
        }
        while let Some(from) = work.pop() {
            for &to in &flows[from] {
                let arriving = self.references[&from].heap_type;
                let heap_type = self.references.get(&to).map_or(arriving, |known| join(known.heap_type, arriving));
                let ty = RefType { nullable: true, heap_type };
                work.extend((self.references.insert(to, ty) != Some(ty)).then_some(to));
            }
        }
    }

    fn convert_uses(
        &mut self,
        cursor: &mut Cursor<'_>,
        user: Value,
        [_, results]: &FunctionType,
        environment: &dyn Environment,
    ) -> Result<(), CodegenError> {
        let (func, operands) = (&*cursor.func, cursor.func.operands(user));
        let mut wanted = match func[user].op {
            _ if operands.iter().all(|&operand| func.ty(operand) != Type::Ref) => vec![ValType::I32; operands.len()],
            Op::Return => results.clone(),
            Op::Select => vec![ValType::I32, self.of(func, user), self.of(func, user)],
            Op::Eq | Op::Ne if func[operands[1]].op == Op::Const => vec![nullable(self.of(func, operands[0])); 2],
            op if op.is_call() => std::mem::take(&mut environment.callee_type(func.call_site(user))[0]),
            op => return Err(refusal(func, user, &format!("{op} for references"))),
        };
        if func[user].op.is_terminator() {
            let params = func[cursor.block].edges.iter().flat_map(|edge| &func[edge.target].params);
            wanted.extend(params.map(|&param| self.of(func, param)));
        }
        let (mut wanted, mut all_fit) = (wanted.into_iter(), true);
        cursor.map_uses(user, |cursor, value| {
            let Some(ValType::Ref(wanted)) = wanted.next() else { return value };
            all_fit &= self.references.get(&value).is_none_or(|own| is_subtype(own.heap_type, wanted.heap_type));
            self.convert(cursor, value, wanted)
        });
        cursor.keep(user);
        if all_fit { Ok(()) } else { Err(refusal(cursor.func, user, "local for references of unrelated types")) }
    }

    fn convert(&mut self, cursor: &mut Cursor<'_>, mut value: Value, wanted: RefType) -> Value {
        let own = self.references.get(&value).copied().unwrap_or_else(|| {
            value = cursor.func.create(Inst::new(Op::Const, Type::Ref, &[]), cursor.position);
            *self.references.entry(value).or_insert(RefType { nullable: true, ..wanted })
        });
        if own.nullable && !wanted.nullable {
            value = cursor.convert(Op::Bitcast, Type::Ref, value);
            self.references.insert(value, RefType { nullable: false, ..own });
        }
        value
    }
}

fn nullable(ty: ValType) -> ValType {
    if let ValType::Ref(ty) = ty { ValType::Ref(RefType { nullable: true, ..ty }) } else { ty }
}

/// Without garbage collection, each family of types has just a top, a bottom, and function types between them.
fn top(ty: HeapType) -> HeapType {
    match ty {
        HeapType::Abstract { ty: AbstractHeapType::Extern | AbstractHeapType::NoExtern, .. } => HeapType::EXTERN,
        HeapType::Abstract { ty: AbstractHeapType::Exn | AbstractHeapType::NoExn, .. } => RefType::EXNREF.heap_type,
        _ => HeapType::FUNC,
    }
}

fn is_subtype(lower: HeapType, upper: HeapType) -> bool {
    let is_bottom = matches!(lower, HeapType::Abstract { .. }) && lower != top(lower);
    lower == upper || top(lower) == upper || is_bottom && top(lower) == top(upper)
}

fn join(known: HeapType, arriving: HeapType) -> HeapType {
    match (is_subtype(arriving, known), is_subtype(known, arriving)) {
        (true, _) => known,
        (_, true) => arriving,
        _ => top(known),
    }
}
