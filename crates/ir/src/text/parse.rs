//! Reads one function. A value is defined earlier in the text than its uses; a block may be defined anywhere.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::implied_type;
use super::lex::{Lexer, Parsed, unquote};
use crate::eval::Bits;
use crate::{
    Access, Block, CallSite, Callee, Convention, Edge, Extent, Function, InlinedCall, Inlining, Inst, Lane, NamedSlot,
    Op, Position, Region, RegionSet, Signature, Slot, StackSlot, Symbol, TrapCode, Type, Typing, Value, verify,
};

/// The symbol that has each name; none if several do.
#[derive(Default)]
pub(super) struct Names(pub FxHashMap<String, Option<Symbol>>);

impl Names {
    /// Reads a symbol by its number, as in `f3`, or by its name, as in `$main`.
    pub(super) fn symbol(&self, lexer: &mut Lexer<'_>) -> Parsed<Symbol> {
        if !lexer.eat("$") {
            return lexer.numbered("f", "an item such as f0 or $name").map(Symbol);
        }
        let place = *lexer;
        match self.0.get(&lexer.read("a name", unquote)?) {
            Some(&Some(symbol)) => Ok(symbol),
            Some(None) => Err(place.error(format!("several items are named {}", place.peek()))),
            None => Err(place.error(format!("there is no item {}", place.peek()))),
        }
    }
}

pub(super) struct Parser<'a, 'n> {
    func: Function,
    pub lexer: Lexer<'a>,
    names: &'n Names,
    values: FxHashMap<&'a str, Value>,
    labels: FxHashMap<&'a str, Block>,
    /// Where each block is defined, or else first named, and which of the two.
    block_places: Vec<(Lexer<'a>, bool)>,
    pub value_places: FxHashMap<Value, Lexer<'a>>,
}

impl<'a, 'n> Parser<'a, 'n> {
    /// `lexer` stands after the item's name.
    pub(super) fn new(name: &str, lexer: Lexer<'a>, names: &'n Names) -> Self {
        let (values, labels, value_places) = Default::default();
        let func = Function::new(name, Arc::new(Signature::new([], [], Convention::Internal)));
        Self { func, lexer, names, values, labels, block_places: vec![(lexer, true)], value_places }
    }

    pub(super) fn function(&mut self) -> Parsed<Box<Function>> {
        self.func.signature = self.signature(|parser| parser.param(Function::ENTRY))?;
        self.lexer.expect("{")?;
        let mut block = Function::ENTRY;
        self.lexer.skip_lines();
        while !self.lexer.eat("}") {
            self.line(&mut block)?;
            if !self.lexer.skip_lines() && self.lexer.peek() != "}" {
                return Err(self.lexer.unexpected("the end of the line"));
            }
        }
        if let Some((place, _)) = self.block_places.iter().find(|(_, is_defined)| !is_defined) {
            return Err(place.error(format!("there is no block {}", place.peek())));
        }
        verify(&self.func).map_err(|error| {
            let place = error.value.and_then(|value| self.value_places.get(&value));
            place.unwrap_or(&self.block_places[error.block.0 as usize].0).error(error.reason)
        })?;
        let empty = Function::new("", self.func.signature.clone());
        Ok(Box::new(std::mem::replace(&mut self.func, empty)))
    }

    pub(super) fn signature(&mut self, param: impl FnMut(&mut Self) -> Parsed<Type>) -> Parsed<Arc<Signature>> {
        self.lexer.expect("(")?;
        let params = self.list(")", param)?;
        let results = self.results()?;
        let mut convention = Convention::Internal;
        if self.lexer.eat("[") {
            convention = self.lexer.read("a convention", Convention::from_name)?;
            self.lexer.expect("]")?;
        }
        Ok(Arc::new(Signature::new(params, results, convention)))
    }

    /// Items with commas between them, and then `close`.
    fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.lexer.eat(close) {
            if !items.is_empty() {
                self.lexer.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn ty(&mut self) -> Parsed<Type> {
        self.lexer.read("a type", |name| Type::from_name(name).filter(|&ty| ty != Type::Void))
    }

    fn results(&mut self) -> Parsed<Vec<Type>> {
        if !self.lexer.eat("->") {
            return Ok(Vec::new());
        }
        self.lexer.expect("(")?;
        self.list(")", Self::ty)
    }

    fn define(&mut self, mut place: Lexer<'a>, value: Value) -> Parsed<()> {
        let start = place;
        let name = place.word("a name")?;
        match name != "context" && self.values.insert(name, value).is_none() {
            true => Ok(()),
            false => Err(start.error(format!("{name} is already defined"))),
        }
    }

    fn param(&mut self, block: Block) -> Parsed<Type> {
        let place = self.lexer;
        self.lexer.word("a name")?;
        self.lexer.expect(":")?;
        let ty = self.ty()?;
        let param = self.func.add_param(block, ty);
        self.define(place, param).map(|()| ty)
    }

    fn block(&mut self) -> Parsed<Block> {
        let place = self.lexer;
        Ok(*self.labels.entry(self.lexer.word("a block")?).or_insert_with(|| {
            self.block_places.push((place, false));
            self.func.add_block()
        }))
    }

    fn line(&mut self, block: &mut Block) -> Parsed<()> {
        let mut ahead = self.lexer;
        match [ahead.take(), ahead.take(), ahead.take()] {
            [_, "=", _] => self.inst(*block, true),
            [_, ":", ty] if Type::from_name(ty).is_some() => self.inst(*block, true),
            [_, ":" | "(", _] => self.label().map(|label| *block = label),
            ["extent", ..] => self.extent(),
            ["inline", ..] => self.inlining(),
            ["slot", ..] => self.slot(),
            ["variable", ..] => self.variable(),
            ["inlined", ..] => self.inlined(),
            _ => self.inst(*block, false),
        }
    }

    fn label(&mut self) -> Parsed<Block> {
        let place = self.lexer;
        let block = self.block()?;
        if std::mem::replace(&mut self.block_places[block.0 as usize], (place, true)).1 {
            return Err(place.error(format!("{} is already defined", place.peek())));
        }
        if self.lexer.eat("(") {
            self.list(")", |parser| parser.param(block))?;
        }
        self.lexer.expect(":").map(|()| block)
    }

    fn extent(&mut self) -> Parsed<()> {
        self.lexer.expect("extent")?;
        let (offset, region) = (self.lexer.numbered("", "a 32-bit offset")?, self.region()?);
        self.lexer.expect("most")?;
        self.func.extent = Some(Extent { offset, region, most: self.lexer.numbered("", "a number")? });
        Ok(())
    }

    fn inlining(&mut self) -> Parsed<()> {
        self.lexer.expect("inline")?;
        self.func.inlining = self.lexer.read("eagerly or never", |word| match word {
            "eagerly" => Some(Inlining::Eager),
            "never" => Some(Inlining::Never),
            _ => None,
        })?;
        Ok(())
    }

    fn slot(&mut self) -> Parsed<()> {
        self.lexer.expect("slot")?;
        self.lexer.expect(&Slot(self.func.slots.len() as u32).to_string())?;
        let mut field = |name| self.lexer.expect(name).and_then(|()| self.lexer.numbered("", "a number"));
        let slot = StackSlot::new(field("size")?, field("align")?);
        let tag = if self.lexer.eat("tag") { self.lexer.numbered("", "a number")? } else { 0 };
        self.func.slots.push(StackSlot { tag, ..slot });
        Ok(())
    }

    fn variable(&mut self) -> Parsed<()> {
        self.lexer.expect("variable")?;
        let (name, ty) = (self.lexer.read("a name", unquote)?, self.ty()?);
        self.func.variables.push(NamedSlot { name, ty, slot: Slot(self.lexer.numbered("s", "a slot such as s0")?) });
        Ok(())
    }

    fn inlined(&mut self) -> Parsed<()> {
        self.lexer.expect("inlined")?;
        self.lexer.expect(&(self.func.inlined.len() + 1).to_string())?;
        let inlined = InlinedCall { callee: self.symbol()?, call: self.position()? };
        self.func.inlined.push(inlined);
        Ok(())
    }

    fn symbol(&mut self) -> Parsed<Symbol> {
        self.names.symbol(&mut self.lexer)
    }

    fn position(&mut self) -> Parsed<Position> {
        let mut field = |mark| if self.lexer.eat(mark) { self.lexer.numbered("", "a number") } else { Ok(0) };
        Ok(Position { offset: field("@")?, inlined: field("/")? })
    }

    fn operand(&mut self) -> Parsed<Value> {
        if self.lexer.eat("context") {
            Ok(self.func.context())
        } else if !self.lexer.eat("&") {
            match self.lexer.peek().starts_with(|char: char| char.is_ascii_digit() || char == '-') {
                true => self.literal(),
                false => self.lexer.read("a value that is defined above", |name| self.values.get(name).copied()),
            }
        } else {
            let address = if self.lexer.peek().starts_with('s') {
                self.lexer.numbered("s", "a slot such as s0").map(|number| self.func.slot_address(Slot(number)))?
            } else {
                self.symbol().map(|symbol| self.func.symbol_address(symbol))?
            };
            let ty = if self.lexer.eat(":") { self.lexer.expect("ref").map(|()| Type::Ref)? } else { Type::I64 };
            Ok(self.func.address_as(address, ty))
        }
    }

    fn literal(&mut self) -> Parsed<Value> {
        let mut number = self.lexer;
        self.lexer.take();
        let ty = if self.lexer.eat(":") { self.ty()? } else { Type::I32 };
        let bits = number.read(&format!("a number that fits {ty}"), |text| literal_bits(text, ty))?;
        Ok(self.func.constant_from(ty, bits))
    }

    fn inst(&mut self, block: Block, is_named: bool) -> Parsed<()> {
        let place = self.lexer;
        let mut stated = None;
        if is_named {
            self.lexer.take();
            stated = if self.lexer.eat(":") { Some(self.ty()?) } else { None };
            self.lexer.expect("=")?;
        }
        let head = self.lexer.read("an operation", operation)?;
        let mut inst = self.operands(block, head)?;
        let unknown = || place.error(format!("the type of this {} must be stated", head.op));
        inst.ty = stated.or_else(|| implied_type(&self.func, &inst)).ok_or_else(unknown)?;
        let position = self.position()?;
        let value = self.func.append(block, inst, position);
        self.value_places.insert(value, place);
        if is_named { self.define(place, value) } else { Ok(()) }
    }

    /// Completes `inst`, which has only its operation and lane.
    fn operands(&mut self, block: Block, mut inst: Inst) -> Parsed<Inst> {
        let op = inst.op;
        if op.is_load() || op.is_store() {
            return self.access(op);
        }
        for index in 0..inst.args().len() {
            if index > 0 {
                self.lexer.expect(",")?;
            }
            inst.args_mut()[index] = self.operand()?;
        }
        if op.is_call() {
            inst = self.call(op)?;
        }
        if matches!(op, Op::TrapIf | Op::Result | Op::Branch | Op::Switch | Op::TryCall) {
            self.lexer.expect(",")?;
        }
        if matches!(op, Op::Jump | Op::Branch | Op::Switch | Op::TryCall) {
            self.edges(block)?;
        }
        Ok(match op {
            Op::Trap => Inst::trap(self.lexer.read("a trap code", TrapCode::from_name)?),
            Op::TrapIf => Inst::trap_if(inst.arg(0), self.lexer.read("a trap code", TrapCode::from_name)?),
            Op::Result => Inst::result(inst.arg(0), self.lexer.numbered("", "an index")?, Type::Void),
            Op::ThreadAddress => Inst::thread_address(self.symbol()?),
            Op::Switch => {
                self.lexer.expect("[")?;
                let table = self.list("]", |parser| parser.lexer.numbered("", "an edge's index"))?;
                self.func.switch_inst(inst.arg(0), table)
            }
            Op::Return => {
                let mut results = Vec::new();
                while !matches!(self.lexer.peek(), "\n" | ";" | "}" | "@")
                    && (results.is_empty() || self.lexer.eat(","))
                {
                    results.push(self.operand()?);
                }
                self.func.return_inst(&results)
            }
            _ => inst,
        })
    }

    fn edges(&mut self, block: Block) -> Parsed<()> {
        loop {
            let (unlikely, target) = (self.lexer.eat("unlikely"), self.block()?);
            let args = if self.lexer.eat("(") { self.list(")", Self::operand)? } else { Vec::new() };
            self.func[block].edges.push(Edge { target, args: args.into(), unlikely });
            if !self.lexer.eat(",") {
                return Ok(());
            }
        }
    }

    fn region(&mut self) -> Parsed<Region> {
        let number = |token: &str| token.strip_prefix('r')?.parse().ok().filter(|&number| number < Region::COUNT);
        self.lexer.read("a region from r0 to r63", number).map(Region::new)
    }

    fn access(&mut self, op: Op) -> Parsed<Inst> {
        let address = self.operand()?;
        let has_offset = self.lexer.peek().starts_with(['+', '-']);
        let offset = if has_offset { self.lexer.numbered("", "a 32-bit offset")? } else { 0 };
        let stored = if op.is_store() { self.lexer.expect(",").and_then(|()| self.operand()).map(Some)? } else { None };
        self.lexer.expect("[")?;
        let mut access = Access::new(self.region()?);
        while self.lexer.eat(",") {
            access = self.lexer.read("a trap code, constant or speculatable", |word| match word {
                "constant" => Some(access.constant()),
                "speculatable" => Some(access.speculatable()),
                _ => TrapCode::from_name(word).map(|code| access.trapping(code)),
            })?;
        }
        self.lexer.expect("]")?;
        Ok(match stored {
            Some(value) => Inst::store(op, address, value, offset, access),
            None => Inst::load(op, Type::Void, address, offset, access),
        })
    }

    fn call(&mut self, op: Op) -> Parsed<Inst> {
        let address = if self.lexer.eat("*") { Some(self.operand()?) } else { None };
        let callee = if address.is_some() { Callee::Indirect } else { Callee::Direct(self.symbol()?) };
        self.lexer.expect("(")?;
        let mut operands = self.list(")", Self::operand)?;
        let params: Vec<Type> = operands.iter().map(|&arg| self.func.ty(arg)).collect();
        let mut signature = Signature::new(params, self.results()?, Convention::Internal);
        let (mut context, mut writes) = (None, RegionSet::ALL);
        if self.lexer.eat("[") {
            self.list("]", |parser| {
                if let Some(convention) = Convention::from_name(parser.lexer.peek()) {
                    signature.convention = convention;
                    parser.lexer.take();
                    return Ok(());
                }
                let known = |word| ["context", "writes", "keeps"].contains(&word).then_some(word);
                match parser.lexer.read("a convention, context, writes or keeps", known)? {
                    "context" => context = Some(parser.operand()?),
                    "writes" => writes = parser.regions()?,
                    _ => writes = RegionSet(!parser.regions()?.0),
                }
                Ok(())
            })?;
        }
        operands.extend(context.into_iter().chain(address));
        let site =
            CallSite { switches_context: context.is_some(), writes, ..CallSite::new(callee, Arc::new(signature)) };
        Ok(self.func.call_inst(op, site, &operands))
    }

    fn regions(&mut self) -> Parsed<RegionSet> {
        let mut regions = RegionSet::EMPTY;
        while !matches!(self.lexer.peek(), "," | "]") {
            regions = regions.union(RegionSet::of(self.region()?));
        }
        Ok(regions)
    }
}

/// An instruction without operands, from a word such as `add`, `vadd.i8` or `vextract.f32.3`.
fn operation(word: &str) -> Option<Inst> {
    let mut parts = word.split('.');
    let op = Op::from_name(parts.next()?).filter(|&op| !op.is_constant() && !matches!(op, Op::Param | Op::Alias))?;
    let mut inst = Inst::raw(op, Type::Void, 0, [0; 3]);
    if op.has_lane() {
        inst = inst.with_lane(Lane::from_name(parts.next()?)?);
    }
    if matches!(op.info().typing, Typing::ExtractLane | Typing::InsertLane) {
        inst = inst.with_lane_index(parts.next()?.parse().ok()?);
    }
    parts.next().is_none().then_some(inst)
}

/// A hexadecimal number gives the bits themselves, whatever the type.
fn literal_bits(text: &str, ty: Type) -> Option<Bits> {
    let all = Bits::MAX >> (128 - if ty.is_wide() { 64 } else { ty.bits() });
    match (text.strip_prefix("0x"), ty) {
        (Some(hex), _) => Bits::from_str_radix(hex, 16).ok().filter(|&bits| bits <= all),
        (None, Type::F32) => Some(text.parse::<f32>().ok()?.to_bits().into()),
        (None, Type::F64) => Some(text.parse::<f64>().ok()?.to_bits().into()),
        (None, _) => {
            let number: i128 = text.parse().ok()?;
            (number.unsigned_abs() <= if number < 0 { all / 2 + 1 } else { all }).then_some(number as Bits & all)
        }
    }
}
