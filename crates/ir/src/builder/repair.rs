//! Restores SSA form after code has been duplicated.

use super::{Builder, Variable};
use crate::analysis::Cfg;
use crate::{Function, Table, Value};

/// A value and its copies act as one variable: a use of any of them gets whichever was computed last. So a pass
/// duplicates instructions without renaming anything, changes edges as it likes, and then calls [`Repair::run`].
#[derive(Debug, Default)]
pub struct Repair {
    builder: Builder,
    variables: Table<Value, Option<Variable>>,
}

impl Repair {
    pub fn note_copy(&mut self, func: &Function, original: Value, copy: Value) {
        self.variables.resize(func.value_count(), None);
        let variable = *self.variables[original].get_or_insert_with(|| self.builder.variable(func.ty(original)));
        self.variables[copy] = Some(variable);
    }

    /// Adds parameters where copies meet, and renames the uses. `cfg` is that of the changed function.
    pub fn run(&mut self, func: &mut Function, cfg: &Cfg) {
        if self.variables.is_empty() {
            return;
        }
        let Self { builder, variables } = self;
        variables.resize(func.value_count(), None);
        std::mem::swap(func, &mut builder.func);
        builder.variables.events_of_block.refill(builder.func.blocks.len(), 0..0);
        for &block in cfg.order() {
            let mut data = std::mem::take(&mut builder.func[block]);
            let first_event = builder.variables.events.len() as u32;
            builder.current = Some(block);
            for &value in data.params.iter().chain(&data.insts) {
                for index in 0..builder.func.operands(value).len() {
                    if let Some(variable) = variables[builder.func.operands(value)[index]] {
                        builder.func.operands_mut(value)[index] = builder.get(variable);
                    }
                }
                variables[value].into_iter().for_each(|variable| builder.set(variable, value));
            }
            for arg in data.edges.iter_mut().flat_map(|edge| &mut edge.args) {
                *arg = variables[*arg].map_or(*arg, |variable| builder.get(variable));
            }
            builder.func[block] = data;
            builder.variables.events_of_block[block] = first_event..builder.variables.events.len() as u32;
        }
        if builder.variables.data.values().iter().any(|variable| variable.crosses_blocks) {
            builder.construction.run(&mut builder.func, &builder.variables);
        }
        std::mem::swap(func, &mut builder.func);
        builder.variables.data.clear();
        builder.variables.events.clear();
        variables.clear();
    }
}
