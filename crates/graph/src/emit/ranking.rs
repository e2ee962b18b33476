//! The function that ranks each row of keys. A heap holds the best indices so far, with the worst of them on top.

use aloop_builder::{FuncId, Linkage, Module, Result, Signature, Type, Value};

use super::code::{Code, Constants, scalar_type};
use super::plan::Machine;
use crate::scalar::Ty;

/// It takes the keys, where the `int32` indices go, the number of rows, their length, and how many to keep of each.
pub(super) fn define(module: &mut Module, machine: Machine, key: Ty) -> Result<FuncId> {
    let sift = define_sift(module, machine, key)?;
    let id = module.declare_function("rank", Linkage::Local, &Signature::new([Type::I64; 5], []))?;
    let mut constants = Constants::default();
    let mut code = Code::new(module.define_function(id)?, machine, &mut constants);
    let [all_keys, all_heaps, rows, length, count] = [0, 1, 2, 3, 4].map(|index| code.b.param(index));
    let zero = code.b.i64(0);
    let rows = code.b.select(count, rows, zero);
    code.count(zero, rows, 1, |code, row| {
        let [keys, heap] = [(all_keys, length, key.bytes()), (all_heaps, count, 4)].map(|(start, size, bytes)| {
            let first = code.b.mul(row, size);
            element(code, start, first, bytes)
        });
        // The heap is built from its last place to its first.
        code.count(zero, count, 1, |code, step| {
            let place = from_end(code, count, step);
            code.b.call(sift, &[keys, heap, count, place, place]);
        });
        let worst = code.variable(zero);
        let look = |code: &mut Code| {
            let top = index_at(code, heap, zero);
            let top = key_of(code, keys, top, key);
            code.b.set(worst, top);
        };
        look(code);
        code.count(count, length, 1, |code, index| {
            let (own, least) = (key_of(code, keys, index, key), code.b.get(worst));
            let is_better = code.b.gt_s(own, least);
            code.when(is_better, |code| {
                code.b.call(sift, &[keys, heap, count, zero, index]);
                look(code);
            });
        });
        code.count(zero, count, 1, |code, step| {
            let last = from_end(code, count, step);
            let (top, moved) = (index_at(code, heap, zero), index_at(code, heap, last));
            code.b.call(sift, &[keys, heap, last, zero, moved]);
            put(code, heap, last, top);
        });
    });
    code.b.ret(&[]);
    code.b.finish().map(|()| id)
}

/// It takes the keys, the heap, its size, an empty place, and an index to put there or below.
fn define_sift(module: &mut Module, machine: Machine, key: Ty) -> Result<FuncId> {
    let id = module.declare_function("sift", Linkage::Local, &Signature::new([Type::I64; 5], []))?;
    let mut constants = Constants::default();
    let mut owned = Code::new(module.define_function(id)?, machine, &mut constants);
    let code = &mut owned;
    let [keys, heap, size, first, index] = [0, 1, 2, 3, 4].map(|index| code.b.param(index));
    let [step, compare, descend, done] = [(); 4].map(|()| code.b.block());
    let place = code.b.add_param(step, Type::I64);
    // Of equal keys, the later is the worse.
    let is_worse = |code: &mut Code, a: Value, b: Value| {
        let (own, other) = (key_of(code, keys, a, key), key_of(code, keys, b, key));
        let (is_less, is_equal, is_later) = (code.b.lt_s(own, other), code.b.eq(own, other), code.b.gt_s(a, b));
        code.b.select(is_equal, is_later, is_less)
    };
    code.b.jump(step.with(&[first]));
    code.b.switch_to(step);
    let twice = code.b.add(place, place);
    let [left, right] = [1, 2].map(|by| code.offset(twice, by));
    let [has_left, has_right] = [left, right].map(|child| code.b.lt_s(child, size));
    code.b.branch(has_left, compare, done);
    code.b.switch_to(compare);
    let right = code.b.select(has_right, right, left);
    let [left_index, right_index] = [left, right].map(|child| index_at(code, heap, child));
    let goes_right = is_worse(code, right_index, left_index);
    let (child, worse) = (code.b.select(goes_right, right, left), code.b.select(goes_right, right_index, left_index));
    let rises = is_worse(code, worse, index);
    code.b.branch(rises, descend, done);
    code.b.switch_to(descend);
    put(code, heap, place, worse);
    code.b.jump(step.with(&[child]));
    code.b.switch_to(done);
    put(code, heap, place, index);
    code.b.ret(&[]);
    owned.b.finish().map(|()| id)
}

fn element(code: &mut Code, start: Value, index: Value, bytes: i64) -> Value {
    let bytes = code.b.i64(bytes);
    let offset = code.b.mul(index, bytes);
    code.b.add(start, offset)
}

fn from_end(code: &mut Code, count: Value, step: Value) -> Value {
    let last = code.offset(count, -1);
    code.b.sub(last, step)
}

fn key_of(code: &mut Code, keys: Value, index: Value, key: Ty) -> Value {
    let address = element(code, keys, index, key.bytes());
    if key == Ty::I32 { code.b.load32_s(Type::I64, address, 0) } else { code.b.load(scalar_type(key), address, 0) }
}

fn index_at(code: &mut Code, heap: Value, place: Value) -> Value {
    key_of(code, heap, place, Ty::I32)
}

fn put(code: &mut Code, heap: Value, place: Value, index: Value) {
    let (address, index) = (element(code, heap, place, 4), code.b.wrap(index));
    code.b.store(address, 0, index);
}
