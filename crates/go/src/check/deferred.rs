//! Checks on types that must wait until those types, their constraints and their methods are all resolved.

use aloop_go_syntax::Node;

use super::Checker;
use crate::types::{Mismatch, Type, TypeKind};

#[derive(Clone, Copy)]
pub(super) enum Check {
    /// It can be the type of a value.
    ValueType(Type),
    MapKey(Type),
    EmbeddedField(Type),
    /// The tuple `args` meets the constraint of the parameter at `index`.
    TypeArgument {
        params: Type,
        args: Type,
        index: usize,
    },
    /// An assignment that was accepted while the signatures of some methods were unknown.
    Implements {
        ty: Type,
        interface: Type,
    },
}

impl Checker<'_> {
    #[inline]
    pub(super) fn defer(&mut self, node: Node, check: Check) {
        if self.early {
            self.deferred.push((self.place.file, node, check));
        } else if let Some(message) = self.violation(check) {
            self.error(node, message);
        }
    }

    pub(super) fn run_deferred(&mut self) {
        self.early = false;
        for (file, node, check) in std::mem::take(&mut self.deferred) {
            self.in_file(file, |checker| checker.defer(node, check));
        }
    }

    fn violation(&self, check: Check) -> Option<String> {
        let store = self.store;
        match check {
            Check::ValueType(ty) => {
                let interface = store.interface(ty).filter(|interface| !interface.is_basic())?;
                let why =
                    if interface.terms.is_some() { "contains type constraints" } else { "is or embeds comparable" };
                Some(format!("cannot use type {} outside a type constraint: interface {why}", self.show(ty)))
            }
            Check::MapKey(ty) => (!store.is_comparable(ty)).then(|| {
                let why = if store.is_param(ty) { " (missing comparable constraint)" } else { "" };
                format!("invalid map key type {}{why}", self.show(ty))
            }),
            Check::EmbeddedField(ty) => {
                let (base, is_pointer) = store.strip_pointer(ty);
                let what = match store.under(base) {
                    TypeKind::Pointer(_) => "a pointer",
                    TypeKind::Interface(_) if is_pointer => "a pointer to an interface",
                    TypeKind::Param(_) => "a type parameter or a pointer to one",
                    _ if store.underlying(base) == Type::UNSAFE_POINTER => "unsafe.Pointer",
                    _ => return None,
                };
                Some(format!("embedded field type cannot be {what}"))
            }
            Check::TypeArgument { params, args, index } => {
                let (TypeKind::Param(param), arg) = (store.kind(store.list(params)[index]), store.list(args)[index])
                else {
                    return None;
                };
                let constraint = store.substitute(store.declared_constraint(*param), params, args);
                let mismatch = store.satisfies(arg, store.interface(constraint)?, self.allows(20)).err()?;
                Some(format!(
                    "{} does not satisfy {} ({})",
                    self.show(arg),
                    self.show(constraint),
                    self.explain(arg, mismatch)
                ))
            }
            Check::Implements { ty, interface } => self.why_not_implemented(ty, interface),
        }
    }

    pub(super) fn why_not_implemented(&self, ty: Type, interface: Type) -> Option<String> {
        let mismatch = self.store.satisfies(ty, self.store.interface(interface)?, false).err()?;
        Some(format!("{} does not implement {} ({})", self.show(ty), self.show(interface), self.explain(ty, mismatch)))
    }

    pub(super) fn explain(&self, ty: Type, mismatch: Mismatch) -> String {
        let (base, is_pointer) = self.store.strip_pointer(ty);
        match mismatch {
            Mismatch::Missing(_) if is_pointer && self.store.is_interface(base) => {
                "it is a pointer to an interface, not an interface".into()
            }
            Mismatch::Missing(member) => format!("missing method {}", member.name),
            Mismatch::Ambiguous(member) => format!("ambiguous selector {}", member.name),
            Mismatch::NotMethod(member) => format!("{} is a field, not a method", member.name),
            Mismatch::PointerReceiver(member) => format!("method {} has pointer receiver", member.name),
            Mismatch::WrongType { member, have, want } => {
                format!("wrong type for method {}: have {}, want {}", member.name, self.show(have), self.show(want))
            }
            Mismatch::NotComparable => "it is not comparable".into(),
            Mismatch::NotInSet => "it is not in the type set".into(),
        }
    }
}
