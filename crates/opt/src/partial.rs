//! Runs one block at compile time, as far as its inputs are known.

use aloop_ir::eval::{Bits, evaluate};
use aloop_ir::{Block, Function, Op, Typing, Value};
use smallvec::SmallVec;

/// The values of a short block that follow from constants.
pub(crate) struct Partial(SmallVec<[(Value, Bits); 16]>);

impl Partial {
    /// `param` gives the parameter with an index, if it is known.
    pub fn run(func: &Function, block: Block, param: impl Fn(usize) -> Option<Bits>) -> Self {
        let params = func[block].params.iter().enumerate().filter_map(|(index, &value)| Some((value, param(index)?)));
        // Searching the list must stay quick, however many parameters there are.
        let mut known = Self(params.take(16).collect());
        if !known.0.is_empty() {
            for &value in &func[block].insts {
                let result = known.compute(func, value);
                known.0.extend(result.map(|bits| (value, bits)));
            }
        }
        known
    }

    fn compute(&self, func: &Function, value: Value) -> Option<Bits> {
        let inst = Some(&func[value]).filter(|inst| inst.op.is_pure() && inst.op.info().typing != Typing::Special)?;
        let mut operands = [0; 3];
        for (&arg, bits) in inst.args().iter().zip(&mut operands) {
            *bits = self.get(func, arg)?;
        }
        evaluate(inst, func.ty(inst.arg(0)), operands).ok()
    }

    pub fn get(&self, func: &Function, value: Value) -> Option<Bits> {
        func.constant_value(value).or_else(|| self.0.iter().find(|known| known.0 == value).map(|known| known.1))
    }

    /// The edge that the block's branch or switch takes.
    pub fn exit(&self, func: &Function, block: Block) -> Option<usize> {
        let last = func[block].terminator();
        let operand = self.get(func, *func[last].args().first()?)?;
        Some(if func[last].op == Op::Switch { func.switch_choice(last, operand as u32) } else { (operand == 0).into() })
    }
}
