//! A function: its instructions, blocks and side tables.

use std::hint::select_unpredictable;
use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Handle, InlinedCall, Inst, Op, Position, Region, RegionSet, Signature, Table, Type, Value, handle};

handle! {
    /// A basic block.
    pub Block, "b"
}
handle! {
    /// A function or data of the module, numbered by the front door.
    pub Symbol, "f"
}
handle! {
    /// Memory in the function's frame.
    pub Slot, "s"
}

pub type ValueList = SmallVec<[Value; 4]>;

/// A way out of a block, with the values for its target's parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub target: Block,
    pub args: ValueList,
    /// A hint that the edge is rarely taken.
    pub unlikely: bool,
}

impl Edge {
    #[inline]
    pub fn new(target: Block, args: &[Value]) -> Self {
        Self { target, args: ValueList::from_slice(args), unlikely: false }
    }

    pub fn unlikely(self) -> Self {
        Self { unlikely: true, ..self }
    }
}

impl From<Block> for Edge {
    #[inline]
    fn from(target: Block) -> Self {
        Self { target, args: ValueList::new(), unlikely: false }
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: ValueList,
    /// The instructions in order. The last one, and no other, is a terminator.
    pub insts: SmallVec<[Value; 8]>,
    /// The terminator's edges. Several may have one target.
    pub edges: SmallVec<[Edge; 2]>,
}

impl BlockData {
    #[inline]
    pub fn terminator(&self) -> Value {
        *self.insts.last().expect("a reachable block ends in a terminator")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Direct(Symbol),
    /// The address is the call's last operand.
    Indirect,
}

/// What a call knows besides its operands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallSite {
    pub callee: Callee,
    pub signature: Arc<Signature>,
    /// The callee runs with a context given as an operand, and the caller's own is restored afterwards.
    pub switches_context: bool,
    /// The regions that the callee may write.
    pub writes: RegionSet,
}

impl CallSite {
    pub fn new(callee: Callee, signature: Arc<Signature>) -> Self {
        Self { callee, signature, switches_context: false, writes: RegionSet::ALL }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackSlot {
    pub size: u32,
    /// A power of two, at most 16.
    pub align: u32,
    /// The front door's own note, such as where the slot holds references. Inlining keeps it.
    pub tag: u32,
}

impl StackSlot {
    pub fn new(size: u32, align: u32) -> Self {
        Self { size, align, tag: 0 }
    }
}

/// When calls to a function may be replaced by its body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inlining {
    /// For code that another compiler has optimized: only if that clearly pays.
    #[default]
    Usual,
    /// For source whose small functions nothing has inlined yet.
    Eager,
    Never,
}

/// A test, before a native function's first instruction, that its frame has room on a stack that can grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackCheck {
    /// The offset from the context of an i64 that the stack pointer must be above: a multiple of 8, below 128.
    pub limit_offset: u8,
    /// Called until the test passes. It preserves the arguments, and may move the stack.
    pub handler: Symbol,
    /// Whether a small frame needs no test, since the function calls nothing that returns.
    pub is_leaf: bool,
}

impl StackCheck {
    /// A frame of up to this size may lie below the limit.
    pub const SMALL_FRAME: u32 = 128;
}

/// A slot in which a debugger finds a variable of the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedSlot {
    pub name: String,
    pub slot: Slot,
    pub ty: Type,
}

/// A promise about the memory that i32 addresses reach: just its first bytes are mapped, and their number only grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// Where that number is: an i64 at this offset from the context, in this region.
    pub offset: i32,
    pub region: Region,
    /// The most that it can be, up to 2^32.
    pub most: u64,
}

/// Only what the entry block reaches is part of the function; passes leave the rest where it lies.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub signature: Arc<Signature>,
    pub blocks: Table<Block, BlockData>,
    pub slots: Table<Slot, StackSlot>,
    pub variables: Vec<NamedSlot>,
    pub inlined: Vec<InlinedCall>,
    pub extent: Option<Extent>,
    pub inlining: Inlining,
    pub stack_check: Option<StackCheck>,
    insts: Table<Value, Inst>,
    positions: Table<Value, Position>,
    constants: FxHashMap<Inst, Value>,
    vectors: Vec<u128>,
    vector_values: FxHashMap<u128, Value>,
    operand_lists: Vec<Value>,
    call_sites: Vec<CallSite>,
    switch_tables: Vec<Vec<u32>>,
}

impl Function {
    /// The block that runs first. Its parameters are the function's, and no edge leads to it.
    pub const ENTRY: Block = Block(0);

    /// A function with an empty entry block.
    pub fn new(name: impl Into<String>, signature: Arc<Signature>) -> Self {
        let mut func = Self {
            name: name.into(),
            signature: signature.clone(),
            blocks: Table::default(),
            slots: Table::default(),
            variables: Vec::new(),
            inlined: Vec::new(),
            extent: None,
            inlining: Inlining::Usual,
            stack_check: None,
            insts: Table::default(),
            positions: Table::default(),
            constants: FxHashMap::default(),
            vectors: Vec::new(),
            vector_values: FxHashMap::default(),
            operand_lists: Vec::new(),
            call_sites: Vec::new(),
            switch_tables: Vec::new(),
        };
        func.reset(signature);
        func
    }

    /// Leaves only an empty entry block, but keeps the name and the allocations.
    pub fn reset(&mut self, signature: Arc<Signature>) {
        self.blocks.clear();
        self.slots.clear();
        self.variables.clear();
        self.inlined.clear();
        (self.extent, self.inlining, self.stack_check) = (None, Inlining::Usual, None);
        self.insts.clear();
        self.positions.clear();
        // Clearing a map takes time in proportion to its capacity, which one large function must not leave behind.
        self.constants.clear();
        self.constants.shrink_to(256);
        self.vectors.clear();
        self.vector_values = FxHashMap::default();
        self.operand_lists.clear();
        self.call_sites.clear();
        self.switch_tables.clear();
        self.add_block();
        for &ty in &signature.params {
            self.add_param(Self::ENTRY, ty);
        }
        self.signature = signature;
    }

    /// Like [`Function::reset`], but frees the allocations.
    pub fn release(&mut self) {
        *self = Self::new(std::mem::take(&mut self.name), self.signature.clone());
    }

    #[inline]
    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.create(Inst::new(Op::Param, ty, &[]), Position::default());
        self.blocks[block].params.push(param);
        param
    }

    /// Makes an instruction that is not yet in any block.
    #[inline]
    pub fn create(&mut self, inst: Inst, position: Position) -> Value {
        self.positions.push(position);
        self.insts.push(inst)
    }

    #[inline]
    pub fn append(&mut self, block: Block, inst: Inst, position: Position) -> Value {
        let value = self.create(inst, position);
        self.blocks[block].insts.push(value);
        value
    }

    /// The size that a table indexed by [`Value`] needs.
    #[inline]
    pub fn value_count(&self) -> usize {
        self.insts.len()
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.insts[value].ty
    }

    #[inline]
    pub fn position(&self, value: Value) -> Position {
        self.positions[value]
    }

    pub fn set_position(&mut self, value: Value, position: Position) {
        self.positions[value] = position;
    }

    #[inline]
    fn intern(&mut self, inst: Inst) -> Value {
        *self.constants.entry(inst).or_insert_with(|| {
            self.positions.push(Position::default());
            self.insts.push(inst)
        })
    }

    /// The one value for a scalar constant. A float is given by its bits.
    #[inline]
    pub fn constant(&mut self, ty: Type, bits: i64) -> Value {
        let bits = ty.canonical(bits);
        self.intern(Inst::raw(Op::Const, ty, 0, [bits as u32, (bits >> 32) as u32, 0]))
    }

    pub fn vector_constant(&mut self, bits: u128) -> Value {
        *self.vector_values.entry(bits).or_insert_with(|| {
            self.vectors.push(bits);
            self.positions.push(Position::default());
            self.insts.push(Inst::raw(Op::VConst, Type::V128, 0, [0, 0, self.vectors.len() as u32 - 1]))
        })
    }

    pub fn zero(&mut self, ty: Type) -> Value {
        if ty == Type::V128 { self.vector_constant(0) } else { self.constant(ty, 0) }
    }

    pub fn has_wide_vectors(&self) -> bool {
        self.insts.values().iter().any(|inst| inst.ty.is_wide())
    }

    pub fn context(&mut self) -> Value {
        self.intern(Inst::new(Op::Context, Type::I64, &[]))
    }

    pub fn symbol_address(&mut self, symbol: Symbol) -> Value {
        self.intern(Inst::raw(Op::SymbolAddress, Type::I64, 0, [0, 0, symbol.0]))
    }

    pub fn slot_address(&mut self, slot: Slot) -> Value {
        self.intern(Inst::raw(Op::SlotAddress, Type::I64, 0, [0, 0, slot.0]))
    }

    /// A symbol's or a slot's address as an i64 or a reference.
    pub fn address_as(&mut self, address: Value, ty: Type) -> Value {
        debug_assert!(matches!(self.insts[address].op, Op::SymbolAddress | Op::SlotAddress));
        self.intern(Inst { ty, ..self.insts[address] })
    }

    /// Whether a value is a reference's bits, or a reference made from bits. A collector does not see bits, so such a
    /// cast must stay on its side of any call.
    #[inline]
    pub fn is_reference_cast(&self, inst: &Inst) -> bool {
        inst.op == Op::Bitcast && (inst.ty == Type::Ref || self.ty(inst.arg(0)) == Type::Ref)
    }

    /// The value of an integer constant, sign-extended.
    #[inline]
    pub fn int_constant(&self, value: Value) -> Option<i64> {
        let inst = &self.insts[value];
        (inst.op == Op::Const && inst.ty.is_int()).then(|| inst.constant_bits())
    }

    pub fn vector_bits(&self, value: Value) -> Option<u128> {
        let inst = &self.insts[value];
        (inst.op == Op::VConst).then(|| self.vectors[inst.words[2].index()])
    }

    fn listed_inst(&mut self, op: Op, operands: &[Value], extra: usize) -> Inst {
        let start = Value::new(self.operand_lists.len());
        self.operand_lists.extend_from_slice(operands);
        Inst { op, ty: Type::Void, detail: 0, words: [start, Value::new(self.operand_lists.len()), Value::new(extra)] }
    }

    /// A `call`, `tail_call` or `try_call`, for one use: copies of it would share their operands.
    pub fn call_inst(&mut self, op: Op, site: CallSite, operands: &[Value]) -> Inst {
        self.call_sites.push(site);
        self.listed_inst(op, operands, self.call_sites.len() - 1)
    }

    /// A `return`, for one use.
    pub fn return_inst(&mut self, results: &[Value]) -> Inst {
        self.listed_inst(Op::Return, results, 0)
    }

    /// A `switch`, for one use. `table` holds indices into the block's edges, and names each at least once.
    pub fn switch_inst(&mut self, index: Value, table: Vec<u32>) -> Inst {
        self.switch_tables.push(table);
        Inst::raw(Op::Switch, Type::Void, 0, [index.0, 0, self.switch_tables.len() as u32 - 1])
    }

    #[inline]
    pub fn call_site(&self, call: Value) -> &CallSite {
        &self.call_sites[self.insts[call].words[2].index()]
    }

    /// Makes a call take other operands, or go elsewhere.
    pub fn redirect_call(&mut self, call: Value, callee: Callee, operands: &[Value]) {
        let site = CallSite { callee, ..self.call_site(call).clone() };
        self.insts[call] = self.call_inst(self.insts[call].op, site, operands);
    }

    pub fn switch_table(&self, switch: Value) -> &[u32] {
        &self.switch_tables[self.insts[switch].words[2].index()]
    }

    /// The index of the edge that a `switch` takes for a known operand.
    pub fn switch_choice(&self, switch: Value, index: u32) -> usize {
        let table = self.switch_table(switch);
        table[(index as usize).min(table.len() - 1)] as usize
    }

    /// An instruction's operands. The arguments on a terminator's edges are not among them.
    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        let inst = &self.insts[value];
        if inst.op.has_operand_list() { &self.operand_lists[list_range(inst)] } else { inst.args() }
    }

    #[inline]
    pub fn operands_mut(&mut self, value: Value) -> &mut [Value] {
        let inst = &mut self.insts[value];
        if inst.op.has_operand_list() { &mut self.operand_lists[list_range(inst)] } else { inst.args_mut() }
    }

    /// The bytes that a load or store touches.
    #[inline]
    pub fn access_bytes(&self, value: Value) -> u32 {
        let inst = &self.insts[value];
        inst.op
            .narrow_bytes()
            .unwrap_or_else(|| if inst.op.is_store() { self.ty(inst.arg(1)) } else { inst.ty }.bytes())
    }

    /// Makes `value`, which is no constant, stand for `original`. [`Function::resolve_aliases`] then updates its uses.
    #[inline]
    pub fn alias(&mut self, value: Value, original: Value) {
        debug_assert!(!self.insts[value].op.is_constant() && self.resolve(original) != value);
        self.insts[value] = Inst::new(Op::Alias, self.ty(value), &[original]);
    }

    /// The value that `value` stands for.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while self.insts[value].op == Op::Alias {
            value = self.insts[value].words[0];
        }
        value
    }

    /// Replaces each operand and argument by its entry in `replacements`, which has one for every value.
    pub(crate) fn replace_uses(&mut self, replacements: &Table<Value, Value>) {
        // Arities follow no pattern, so a sweep without branches is much the quickest.
        for inst in self.insts.values_mut() {
            let arity = usize::from(inst.op.info().arity);
            for (index, word) in inst.words.iter_mut().enumerate() {
                let replacement = replacements[select_unpredictable(index < arity, *word, Value(0))];
                *word = select_unpredictable(index < arity, replacement, *word);
            }
        }
        let args =
            self.blocks.values_mut().iter_mut().flat_map(|block| &mut block.edges).flat_map(|edge| &mut edge.args);
        args.chain(&mut self.operand_lists).for_each(|value| *value = replacements[*value]);
    }

    /// Replaces every use of an alias, and drops aliases from the blocks' instructions.
    pub fn resolve_aliases(&mut self) {
        let Self { blocks, insts, operand_lists, .. } = self;
        for block in blocks.values_mut() {
            let mut has_alias = false;
            for &value in &block.insts {
                let inst = insts[value];
                has_alias |= inst.op == Op::Alias;
                if inst.op.has_operand_list() {
                    operand_lists[list_range(&inst)].iter_mut().for_each(|arg| *arg = shorten_aliases(insts, *arg));
                }
                for (index, &arg) in inst.args().iter().enumerate() {
                    insts[value].words[index] = shorten_aliases(insts, arg);
                }
            }
            if has_alias {
                block.insts.retain(|value| insts[*value].op != Op::Alias);
            }
            for edge in &mut block.edges {
                edge.args.iter_mut().for_each(|arg| *arg = shorten_aliases(insts, *arg));
            }
        }
    }
}

#[inline]
fn list_range(inst: &Inst) -> Range<usize> {
    inst.words[0].index()..inst.words[1].index()
}

/// Follows a chain of aliases and halves it, so that long chains are not walked again and again.
#[inline]
fn shorten_aliases(insts: &mut Table<Value, Inst>, mut value: Value) -> Value {
    while insts[value].op == Op::Alias {
        let next = insts[value].words[0];
        if insts[next].op != Op::Alias {
            return next;
        }
        insts[value].words[0] = insts[next].words[0];
        value = insts[next].words[0];
    }
    value
}

impl Index<Value> for Function {
    type Output = Inst;

    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value]
    }
}

impl IndexMut<Value> for Function {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value]
    }
}

impl Index<Block> for Function {
    type Output = BlockData;

    #[inline]
    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl IndexMut<Block> for Function {
    #[inline]
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block]
    }
}
