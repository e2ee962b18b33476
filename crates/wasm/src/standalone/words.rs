//! The notation in which the standalone runtime is written. Each function here computes nothing itself: it adds
//! instructions to the IR function that this thread is writing. Every value is an i64.

use std::cell::RefCell;
use std::ops;
use std::sync::Arc;

use aloop_ir::Type::{I32, I64, V128};
use aloop_ir::{
    Access, Block, Builder, CallSite, Callee, Convention, Data, Definition, Function, Module, Op, Region, Signature,
    StackSlot, Storage, Symbol, Type, Value, Variable,
};
use rustc_hash::FxHashMap;

#[derive(Default)]
struct Writer {
    module: Module,
    symbols: FxHashMap<String, Symbol>,
    /// A routine is written when it is first used, in the midst of its caller.
    functions: Vec<Builder>,
}

thread_local! {
    static WRITER: RefCell<Writer> = RefCell::default();
}

/// The module that `body` writes.
pub(super) fn write_module(body: impl FnOnce()) -> Module {
    WRITER.take();
    body();
    WRITER.take().module
}

pub(super) fn build<T>(step: impl FnOnce(&mut Builder) -> T) -> T {
    WRITER.with_borrow_mut(|writer| step(writer.functions.last_mut().expect("a function is being written")))
}

/// The item with a name, which is defined when it is first asked for.
pub(super) fn item(name: &str, define: impl FnOnce() -> Definition) -> Symbol {
    if let Some(known) = WRITER.with_borrow(|writer| writer.symbols.get(name).copied()) {
        return known;
    }
    let symbol = WRITER.with_borrow_mut(|writer| {
        let symbol = writer.module.add(format!("aloop.{name}"), Definition::ImportedData);
        writer.symbols.insert(name.to_owned(), symbol);
        symbol
    });
    let definition = define();
    WRITER.with_borrow_mut(|writer| writer.module.items[symbol].definition = definition);
    symbol
}

/// Gives an item the name by which the world outside knows it, and exports it unless it is imported.
pub(super) fn publish(symbol: Symbol, name: &str) {
    WRITER.with_borrow_mut(|writer| {
        let item = &mut writer.module.items[symbol];
        (item.name, item.is_exported) = (name.to_owned(), !item.is_imported());
    });
}

/// A function whose body gets its parameters, and gives its results.
pub(super) fn function(name: &str, signature: Signature, body: impl FnOnce(&[Value]) -> Vec<Value>) -> Symbol {
    item(name, || {
        let builder = Builder::new(name, Arc::new(signature));
        let params = builder.func[Function::ENTRY].params.clone();
        WRITER.with_borrow_mut(|writer| writer.functions.push(builder));
        let results = body(&params);
        let mut builder = WRITER.with_borrow_mut(|writer| writer.functions.pop()).expect("it was pushed");
        builder.ret(&results);
        Definition::Function(Box::new(builder.into_function()))
    })
}

fn of_words(count: usize, convention: Convention) -> Signature {
    Signature::new(vec![I64; count], [I64], convention)
}

/// A C function of words.
pub(super) fn procedure<const N: usize, R: Into<Word>>(name: &str, body: impl FnOnce([Word; N]) -> R) -> Symbol {
    function(name, of_words(N, Convention::C), |params| vec![body(std::array::from_fn(|at| Word(params[at]))).into().0])
}

/// Calls the [`procedure`] with this name. Its body must use no value or variable from around it.
pub(super) fn routine<const N: usize, R: Into<Word>>(
    name: &str,
    args: [Word; N],
    body: impl FnOnce([Word; N]) -> R,
) -> Word {
    let site = CallSite::new(Callee::Direct(procedure(name, body)), Arc::new(of_words(N, Convention::C)));
    build(|builder| Word(builder.call(site, &args.map(|arg| arg.0))[0]))
}

/// Calls an address, or with [`Convention::System`] a number.
pub(super) fn call(convention: Convention, callee: Word, args: &[Word]) -> Word {
    let site = CallSite::new(Callee::Indirect, Arc::new(of_words(args.len(), convention)));
    let operands: Vec<_> = args.iter().chain([&callee]).map(|word| word.0).collect();
    build(|builder| Word(builder.call(site, &operands)[0]))
}

/// Converts each of its arguments to a word.
macro_rules! words {
    ($($word:expr),*) => { [$($crate::standalone::words::Word::from($word)),*] };
}
pub(super) use words;

pub(super) fn data_of(storage: Storage, size: usize, bytes: Vec<u8>) -> Definition {
    Definition::Data(Data { storage, align: 16, size: size.max(bytes.len()) as u64, bytes, pointers: Vec::new() })
}

/// The address of memory that starts as zeros.
pub(super) fn zeroed(name: &str, size: usize) -> Word {
    item(name, || data_of(Storage::Mutable, size, Vec::new())).into()
}

pub(super) fn constant(name: &str, bytes: impl FnOnce() -> Vec<u8>) -> Word {
    item(name, || data_of(Storage::Constant, 0, bytes())).into()
}

/// The address of rows of words, which may change.
pub(super) fn rows<const N: usize>(name: &str, rows: impl Iterator<Item = [i64; N]>) -> Word {
    item(name, || data_of(Storage::Mutable, 0, rows.flatten().flat_map(i64::to_le_bytes).collect())).into()
}

/// The address of some bytes and a NUL.
pub(super) fn text(bytes: impl AsRef<[u8]>) -> Word {
    constant(&format!("text.{}", bytes.as_ref().escape_ascii()), || [bytes.as_ref(), &[0]].concat())
}

/// The address of bytes in the frame.
pub(super) fn local(size: usize) -> Word {
    build(|builder| {
        let slot = builder.func.slots.push(StackSlot::new(size as u32, 16));
        Word(builder.func.slot_address(slot))
    })
}

/// The address of these words in the frame.
pub(super) fn record<const N: usize>(words: [Word; N]) -> Word {
    let address = local(8 * N);
    address.set_all(words);
    address
}

#[derive(Clone, Copy)]
pub(super) struct Word(pub Value);

macro_rules! constants {
    ($($ty:ty),*) => {$(
        impl From<$ty> for Word {
            fn from(number: $ty) -> Self {
                build(|builder| Self(builder.func.constant(I64, number as i64)))
            }
        }
    )*};
}
constants!(u8, i32, u32, i64, u64, usize);

impl From<()> for Word {
    fn from((): ()) -> Self {
        0.into()
    }
}

impl From<Symbol> for Word {
    fn from(symbol: Symbol) -> Self {
        build(|builder| Self(builder.func.symbol_address(symbol)))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<R: Into<Word>> ops::$trait<R> for Word {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                Self(self.binary(Op::$op, right.into()))
            }
        }
    )*};
}
operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div DivU, Rem rem RemU);
operators!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr ShrU);

macro_rules! comparisons {
    ($($method:ident $op:ident),*) => {$(
        pub fn $method(self, right: impl Into<Self>) -> Self {
            let truth = self.binary(Op::$op, right.into());
            Self::from_i32(truth)
        }
    )*};
}

macro_rules! accesses {
    ($($get:ident $load:ident $(, $set:ident $store:ident)?;)*) => {$(
        pub fn $get(self, offset: i32) -> Self {
            build(|builder| Self(builder.load(Op::$load, I64, self.0, offset, ACCESS)))
        }

        $(pub fn $set(self, offset: i32, value: impl Into<Self>) {
            let value = value.into();
            build(|builder| builder.store(Op::$store, self.0, value.0, offset, ACCESS));
        })?
    )*};
}

const ACCESS: Access = Access::new(Region::new(0));

/// A comparison gives 0 or 1. Those for order are unsigned, as are division and shifts.
impl Word {
    comparisons!(equals Eq, differs Ne, below LtU, at_most LeU, less_signed LtS);

    accesses! {
        get Load, set Store;
        get8 Load8U, set8 Store8;
        get16 Load16U, set16 Store16;
        get32 Load32U, set32 Store32;
        get32_signed Load32S;
    }

    fn binary(self, op: Op, right: Self) -> Value {
        build(|builder| builder.binary(op, self.0, right.0))
    }

    pub fn from_i32(value: Value) -> Self {
        build(|builder| Self(builder.convert(Op::Zext, I64, value)))
    }

    pub fn to_i32(self) -> Value {
        build(|builder| builder.convert(Op::Wrap, I32, self.0))
    }

    pub fn above(self, right: impl Into<Self>) -> Self {
        right.into().below(self)
    }

    pub fn zero(self) -> Self {
        self.equals(0)
    }

    pub fn negative(self) -> Self {
        self.less_signed(0)
    }

    pub fn has_any(self, bits: impl Into<Self>) -> Self {
        (self & bits).differs(0)
    }

    pub fn without(self, bits: impl Into<Self>) -> Self {
        self & (bits.into() ^ -1)
    }

    /// The first if this is not zero.
    pub fn pick(self, first: impl Into<Self>, second: impl Into<Self>) -> Self {
        let operands = [self.0, first.into().0, second.into().0];
        build(|builder| Self(builder.push(aloop_ir::Inst::new(Op::Select, I64, &operands))))
    }

    pub fn least(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        self.below(other).pick(self, other)
    }

    pub fn set_all<const N: usize>(self, words: [Self; N]) {
        (0..).step_by(8).zip(words).for_each(|(offset, word)| self.set(offset, word));
    }

    pub fn get_value(self, ty: Type, offset: i32) -> Value {
        build(|builder| builder.load(Op::Load, ty, self.0, offset, ACCESS))
    }

    pub fn set_value(self, offset: i32, value: Value) {
        build(|builder| builder.store(Op::Store, self.0, value, offset, ACCESS));
    }

    pub fn get_vector(self, offset: i32) -> Value {
        self.get_value(V128, offset)
    }

    /// Returns it from the routine if it is negative, which stands for an error.
    pub fn checked(self) -> Self {
        when(self.negative(), || give(self));
        self
    }
}

/// A word that changes.
#[derive(Clone, Copy)]
pub(super) enum Var {
    Local(Variable),
    At(Word),
}

pub(super) fn var(first: impl Into<Word>) -> Var {
    let var = Var::Local(build(|builder| builder.variable(I64)));
    var.set(first);
    var
}

/// A word that all routines share. It starts as zero.
pub(super) fn global(name: &str) -> Var {
    Var::At(zeroed(name, 8))
}

impl Var {
    pub fn get(self) -> Word {
        match self {
            Self::Local(variable) => build(|builder| Word(builder.get(variable))),
            Self::At(address) => address.get(0),
        }
    }

    pub fn set(self, value: impl Into<Word>) {
        match (self, value.into()) {
            (Self::Local(variable), value) => build(|builder| builder.set(variable, value.0)),
            (Self::At(address), value) => address.set(0, value),
        }
    }

    /// Adds to it, and gives what it was.
    pub fn advance(self, by: impl Into<Word>) -> Word {
        let old = self.get();
        self.set(old + by);
        old
    }
}

fn block() -> Block {
    build(|builder| builder.func.add_block())
}

/// Ends the block in some way, and goes on in `next`.
fn end_then(next: Block, end: impl FnOnce(&mut Builder)) {
    build(|builder| {
        end(builder);
        builder.switch_to(next);
    });
}

/// Returns from the routine.
pub(super) fn give(result: impl Into<Word>) {
    let result = result.into();
    end_then(block(), |builder| builder.ret(&[result.0]));
}

pub(super) fn when<R>(condition: Word, body: impl FnOnce() -> R) {
    let (inside, after) = (block(), block());
    end_then(inside, |builder| builder.branch(condition.0, inside, after));
    body();
    end_then(after, |builder| builder.jump(after));
}

#[derive(Clone, Copy)]
pub(super) struct Loop {
    start: Block,
    after: Block,
}

impl Loop {
    pub fn leave_if(self, condition: Word) {
        let next = block();
        end_then(next, |builder| builder.branch(condition.0, self.after, next));
    }

    pub fn again(self) {
        end_then(block(), |builder| builder.jump(self.start));
    }
}

pub(super) fn repeat<R>(body: impl FnOnce(Loop) -> R) {
    let (start, after) = (block(), block());
    end_then(start, |builder| builder.jump(start));
    body(Loop { start, after });
    end_then(after, |builder| builder.jump(start));
}

pub(super) fn repeat_while<R>(condition: impl FnOnce() -> Word, body: impl FnOnce() -> R) {
    repeat(|this| {
        this.leave_if(condition().zero());
        body()
    });
}

/// Runs `body` on the address of each element of an array.
pub(super) fn for_each<R>(start: Word, count: impl Into<Word>, size: usize, body: impl FnOnce(Word) -> R) {
    let (next, end) = (var(start), start + count.into() * size);
    repeat_while(|| next.get().below(end), || body(next.advance(size)));
}

/// Returns from the routine what `case` gives for an index, which is below `count`.
pub(super) fn give_case(index: Word, count: usize, mut case: impl FnMut(usize) -> Word) {
    let (index, blocks) = (index.to_i32(), (0..=count).map(|_| block()).collect::<Vec<_>>());
    end_then(blocks[0], |builder| {
        builder.switch(index, (0..=count as u32).collect(), blocks.iter().map(|&it| it.into()))
    });
    for (number, &next) in blocks[1..].iter().enumerate() {
        let result = case(number);
        end_then(next, |builder| builder.ret(&[result.0]));
    }
}
