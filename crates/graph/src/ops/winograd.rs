//! Convolves by a constant 3 by 3 filter with Winograd's F(2×2, 3×3), after Lavin and Gray, "Fast algorithms for
//! convolutional neural networks". Each 2 by 2 of the result takes 16 products for each pair of channels, not 36.

use std::array;

use aloop_graph_format::{Array, DType, Result};

use super::windows::Window;
use super::{layout, slices};
use crate::lower::trace::Trace;
use crate::scalar::{Expr, int};
use crate::tensor::{Combiner, Piece, Tensor};

/// With fewer channels the transforms cost more than they save, and with fewer tiles the larger filter does.
const MIN_CHANNELS: i64 = 16;
const MIN_TILES: i64 = 64;

/// Applies a transform of lines to the columns of a square, and then to the rows.
fn both_ways<T: Copy, const FROM: usize, const TO: usize>(
    transform: fn([T; FROM]) -> [T; TO],
    element: impl Fn(i64, i64) -> T,
) -> [[T; TO]; TO] {
    let columns: [_; FROM] =
        array::from_fn(|column| transform(array::from_fn(|row| element(row as i64, column as i64))));
    array::from_fn(|row| transform(columns.map(|column| column[row])))
}

fn of_image([a, b, c, d]: [Expr; 4]) -> [Expr; 4] {
    [a - c, b + c, c - b, b - d]
}

fn of_filter([a, b, c]: [f64; 3]) -> [f64; 4] {
    [a, (a + b + c) / 2.0, (a - b + c) / 2.0, c]
}

fn of_products([a, b, c, d]: [Expr; 4]) -> [Expr; 2] {
    [a + b + c, b - c - d]
}

/// The window moves one step at a time. It gives nothing where the direct sums are as fast.
pub(super) fn convolution(trace: &mut Trace, window: &Window, x: Tensor, filter: Tensor) -> Result<Option<Tensor>> {
    let known = |dims: &[Expr]| dims.iter().map(|dim| dim.as_int()).collect::<Option<Vec<_>>>().unwrap_or_default();
    let (&[3, 3, inputs, outputs], &[height, width]) = (&known(&filter.shape())[..], &known(&window.places)[..]) else {
        return Ok(None);
    };
    let tiles = [x.dim(0), int((height + 1) / 2), int((width + 1) / 2)];
    let pays =
        x.dtype() == DType::F32 && inputs.min(outputs) >= MIN_CHANNELS && (height / 2) * (width / 2) >= MIN_TILES;
    let Some(filter) = pays.then(|| filter.known()).flatten() else { return Ok(None) };
    let pairs = inputs * outputs;
    let square =
        |pair: i64| both_ways(of_filter, |row, column| filter.float(((row * 3 + column) * pairs + pair) as usize));
    let squares: Vec<[[f64; 4]; 4]> = (0..pairs).map(square).collect();
    let weights: Vec<f32> =
        (0..16).flat_map(|part| squares.iter().map(move |it| it[part / 4][part % 4] as f32)).collect();
    let weights = trace.constant(&Array::from_f32([16, inputs as usize, outputs as usize], &weights)?)?;

    let mut margins = window.margins.clone();
    (margins[1][1], margins[2][1]) = (margins[1][1] + height % 2, margins[2][1] + width % 2);
    let padded = layout::pad(trace, x, &margins, x.ty().int(0))?;
    let in_tile = |at: &[Expr], row: i64, column: i64| vec![at[0], at[1] * 2 + row, at[2] * 2 + column, at[3]];
    let of_part = |at: &[Expr], part: i64| [&[int(part)], at].concat();
    let with = |channels: i64| [&tiles[..], &[int(channels)]].concat();
    let part = |part: usize| {
        Piece::new(&with(inputs), |at| {
            let parts = both_ways(of_image, |row, column| padded.at(&in_tile(at, row, column)));
            (of_part(at, part as i64), parts[part / 4][part % 4])
        })
    };
    let parts = trace.pieces(DType::F32, &of_part(&with(inputs), 16), None, |_| (0..16).map(part).collect())?;
    let products =
        trace.reduce(Combiner::Sum, DType::F32, &of_part(&with(outputs), 16), &[int(inputs)], |at, inner| {
            parts.at(&[&at[..4], inner].concat()) * weights.at(&[at[0], inner[0], at[4]])
        })?;
    let corner = |(row, column): (usize, usize)| {
        Piece::new(&with(outputs), |at| {
            let sums = both_ways(of_products, |row, column| products.at(&of_part(at, row * 4 + column)));
            (in_tile(at, row as i64, column as i64), sums[row][column])
        })
    };
    let shape = [tiles[0], tiles[1] * 2, tiles[2] * 2, int(outputs)];
    let sums = trace.pieces(DType::F32, &shape, None, |_| [(0, 0), (0, 1), (1, 0), (1, 1)].map(corner).into())?;
    slices::window(trace, sums, &[int(0); 4], &window.shape(x, &[int(outputs)])).map(Some)
}
