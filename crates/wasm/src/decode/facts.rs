//! What holds for a whole module, and makes its calls cheaper.

use std::cmp::Reverse;

use aloop_ir::{Symbol, TrapCode};
use rustc_hash::FxHashMap;

use super::survey::{Role, Survey};
use crate::info::{ConstStep, DispatchTable, Item, ModuleInfo};
use crate::types::{TypeId, TypeRegistry};

/// The most elements that the frozen tables of a module have together.
const MAX_FROZEN_ELEMENTS: u64 = 1 << 20;

/// The most elements that the dispatch tables of a module have together. Each instance writes a word for each.
const MAX_DISPATCH_ELEMENTS: usize = 1 << 18;

/// The elements of a table that never changes and holds only nulls and the module's own functions.
pub(crate) type FrozenTable = Vec<Option<Symbol>>;

pub(crate) struct Facts {
    /// For each type, the index of the first that is equivalent to it.
    pub type_classes: Vec<TypeId>,
    pub frozen_tables: Vec<Option<FrozenTable>>,
    /// The index of the dispatch table for a frozen table and a type class.
    pub dispatch_tables: FxHashMap<(u32, TypeId), usize>,
    /// The type and the trap of each function that follows the module's own.
    pub dispatch_traps: Vec<(TypeId, TrapCode)>,
    /// Whether a tail call may enter another instance, so that any call may return with another context.
    pub tail_calls_leave: bool,
    /// The role of each defined function.
    pub roles: Vec<Role>,
}

impl Facts {
    /// Also adds the dispatch tables to `info`.
    pub(super) fn new(info: &mut ModuleInfo, survey: Survey) -> Self {
        let frozen_tables = frozen_tables(info, &survey);
        let tail_calls_leave = survey.tail_calls_references
            || survey.first_tail_callee.is_some_and(|function| function < info.imported.functions)
            || survey.tail_called_tables.iter().any(|&table| frozen_tables[table as usize].is_none());
        let mut facts = Self {
            type_classes: type_classes(info),
            frozen_tables,
            dispatch_tables: FxHashMap::default(),
            dispatch_traps: Vec::new(),
            tail_calls_leave,
            roles: survey.roles.get(info.imported.functions as usize..).unwrap_or_default().to_vec(),
        };
        facts.add_dispatch_tables(info, &survey);
        facts
    }

    /// Whether a defined function can be called with the type `ty`.
    pub(crate) fn has_type(&self, info: &ModuleInfo, function: Symbol, ty: TypeId) -> bool {
        let own = info.functions[(info.imported.functions + function.0) as usize];
        self.type_classes[own as usize] == self.type_classes[ty as usize]
    }

    /// Spends the budget on the types with the most calls.
    fn add_dispatch_tables(&mut self, info: &mut ModuleInfo, survey: &Survey) {
        let mut wanted: Vec<_> = survey.indirect_calls.iter().map(|(&key, &count)| (Reverse(count), key)).collect();
        wanted.sort_unstable();
        let mut budget = MAX_DISPATCH_ELEMENTS;
        for (_, (table, ty)) in wanted {
            let key = (table, self.type_classes[ty as usize]);
            let Some(elements) = &self.frozen_tables[table as usize] else { continue };
            if elements.len() > budget || self.dispatch_tables.contains_key(&key) {
                continue;
            }
            budget -= elements.len();
            let null_trap = info.defined_functions() + self.dispatch_traps.len() as u32;
            self.dispatch_traps.extend([(ty, TrapCode::NullFunction), (ty, TrapCode::SignatureMismatch)]);
            let target = |element: &Option<Symbol>| match *element {
                None => null_trap,
                Some(function) if self.has_type(info, function, ty) => function.0,
                Some(_) => null_trap + 1,
            };
            let targets = elements.iter().map(target).collect();
            self.dispatch_tables.insert(key, info.dispatch_tables.len());
            info.dispatch_tables.push(DispatchTable { targets });
        }
    }
}

fn type_classes(info: &ModuleInfo) -> Vec<TypeId> {
    let (ids, mut firsts) = (TypeRegistry::default().register(&info.types, &info.type_groups), FxHashMap::default());
    ids.into_iter().zip(0..).map(|(id, index)| *firsts.entry(id).or_insert(index)).collect()
}

fn frozen_tables(info: &ModuleInfo, survey: &Survey) -> Vec<Option<FrozenTable>> {
    // Through an imported table, functions can escape an instantiation that fails before its own tables are filled.
    if info.imported.tables > 0 {
        return vec![None; info.tables.len()];
    }
    let element = |steps: &[ConstStep]| match *steps {
        [ConstStep::Scalar(0)] => Some(None),
        [ConstStep::Function(index)] => index.checked_sub(info.imported.functions).map(|it| Some(Symbol(it))),
        _ => None,
    };
    let mut budget = MAX_FROZEN_ELEMENTS;
    let initial = |index: usize| {
        let size = info.tables[index].bounds.min;
        let value =
            element(&info.table_values[index].0).filter(|_| !survey.changed_tables.contains(&(index as u32)))?;
        budget = budget.checked_sub(size)?;
        Some(vec![value; size as usize])
    };
    let mut tables: Vec<Option<FrozenTable>> = (0..info.tables.len()).map(initial).collect();
    for (_, item) in &info.exports {
        if let Item::Table(index) = *item {
            tables[index as usize] = None;
        }
    }
    for segment in &info.elements {
        let Some(placement) = &segment.active else { continue };
        let table = &mut tables[placement.target as usize];
        *table = table.take().and_then(|mut elements| {
            let start = placement.offset.known()? as usize;
            for (slot, item) in
                elements.get_mut(start..)?.get_mut(..segment.items.len())?.iter_mut().zip(&segment.items)
            {
                *slot = element(&item.0)?;
            }
            Some(elements)
        });
    }
    tables
}
