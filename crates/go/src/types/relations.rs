//! Which types implement, satisfy, can be assigned to and can be converted to which.

use aloop_go_syntax::Direction;
use rustc_hash::FxHashMap;

use super::{Basic, Interface, Lookup, Member, Selected, Store, Term, Type, TypeKind};

/// Why a type does not implement an interface.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Mismatch {
    Missing(Member),
    Ambiguous(Member),
    NotMethod(Member),
    PointerReceiver(Member),
    WrongType { member: Member, have: Type, want: Type },
    NotComparable,
    NotInSet,
}

impl Store {
    pub fn implements(&self, ty: Type, interface: Type) -> bool {
        self.interface(interface).is_some_and(|interface| self.satisfies(ty, interface, false).is_ok())
    }

    /// With `leniently`, a type whose comparison may panic counts as comparable, as it does for a type argument.
    pub(crate) fn satisfies(&self, ty: Type, wanted: &Interface, leniently: bool) -> Result<(), Mismatch> {
        if self.underlying(self.strip_pointer(ty).0) == Type::INVALID {
            return Ok(());
        }
        let own_set = self.interface(ty).or(self.constraint(ty));
        let own_terms = own_set.and_then(|set| self.terms(set));
        if own_terms.as_ref().is_some_and(|terms| terms.is_empty()) {
            return Ok(());
        }
        self.has_methods(ty, wanted, |have, want| have == want)?;
        if let Some(terms) = &wanted.terms {
            let admitted = |own: &Term| terms.iter().any(|term| term.covers(*own, self) || self.has_invalid(term.ty));
            let within = match own_set {
                Some(_) => own_terms.is_some_and(|own| own.iter().all(admitted)),
                None => admitted(&Term { tilde: false, ty }),
            };
            if !within {
                return Err(Mismatch::NotInSet);
            }
        }
        let comparable = || match own_set {
            _ if leniently && wanted.terms.is_none() => self.is_comparable(ty),
            Some(set) => self.is_comparable_set(set),
            None => self.is_strictly_comparable(ty),
        };
        if wanted.comparable && !comparable() { Err(Mismatch::NotComparable) } else { Ok(()) }
    }

    pub(crate) fn has_methods(
        &self,
        ty: Type,
        wanted: &Interface,
        mut same: impl FnMut(Type, Type) -> bool,
    ) -> Result<(), Mismatch> {
        for &(member, want) in &wanted.methods {
            let selection = match self.lookup(ty, member) {
                Lookup::Found(selection) => selection,
                Lookup::Ambiguous => return Err(Mismatch::Ambiguous(member)),
                Lookup::Missing => return Err(Mismatch::Missing(member)),
                Lookup::Unknown => continue,
            };
            let have = self.selected_type(&selection);
            match selection.selected {
                Selected::Field(_) => return Err(Mismatch::NotMethod(member)),
                _ if !selection.is_in_method_set() => return Err(Mismatch::PointerReceiver(member)),
                _ if have == Type::INVALID || same(have, want) => {}
                _ => return Err(Mismatch::WrongType { member, have, want }),
            }
        }
        Ok(())
    }

    /// Assignability of a typed value.
    pub fn is_assignable(&self, from: Type, to: Type) -> bool {
        if from == to {
            return true;
        }
        let (from_under, to_under) = (self.underlying(from), self.underlying(to));
        if from_under == Type::INVALID || to_under == Type::INVALID {
            return true;
        }
        let either_is_literal = !self.has_name(from) || !self.has_name(to);
        match (self.kind(from_under), self.kind(to_under)) {
            _ if from_under == to_under && either_is_literal => true,
            (_, TypeKind::Interface(interface))
                if to_under == Type::ANY || self.satisfies(from, interface, false).is_ok() =>
            {
                true
            }
            (TypeKind::Chan { direction: Direction::Both, element }, TypeKind::Chan { element: other, .. }) => {
                element == other && either_is_literal
            }
            (_, TypeKind::Param(_)) => either_is_literal && self.each_specific(to, |to| self.is_assignable(from, to)),
            (TypeKind::Param(_), _) => {
                either_is_literal && self.each_specific(from, |from| self.is_assignable(from, to))
            }
            _ => false,
        }
    }

    /// Convertibility of a typed value that is not constant.
    pub fn is_convertible(&self, from: Type, to: Type) -> bool {
        self.is_assignable(from, to)
            || self.each_specific(from, |from| self.each_specific(to, |to| self.converts_directly(from, to)))
    }

    fn converts_directly(&self, from: Type, to: Type) -> bool {
        let (from_under, to_under) = (self.underlying(from), self.underlying(to));
        let is_text = |kind: &TypeKind| matches!(kind, TypeKind::Slice(element) if matches!(self.underlying(*element), Type::UINT8 | Type::INT32));
        let is_address = |kind: &TypeKind| matches!(kind, TypeKind::Pointer(_) | TypeKind::Basic(Basic::Uintptr));
        let same_but_for_tags = |one: Type, other: Type| {
            let mut done = FxHashMap::default();
            one == other || self.without_tags(one, &mut done) == self.without_tags(other, &mut done)
        };
        let allowed = match (self.kind(from_under), self.kind(to_under)) {
            _ if from_under == to_under => true,
            (TypeKind::Basic(Basic::UnsafePointer), other) | (other, TypeKind::Basic(Basic::UnsafePointer))
                if is_address(other) =>
            {
                true
            }
            (TypeKind::Basic(from), TypeKind::Basic(to)) => {
                let both = |classes| from.is(classes) && to.is(classes);
                return both(Basic::INTEGER | Basic::FLOAT)
                    || both(Basic::COMPLEX)
                    || from.is(Basic::INTEGER) && to.is(Basic::STRING);
            }
            (TypeKind::Basic(Basic::String), other) | (other, TypeKind::Basic(Basic::String)) => is_text(other),
            (TypeKind::Slice(element), TypeKind::Array { element: other, .. }) => element == other,
            (TypeKind::Slice(element), TypeKind::Pointer(to)) => {
                matches!(self.under(*to), TypeKind::Array { element: other, .. } if element == other)
            }
            (TypeKind::Pointer(one), TypeKind::Pointer(other)) if from == from_under && to == to_under => {
                same_but_for_tags(self.underlying(*one), self.underlying(*other))
            }
            _ => false,
        };
        allowed || self.is_assignable(from, to) || same_but_for_tags(from_under, to_under)
    }
}
