//! The table in `signatures.txt`: what each of TensorFlow's ops takes and gives.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::ir::{Attr, INITIAL_VALUE, Module, Op, Type, Value};
use crate::{DType, Result, ensure, error};

/// The most results that an attribute may ask for.
const MAX_COUNT: i64 = 1 << 20;

#[derive(Clone)]
pub(crate) struct Signature {
    operands: Vec<Slot>,
    results: Vec<Slot>,
    defaults: Vec<(&'static str, &'static str)>,
}

/// One operand or result, or a run of them.
#[derive(Clone, Copy)]
struct Slot {
    name: &'static str,
    is_ref: bool,
    /// The attribute that counts them. It is empty where `ty` lists them.
    count: Option<&'static str>,
    ty: &'static str,
}

static TABLE: LazyLock<FxHashMap<&str, Signature>> = LazyLock::new(|| {
    let slot = |word: &'static str| {
        let (name, ty) = word.split_once('=').unwrap_or(("", word));
        let (is_ref, ty) = (ty.starts_with('&'), ty.trim_start_matches('&'));
        let (count, ty) = ty.split_once('*').map_or((None, ty), |(count, ty)| (Some(count), ty));
        Slot { name, is_ref, count, ty }
    };
    let mut table = FxHashMap::default();
    for line in include_str!("signatures.txt").lines().filter(|line| !line.starts_with('#')) {
        let (names, rest) = line.split_once(':').expect("a row has a colon");
        let (operands, rest) = rest.split_once("->").expect("a row has an arrow");
        let (results, defaults) = rest.split_once(';').unwrap_or((rest, ""));
        let signature = Signature {
            operands: operands.split_whitespace().map(slot).collect(),
            results: results.split_whitespace().map(slot).collect(),
            defaults: defaults.split_whitespace().filter_map(|word| word.split_once('=')).collect(),
        };
        table.extend(names.split(' ').map(|name| (name, signature.clone())));
    }
    table
});

pub(crate) fn signature(kind: &str) -> Option<&'static Signature> {
    TABLE.get(kind.strip_prefix("tf.")?)
}

/// Whether running the op, leaving its regions and callee aside, may do more than give its results.
pub fn has_effects(op: &Op) -> bool {
    let touches_state = |signature: &Signature| {
        signature.operands.iter().any(|slot| slot.is_ref || slot.ty == "resource") && !op.kind.starts_with("tf.Ref")
    };
    match op.short_kind() {
        "NoOp" | "ControlTrigger" | "TPUReplicateMetadata" => false,
        "Assert" => true,
        "VarHandleOp" => op.attrs.contains_key(INITIAL_VALUE),
        _ => signature(&op.kind).map_or(op.results.is_empty() && op.regions.is_empty(), touches_state),
    }
}

impl Signature {
    /// Each result's name, its index under that name, and its type, as far as the attributes tell it.
    pub fn results(&self, op: &Op) -> Result<Vec<(&'static str, usize, Type)>> {
        let mut results = Vec::new();
        let type_in = |attr: &Attr| if let Attr::Type(ty) = attr { ty.clone() } else { Type::default() };
        for slot in &self.results {
            let default = self.defaults.iter().find(|it| it.0 == slot.ty).map_or(slot.ty, |it| it.1);
            let ty = op.attrs.get(slot.ty).map(type_in).or(DType::from_name(default).map(Type::of)).unwrap_or_default();
            let types = match slot.count {
                Some("") => op.list(slot.ty)?.iter().map(type_in).collect(),
                Some(name) => {
                    let count = op.int(name, None)?;
                    ensure!((0..=MAX_COUNT).contains(&count), "the attribute {name} is {count}");
                    vec![ty; count as usize]
                }
                None => vec![Type { is_ref: slot.is_ref, ..ty }],
            };
            results.extend(types.into_iter().enumerate().map(|(index, ty)| (slot.name, index, ty)));
        }
        Ok(results)
    }

    /// Adds the attributes that MLIR leaves to the types of the operands and results.
    pub fn derive_attributes(&self, op: &mut Op, module: &Module) -> Result<()> {
        for (slots, values) in [(&self.operands, op.operands.clone()), (&self.results, op.results.clone())] {
            let runs = slots.iter().filter(|slot| slot.count.is_some()).count();
            let spare = values.len().checked_sub(slots.len() - runs).filter(|&spare| runs > 0 || spare == 0);
            let spare = spare.ok_or_else(|| error!("it has the wrong number of operands or results"))?;
            let mut rest = &values[..];
            for slot in slots {
                let (own, later) = rest.split_at(if slot.count.is_some() { spare / runs } else { 1 });
                rest = later;
                let type_of = |value: &Value| module.ty(*value).dtype.map(|dtype| Attr::Type(Type::of(dtype)));
                let types: Option<Vec<Attr>> = own.iter().map(type_of).collect();
                let ty = if slot.count == Some("") { types.map(Attr::List) } else { own.first().and_then(type_of) };
                if let Some(ty) = ty.filter(|_| DType::from_name(slot.ty).is_none()) {
                    op.attrs.entry(slot.ty.into()).or_insert(ty);
                }
                if let Some(name) = slot.count.filter(|name| !name.is_empty()) {
                    op.attrs.entry(name.into()).or_insert(Attr::Int(own.len() as i64));
                }
            }
        }
        Ok(())
    }
}
