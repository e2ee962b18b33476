//! Random numbers. They come from Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"), as
//! TensorFlow's do, so that the same seeds give the same numbers.

use std::f64::consts::TAU;

use aloop_graph_format::ir::Op;
use aloop_graph_format::{DType, Result, bail, ensure};

use super::Class::{Floats, Integers};
use super::Rule::{Many, One};
use super::{Call, Rules, elementwise, ranked, reduce, same_type, values};
use crate::lower::trace::Trace;
use crate::lower::value::Value;
use crate::scalar::{Expr, Ty, flat, int, math, product};
use crate::tensor::{Combiner, Piece, Tensor};

pub(super) const RULES: Rules = &[
    ("RandomUniform RandomStandardNormal StatelessRandomUniform StatelessRandomNormal", One(reals)),
    ("StatelessRandomUniformV2 StatelessRandomNormalV2", One(reals)),
    ("RandomUniformInt StatelessRandomUniformInt StatelessRandomUniformIntV2", One(integers)),
    ("Multinomial StatelessMultinomial", One(multinomial)),
    ("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", Many(key_and_counter)),
    ("StatelessRandomGetAlg", One(|trace, _| Ok(trace.scalar(DType::I32, int(PHILOX))))),
];

/// TensorFlow's numbers for the algorithm, and for leaving the choice to the device.
const PHILOX: i64 = 1;
const ANY_ALGORITHM: i64 = 3;
/// A call of a stateful op skips this many blocks for each of its results.
const BLOCKS_RESERVED: i64 = 256;
const WORD: i64 = 0xffff_ffff;

/// Each part is 64 bits.
#[derive(Clone, Copy)]
struct Stream {
    key: Expr,
    counter: [Expr; 2],
}

/// For a stateful op, the variable that counts the blocks that it has drawn.
pub(crate) fn counter_key(op: &Op) -> Option<String> {
    let is_stateful = op.kind.starts_with("tf.Random") || op.kind == "tf.Multinomial";
    is_stateful.then(|| format!("the counter of {op} %{}", op.results.first().map_or(0, |it| it.0)))
}

fn halves(number: Expr) -> [Expr; 2] {
    [number & WORD, number.shr_u(32)]
}

impl Stream {
    fn of_seed(trace: &mut Trace, call: &Call, operand: usize) -> Result<Self> {
        trace.same_shape(&call.indices(operand)?.shape(), &[int(2)])?;
        let seed = call.indices(operand)?;
        let counter = [0, 1].map(|at| trace.settle(seed.at(&[int(at)]).cast(Ty::I64)));
        let mixed = Self { key: int(0x0246_1e29_3ec8_f720), counter }.block(int(0));
        let [key, high] = [0, 2].map(|at| trace.settle(mixed[at] | mixed[at + 1] << 32));
        Ok(Self { key, counter: [int(0), high] })
    }

    /// The stream of an op that will give `count` results. A stateless one has its seed from `operand` on.
    fn of(trace: &mut Trace, call: &Call, operand: usize, count: Expr) -> Result<Self> {
        if let Some(key) = counter_key(call.op) {
            let Some(&Value::Tensor(drawn)) = trace.states.get(&key) else { bail!("it has no state") };
            let (drawn, seeds) = (trace.only(drawn)?, [call.op.int("seed", 0)?, call.op.int("seed2", 0)?]);
            let next = trace.scalar(DType::I64, drawn + count * BLOCKS_RESERVED);
            trace.states.insert(key, Value::Tensor(next));
            // Ops without seeds must still differ from each other.
            let own = call.op.results.first().filter(|_| seeds == [0; 2]).map_or(seeds[1], |it| it.0.into());
            return Ok(Self { key: int(seeds[0]), counter: [drawn, int(own)] });
        } else if !call.name().ends_with("V2") {
            return Self::of_seed(trace, call, operand);
        }
        let (parts, algorithm) = (call.tensors(operand..operand + 2)?, call.integer(trace, operand + 2)?);
        ensure!(same_type(&parts)? == DType::U64, "its key and counter must be uint64");
        trace.check(algorithm.equals(PHILOX) | algorithm.equals(ANY_ALGORITHM), "only Philox is supported")?;
        trace.check(parts[0].count().above(0) & parts[1].count().above(1), "its key or counter is too short")?;
        let [key, low, high] = [(0, 0), (1, 0), (1, 1)].map(|(part, at)| trace.settle(parts[part].at_flat(int(at))));
        Ok(Self { key, counter: [low, high] })
    }

    fn block(self, index: Expr) -> [Expr; 4] {
        let low = self.counter[0] + index;
        let carry = (self.counter[0].below(0) & low.not_below(0)).cast(Ty::I64);
        let ([a, b], [c, d], key) = (halves(low), halves(self.counter[1] + carry), halves(self.key));
        (0..10).fold([a, b, c, d], |[a, b, c, d], round: i64| {
            let (first, second) = (halves(a * 0xd251_1f53), halves(c * 0xcd9e_8d57));
            let key = [(key[0] + round * 0x9e37_79b9) & WORD, (key[1] + round * 0xbb67_ae85) & WORD];
            [second[1] ^ b ^ key[0], second[0], first[1] ^ d ^ key[1], first[0]]
        })
    }

    /// Gives the word at each place below `count`, and up to the end of its block.
    fn words(self, trace: &mut Trace, count: Expr) -> Result<impl Fn(Expr) -> Expr + Copy + use<>> {
        let blocks = [trace.settle(count.div_ceil(int(4)))];
        let word = |word: usize| Piece::new(&blocks, |at| (vec![at[0], int(word as i64)], self.block(at[0])[word]));
        let words = trace.pieces(DType::I64, &[blocks[0], int(4)], None, |_| (0..4).map(word).collect())?;
        Ok(move |at| words.at_flat(at))
    }

    /// Gives the number from 0 to below 1 at each place.
    fn fractions(self, trace: &mut Trace, count: Expr, ty: Ty) -> Result<impl Fn(Expr) -> Expr + use<>> {
        let word = self.words(trace, count * (ty.bytes() / 4))?;
        let bits = move |at: Expr| match ty {
            Ty::F32 => (word(at) & ((1 << 23) - 1)).cast(Ty::I32),
            _ => (word(at * 2) & ((1 << 20) - 1)) << 32 | word(at * 2 + 1),
        };
        Ok(move |at| (bits(at) | ty.float(1.0).bits()).bits() - 1.0)
    }
}

fn key_and_counter(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let Stream { key, counter } = Stream::of_seed(trace, call, 0)?;
    Ok(values([
        trace.vector(DType::U64, &[key]),
        trace.vector(DType::U64, &counter),
        trace.scalar(DType::I32, int(PHILOX)),
    ]))
}

fn reals(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (shape, dtype) = (call.shape(trace, 0)?, call.dtype(0, "dtype", DType::F32)?);
    ensure!(matches!(dtype, DType::F32 | DType::F64), "random numbers of type {dtype} are not supported");
    trace.check_size(&shape)?;
    let fraction = Stream::of(trace, call, 1, product(&shape))?.fractions(trace, product(&shape), Ty::of(dtype))?;
    trace.map(dtype, &shape, |at| {
        let at = flat(&shape, at);
        if call.name().contains("Uniform") {
            return fraction(at);
        }
        // Box and Muller's method makes two normal numbers of two uniform ones.
        let (radius, angle) = ((math::log(fraction(at & -2).at_least(1e-7)) * -2.0).sqrt(), fraction(at | 1) * TAU);
        radius * (at & 1).equals(0).select(math::sin(angle), math::cos(angle))
    })
}

fn integers(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (shape, last) = (call.shape(trace, 0)?, call.arguments.len().max(3) - 1);
    let dtype = same_type(&[Integers.admit(call.tensor(last - 1)?)?, call.tensor(last)?])?;
    let (low, high) = (call.integer(trace, last - 1)?, call.integer(trace, last)?);
    trace.check_size(&shape)?;
    trace.check(low.below(high) & (high - low).indexes(int(1 << 62)), "its range is empty, or over 2^62")?;
    let (count, is_wide) = (product(&shape), dtype.bytes() == 8);
    let word = Stream::of(trace, call, 1, count)?.words(trace, if is_wide { count * 2 } else { count })?;
    trace.map(dtype, &shape, |at| {
        let at = flat(&shape, at);
        let bits = if is_wide { word(at * 2) | word(at * 2 + 1) << 32 } else { word(at) };
        // The last bit is taken apart, since the remainder is one of signed numbers.
        (low + (bits.shr_u(1).remainder(high - low) * 2 + (bits & 1)).remainder(high - low)).cast_to(dtype)
    })
}

fn multinomial(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (logits, count) = (ranked(Floats.admit(call.tensor(0)?)?, 2..=2)?, call.integer(trace, 1)?);
    let (shape, classes) = ([logits.dim(0), trace.dimension(count)?], logits.dim(1));
    trace.check(classes.above(0), "there are no classes")?;
    trace.check_size(&shape)?;
    let logit = |at: &[Expr]| logits.at(at).is_finite().select(logits.at(at).cast(Ty::F64), f64::MIN);
    let most = trace.reduce(Combiner::Max, DType::F64, &shape[..1], &[classes], |row, at| logit(&[row[0], at[0]]))?;
    let weights = trace.map(DType::F64, &logits.shape(), |at| math::exp(logit(at) - most.at(&at[..1])))?;
    let totals = reduce::scan(trace, weights, 1, false, false, Ty::F64.int(0), |a, b| a + b)?;
    let reserved = shape[0] * shape[1].div_ceil(int(4)) * if logits.dtype() == DType::F64 { 8 } else { 4 };
    let fraction = Stream::of(trace, call, 2, reserved)?.fractions(trace, product(&shape), Ty::F64)?;
    let marks = trace.map(DType::F64, &shape, |at| fraction(flat(&shape, at)) * totals.at(&[at[0], classes - 1]))?;
    let is_passed = |at: &[Expr], class: &[Expr]| totals.at(&[at[0], class[0]]).not_above(marks.at(at)).cast(Ty::I64);
    let drawn = trace.reduce(Combiner::Sum, DType::I64, &shape, &[classes], is_passed)?;
    elementwise::cast(trace, drawn, call.index_type(0, "output_dtype", DType::I64)?)
}
