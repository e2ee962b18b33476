//! The types of one instruction's operands and result.

use smallvec::SmallVec;

use super::{Check, require};
use crate::Type::{I32, I64, Ref, V128, Void};
use crate::{Callee, Convention, Function, Op, Signature, StackSlot, Type, Typing, Value};

pub(super) fn check_signature(signature: &Signature) -> Check {
    require!(!signature.params.contains(&Void) && !signature.results.contains(&Void), "a signature holds void");
    let Signature { params, results, .. } = signature;
    require!(!params.iter().chain(results).any(|ty| ty.is_wide()), "a signature holds a vector of over 128 bits");
    match signature.convention {
        Convention::CExtra => require!(params.first() == Some(&I64), "c_extra needs an i64 as its first parameter"),
        Convention::System => require!(
            params.len() <= 6 && params.iter().all(|&ty| ty == I64) && results == &[I64],
            "a system call takes up to six i64 and gives one"
        ),
        Convention::Internal | Convention::C => {}
    }
    Ok(())
}

/// Checks one instruction, whose operands exist, and gives the reason if it is wrong.
pub fn check(func: &Function, value: Value) -> Check {
    let inst = &func[value];
    let (op, ty) = (inst.op, inst.ty);
    let operands: SmallVec<[Type; 16]> = func.operands(value).iter().map(|&operand| func.ty(operand)).collect();
    let first = operands.first().copied().unwrap_or(Void);
    let all_are = |wanted: Type| operands.iter().all(|&operand| operand == wanted);
    let is_address = matches!(first, I32 | I64 | Ref);
    require!(!op.has_lane() || op.allows_lane(inst.lane()), "{op} does not work on {} lanes", inst.lane());
    let is_vector = ty == V128 || ty.is_wide() && op.widens(op.has_lane().then(|| inst.lane()));
    let fits = match op.info().typing {
        Typing::Int => ty.is_int() && all_are(ty),
        Typing::Float => ty.is_float() && all_are(ty),
        Typing::IntCompare => ty == I32 && all_are(first) && (first.is_int() || first == Ref && op.commutes()),
        Typing::FloatCompare => ty == I32 && all_are(first) && first.is_float(),
        Typing::Convert(from, to) => first == from && ty == to,
        Typing::IntToFloat => first.is_int() && ty.is_float(),
        Typing::FloatToInt => first.is_float() && ty.is_int(),
        Typing::Bitcast => first.is_int() != ty.is_int() && first.bits() == ty.bits(),
        Typing::Select => first.is_int() && operands[1..] == [ty, ty],
        Typing::Vector => is_vector && all_are(ty),
        Typing::VectorShift => is_vector && *operands == [ty, I32],
        Typing::VectorTest => ty == I32 && first == V128,
        Typing::FromLane => is_vector && first == inst.lane().scalar(),
        Typing::ExtractLane => ty == inst.lane().scalar() && first == V128,
        Typing::InsertLane => ty == V128 && *operands == [V128, inst.lane().scalar()],
        Typing::Load => is_address && fits_width(op, ty),
        Typing::Store => is_address && ty == Void && fits_width(op, operands[1]),
        Typing::Special => fits_special(func, value, &operands)?,
    };
    let names = || operands.iter().map(|operand| operand.name()).collect::<Vec<_>>().join(", ");
    require!(fits, "{op} cannot take ({}) and give {ty}", names());
    check_immediates(func, value)
}

fn fits_width(op: Op, ty: Type) -> bool {
    op.narrow_bytes().map_or(ty != Void, |bytes| ty.is_int() && bytes < ty.bytes())
}

fn fits_special(func: &Function, value: Value, operands: &[Type]) -> Result<bool, String> {
    let inst = &func[value];
    let ty = inst.ty;
    Ok(match inst.op {
        Op::Const => !matches!(ty, Void | V128) && (ty != Ref || inst.constant_bits() == 0),
        Op::VConst => ty == V128,
        Op::Context | Op::Caught => ty == I64,
        Op::SymbolAddress | Op::SlotAddress => matches!(ty, I64 | Ref),
        Op::Offset => ty == Ref && operands == [Ref, I64],
        Op::ThreadAddress | Op::ArgumentsAddress => ty == I64,
        Op::StackAllocate => ty == I64 && operands == [I64],
        Op::Reveal => {
            let address = &func[inst.arg(0)];
            let fits = |slot: &StackSlot| slot.size >= operands[1].bytes();
            ty == Void && address.op == Op::SlotAddress && func.slots.get(address.slot()).is_some_and(fits)
        }
        op if op.is_atomic() && op != Op::Fence => {
            let moves_reference = inst.lane() == crate::Lane::I64
                && matches!(op, Op::AtomicLoad | Op::AtomicStore | Op::AtomicSwap | Op::AtomicCas)
                && (ty == Ref || operands[1..].contains(&Ref));
            let scalar = if moves_reference { Ref } else { inst.lane().scalar() };
            let result = if op == Op::AtomicStore { Void } else { scalar };
            ty == result && matches!(operands[0], I64 | Ref) && operands[1..].iter().all(|&operand| operand == scalar)
        }
        Op::TrapIf | Op::Branch => ty == Void && operands[0].is_int(),
        Op::Switch => ty == Void && operands == [I32],
        Op::Return => ty == Void && operands == func.signature.results,
        Op::Result => func.call_site(inst.arg(0)).signature.results.get(inst.result_index() as usize) == Some(&ty),
        Op::Call | Op::TailCall | Op::TryCall => {
            let site = func.call_site(value);
            let callee = &site.signature;
            check_signature(callee)?;
            let is_internal = |signature: &Signature| signature.convention == Convention::Internal;
            let can_replace = is_internal(callee) && is_internal(&func.signature);
            require!(
                inst.op != Op::TailCall || can_replace && callee.results == func.signature.results,
                "a tail call needs the internal convention and the same results on both sides"
            );
            let is_plain = inst.op == Op::Call && site.callee == Callee::Indirect;
            require!(callee.convention != Convention::System || is_plain, "a system call is a plain indirect call");
            let may_switch = matches!(callee.convention, Convention::Internal | Convention::C);
            require!(may_switch || !site.switches_context, "a {} call cannot switch the context", callee.convention);
            let extra = usize::from(site.switches_context) + usize::from(site.callee == Callee::Indirect);
            ty == Void && operands.iter().eq(callee.params.iter().chain(&[I64, I64][..extra]))
        }
        _ => ty == Void,
    })
}

fn check_immediates(func: &Function, value: Value) -> Check {
    let inst = &func[value];
    match inst.op {
        Op::VExtract | Op::VInsert => {
            require!(u32::from(inst.lane_index()) < inst.lane().count(V128), "there is no lane {}", inst.lane_index());
        }
        Op::VShuffle => require!(
            func.vector_bits(inst.arg(2)).is_some_and(|bits| bits.to_le_bytes().iter().all(|&byte| byte < 32)),
            "a shuffle needs a constant whose bytes are below 32"
        ),
        op if op.is_load() || op.is_store() => {
            let access = inst.access();
            require!(func.ty(inst.arg(0)) != I32 || inst.offset() >= 0, "an i32 address has a negative offset");
            require!(op.is_load() || !access.is_constant(), "a store cannot write constant memory");
        }
        _ => {}
    }
    Ok(())
}
