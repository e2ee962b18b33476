//! Types and functions under the names that gc gives them, which programs print and compare.

use std::fmt::Write;

use aloop_go::types::{Member, Signature, Type, TypeKind};
use aloop_go::{Object, ObjectKind, PackageId, Program};
use aloop_go_syntax::{Direction, Name};

pub fn package_path(program: &Program, package: PackageId) -> &str {
    match program.packages.get(package.index()) {
        Some(package) if package.unit.name == Name::MAIN && is_command(&package.unit) => "main",
        Some(package) => &package.unit.path,
        None => "",
    }
}

/// A `main` package under test keeps its path.
fn is_command(unit: &aloop_go::Unit) -> bool {
    unit.is_named || unit.role == aloop_go::Role::TestMain
}

/// A path as it starts a symbol, where the first dot after the last slash ends it.
pub fn symbol_prefix(program: &Program, package: PackageId) -> String {
    let path = package_path(program, package);
    let (folders, last) = path.split_at(path.rfind('/').map_or(0, |at| at + 1));
    format!("{folders}{}", last.replace('.', "%2e"))
}

/// Such as `os.Args`, `slices.Sort[...]` or `bytes.(*Buffer).Len`.
pub fn object_name(program: &Program, object: Object) -> String {
    let (store, data) = (&program.store, program.store.object(object));
    let prefix = symbol_prefix(program, data.package);
    let is_function = matches!(data.kind, ObjectKind::Function | ObjectKind::Method { .. });
    let generic = if is_function && store.type_params(object) != Type::UNIT { "[...]" } else { "" };
    match data.kind {
        ObjectKind::Method { pointer_receiver, base: Some(base) } => {
            let base = store.object(base).name;
            let receiver = if pointer_receiver { format!("(*{base}{generic})") } else { format!("{base}{generic}") };
            format!("{prefix}.{receiver}.{}", data.name)
        }
        _ => format!("{prefix}.{}{generic}", data.name),
    }
}

/// The name of a method as a type has it, declared or promoted.
pub fn method_name(program: &Program, ty: Type, member: Member) -> String {
    let (base, is_pointer) = program.store.strip_pointer(ty);
    let (prefix, name) = match *program.store.kind(base) {
        TypeKind::Named { object, args } => {
            let data = program.store.object(object);
            let generic = if args == Type::UNIT { "" } else { "[...]" };
            (symbol_prefix(program, data.package), format!("{}{generic}", data.name))
        }
        _ => (String::new(), type_string(program, base)),
    };
    let prefix = if prefix.is_empty() { "go:builtin" } else { &prefix };
    if is_pointer { format!("{prefix}.(*{name}).{}", member.name) } else { format!("{prefix}.{name}.{}", member.name) }
}

/// What `reflect.Type.String` gives.
pub fn type_string(program: &Program, ty: Type) -> String {
    let mut writer = Writer { program, out: String::new(), uses_paths: false };
    writer.ty(ty);
    writer.out
}

struct Writer<'p> {
    program: &'p Program,
    out: String,
    /// Type arguments name their packages by path.
    uses_paths: bool,
}

impl Writer<'_> {
    /// Types that share their parts can have names of any length.
    const MOST_BYTES: usize = 1 << 20;

    fn after(&mut self, text: &str, ty: Type) {
        self.out.push_str(text);
        self.ty(ty);
    }

    fn qualified(&mut self, package: PackageId, name: Name) {
        match self.program.packages.get(package.index()) {
            Some(_) if self.uses_paths => _ = write!(self.out, "{}.", symbol_prefix(self.program, package)),
            Some(package) => _ = write!(self.out, "{}.", package.unit.name),
            None => {}
        }
        self.out.push_str(name.as_str());
    }

    fn ty(&mut self, ty: Type) {
        let store = &self.program.store;
        match store.kind(ty) {
            _ if self.out.len() > Self::MOST_BYTES => {}
            TypeKind::Basic(basic) => self.out.push_str(basic.name()),
            TypeKind::Pointer(to) => self.after("*", *to),
            TypeKind::Slice(element) => self.after("[]", *element),
            TypeKind::Array { len, element } => self.after(&format!("[{len}]"), *element),
            TypeKind::Map { key, value } => {
                self.after("map[", *key);
                self.after("]", *value);
            }
            TypeKind::Chan { direction: Direction::Send, element } => self.after("chan<- ", *element),
            TypeKind::Chan { direction: Direction::Receive, element } => self.after("<-chan ", *element),
            TypeKind::Chan { element, .. } => {
                let is_ambiguous = matches!(store.kind(*element), TypeKind::Chan { direction: Direction::Receive, .. });
                self.after(if is_ambiguous { "chan (" } else { "chan " }, *element);
                self.out.push_str(if is_ambiguous { ")" } else { "" });
            }
            TypeKind::Struct(fields) => self.braced("struct", fields, Self::field),
            TypeKind::Interface(interface) => self.braced("interface", &interface.methods, |writer, &(member, ty)| {
                writer.qualified(member.package, member.name);
                writer.signature(crate::source::signature_of(store, ty));
            }),
            TypeKind::Func(signature) => {
                self.out.push_str("func");
                self.signature(*signature);
            }
            TypeKind::Named { object, args } => self.named(*object, store.list(*args)),
            TypeKind::Param(_) | TypeKind::Tuple(_) | TypeKind::Unknown(_) => unreachable!("no value has such a type"),
        }
    }

    fn braced<T>(&mut self, keyword: &str, items: &[T], mut write: impl FnMut(&mut Self, &T)) {
        _ = write!(self.out, "{keyword} {{");
        for (index, item) in items.iter().enumerate() {
            self.out.push_str(if index == 0 { " " } else { "; " });
            write(self, item);
        }
        self.out.push_str(if items.is_empty() { "}" } else { " }" });
    }

    fn field(&mut self, field: &aloop_go::types::Field) {
        let store = &self.program.store;
        let own_name = match *store.kind(store.strip_pointer(field.ty).0) {
            TypeKind::Named { object, args: Type::UNIT } => store.object(object).name.as_str(),
            TypeKind::Basic(basic) => basic.name(),
            _ => "",
        };
        if !field.embedded || own_name != field.member.name.as_str() {
            self.qualified(if self.uses_paths { field.member.package } else { PackageId::NONE }, field.member.name);
            self.out.push_str(if field.embedded { " = " } else { " " });
        }
        self.ty(field.ty);
        if !field.tag.is_empty() {
            self.quoted(&field.tag);
        }
    }

    fn quoted(&mut self, text: &[u8]) {
        self.out.push_str(" \"");
        for chunk in text.utf8_chunks() {
            for char in chunk.valid().chars() {
                _ = match ("\x07\x08\x0c\n\r\t\x0b\\\"".find(char), char) {
                    (Some(at), _) => write!(self.out, "\\{}", &"abfnrtv\\\""[at..=at]),
                    (_, '\0'..' ' | '\x7f') => write!(self.out, "\\x{:02x}", char as u32),
                    _ => write!(self.out, "{char}"),
                };
            }
            chunk.invalid().iter().for_each(|byte| _ = write!(self.out, "\\x{byte:02x}"));
        }
        self.out.push('"');
    }

    fn named(&mut self, object: Object, args: &[Type]) {
        let data = self.program.store.object(object);
        self.qualified(data.package, data.name);
        let inherited = if let ObjectKind::Defined { inherited } = data.kind { inherited as usize } else { 0 };
        let outer = std::mem::replace(&mut self.uses_paths, true);
        for (index, &arg) in args.iter().enumerate() {
            let separator = if index == inherited { ";" } else { "," };
            self.after(if index == 0 { "[" } else { separator }, arg);
        }
        self.out.push_str(if args.is_empty() { "" } else { "]" });
        self.uses_paths = outer;
        if outer && let Some(number) = self.local_number(object) {
            _ = write!(self.out, "·{number}");
        }
    }

    /// Which of its package's types inside functions this is, from 1.
    fn local_number(&self, object: Object) -> Option<usize> {
        let (data, store) = (self.program.store.object(object), &self.program.store);
        let package = self.program.packages.get(data.package.index())?;
        let is_local = |object: Object| package.scope.get(&store.object(object).name) != Some(&object);
        let declared = package.files.iter().flat_map(|(tree, facts)| tree.nodes().map(|node| facts.meaning(node)));
        let mut locals = declared.filter_map(|meaning| match meaning {
            aloop_go::Meaning::Declares(it) if matches!(store.object(it).kind, ObjectKind::Defined { .. }) => {
                is_local(it).then_some(it)
            }
            _ => None,
        });
        is_local(object).then(|| locals.position(|it| it == object))?.map(|index| index + 1)
    }

    fn signature(&mut self, signature: Signature) {
        let store = &self.program.store;
        let list = |writer: &mut Self, types: &[Type], is_variadic: bool| {
            writer.out.push('(');
            for (index, &ty) in types.iter().enumerate() {
                writer.out.push_str(if index == 0 { "" } else { ", " });
                match is_variadic && index + 1 == types.len() {
                    true => writer.after("...", crate::source::element_of(store, ty)),
                    false => writer.ty(ty),
                }
            }
            writer.out.push(')');
        };
        list(self, store.list(signature.params), signature.variadic);
        match store.list(signature.results) {
            [] => {}
            [only] => self.after(" ", *only),
            several => {
                self.out.push(' ');
                list(self, several, false);
            }
        }
    }
}
