//! Writes a function as text. It copes with most invalid functions, since those are the ones that people look at.

use std::fmt::{self, Display, Formatter};

use super::{implied_type, lex};
use crate::analysis::Cfg;
use crate::{
    Block, Callee, Convention, Edge, Extent, Function, Op, Position, Region, RegionSet, Signature, Table, Type, Typing,
    Value, ValueList,
};

impl Display for Function {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let cfg = Cfg::new(self);
        let values = (0..self.value_count() as u32).map(Value).collect();
        let mut printer = Printer { func: self, values, blocks: self.blocks.keys().collect() };
        if !out.alternate() {
            printer.renumber(cfg.order());
        }
        printer.header(out)?;
        for &block in cfg.order() {
            if block != Self::ENTRY {
                let params = &self[block].params;
                let params = if params.is_empty() { String::new() } else { format!("({})", printer.params(params)) };
                writeln!(out, "{}{params}:", printer.blocks[block])?;
            }
            for &value in &self[block].insts {
                printer.inst(out, block, value)?;
                writeln!(out, "{}", position(self.position(value)))?;
            }
        }
        writeln!(out, "}}")
    }
}

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn position(position: Position) -> String {
    match position {
        Position { offset: 0, inlined: 0 } => String::new(),
        Position { offset, inlined: 0 } => format!(" @{offset}"),
        Position { offset, inlined } => format!(" @{offset}/{inlined}"),
    }
}

fn results(types: &[Type]) -> String {
    if types.is_empty() { String::new() } else { format!(" -> ({})", list(types)) }
}

fn attributes(attributes: &[String]) -> String {
    if attributes.is_empty() { String::new() } else { format!(" [{}]", list(attributes)) }
}

fn convention(signature: &Signature) -> Option<String> {
    (signature.convention != Convention::Internal).then(|| signature.convention.to_string())
}

struct Printer<'a> {
    func: &'a Function,
    values: Table<Value, Value>,
    blocks: Table<Block, Block>,
}

impl Printer<'_> {
    fn renumber(&mut self, order: &[Block]) {
        let mut count = 0;
        for (&block, number) in order.iter().zip(0..) {
            self.blocks[block] = Block(number);
            for &value in self.func[block].params.iter().chain(&self.func[block].insts) {
                if self.has_name(value) {
                    self.values[value] = Value(count);
                    count += 1;
                }
            }
        }
    }

    fn has_name(&self, value: Value) -> bool {
        let inst = &self.func[value];
        inst.ty != Type::Void || inst.op.is_call() && inst.op != Op::TailCall && !self.result_types(value).is_empty()
    }

    fn result_types(&self, call: Value) -> &[Type] {
        &self.func.call_site(call).signature.results
    }

    fn header(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let func = self.func;
        let convention = attributes(convention(&func.signature).as_slice());
        let (name, params) = (lex::quote(&func.name), self.params(&func[Function::ENTRY].params));
        writeln!(out, "fn {name}({params}){}{convention} {{", results(&func.signature.results))?;
        if let Some(Extent { offset, region, most }) = func.extent {
            writeln!(out, "    extent {offset} r{} most {most}", region.number())?;
        }
        match func.inlining {
            crate::Inlining::Usual => {}
            crate::Inlining::Eager => writeln!(out, "    inline eagerly")?,
            crate::Inlining::Never => writeln!(out, "    inline never")?,
        }
        for (slot, data) in func.slots.iter() {
            let tag = if data.tag == 0 { String::new() } else { format!(" tag {}", data.tag) };
            writeln!(out, "    slot {slot} size {} align {}{tag}", data.size, data.align)?;
        }
        for variable in &func.variables {
            writeln!(out, "    variable {} {} {}", lex::quote(&variable.name), variable.ty, variable.slot)?;
        }
        for (inlined, number) in func.inlined.iter().zip(1..) {
            writeln!(out, "    inlined {number} {}{}", inlined.callee, position(inlined.call))?;
        }
        Ok(())
    }

    fn params(&self, params: &ValueList) -> String {
        list(params.iter().map(|&param| format!("{}: {}", self.values[param], self.func.ty(param))))
    }

    fn operand(&self, value: Value) -> String {
        let inst = &self.func[value];
        let bits = self.func.constant_value(value).unwrap_or_default();
        let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits as u64));
        match (inst.op, inst.ty) {
            (Op::Const, Type::I32) => inst.constant_bits().to_string(),
            (Op::Const, Type::F32) if single.is_finite() => format!("{single:?}:f32"),
            (Op::Const, Type::F64) if double.is_finite() => format!("{double:?}:f64"),
            (Op::Const, Type::I64 | Type::Ref) => format!("{}:{}", inst.constant_bits(), inst.ty),
            (Op::Const | Op::VConst, ty) => format!("{bits:#x}:{ty}"),
            (Op::Context, _) => "context".to_owned(),
            (Op::SymbolAddress, Type::Ref) => format!("&{}:ref", inst.symbol()),
            (Op::SlotAddress, Type::Ref) => format!("&{}:ref", inst.slot()),
            (Op::SymbolAddress, _) => format!("&{}", inst.symbol()),
            (Op::SlotAddress, _) => format!("&{}", inst.slot()),
            _ => self.values[value].to_string(),
        }
    }

    fn operands(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| self.operand(value)))
    }

    fn edges(&self, block: Block) -> String {
        list(self.func[block].edges.iter().map(|Edge { target, args, unlikely }| {
            let args = if args.is_empty() { String::new() } else { format!("({})", self.operands(args)) };
            format!("{}{}{args}", if *unlikely { "unlikely " } else { "" }, self.blocks[*target])
        }))
    }

    fn inst(&self, out: &mut Formatter<'_>, block: Block, value: Value) -> fmt::Result {
        let func = self.func;
        let (inst, op) = (&func[value], func[value].op);
        write!(out, "    ")?;
        if implied_type(func, inst) != Some(inst.ty) {
            write!(out, "{}: {} = ", self.values[value], inst.ty)?;
        } else if self.has_name(value) || out.alternate() {
            write!(out, "{} = ", self.values[value])?;
        }
        write!(out, "{op}")?;
        if op.has_lane() {
            write!(out, ".{}", inst.lane())?;
        }
        if matches!(op.info().typing, Typing::ExtractLane | Typing::InsertLane) {
            write!(out, ".{}", inst.lane_index())?;
        }
        let operands = self.operands(func.operands(value));
        match op {
            Op::Jump => write!(out, " {}", self.edges(block)),
            Op::Branch => write!(out, " {operands}, {}", self.edges(block)),
            Op::Switch => write!(out, " {operands}, {} [{}]", self.edges(block), list(func.switch_table(value))),
            Op::Trap => write!(out, " {}", inst.trap_code()),
            Op::TrapIf => write!(out, " {operands}, {}", inst.trap_code()),
            Op::Result => write!(out, " {operands}, {}", inst.result_index()),
            Op::ThreadAddress => write!(out, " {}", inst.symbol()),
            Op::TryCall => write!(out, " {}, {}", self.call(value), self.edges(block)),
            _ if op.is_call() => write!(out, " {}", self.call(value)),
            _ if op.is_load() || op.is_store() => write!(out, " {}", self.access(value)),
            _ if operands.is_empty() => Ok(()),
            _ => write!(out, " {operands}"),
        }
    }

    fn access(&self, value: Value) -> String {
        let inst = &self.func[value];
        let access = inst.access();
        let offset = if inst.offset() == 0 { String::new() } else { format!("{:+}", inst.offset()) };
        let stored = if inst.op.is_store() { format!(", {}", self.operand(inst.arg(1))) } else { String::new() };
        let mut notes = vec![format!("r{}", access.region().number())];
        notes.extend(access.trap().map(|code| code.to_string()));
        notes.extend(access.is_constant().then(|| "constant".to_owned()));
        notes.extend(access.is_speculatable().then(|| "speculatable".to_owned()));
        format!("{}{offset}{stored}{}", self.operand(inst.arg(0)), attributes(&notes))
    }

    fn call(&self, value: Value) -> String {
        let site = self.func.call_site(value);
        let mut args = self.func.operands(value);
        let mut take_last = || args.split_off_last().map(|&last| self.operand(last)).unwrap_or_default();
        let callee = match site.callee {
            Callee::Direct(symbol) => symbol.to_string(),
            Callee::Indirect => format!("*{}", take_last()),
        };
        let mut notes = Vec::new();
        notes.extend(convention(&site.signature));
        notes.extend(site.switches_context.then(|| format!("context {}", take_last())));
        if site.writes != RegionSet::ALL {
            // The shorter of the two lists.
            let (word, listed) = match site.writes.0.count_ones() <= u32::from(Region::COUNT / 2) {
                true => ("writes", site.writes.0),
                false => ("keeps", !site.writes.0),
            };
            let regions = (0..Region::COUNT).filter(|number| listed >> number & 1 != 0);
            notes.push(regions.fold(word.to_owned(), |text, number| format!("{text} r{number}")));
        }
        format!("{callee}({}){}{}", self.operands(args), results(self.result_types(value)), attributes(&notes))
    }
}
