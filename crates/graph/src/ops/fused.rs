//! The ops that TensorFlow's optimizer leaves in a frozen graph: a product or a convolution, and what follows it.

use aloop_graph_format::ir::{Attr, Attrs};
use aloop_graph_format::{Result, bail};

use super::Rule::Through;
use super::{Call, Rules, values};
use crate::lower::Lowerer;
use crate::lower::value::Value;

pub(super) const RULES: Rules = &[("_FusedMatMul _FusedConv2D _FusedDepthwiseConv2dNative", Through(fused))];

fn fused(lowerer: &mut Lowerer, call: &Call) -> Result<Vec<Value>> {
    let mut attrs: Attrs = call.op.attrs.clone();
    attrs.insert("alpha".into(), Attr::Float(call.op.float("leakyrelu_alpha", 0.2)?));
    attrs.insert("is_training".into(), Attr::Bool(false));
    let (first, mut next) = (call.name().trim_start_matches("_Fused"), 2);
    let mut result = call.apply(lowerer, first, attrs.clone(), &call.tensors(0..2)?)?;
    for step in call.op.list("fused_ops")? {
        let (kind, others) = match step.as_text() {
            Some(kind @ ("Relu" | "Relu6" | "Elu" | "LeakyRelu" | "Tanh" | "Sigmoid")) => (kind, 0),
            Some(kind @ ("BiasAdd" | "Add")) => (kind, 1),
            Some(kind @ "FusedBatchNorm") => (kind, 4),
            _ => bail!("the fused op {step} is not supported"),
        };
        result =
            call.apply(lowerer, kind, attrs.clone(), &[vec![result], call.tensors(next..next + others)?].concat())?;
        next += others;
    }
    Ok(values([result]))
}
