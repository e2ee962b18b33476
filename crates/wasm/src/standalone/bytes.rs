//! Copying, filling and measuring bytes.

use aloop_ir::{Inst, Lane, Op, Symbol, Type, Value};

use super::words::*;

/// What a long copy or fill moves in one step.
const STEP: i32 = 64;

fn get_step(from: Word) -> [Value; 4] {
    [0, 16, 32, 48].map(|offset| from.get_vector(offset))
}

fn set_step(to: Word, vectors: [Value; 4]) {
    (0..).step_by(16).zip(vectors).for_each(|(offset, vector)| to.set_value(offset, vector));
}

/// Returns from the routine if the length is at most two steps. `read` gives a value for a type and an offset, and
/// all are read before any is written.
fn move_few(to: Word, len: Word, read: impl Fn(Type, Word) -> Value) {
    let both_ends = |ty: Type, count: u32| {
        let front = (0..count).map(|index| Word::from(index * ty.bytes()));
        let offsets = front.chain((1..=count).map(|index| len - index * ty.bytes()));
        let values: Vec<_> = offsets.map(|offset| (offset, read(ty, offset))).collect();
        values.into_iter().for_each(|(offset, value)| (to + offset).set_value(0, value));
        give(to);
    };
    when(len.below(16), || {
        when(len.above(7), || both_ends(Type::I64, 1));
        when(len.above(3), || both_ends(Type::I32, 1));
        when(len, || {
            let bytes = [Word::from(0), len >> 1, len - 1].map(|offset| (offset, Word(read(Type::Void, offset))));
            bytes.into_iter().for_each(|(offset, byte)| (to + offset).set8(0, byte));
        });
        give(to);
    });
    [1, 2, 4].into_iter().for_each(|count| when(len.at_most(32 * count), || both_ends(Type::V128, count)));
}

/// C's `memmove`.
pub(super) fn mover() -> Symbol {
    procedure("move", |[to, from, len]| {
        move_few(to, len, |ty, at| if ty == Type::Void { (from + at).get8(0).0 } else { (from + at).get_value(ty, 0) });
        // The step at the far end is read first, since the others may overwrite it.
        when((to - from).below(len), || {
            let (first, offset) = (get_step(from), var(len));
            repeat_while(
                || offset.get().above(STEP),
                || {
                    let start = offset.advance(-STEP) - STEP;
                    set_step(to + start, get_step(from + start));
                },
            );
            set_step(to, first);
            give(to);
        });
        let (last, offset) = (get_step(from + len - STEP), var(0));
        repeat_while(
            || offset.get().below(len - STEP),
            || {
                let start = offset.advance(STEP);
                set_step(to + start, get_step(from + start));
            },
        );
        set_step(to + len - STEP, last);
        to
    })
}

/// C's `memset`.
pub(super) fn filler() -> Symbol {
    procedure("fill", |[to, byte, len]| {
        let word = (byte & 0xff) * 0x0101_0101_0101_0101_i64;
        let vector = build(|builder| builder.push(Inst::new(Op::VSplat, Type::V128, &[word.0]).with_lane(Lane::I64)));
        move_few(to, len, |ty, _| match ty {
            Type::V128 => vector,
            Type::I32 => word.to_i32(),
            _ => word.0,
        });
        for_each(to, len / STEP, STEP as usize, |at| set_step(at, [vector; 4]));
        set_step(to + len - STEP, [vector; 4]);
        to
    })
}

pub(super) fn copy(to: Word, from: Word, len: Word) {
    call(aloop_ir::Convention::C, mover().into(), &[to, from, len]);
}

/// The address of the first byte that is `wanted` or NUL.
pub(super) fn find(start: Word, wanted: u8) -> Word {
    routine("find", words![start, wanted], |[start, wanted]| {
        let at = var(start);
        repeat_while(|| at.get().get8(0).differs(0) & at.get().get8(0).differs(wanted), || at.advance(1));
        at.get()
    })
}

/// C's `strlen`.
pub(super) fn length(text: Word) -> Word {
    find(text, 0) - text
}
