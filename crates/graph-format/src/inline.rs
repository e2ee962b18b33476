//! Replaces calls by the bodies of their functions.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::ir::{Function, MAX_NESTING, Module, Op, Region, Value};
use crate::{Result, ensure, error};

/// The most ops that inlining may make.
const MAX_OPS: usize = 1 << 22;

struct Inliner<'a> {
    module: &'a mut Module,
    functions: &'a BTreeMap<String, Function>,
    ops: usize,
}

/// Gives the region without calls, and leaves the module without functions.
pub(crate) fn calls(module: &mut Module, entry: &Region) -> Result<Region> {
    let functions = std::mem::take(&mut module.functions);
    Inliner { module, functions: &functions, ops: 0 }.region(entry.clone(), 0)
}

impl Inliner<'_> {
    fn region(&mut self, mut region: Region, depth: usize) -> Result<Region> {
        ensure!(depth <= MAX_NESTING, "calls and regions nest over {MAX_NESTING} deep, or a function calls itself");
        let mut results = FxHashMap::<Value, Value>::default();
        for mut op in std::mem::take(&mut region.ops) {
            self.ops += 1;
            ensure!(self.ops <= MAX_OPS, "the model would have over {MAX_OPS} ops");
            op.replace_uses(&|value| *results.get(&value).unwrap_or(&value));
            if let Some(name) = op.callee() {
                let body = self.body(&op, name).map_err(|error| op.blame(error))?;
                let body = self.region(body, depth + 1)?;
                region.ops.extend(body.ops);
                results.extend(op.results.into_iter().zip(body.yields));
                continue;
            }
            op.regions = op.regions.into_iter().map(|inner| self.region(inner, depth + 1)).collect::<Result<_>>()?;
            region.ops.push(op);
        }
        region.yields.iter_mut().for_each(|value| *value = *results.get(value).unwrap_or(value));
        Ok(region)
    }

    /// A copy of the function's body that uses the call's operands.
    fn body(&mut self, call: &Op, name: &str) -> Result<Region> {
        let body = &self.functions.get(name).ok_or_else(|| error!("the function {name:?} has no body"))?.body;
        let fits = body.params.len() == call.operands.len() && body.yields.len() == call.results.len();
        ensure!(fits, "its operands or results do not match the function {name:?}");
        let mut renamed = body.params.iter().copied().zip(call.operands.iter().copied()).collect();
        Ok(self.module.copy_region(&Region { params: Vec::new(), ..body.clone() }, &mut renamed))
    }
}
