//! Solves equations between types that hold unknowns, by the specification's rules of unification.

use rustc_hash::FxHashSet;

use aloop_go_syntax::Direction;

use crate::types::{Interface, Store, Type, TypeKind};

/// How alike two types must be.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Likeness {
    Exact,
    /// Loose at the top, and exact in the parts.
    Assignable,
    Loose,
}

pub(super) struct Solver<'a> {
    store: &'a Store,
    /// What each unknown stands for. That may be another unknown, or hold some.
    solutions: Vec<Option<Type>>,
    /// Whether an interface unifies with a type that has its methods, as it does since Go 1.21.
    by_methods: bool,
    /// The equations met since the outermost began. They count as true, which ends cycles and spares repeats.
    assumed: FxHashSet<(Type, Type, Likeness)>,
    depth: u32,
}

/// Constraints and methods can unfold a type without end.
const MAX_DEPTH: u32 = aloop_go_syntax::MAX_DEPTH;

impl<'a> Solver<'a> {
    pub fn new(store: &'a Store, by_methods: bool) -> Self {
        Self { store, solutions: Vec::new(), by_methods, assumed: FxHashSet::default(), depth: 0 }
    }

    pub fn fresh(&mut self, solution: Option<Type>) -> Type {
        self.solutions.push(solution);
        self.store.intern(TypeKind::Unknown(self.solutions.len() as u32 - 1))
    }

    /// The last of a chain of unknowns that stand for each other.
    fn slot(&self, ty: Type) -> Option<usize> {
        let TypeKind::Unknown(index) = *self.store.kind(ty) else { return None };
        self.solutions[index as usize].and_then(|next| self.slot(next)).or(Some(index as usize))
    }

    pub fn solution(&self, unknown: Type) -> Option<Type> {
        self.solutions[self.slot(unknown)?]
    }

    pub fn solved_count(&self) -> usize {
        self.solutions.iter().flatten().count()
    }

    /// The type with the solutions put in. It still has unknowns if one is unsolved or holds itself.
    pub fn apply(&self, mut ty: Type) -> Type {
        for _ in 0..self.solutions.len() {
            if !self.store.has_unknown(ty) {
                break;
            }
            ty = self.store.replace(ty, &|leaf| self.solution(leaf));
        }
        ty
    }

    pub fn unify(&mut self, x: Type, y: Type, likeness: Likeness) -> bool {
        if x == y {
            return true;
        }
        if self.depth > 4 && !self.assumed.insert((x, y, likeness)) {
            return true;
        }
        self.depth += 1;
        let holds = self.depth < MAX_DEPTH
            && match (self.slot(x), self.slot(y)) {
                (None, None) => self.unify_known(x, y, likeness),
                (Some(slot), None) => self.bind(slot, y, likeness),
                (None, Some(slot)) => self.bind(slot, x, likeness),
                (Some(left), Some(right)) => match (self.solutions[left], self.solutions[right]) {
                    _ if left == right => true,
                    (Some(x), Some(y)) => self.unify(x, y, likeness),
                    (None, _) => self.solutions[left].replace(y).is_none(),
                    (_, None) => self.solutions[right].replace(x).is_none(),
                },
            };
        self.depth -= 1;
        if self.depth == 0 {
            self.assumed.clear();
        }
        holds
    }

    fn bind(&mut self, slot: usize, ty: Type, likeness: Likeness) -> bool {
        let store = self.store;
        let known = *self.solutions[slot].get_or_insert(ty);
        if !self.unify(known, ty, likeness) {
            return false;
        }
        let is_defined = |ty| matches!(store.kind(ty), TypeKind::Named { .. });
        match (store.interface(known), store.interface(ty)) {
            (Some(_), Some(_)) if is_defined(known) && is_defined(ty) => return self.unify(known, ty, Likeness::Exact),
            (Some(one), Some(other)) if one.methods.len() != other.methods.len() => return false,
            (Some(_), None) | (None, Some(_)) => return false,
            _ => {}
        }
        // Of two types that are alike, the one that both can be assigned to wins, whatever their order.
        let is_directed = matches!(store.under(ty), TypeKind::Chan { direction, .. } if *direction != Direction::Both);
        if likeness != Likeness::Exact && !is_defined(known) && (is_defined(ty) || is_directed) {
            self.solutions[slot] = Some(ty);
        }
        true
    }

    fn unify_known(&mut self, x: Type, y: Type, likeness: Likeness) -> bool {
        let store = self.store;
        if likeness != Likeness::Exact {
            match (store.interface(x), store.interface(y)) {
                _ if !self.by_methods => {}
                (Some(one), Some(other)) => {
                    let (small, large) = if one.methods.len() <= other.methods.len() { (one, y) } else { (other, x) };
                    return one.comparable == other.comparable
                        && one.terms == other.terms
                        && self.has_methods(large, small);
                }
                (Some(interface), None) => return self.has_methods(y, interface),
                (None, Some(interface)) => return self.has_methods(x, interface),
                (None, None) => {}
            }
            let is_literal = |ty: Type| !store.has_name(ty) || ty.basic().is_some();
            match (store.kind(x), store.kind(y)) {
                (TypeKind::Named { .. }, _) if is_literal(y) => return self.unify(store.underlying(x), y, likeness),
                (_, TypeKind::Named { .. }) if is_literal(x) => return self.unify(x, store.underlying(y), likeness),
                _ => {}
            }
        }
        let parts = if likeness == Likeness::Loose { likeness } else { Likeness::Exact };
        use TypeKind::*;
        match (store.kind(x), store.kind(y)) {
            (Param(_), _) if let Some(core) = store.core(x) => self.unify(core, y, Likeness::Assignable),
            (_, Param(_)) if let Some(core) = store.core(y) => self.unify(x, core, Likeness::Assignable),
            (Pointer(x), Pointer(y)) | (Slice(x), Slice(y)) => self.unify(*x, *y, parts),
            (Array { len, element: x }, Array { len: same, element: y }) => len == same && self.unify(*x, *y, parts),
            (Map { key, value }, Map { key: other_key, value: other }) => {
                self.unify(*key, *other_key, parts) && self.unify(*value, *other, parts)
            }
            (Chan { direction, element: x }, Chan { direction: same, element: y }) => {
                (likeness != Likeness::Exact || direction == same) && self.unify(*x, *y, parts)
            }
            (Func(x), Func(y)) => {
                x.variadic == y.variadic
                    && self.unify(x.params, y.params, parts)
                    && self.unify(x.results, y.results, parts)
            }
            (Tuple(x), Tuple(y)) => x.len() == y.len() && x.iter().zip(y).all(|(&x, &y)| self.unify(x, y, likeness)),
            (Named { object, args: x }, Named { object: same, args: y }) => {
                object == same && self.unify(*x, *y, likeness)
            }
            (Struct(x), Struct(y)) => {
                x.len() == y.len()
                    && x.iter().zip(y).all(|(x, y)| {
                        (x.member, x.embedded, &x.tag) == (y.member, y.embedded, &y.tag)
                            && self.unify(x.ty, y.ty, parts)
                    })
            }
            (Interface(one), Interface(other)) => {
                (one.methods.len(), one.comparable, &one.terms) == (other.methods.len(), other.comparable, &other.terms)
                    && self.has_methods(x, other)
            }
            _ => false,
        }
    }

    pub fn has_methods(&mut self, ty: Type, interface: &Interface) -> bool {
        self.store.has_methods(ty, interface, |have, want| self.unify(have, want, Likeness::Exact)).is_ok()
    }
}
