//! Decides whether a loop can be vectorized and whether that pays, without changing it.

use aloop_ir::{Function, Lane, Op, Region, Type, Value};

use super::affine::{Affine, Evolution};
use super::guard::MIN_VECTOR_ROUNDS;
use super::pack::{Pack, Packer, Packs, Scalars, Source};
use super::{Scalar, VECTOR_BYTES, lane_of};
use crate::loops::SimpleLoop;

/// Accesses that are further apart than this are checked at run time, like unrelated ones.
const MAX_SPAN: i64 = 128;
/// Strides and offsets are small enough that no arithmetic on them overflows.
const MAX_MAGNITUDE: u64 = 1 << 30;
const MAX_STREAMS: usize = 8;
/// The instructions that each vector round spends on counters and its branch.
const OVERHEAD: usize = 3;

/// How an address is made, which tells how it wraps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Addressing {
    Narrow,
    /// The context plus an i32 that is widened, then shifted by this much.
    Scaled(i64),
    /// An i64 that cannot fault.
    Absolute,
}

/// Accesses that move through memory together.
pub(super) struct Stream {
    pub addressing: Addressing,
    pub form: Affine,
    pub region: Region,
    /// Each load or store, and its distance above the first, which is the lowest.
    pub members: Vec<(Value, i64)>,
    pub is_written: bool,
}

/// The loop goes round while `left` is below `right`, or differs from it. Each round closes the gap by `speed`.
#[derive(Clone, Copy)]
pub(super) struct Test {
    pub op: Op,
    pub left: Value,
    pub right: Value,
    pub speed: i64,
}

/// A parameter into which each round merges some terms.
pub(super) struct Reduction {
    pub index: usize,
    pub op: Op,
    pub lane: Lane,
    pub packs: Vec<Pack>,
}

pub(super) struct Shape {
    pub evolution: Evolution,
    pub test: Test,
    pub streams: Vec<Stream>,
}

pub(super) struct Plan {
    pub shape: Shape,
    /// The scalar rounds in one vector round; a power of two.
    pub rounds: u32,
    pub packs: Packs,
    /// The first lane of each vector store, and its value.
    pub stores: Vec<(Scalar, Pack)>,
    pub reductions: Vec<Reduction>,
}

/// What is packed: one stream's stores, or one reduction's terms.
struct Root {
    lane: Lane,
    values: Vec<Value>,
}

impl Plan {
    pub fn new(func: &mut Function, simple: SimpleLoop) -> Option<Self> {
        let evolution = Evolution::new(func, simple);
        let test = find_test(func, simple, &evolution)?;
        let (func, mut sums) = (&*func, Vec::new());
        for (index, &param) in func[simple.block].params.iter().enumerate() {
            if evolution.form(func, param).is_none() {
                sums.push((index, find_terms(func, &evolution, param, simple.carried(func)[index])?));
            }
        }
        let shape = Shape { streams: find_streams(func, simple, &evolution)?, evolution, test };
        let written = shape.streams.iter().filter(|stream| stream.is_written);
        let stores: Vec<Root> = written.map(|stream| stream.stores(func)).collect::<Option<_>>()?;
        let needed = |root: &Root| (root.lane.count(Type::V128) >> root.values.len().trailing_zeros()).max(1);
        let rounds = stores.iter().chain(sums.iter().map(|(_, (_, root))| root)).map(needed).max()?;
        let is_short =
            shape.most_rounds(func, simple).is_some_and(|most| most < u64::from(2 * MIN_VECTOR_ROUNDS * rounds));
        if is_short || !shape.keeps_order(func, simple, rounds) {
            return None;
        }

        let view = View { func, shape: &shape };
        let (mut packer, mut packed, mut reductions) = (Packer::new(func, &view), Vec::new(), Vec::new());
        for root in stores {
            let mut scalars = root.scalars(rounds);
            scalars.sort_by_key(|&store| shape.position(store));
            for vector in scalars.chunks(root.lane.count(Type::V128) as usize) {
                let values: Scalars = vector.iter().map(|it| Scalar { value: func[it.value].arg(1), ..*it }).collect();
                packed.push((vector[0], packer.pack_or_narrow(root.lane, &values)?));
            }
        }
        for (index, (op, root)) in sums {
            let scalars = root.scalars(rounds);
            let vectors = scalars.chunks(root.lane.count(Type::V128) as usize);
            let packs = vectors.map(|vector| packer.pack(root.lane, vector)).collect::<Option<_>>()?;
            reductions.push(Reduction { index, op, lane: root.lane, packs });
        }
        let packs = packer.finish();
        let cost = packs.cost().0 + packed.len() + reductions.iter().map(|it| it.packs.len()).sum::<usize>() + OVERHEAD;
        let pays = 3 * cost <= 2 * rounds as usize * func[simple.block].insts.len();
        pays.then_some(Self { shape, rounds, packs, stores: packed, reductions })
    }
}

impl Root {
    fn scalars(&self, rounds: u32) -> Vec<Scalar> {
        (0..rounds).flat_map(|round| self.values.iter().map(move |&value| Scalar { round, value })).collect()
    }
}

fn find_test(func: &mut Function, simple: SimpleLoop, evolution: &Evolution) -> Option<Test> {
    let condition = func[func[simple.block].terminator()].arg(0);
    let inst = func[condition];
    let (op, left, right) = match (inst.op, simple.back == 0) {
        (Op::Ne | Op::LtS | Op::LtU | Op::LeS | Op::LeU, true) => (inst.op, inst.arg(0), inst.arg(1)),
        (Op::Eq, false) => (Op::Ne, inst.arg(0), inst.arg(1)),
        (Op::LtS, false) => (Op::LeS, inst.arg(1), inst.arg(0)),
        (Op::LtU, false) => (Op::LeU, inst.arg(1), inst.arg(0)),
        (Op::LeS, false) => (Op::LtS, inst.arg(1), inst.arg(0)),
        (Op::LeU, false) => (Op::LtU, inst.arg(1), inst.arg(0)),
        (_, true) => (Op::Ne, condition, func.zero(inst.ty)),
        (_, false) => return None,
    };
    let speed = match (evolution.form(func, left)?.stride, evolution.form(func, right)?.stride) {
        (up, 0) => up,
        (0, down) => down.wrapping_neg(),
        _ => return None,
    };
    let test = if op == Op::Ne && speed < 0 {
        Test { op, left: right, right: left, speed: speed.wrapping_neg() }
    } else {
        Test { op, left, right, speed }
    };
    (1..MAX_MAGNITUDE as i64).contains(&test.speed).then_some(test)
}

/// Takes apart `next = term op (term op param)`. If a term depends on the parameter too, packing it fails.
fn find_terms(func: &Function, evolution: &Evolution, param: Value, mut next: Value) -> Option<(Op, Root)> {
    let (op, ty) = (Some(func[next].op).filter(|op| matches!(op, Op::Add | Op::Or | Op::Xor))?, func.ty(param));
    let is_link = |value: Value| func[value].op == op && evolution.is_inside(value);
    let mut values = Vec::new();
    while next != param {
        let &[first, second] = func[next].args().first_chunk().filter(|_| is_link(next))?;
        let follows_first = first == param || second != param && is_link(first);
        values.insert(0, if follows_first { second } else { first });
        next = if follows_first { first } else { second };
    }
    Some((op, Root { lane: lane_of(ty, ty.bytes())?, values }))
}

fn find_streams(func: &Function, simple: SimpleLoop, evolution: &Evolution) -> Option<Vec<Stream>> {
    let mut streams: Vec<Stream> = Vec::new();
    for &value in func[simple.block].insts.iter().filter(|&&value| !func[value].op.is_pure()) {
        let inst = &func[value];
        if inst.op.is_terminator() {
            break;
        }
        let (addressing, form) =
            (inst.op.is_load() || inst.op.is_store()).then(|| address_form(func, evolution, value))??;
        if [form.stride, form.constant, inst.offset().into()].iter().any(|it| it.unsigned_abs() > MAX_MAGNITUDE) {
            return None;
        }
        let (region, at) = (inst.access().region(), form.constant + i64::from(inst.offset()));
        let is_near = |it: &Stream| {
            it.addressing == addressing
                && it.region == region
                && it.form.terms == form.terms
                && (it.members[0].1 - at).abs() <= MAX_SPAN
        };
        let index = streams.iter().position(is_near).unwrap_or(streams.len());
        if index == streams.len() {
            streams.push(Stream { addressing, form, region, members: Vec::new(), is_written: false });
        }
        streams[index].members.push((value, at));
        streams[index].is_written |= inst.op.is_store();
    }
    for stream in &mut streams {
        stream.members.sort_by_key(|member| member.1);
        let lowest = stream.members[0].1;
        stream.members.iter_mut().for_each(|member| member.1 -= lowest);
    }
    (streams.len() <= MAX_STREAMS).then_some(streams)
}

fn address_form(func: &Function, evolution: &Evolution, access: Value) -> Option<(Addressing, Affine)> {
    let address = &func[func[access].arg(0)];
    let scaled = || {
        let distance =
            (address.op == Op::Add && func[address.arg(0)].op == Op::Context).then(|| &func[address.arg(1)])?;
        let index = (distance.op == Op::Shl).then(|| &func[distance.arg(0)]).filter(|index| index.op == Op::Zext)?;
        let shift = func.int_constant(distance.arg(1)).filter(|shift| (0..8).contains(shift))?;
        Some((Addressing::Scaled(shift), evolution.form(func, index.arg(0))?.times(1 << shift, Type::I64)))
    };
    let plain = |addressing| Some((addressing, evolution.form(func, func[access].arg(0))?));
    match address.ty {
        Type::I64 if func[access].access().trap().is_none() => plain(Addressing::Absolute),
        Type::I64 => func.extent.and_then(|_| scaled()),
        Type::I32 => func.extent.and_then(|_| plain(Addressing::Narrow)),
        _ => None,
    }
}

impl Stream {
    /// The stores, if they are alike and leave no gap from round to round.
    fn stores(&self, func: &Function) -> Option<Root> {
        let stores: Vec<_> = self.members.iter().filter(|member| func[member.0].op.is_store()).collect();
        let kind = |store: Value| (func.ty(func[store].arg(1)), func.access_bytes(store));
        let &(first, start) = stores[0];
        let (ty, bytes) = kind(first);
        let is_next = |(store, index): (&&(Value, i64), i64)| {
            kind(store.0) == (ty, bytes) && store.1 == start + index * i64::from(bytes)
        };
        let is_dense = stores.iter().zip(0..).all(is_next)
            && self.form.stride.unsigned_abs() == stores.len() as u64 * u64::from(bytes);
        let lane = lane_of(ty, bytes).filter(|_| is_dense && bytes < VECTOR_BYTES)?;
        Some(Root { lane, values: stores.iter().map(|store| store.0).collect() })
    }
}

impl Shape {
    /// An access's stream, and its distance from that stream's start.
    pub fn position(&self, access: Scalar) -> Option<(usize, i64)> {
        self.streams.iter().enumerate().find_map(|(index, stream)| {
            let member = stream.members.iter().find(|member| member.0 == access.value)?;
            Some((index, member.1 + i64::from(access.round) * stream.form.stride))
        })
    }

    /// An estimate for a loop whose ends are constant or masked, as in one that finishes an unrolled loop's work.
    fn most_rounds(&self, func: &Function, simple: SimpleLoop) -> Option<u64> {
        let (params, starts) = (&func[simple.block].params, &func[simple.preheader].edges[0].args);
        let highest = |(term, multiple): (Value, i64)| {
            let term = params.iter().position(|&param| param == term).map_or(term, |index| starts[index]);
            let bound = if func[term].op == Op::And { func[term].arg(1) } else { term };
            func.int_constant(bound).filter(|&it| bound == term || it >= 0)?.checked_mul(multiple)
        };
        let [left, right] = [self.test.left, self.test.right].map(|end| {
            let form = self.evolution.form(func, end)?;
            form.terms.into_iter().try_fold(form.constant, |sum, term| sum.checked_add(highest(term)?))
        });
        Some(left?.abs_diff(right?) / self.test.speed as u64)
    }

    /// A vector round does all its loads first, so none may read what an earlier store of the same round wrote.
    fn keeps_order(&self, func: &Function, simple: SimpleLoop, rounds: u32) -> bool {
        let index = |value| func[simple.block].insts.iter().position(|&other| other == value);
        let end = |(value, start)| start + i64::from(func.access_bytes(value));
        self.streams.iter().all(|stream| {
            let (stores, loads): (Vec<(Value, i64)>, Vec<_>) =
                stream.members.iter().partition(|it| func[it.0].op.is_store());
            stores.iter().flat_map(|&store| loads.iter().map(move |&load| (store, load))).all(|(store, load)| {
                let mut moves = (u32::from(index(load.0) < index(store.0))..rounds)
                    .map(|later| i64::from(later) * stream.form.stride);
                moves.all(|moved| end(load) + moved <= store.1 || end(store) <= load.1 + moved)
            })
        })
    }
}

struct View<'a> {
    func: &'a Function,
    shape: &'a Shape,
}

impl Source for View<'_> {
    /// A load that stays in place is in a stream without stores, which the guard keeps apart from all that has any.
    fn is_given(&self, value: Value) -> bool {
        let position = self.shape.position(Scalar { round: 0, value });
        self.shape.evolution.is_invariant(self.func, value)
            || position.is_some_and(|(stream, _)| self.shape.streams[stream].form.stride == 0)
    }

    fn distance(&self, from: Scalar, to: Scalar) -> Option<i64> {
        if let (Some(from), Some(to)) = (self.shape.position(from), self.shape.position(to)) {
            return (from.0 == to.0).then_some(to.1 - from.1);
        }
        let [first, second] = [from, to].map(|it| self.shape.evolution.form(self.func, it.value));
        let (first, second, rounds) = (first?, second?, i64::from(to.round) - i64::from(from.round));
        (first.terms == second.terms)
            .then(|| second.constant.wrapping_sub(first.constant).wrapping_add(first.stride.wrapping_mul(rounds)))
    }
}
