//! Type sets: what an operation may assume of every type that a type parameter stands for.

use std::sync::atomic::Ordering::Relaxed;

use aloop_go_syntax::Direction;
use smallvec::SmallVec;

use super::{Basic, Interface, Store, Term, Type, TypeKind};

pub(crate) type Terms = SmallVec<[Term; 4]>;

impl Interface {
    /// Gives equal type sets one spelling.
    pub(crate) fn normalize(&mut self) {
        if let Some(terms) = &mut self.terms {
            terms.sort_by_key(|term| (term.ty.0, !term.tilde));
            terms.dedup_by_key(|term| term.ty);
        }
    }

    /// Whether it can be the type of a value, and not just a constraint.
    pub fn is_basic(&self) -> bool {
        self.terms.is_none() && !self.comparable
    }
}

impl Term {
    /// Whether every type of `other` is one of this term's.
    pub(crate) fn covers(self, other: Self, store: &Store) -> bool {
        if self.tilde { self.ty == store.underlying(other.ty) } else { self == other }
    }
}

pub(crate) fn intersect(store: &Store, left: Option<Vec<Term>>, right: Option<Vec<Term>>) -> Option<Vec<Term>> {
    let (Some(left), Some(right)) = (&left, &right) else { return left.or(right) };
    let within = |set: &[Term], term: &Term| set.iter().any(|wide| wide.covers(*term, store));
    Some(
        left.iter()
            .filter(|term| within(right, term))
            .chain(right.iter().filter(|term| within(left, term)))
            .copied()
            .collect(),
    )
}

impl Store {
    /// The interface that constrains a type parameter.
    pub fn constraint(&self, ty: Type) -> Option<&Interface> {
        let TypeKind::Param(object) = *self.kind(ty) else { return None };
        self.interface(self.declared_constraint(object)).or(self.interface(Type::ANY))
    }

    /// The interface's terms, less those that `comparable` rules out.
    pub(crate) fn terms(&self, interface: &Interface) -> Option<Terms> {
        let terms = interface.terms.as_ref()?.iter().copied();
        Some(terms.filter(|term| !interface.comparable || self.is_strictly_comparable(term.ty)).collect())
    }

    /// Whether the test holds of the type, or of each specific type of a type parameter that has some.
    pub(crate) fn each_specific(&self, ty: Type, mut test: impl FnMut(Type) -> bool) -> bool {
        let Some(constraint) = self.constraint(ty) else { return test(ty) };
        self.terms(constraint).is_some_and(|terms| !terms.is_empty() && terms.iter().all(|term| test(term.ty)))
    }

    /// Like [`Self::each_specific`], on underlying types.
    pub(crate) fn each_under<'a>(&'a self, ty: Type, mut test: impl FnMut(&'a TypeKind) -> bool) -> bool {
        self.each_specific(ty, |specific| test(self.under(specific)))
    }

    /// Whether all that the type can be is a basic type of these classes.
    #[inline]
    pub fn is_all(&self, ty: Type, classes: u8) -> bool {
        match ty.basic() {
            Some(basic) => basic.is(classes),
            None => self.each_under(ty, |kind| matches!(kind, TypeKind::Basic(basic) if basic.is(classes))),
        }
    }

    /// Like [`Self::is_all`], but false for a type parameter.
    pub(crate) fn is(&self, ty: Type, classes: u8) -> bool {
        self.underlying(ty).basic().is_some_and(|basic| basic.is(classes))
    }

    /// The underlying type that everything in the type set has. Channels may differ by being bidirectional.
    #[inline]
    pub fn core(&self, ty: Type) -> Option<Type> {
        if self.is_param(ty) { self.common(ty, |ty| ty) } else { Some(self.underlying(ty)) }
    }

    pub(crate) fn core_kind(&self, ty: Type) -> &TypeKind {
        self.kind(self.core(ty).unwrap_or(Type::UNIT))
    }

    /// Like [`Self::core`], but strings count as byte slices.
    pub(crate) fn core_of_bytes(&self, ty: Type) -> Option<Type> {
        self.common(ty, |ty| if self.is(ty, Basic::STRING) { self.slice(Type::UINT8) } else { ty })
    }

    fn common(&self, ty: Type, view: impl Fn(Type) -> Type) -> Option<Type> {
        let mut common = None;
        let agree = self.each_specific(ty, |specific| {
            let next = view(self.underlying(specific));
            common = common.map_or(Some(next), |common| self.meet(common, next));
            common.is_some()
        });
        common.filter(|_| agree)
    }

    /// The type that stands for both of two underlying types.
    pub(crate) fn meet(&self, one: Type, other: Type) -> Option<Type> {
        match (self.kind(one), self.kind(other)) {
            _ if one == other => Some(one),
            (TypeKind::Chan { direction, element }, TypeKind::Chan { direction: second, element: same })
                if element == same =>
            {
                (*direction == Direction::Both).then_some(other).or((*second == Direction::Both).then_some(one))
            }
            _ => None,
        }
    }

    pub fn has_nil(&self, ty: Type) -> bool {
        use TypeKind::*;
        self.each_under(ty, |kind| {
            matches!(
                kind,
                Pointer(_)
                    | Slice(_)
                    | Map { .. }
                    | Chan { .. }
                    | Func(_)
                    | Interface(_)
                    | Basic(super::Basic::UnsafePointer)
            )
        })
    }

    /// Whether `==` is allowed.
    pub fn is_comparable(&self, ty: Type) -> bool {
        self.comparability(ty) >= MAY_PANIC
    }

    /// Whether `==` is allowed and cannot panic.
    pub fn is_strictly_comparable(&self, ty: Type) -> bool {
        self.comparability(ty) == STRICT
    }

    fn comparability(&self, ty: Type) -> u8 {
        let cache = &self.data(ty).comparable;
        if let known @ NEVER.. = cache.load(Relaxed) {
            return known;
        }
        let result = match self.under(ty) {
            TypeKind::Basic(Basic::Invalid) => return STRICT,
            TypeKind::Basic(Basic::UntypedNil) | TypeKind::Slice(_) | TypeKind::Map { .. } | TypeKind::Func(_) => NEVER,
            TypeKind::Interface(_) => MAY_PANIC,
            TypeKind::Array { element, .. } => self.comparability(*element),
            TypeKind::Struct(fields) => fields.iter().map(|field| self.comparability(field.ty)).min().unwrap_or(STRICT),
            TypeKind::Param(_) => {
                // A constraint may mention its own parameter. Only the thread that declares it gets here first.
                cache.store(STRICT, Relaxed);
                if self.constraint(ty).is_some_and(|set| self.is_comparable_set(set)) { STRICT } else { NEVER }
            }
            _ => STRICT,
        };
        cache.store(result, Relaxed);
        result
    }

    pub(crate) fn is_comparable_set(&self, set: &Interface) -> bool {
        let are_comparable =
            |terms: Terms| !terms.is_empty() && terms.iter().all(|term| self.is_strictly_comparable(term.ty));
        self.terms(set).map_or(set.comparable, are_comparable)
    }
}

const NEVER: u8 = 1;
const MAY_PANIC: u8 = 2;
const STRICT: u8 = 3;
