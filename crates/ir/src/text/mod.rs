//! The text form, which `docs/ir.md` describes.
//!
//! A [`Function`](crate::Function) prints with its blocks and values numbered in order, so that equal functions
//! print alike. With `{:#}` it prints its own handles, which are the ones that errors name.

mod items;
mod lex;
mod parse;
mod print;

pub use items::{is_ir, parse, parse_module};

use crate::{Function, Inst, Op, Type, Typing};

/// The first line of a file. The number changes whenever an older text would be misread.
pub const HEADER: &str = "aloop-ir 1";

/// A mistake in the text. Lines and columns count from one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct ParseError {
    pub line: u32,
    pub column: u32,
    pub message: String,
}

/// A whole file, which [`parse`] reads back.
pub fn print<'a>(functions: impl IntoIterator<Item = &'a Function>) -> String {
    functions.into_iter().fold(format!("{HEADER}\n"), |text, func| text + "\n" + &func.to_string())
}

/// The result's type, if the text need not state it.
fn implied_type(func: &Function, inst: &Inst) -> Option<Type> {
    Some(match inst.op.info().typing {
        Typing::Int | Typing::Float | Typing::Vector | Typing::VectorShift => func.ty(inst.arg(0)),
        Typing::Special if inst.op == Op::Offset => Type::Ref,
        Typing::Select => func.ty(inst.arg(1)),
        Typing::IntCompare | Typing::FloatCompare | Typing::VectorTest => Type::I32,
        Typing::Convert(_, to) => to,
        Typing::FromLane | Typing::InsertLane => Type::V128,
        Typing::ExtractLane => inst.lane().scalar(),
        Typing::IntToFloat | Typing::FloatToInt | Typing::Bitcast | Typing::Load => return None,
        Typing::Special
            if matches!(inst.op, Op::Caught | Op::StackAllocate | Op::ThreadAddress | Op::ArgumentsAddress) =>
        {
            Type::I64
        }
        Typing::Special if inst.op.has_lane() && inst.op != Op::AtomicStore => inst.lane().scalar(),
        Typing::Special if inst.op == Op::Result => {
            let call = Some(inst.arg(0)).filter(|&call| func[call].op.is_call())?;
            *func.call_site(call).signature.results.get(inst.result_index() as usize)?
        }
        Typing::Store | Typing::Special => Type::Void,
    })
}
