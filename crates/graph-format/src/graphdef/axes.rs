//! The `dimension_numbers` attributes, which say what each axis of a product or a convolution is.

use prost::Message;

use super::proto;
use crate::{Result, ensure, error};

/// Each pair is an axis of the left operand and one of the right.
pub struct DotAxes {
    pub batch: Vec<[usize; 2]>,
    pub summed: Vec<[usize; 2]>,
}

/// The axes of each tensor in the order of Conv2D: batch, space and channel, or space, input and output.
pub struct ConvolutionAxes {
    pub image: Vec<usize>,
    pub filter: Vec<usize>,
    pub result: Vec<usize>,
}

fn decode<T: Message + Default>(bytes: &[u8]) -> Result<T> {
    T::decode(bytes).map_err(|_| error!("its dimension_numbers are damaged"))
}

fn joined(parts: [&[u64]; 3]) -> Vec<usize> {
    parts.concat().into_iter().map(|axis| axis as usize).collect()
}

macro_rules! convolution_axes {
    ($axes:ident) => {
        ConvolutionAxes {
            image: joined([&[$axes.image_batch], &$axes.image_space, &[$axes.image_channel]]),
            filter: joined([&$axes.filter_space, &[$axes.filter_input], &[$axes.filter_output]]),
            result: joined([&[$axes.result_batch], &$axes.result_space, &[$axes.result_channel]]),
        }
    };
}

impl DotAxes {
    pub fn of(bytes: &[u8]) -> Result<Self> {
        let axes: proto::DotAxes = decode(bytes)?;
        let pairs = |left: &[u64], right: &[u64]| {
            ensure!(left.len() == right.len(), "its dimension_numbers are not in pairs");
            Ok(left.iter().zip(right).map(|(&left, &right)| [left as usize, right as usize]).collect())
        };
        Ok(Self {
            batch: pairs(&axes.left_batch, &axes.right_batch)?,
            summed: pairs(&axes.left_summed, &axes.right_summed)?,
        })
    }
}

impl ConvolutionAxes {
    pub fn of_xla(bytes: &[u8]) -> Result<Self> {
        decode(bytes).map(|axes: proto::XlaConvolutionAxes| convolution_axes!(axes))
    }

    /// Without any, the batch or the output comes first, and then the channel.
    pub fn of_quantized(bytes: &[u8], rank: usize) -> Result<Self> {
        if bytes.is_empty() {
            let image: Vec<usize> = [0].into_iter().chain(2..rank).chain([1]).collect();
            return Ok(Self { filter: (2..rank).chain([1, 0]).collect(), result: image.clone(), image });
        }
        decode(bytes).map(|axes: proto::QuantizedConvolutionAxes| convolution_axes!(axes))
    }
}
