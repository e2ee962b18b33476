//! Types as messages show them.

use std::fmt::Write;

use aloop_go_syntax::Direction;

use super::{Signature, Store, Type, TypeKind};
use crate::object::{ObjectKind, PackageId};

/// Where a type's text is cut off.
const MOST_BYTES: usize = 300;

struct Writer<'a> {
    store: &'a Store,
    viewer: PackageId,
    out: String,
}

impl Store {
    /// The type as the package `viewer` would write it.
    pub fn show(&self, ty: Type, viewer: PackageId) -> String {
        let mut writer = Writer { store: self, viewer, out: String::new() };
        writer.ty(ty);
        writer.out
    }
}

impl Writer<'_> {
    fn around(&mut self, before: &str, ty: Type, after: &str) {
        self.out.push_str(before);
        self.ty(ty);
        self.out.push_str(after);
    }

    fn each<T>(&mut self, items: impl IntoIterator<Item = T>, separator: &str, mut write: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            self.out.push_str(if index > 0 { separator } else { "" });
            if self.out.len() > MOST_BYTES {
                return self.out.push('…');
            }
            write(self, item);
        }
    }

    fn ty(&mut self, ty: Type) {
        let store = self.store;
        match store.kind(ty) {
            _ if self.out.len() > MOST_BYTES => self.out.push('…'),
            _ if ty == Type::ANY => self.out.push_str("any"),
            TypeKind::Basic(basic) => self.out.push_str(basic.name()),
            TypeKind::Pointer(to) => self.around("*", *to, ""),
            TypeKind::Slice(element) => self.around("[]", *element, ""),
            TypeKind::Array { len, element } => self.around(&format!("[{len}]"), *element, ""),
            TypeKind::Map { key, value } => {
                self.around("map[", *key, "]");
                self.ty(*value);
            }
            TypeKind::Chan { direction, element } => match (direction, store.kind(*element)) {
                (Direction::Both, TypeKind::Chan { direction: Direction::Receive, .. }) => {
                    self.around("chan (", *element, ")")
                }
                (Direction::Both, _) => self.around("chan ", *element, ""),
                (Direction::Send, _) => self.around("chan<- ", *element, ""),
                (Direction::Receive, _) => self.around("<-chan ", *element, ""),
            },
            TypeKind::Struct(fields) => {
                self.out.push_str("struct{");
                self.each(fields, "; ", |writer, field| {
                    let name = if field.embedded { String::new() } else { format!("{} ", field.member.name) };
                    let tag = if field.tag.is_empty() {
                        String::new()
                    } else {
                        format!(" {:?}", String::from_utf8_lossy(&field.tag))
                    };
                    writer.around(&name, field.ty, &tag);
                });
                self.out.push('}');
            }
            TypeKind::Func(signature) => self.signature("func", *signature),
            TypeKind::Interface(interface) => {
                self.out.push_str("interface{");
                let start = self.out.len();
                let separate =
                    |out: &mut String, more: bool| out.push_str(if more && out.len() > start { "; " } else { "" });
                self.out.push_str(if interface.comparable { "comparable" } else { "" });
                separate(&mut self.out, !interface.methods.is_empty());
                self.each(&interface.methods, "; ", |writer, (member, ty)| {
                    if let TypeKind::Func(signature) = store.kind(*ty) {
                        writer.signature(member.name.as_str(), *signature);
                    }
                });
                separate(&mut self.out, interface.terms.is_some());
                self.each(interface.terms.iter().flatten(), " | ", |writer, term| {
                    writer.around(if term.tilde { "~" } else { "" }, term.ty, "")
                });
                self.out.push('}');
            }
            TypeKind::Named { object, args } => {
                let data = store.object(*object);
                if let Some(package) =
                    store.package_names.get(data.package.index()).filter(|_| data.package != self.viewer)
                {
                    _ = write!(self.out, "{package}.");
                }
                self.out.push_str(data.name.as_str());
                if let ObjectKind::Defined { inherited } = data.kind
                    && let own @ [_, ..] = &store.list(*args)[inherited as usize..]
                {
                    self.out.push('[');
                    self.each(own, ", ", |writer, ty| writer.ty(*ty));
                    self.out.push(']');
                }
            }
            TypeKind::Param(object) => self.out.push_str(store.object(*object).name.as_str()),
            TypeKind::Tuple(types) => {
                self.out.push('(');
                self.each(types, ", ", |writer, ty| writer.ty(*ty));
                self.out.push(')');
            }
            TypeKind::Unknown(_) => self.out.push('?'),
        }
    }

    fn signature(&mut self, name: &str, signature: Signature) {
        let store = self.store;
        let params = store.list(signature.params);
        _ = write!(self.out, "{name}(");
        self.each(params.iter().enumerate(), ", ", |writer, (index, ty)| match store.kind(*ty) {
            TypeKind::Slice(element) if signature.variadic && index + 1 == params.len() => {
                writer.around("...", *element, "")
            }
            _ => writer.ty(*ty),
        });
        self.out.push(')');
        match store.list(signature.results) {
            [] => {}
            [only] => self.around(" ", *only, ""),
            _ => self.around(" ", signature.results, ""),
        }
    }
}
