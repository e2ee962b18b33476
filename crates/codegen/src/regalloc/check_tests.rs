//! The checker accepts what the allocator makes, and nothing that is broken on purpose.

use aloop_ir::{Timings, text};

use super::{Allocation, Allocator, check};
use crate::Cpu;
use crate::flow::Flow;
use crate::machine::{Code, Location, Reg, Role};
use crate::pipeline::Isa;
use crate::selection;
use crate::x64::X64;

/// A reference and a float outlive a call, in a loop whose parameters change places.
const SOURCE: &str = "fn f(object: ref, x: f64, a: i64, b: i64) -> (ref, f64) {
    jump head(a, b)
    head(p: i64, q: i64):; call f1(); branch p, head(q, p), done
    done:; return object, x }";

fn verdict(damage: impl FnOnce(&mut Code, &mut Allocation)) -> Result<(), String> {
    let mut func = text::parse(&format!("{}\n{SOURCE}", text::HEADER)).unwrap().remove(0);
    let (mut flow, mut allocator, mut selection) = (Flow::default(), Allocator::default(), Default::default());
    flow.compute(&func, true);
    selection::run::<X64>(&mut func, &flow, Cpu::X86_64V3, &mut selection).unwrap();
    allocator.run(&mut selection.code, &flow, &X64::CONVENTIONS.registers[0], true, &mut Timings::default());
    damage(&mut selection.code, &mut allocator.allocation);
    check(&selection.code, &flow, &X64::CONVENTIONS.registers[0], &allocator.allocation)
}

#[test]
fn every_move_is_needed() {
    let (mut edits, mut edges) = (0, Vec::new());
    verdict(|code, allocation| {
        edits = allocation.edits.len();
        edges.extend((0..code.edge_args.len()).filter(|&edge| !allocation.edge_moves[edge].is_empty()));
    })
    .unwrap();
    assert!(edits >= 4 && edges.len() >= 2);
    for edit in 0..edits {
        assert!(verdict(|_, allocation| _ = allocation.edits.remove(edit)).is_err(), "without edit {edit}");
    }
    for edge in edges {
        let disarm =
            |allocation: &mut Allocation| allocation.edge_moves[edge][0].from = allocation.edge_moves[edge][0].to;
        assert!(verdict(|_, allocation| disarm(allocation)).is_err(), "without a move on edge {edge}");
    }
}

#[test]
fn a_use_of_the_wrong_register_is_caught() {
    let fault =
        verdict(|code, _| code.operands.iter_mut().find(|operand| operand.role == Role::Use).unwrap().reg = Reg(11));
    assert!(fault.unwrap_err().contains("is not in Reg(Reg(11))"));
}

#[test]
fn a_reference_missing_from_a_stack_map_is_caught() {
    assert!(verdict(|_, allocation| allocation.references.clear()).unwrap_err().contains("is not in"));
}

#[test]
fn two_values_in_one_slot_are_caught() {
    let merge = |location: &mut Location| {
        if let Location::Slot(slot) = location {
            *slot = 0;
        }
    };
    let fault = verdict(|_, allocation| {
        allocation.edits.iter_mut().for_each(|(_, step)| [&mut step.from, &mut step.to].into_iter().for_each(merge));
        allocation.references.iter_mut().for_each(|entry| entry.1 = 0);
    });
    assert!(fault.is_err());
}

#[test]
fn a_saved_register_that_the_prologue_would_miss_is_caught() {
    assert!(verdict(|_, allocation| allocation.written = Default::default()).unwrap_err().contains("may not hold"));
}
