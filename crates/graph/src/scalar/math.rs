//! The elementary functions, as expressions without branches or tables, so that they vectorize and need no library.
//!
//! Each reduces its argument to a short interval and evaluates a polynomial there. Those that are rare in models are
//! computed in `F64` for both types.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, PI, SQRT_2};

use super::{Expr, Ty, Unary};

/// What `LN_2` and `FRAC_PI_2` lack of their true values.
const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;
const FRAC_PI_2_REST: f64 = 6.123_233_995_736_766e-17;

/// One of two settings, for `F32` and for `F64`.
fn by_width<T>(x: Expr, single: T, double: T) -> T {
    if x.ty() == Ty::F32 { single } else { double }
}

fn fraction_bits(x: Expr) -> i64 {
    by_width(x, 23, 52)
}

fn bias(x: Expr) -> i64 {
    by_width(x, 127, 1023)
}

/// A number's leading bits, whose products with small integers are exact.
fn leading(number: f64, bits: i64) -> f64 {
    f64::from_bits(number.to_bits() & !0 << (53 - bits))
}

/// The lowest power comes first. A long one is summed as two halves, so that its latency grows with the logarithm.
fn polynomial(x: Expr, coefficients: &[f64]) -> Expr {
    if coefficients.len() <= by_width(x, 5, 2) {
        let terms = coefficients.iter().rev().map(|&it| x.ty().float(it));
        return terms.reduce(|sum, term| sum.mul_add(x, term)).expect("there are coefficients");
    }
    let squarings = (coefficients.len() - 1).ilog2();
    let (low, high) = coefficients.split_at(1 << squarings);
    polynomial(x, high).mul_add((0..squarings).fold(x, |power, _| power * power), polynomial(x, low))
}

/// The coefficients of the polynomial that equals `function` at the Chebyshev points of -1 to 1.
fn fit(count: usize, function: impl Fn(f64) -> f64) -> Vec<f64> {
    // A second fit, of what the first one misses, removes the first one's rounding.
    let first = interpolate(count, &function);
    let rest =
        interpolate(count, &|u| function(u) - first.iter().rev().fold(0.0, |sum, &term| libm::fma(sum, u, term)));
    first.iter().zip(rest).map(|(a, b)| a + b).collect()
}

fn interpolate(count: usize, function: &dyn Fn(f64) -> f64) -> Vec<f64> {
    let angles: Vec<f64> = (0..count).map(|index| PI * (index as f64 + 0.5) / count as f64).collect();
    let values: Vec<f64> = angles.iter().map(|&angle| function(libm::cos(angle))).collect();
    let (mut sum, mut current, mut previous) = (vec![0.0; count], vec![0.0; count + 1], vec![0.0; count + 1]);
    (current[0], previous[1]) = (1.0, 1.0);
    for degree in 0..count {
        let weight: f64 = angles.iter().zip(&values).map(|(angle, it)| it * libm::cos(degree as f64 * angle)).sum();
        let weight = weight * if degree == 0 { 1.0 } else { 2.0 } / count as f64;
        sum.iter_mut().zip(&current).for_each(|(sum, term)| *sum += weight * term);
        let next = (0..=count).map(|power| power.checked_sub(1).map_or(0.0, |it| 2.0 * current[it]) - previous[power]);
        let next = next.collect();
        previous = std::mem::replace(&mut current, next);
    }
    sum
}

/// `count` terms of a Taylor series, from the power `first` in steps of `step`. With steps of two, the signs alternate.
fn inverse_factorials(first: u32, step: u32, count: u32) -> Vec<f64> {
    let term = |index: u32| (1..=first + index * step).fold(1.0, |term, factor| term / f64::from(factor));
    (0..count).map(|index| if step == 2 && index % 2 == 1 { -term(index) } else { term(index) }).collect()
}

/// Gives `e^r - 1` and `2^(n + shift)`, where `x = r + n ln 2`.
fn split_exp(x: Expr, shift: i64) -> (Expr, Expr) {
    // Adding this rounds to an integer, and leaves the biased exponent in the low bits.
    let magic = 1.5 * 2f64.powi(fraction_bits(x) as i32) + (bias(x) + shift) as f64;
    let (biased, high) = (x.mul_add(LOG2_E, magic), leading(LN_2, by_width(x, 16, 40)));
    let n = biased - magic;
    let r = n.mul_add(high - LN_2 - LN_2_REST, n.mul_add(-high, x));
    let half = LN_2 / 2.0;
    let series = match x.ty() {
        Ty::F32 => {
            let rest = |r: f64| inverse_factorials(2, 1, 14).iter().rev().fold(0.0, |sum, term| sum * r + term);
            fit(5, |u| rest(u * half)).iter().zip(0..).map(|(it, power)| it / libm::pow(half, power.into())).collect()
        }
        _ => inverse_factorials(2, 1, 12),
    };
    ((r * r).mul_add(polynomial(r, &series), r), (biased.bits() << fraction_bits(x)).bits())
}

/// A result that would be subnormal, or nearly so, is zero.
pub(crate) fn exp(x: Expr) -> Expr {
    let (low, high) = by_width(x, (-87.5, 89.0), (-708.5, 710.0));
    let (rest, half_scale) = split_exp(x.at_least(low).at_most(high), -1);
    rest.mul_add(2.0, 2.0) * half_scale
}

/// For arguments of moderate size.
fn near_expm1(x: Expr) -> Expr {
    let (rest, scale) = split_exp(x, 0);
    scale.mul_add(rest, scale - 1.0)
}

pub(crate) fn expm1(x: Expr) -> Expr {
    x.above(40.0).select(exp(x), near_expm1(x.at_least(-40.0).at_most(40.0)))
}

pub(crate) fn sigmoid(x: Expr) -> Expr {
    (exp(-x) + 1.0).recip()
}

pub(crate) fn tanh(x: Expr) -> Expr {
    let grown = near_expm1(x.abs().at_most(by_width(x, 10.0, 20.0)) * 2.0);
    (grown / (grown + 2.0)).times_sign_of(x)
}

fn least_normal(x: Expr) -> f64 {
    libm::exp2((1 - bias(x)) as f64)
}

/// Gives `m` and `e - less`, where `x = m 2^e` and `m` is between the square roots of a half and of two.
fn split_float(x: Expr, less: Expr) -> (Expr, Expr) {
    let (ty, width) = (x.ty(), fraction_bits(x));
    let (unit, root) = (libm::exp2(width as f64), ty.float(FRAC_1_SQRT_2).bits());
    let bits = x.bits() + (ty.float(1.0).bits() - root);
    let exponent = (bits.shr_u(width) | ty.float(unit).bits()).bits() - (less + (unit + bias(x) as f64));
    (((bits & ((1 << width) - 1)) + root).bits(), exponent)
}

pub(crate) fn log(x: Expr) -> Expr {
    let (ty, width, is_tiny) = (x.ty(), fraction_bits(x), x.below(least_normal(x)));
    let (m, n) = split_float(is_tiny.select(x * libm::exp2(width as f64), x), is_tiny.select(ty.int(width), 0));
    let f = m - 1.0;
    let s = f / (f + 2.0);
    let series: Vec<f64> = (0..by_width(x, 4, 10)).map(|index| 2.0 / f64::from(2 * index + 3)).collect();
    let near = s.mul_add((s * s).mul_add(polynomial(s * s, &series), -f), f);
    let high = leading(LN_2, by_width(x, 16, 40));
    let usual = n.mul_add(high, n.mul_add(LN_2 - high + LN_2_REST, near));
    let unusual = x.equals(0.0).select(ty.float(f64::NEG_INFINITY), x.below(0.0).select(ty.float(f64::NAN), x));
    (x.above(0.0) & x.below(f64::INFINITY)).select(usual, unusual)
}

pub(crate) fn log1p(x: Expr) -> Expr {
    let sum = x + 1.0;
    // The quotient undoes the rounding of the sum.
    (sum.equals(1.0) | x.equals(f64::INFINITY)).select(x, log(sum) * (x / (sum - 1.0)))
}

fn in_f64(x: Expr, function: impl Fn(Expr) -> Expr) -> Expr {
    function(x.cast(Ty::F64)).cast(x.ty())
}

/// `base` to the power of the integer `exponent`, of which `bits` bits count.
pub(crate) fn power_by_squaring(base: Expr, exponent: Expr, bits: i64) -> Expr {
    let step = |(power, square): (Expr, Expr), bit: i64| {
        ((exponent & 1 << bit).equals(0).select(power, power * square), square * square)
    };
    (0..bits).fold((base.ty().int(1), base), step).0
}

/// For a known exponent of at most 4 in size that is not whole. With `x = m 2^e`, it is `m^y` times `2^(y e)`, and
/// neither waits for the other, as an exponential would for a logarithm. A subnormal `x` counts as zero.
fn fractional_power(x: Expr, y: f64) -> Expr {
    let (ty, (m, e)) = (x.ty(), split_float(x, x.ty().int(0)));
    let (middle, radius) = ((SQRT_2 + FRAC_1_SQRT_2) / 2.0, (SQRT_2 - FRAC_1_SQRT_2) / 2.0);
    let series = fit(by_width(x, 10, 21) + (-1.5 * y).ceil() as usize, |u| {
        let near = middle + radius * u - 1.0;
        libm::expm1(y * libm::log1p(near)) / near
    });
    let of_fraction = (m - 1.0).mul_add(polynomial(m.mul_add(1.0 / radius, -middle / radius), &series), 1.0);
    let (magic, high) = (1.5 * 2f64.powi(fraction_bits(x) as i32), leading(y, by_width(x, 16, 40)));
    let n = e.mul_add(high, magic) - magic;
    let r = e.mul_add(high, -n) + e * (y - high);
    let series = inverse_factorials(1, 1, by_width(x, 7, 13));
    let series: Vec<f64> = series.iter().zip(1..).map(|(it, power)| it * libm::pow(LN_2, power.into())).collect();
    // Scaling in two halves lets the result overflow and underflow.
    let (limit, magic) = (2 * bias(x) - 4, magic + bias(x) as f64);
    let n = n.at_least(-limit).at_most(limit);
    let half = n.mul_add(0.5, magic);
    let [first, second] = [half, n - (half - magic) + magic].map(|biased| (biased.bits() << fraction_bits(x)).bits());
    let usual = (r * first).mul_add(polynomial(r, &series), first) * (of_fraction * second);
    let ([small, large], least) = (if y > 0.0 { [0.0, f64::INFINITY] } else { [f64::INFINITY, 0.0] }, least_normal(x));
    let unusual = x.abs().equals(f64::INFINITY).select(ty.float(large), f64::NAN);
    (x.not_below(least) & x.below(f64::INFINITY)).select(usual, x.abs().below(least).select(ty.float(small), unusual))
}

pub(crate) fn pow(x: Expr, y: Expr) -> Expr {
    let ty = x.ty();
    match y.as_float() {
        Some(0.5) => return x.equals(f64::NEG_INFINITY).select(-x, (x + 0.0).sqrt()),
        Some(y) if y.fract() != 0.0 && y.abs() <= 4.0 => return fractional_power(x, y),
        _ => {}
    }
    if let Some(small) = y.as_float().filter(|y| y.fract() == 0.0 && (0.0..=4.0).contains(y)) {
        return power_by_squaring(x, Ty::I32.float(small), 3);
    }
    let (x, y) = (x.cast(Ty::F64), y.cast(Ty::F64));
    let (is_whole, is_odd) = (y.floor().equals(y), !(y * 0.5).floor().equals(y * 0.5));
    let size = exp(y * log(x.abs()));
    let is_one = y.equals(0.0) | (x.equals(1.0) | (x.equals(-1.0) & is_whole)) & !y.is_finite();
    let size = is_one.select(Ty::F64.int(1), size);
    let power = (is_whole & is_odd).select(size.times_sign_of(x), size);
    let power = (x.below(0.0) & x.is_finite() & !is_whole).select(Ty::F64.float(f64::NAN), power);
    if ty == Ty::F32 {
        return power.cast(ty);
    }
    // Programs count on small powers of integers being exact.
    let exact = power_by_squaring(x, y.abs().cast(Ty::I32), 6);
    (is_whole & y.abs().below(64.0)).select(y.below(0.0).select(exact.recip(), exact), power)
}

/// The sine of `x` plus a number of quarter turns.
fn turned_sine(x: Expr, quarters: f64) -> Expr {
    let (n, high) = ((x * FRAC_2_PI).unary(Unary::Nearest), leading(FRAC_PI_2, 26));
    let r = (x - n * high - n * (FRAC_PI_2 - high) - n * FRAC_PI_2_REST).at_least(-1.0).at_most(1.0);
    let sine = (-r * r * r).mul_add(polynomial(r * r, &inverse_factorials(3, 2, 8)), r);
    let cosine = polynomial(r * r, &inverse_factorials(0, 2, 9));
    let quadrant = (n + quarters) - ((n + quarters) * 0.25).floor() * 4.0;
    let size = (quadrant.equals(1.0) | quadrant.equals(3.0)).select(cosine, sine);
    quadrant.above(1.5).select(-size, size)
}

pub(crate) fn sin(x: Expr) -> Expr {
    in_f64(x, |x| turned_sine(x, 0.0))
}

pub(crate) fn cos(x: Expr) -> Expr {
    in_f64(x, |x| turned_sine(x, 1.0))
}

pub(crate) fn tan(x: Expr) -> Expr {
    in_f64(x, |x| sin(x) / cos(x))
}

pub(crate) fn atan2(y: Expr, x: Expr) -> Expr {
    let (ty, y, x) = (y.ty(), y.cast(Ty::F64), x.cast(Ty::F64));
    let (number, is_steep) = (|number: f64| Ty::F64.float(number), y.abs().above(x.abs()));
    let slope = is_steep.select(x, y).abs() / is_steep.select(y, x).abs();
    let slope = y.abs().equals(x.abs()).select(x.equals(0.0).select(number(0.0), 1.0), slope);
    let is_far = slope.above(SQRT_2 - 1.0);
    let t = is_far.select((slope - 1.0) / (slope + 1.0), slope);
    let series: Vec<f64> =
        (0..20).map(|index| if index % 2 == 0 { 1.0 } else { -1.0 } / f64::from(2 * index + 1)).collect();
    let angle = t.mul_add(polynomial(t * t, &series), is_far.select(number(FRAC_PI_4), 0.0));
    let angle = is_steep.select(-angle + FRAC_PI_2, angle);
    x.bits().below(0).select(-angle + PI, angle).times_sign_of(y).cast(ty)
}

/// For an argument that is not negative.
fn positive_erfc(x: Expr) -> Expr {
    let (limit, count) = by_width(x, (10.0, 10), (26.5, 24));
    // As a function of t = 1 / (x + 2), what remains after the Gaussian is nearly a line.
    let (low, high) = (1.0 / (limit + 2.0), 0.5);
    let (middle, radius) = ((high + low) / 2.0, (high - low) / 2.0);
    let series = fit(count, |u| {
        let t = middle + radius * u;
        let x = 1.0 / t - 2.0;
        libm::erfc(x) * libm::exp(x * x) * (1.0 + x.mul_add(x, -(x * x))) / t
    });
    let t = (x.at_most(limit) + 2.0).recip();
    polynomial(t.mul_add(1.0 / radius, -middle / radius), &series) * t * exp(-(x * x))
}

pub(crate) fn erfc(x: Expr) -> Expr {
    let tail = positive_erfc(x.abs());
    x.below(0.0).select(-tail + 2.0, tail)
}

pub(crate) fn erf(x: Expr) -> Expr {
    let series = fit(by_width(x, 7, 13), |u| libm::erf(((u + 1.0) / 2.0).sqrt()) / ((u + 1.0) / 2.0).sqrt());
    let near = x * polynomial((x * x).mul_add(2.0, -1.0), &series);
    x.abs().below(1.0).select(near, (-positive_erfc(x.abs()) + 1.0).times_sign_of(x))
}

/// The `y` whose `erf` is `size`, and whose `erfc` is `tail`. The smaller of those has the precision.
fn inverse_error(size: Expr, tail: Expr) -> Expr {
    // The first guess is 26.2.22 of Abramowitz and Stegun. Each of Halley's steps then triples its digits.
    let t = (log(tail * 0.5) * -2.0).sqrt();
    let far = (t - polynomial(t, &[2.30753, 0.27061]) / polynomial(t, &[1.0, 0.99229, 0.04481])) * FRAC_1_SQRT_2;
    let improve = |y: Expr, _| {
        let step = size.below(0.5).select(erf(y) - size, tail - positive_erfc(y)) * exp(y * y) * (PI.sqrt() / 2.0);
        y - step / y.mul_add(step, 1.0)
    };
    let y = (0..2).fold(size.below(0.1).select(size * (PI.sqrt() / 2.0), far), improve);
    tail.equals(0.0).select(Ty::F64.float(f64::INFINITY), y)
}

pub(crate) fn erfinv(x: Expr) -> Expr {
    in_f64(x, |x| inverse_error(x.abs(), -x.abs() + 1.0).times_sign_of(x))
}

/// The inverse of the normal distribution's cumulative function.
pub(crate) fn ndtri(p: Expr) -> Expr {
    in_f64(p, |p| (inverse_error((p * 2.0 - 1.0).abs(), p.at_most(-p + 1.0) * 2.0) * SQRT_2).times_sign_of(p - 0.5))
}

/// Stirling's series is taken this far from the argument. The Bernoulli numbers are its coefficients.
const GAMMA_SHIFT: i64 = 12;
const BERNOULLI: [f64; 6] = [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0];

fn bernoulli_series(z: Expr, divisor: impl Fn(f64) -> f64) -> Expr {
    let series: Vec<f64> = BERNOULLI.iter().zip(1..).map(|(it, index)| it / divisor(f64::from(2 * index))).collect();
    polynomial((z * z).recip(), &series)
}

pub(crate) fn lgamma(x: Expr) -> Expr {
    in_f64(x, |x| {
        let y = x.below(0.0).select(-x + 1.0, x);
        let is_small = y.below(GAMMA_SHIFT);
        let (z, rising) = (is_small.select(y + GAMMA_SHIFT, y), (1..GAMMA_SHIFT).fold(y, |all, step| all * (y + step)));
        let far = (z - 0.5) * log(z) - z + libm::log(2.0 * PI) / 2.0 + bernoulli_series(z, |n| n * (n - 1.0)) / z;
        let positive = (y.equals(1.0) | y.equals(2.0)).select(Ty::F64.int(0), far - log(is_small.select(rising, 1.0)));
        let reflected = -log(sin((x - x.unary(Unary::Nearest)) * PI).abs() / PI) - positive;
        x.abs().equals(f64::INFINITY).select(x.abs(), x.below(0.0).select(reflected, positive))
    })
}

pub(crate) fn digamma(x: Expr) -> Expr {
    in_f64(x, |x| {
        let y = x.below(0.0).select(-x + 1.0, x);
        let z = y + GAMMA_SHIFT;
        let far = log(z) - (z * 2.0).recip() - bernoulli_series(z, |n| n) / (z * z);
        let positive = (0..GAMMA_SHIFT).fold(far, |sum, step| sum - (y + step).recip());
        let value = x.below(0.0).select(positive - tan((x - x.unary(Unary::Nearest)) * PI).recip() * PI, positive);
        let pole = x.equals(0.0).select(Ty::F64.float(f64::NEG_INFINITY), f64::NAN);
        (x.not_above(0.0) & x.floor().equals(x)).select(pole, value)
    })
}
