//! Calls of the built-in functions and of package unsafe.

use aloop_go_syntax::{Direction, Kind, Node};

use super::expressions::Operands;
use super::operand::{Mode, Operand};
use super::{Checker, counted};
use crate::constant::Value;
use crate::facts::{Builtin, Meaning};
use crate::types::{Basic, Selected, Signature, Type, TypeKind};

impl Builtin {
    /// The least and the most arguments, and the minor version that brought it.
    fn shape(self) -> (usize, usize, u32) {
        use Builtin::*;
        match self {
            Recover => (0, 0, 0),
            Print | Println => (0, usize::MAX, 0),
            Cap | Close | Imag | Len | New | Panic | Real | Alignof | Offsetof | Sizeof => (1, 1, 0),
            Clear => (1, 1, 21),
            SliceData | StringData => (1, 1, 20),
            Make => (1, 3, 0),
            Append => (1, usize::MAX, 0),
            Max | Min => (1, usize::MAX, 21),
            Complex | Copy | Delete => (2, 2, 0),
            Add | Slice => (2, 2, 17),
            String => (2, 2, 20),
        }
    }

    /// Whether a call may stand as a statement.
    pub(super) fn has_effect(self) -> bool {
        use Builtin::*;
        matches!(self, Clear | Close | Copy | Delete | Panic | Print | Println | Recover)
    }
}

impl Checker<'_> {
    pub(super) fn builtin(&mut self, node: Node, builtin: Builtin, args: &[Node], spread: bool) -> Option<Operand> {
        self.require_version(node, builtin.shape().2, builtin.name());
        if spread && builtin != Builtin::Append {
            self.discard(args);
            return self.fail(node, format!("invalid use of ... with built-in {}", builtin.name()));
        }
        let outer_effects = std::mem::take(&mut self.place.has_effects);
        let result = match builtin {
            Builtin::Make | Builtin::New | Builtin::Offsetof if self.count(node, builtin, args.len()).is_none() => {
                self.discard(args);
                None
            }
            Builtin::Make => self.make(node, args),
            Builtin::New => self.new_variable(node, args[0]),
            Builtin::Offsetof => self.offset(node, args[0]),
            _ => self.values(args).and_then(|args| self.apply(node, builtin, args, spread)),
        };
        self.place.has_effects = outer_effects || result.as_ref().is_some_and(|x| x.constant().is_none());
        result
    }

    fn count(&mut self, node: Node, builtin: Builtin, count: usize) -> Option<()> {
        let (least, most, _) = builtin.shape();
        let (amount, wanted) = match count {
            _ if count < least => ("not enough", least),
            _ if count > most => ("too many", most),
            _ => return Some(()),
        };
        self.fail(
            node,
            format!("{amount} arguments for {}: have {count}, want {}", builtin.name(), counted(wanted, "argument")),
        )
    }

    fn apply(&mut self, node: Node, builtin: Builtin, mut args: Operands, spread: bool) -> Option<Operand> {
        use Builtin::*;
        let store = self.store;
        self.count(node, builtin, args.len())?;
        if builtin == Append {
            return self.append(node, args, spread);
        }
        for x in args.iter_mut().filter(|x| matches!(x.mode, Mode::Generic(..))) {
            *x = self.single(x.clone(), None)?;
        }
        let refuse = |checker: &mut Self, x: &Operand| {
            checker.reject("invalid argument: ", x, &format!(" for {}", builtin.name()))
        };
        let ty = match (builtin, &mut *args) {
            (Len | Cap, [x]) => return self.length(node, builtin, x),
            (Complex, [x, y]) => return self.complex(node, x, y),
            (Real | Imag, [x]) => return self.part(node, builtin, x),
            (Max | Min, args) => return self.extreme(node, builtin, args),
            (Alignof | Sizeof, [x]) => {
                self.give_default_type(x, "argument")?;
                let layout = store.layout(x.ty);
                return self
                    .size(node, layout.map(|layout| if builtin == Sizeof { layout.size } else { layout.align }));
            }
            (Clear, [x])
                if store.each_under(x.ty, |kind| matches!(kind, TypeKind::Map { .. } | TypeKind::Slice(_))) =>
            {
                Type::UNIT
            }
            (Close, [x])
                if store.each_under(
                    x.ty,
                    |kind| matches!(kind, TypeKind::Chan { direction, .. } if *direction != Direction::Receive),
                ) =>
            {
                Type::UNIT
            }
            (Copy, [to, from]) => {
                self.give_default_type(from, "argument")?;
                let target = store.core(to.ty).filter(|&ty| matches!(store.kind(ty), TypeKind::Slice(_)));
                match target {
                    None => return refuse(self, to),
                    _ if target != store.core_of_bytes(from.ty) => return refuse(self, from),
                    _ => Type::INT,
                }
            }
            (Delete, [map, key]) => {
                let mut common = None;
                let agree = store.each_under(
                    map.ty,
                    |kind| matches!(*kind, TypeKind::Map { key, .. } if *common.get_or_insert(key) == key),
                );
                let Some(key_type) = common.filter(|_| agree) else { return refuse(self, map) };
                self.assign(key, key_type, "argument")?;
                Type::UNIT
            }
            (Panic, [x]) => self.assign(x, Type::ANY, "argument").map(|()| Type::UNIT)?,
            (Print | Println, args) => {
                args.iter_mut().try_for_each(|x| self.give_default_type(x, "argument")).map(|()| Type::UNIT)?
            }
            (Recover, _) => Type::ANY,
            (Add | Slice | String, [pointer, len]) => {
                let ty = match (builtin, store.core_kind(pointer.ty)) {
                    (Add, _) => {
                        self.assign(pointer, Type::UNSAFE_POINTER, "argument").map(|()| Type::UNSAFE_POINTER)?
                    }
                    (String, _) => {
                        self.assign(pointer, store.pointer(Type::UINT8), "argument").map(|()| Type::STRING)?
                    }
                    (_, TypeKind::Pointer(element)) => store.slice(*element),
                    _ => return refuse(self, pointer),
                };
                self.require_integer(len)?;
                let least = if builtin == Add { i64::MIN } else { 0 };
                match len.constant().and_then(Value::to_i128) {
                    Some(value) if !(least.into()..=i64::MAX.into()).contains(&value) => return refuse(self, len),
                    _ => ty,
                }
            }
            (SliceData, [x]) if let TypeKind::Slice(element) = store.core_kind(x.ty) => store.pointer(*element),
            (StringData, [x]) => self.assign(x, Type::STRING, "argument").map(|()| store.pointer(Type::UINT8))?,
            (_, args) => return refuse(self, &args[0]),
        };
        Some(Operand::value(node, ty))
    }

    fn append(&mut self, node: Node, mut args: Operands, spread: bool) -> Option<Operand> {
        let (store, ty) = (self.store, args[0].ty);
        let TypeKind::Slice(element) = *store.core_kind(ty) else {
            return self.reject("invalid argument: ", &args[0], " is not a slice");
        };
        if let (true, Type::UINT8, [_, text]) = (spread, element, &mut *args)
            && store.core_of_bytes(text.ty) == Some(store.slice(Type::UINT8))
        {
            self.give_default_type(text, "argument")?;
        } else {
            let signature =
                Signature { params: store.tuple(&[ty, store.slice(element)]), results: Type::UNIT, variadic: true };
            let Kind::Call { callee, .. } = self.tree.kind(node) else { return None };
            self.arguments(node, &Operand::value(callee, ty), signature, args, spread);
        }
        Some(Operand::value(node, ty))
    }

    fn length(&mut self, node: Node, builtin: Builtin, x: &mut Operand) -> Option<Operand> {
        let store = self.store;
        let array_length =
            |kind: &TypeKind| match *(if let TypeKind::Pointer(to) = kind { store.under(*to) } else { kind }) {
                TypeKind::Array { len, .. } => Some(len),
                _ => None,
            };
        let has_one = store.each_under(x.ty, |kind| match kind {
            TypeKind::Slice(_) | TypeKind::Chan { .. } => true,
            TypeKind::Map { .. } => builtin == Builtin::Len,
            TypeKind::Basic(basic) => builtin == Builtin::Len && basic.is(Basic::STRING),
            _ => array_length(kind).is_some(),
        });
        if !has_one {
            store.underlying(store.strip_pointer(x.ty).0).valid()?;
            return self.reject("invalid argument: ", x, &format!(" for {}", builtin.name()));
        }
        let len = match x.constant() {
            Some(Value::String(text)) => Some(text.size()),
            _ => array_length(store.under(x.ty)).filter(|_| !self.place.has_effects),
        };
        Some(Operand::new(node, Type::INT, len.map_or(Mode::Value, |len| Mode::Constant(Value::Int(len as i64)))))
    }

    fn complex(&mut self, node: Node, x: &mut Operand, y: &mut Operand) -> Option<Operand> {
        self.match_types(x, y)?;
        let parts = x.constant().zip(y.constant()).and_then(|(x, y)| Some([x.to_real()?, y.to_real()?]));
        if x.ty.is_untyped() && parts.is_none() {
            self.convert_untyped(x, Type::FLOAT64)?;
            self.convert_untyped(y, Type::FLOAT64)?;
        }
        let ty = match self.store.underlying(x.ty) {
            _ if x.ty != y.ty => {
                return self
                    .fail(x.node, format!("mismatched types {} and {} for complex", self.show(x.ty), self.show(y.ty)));
            }
            Type::FLOAT32 => Type::COMPLEX64,
            Type::FLOAT64 => Type::COMPLEX128,
            ty if ty.is_untyped() => Type::UNTYPED_COMPLEX,
            _ => return self.reject("invalid argument: ", x, " is not a floating-point number"),
        };
        Some(Operand::new(node, ty, parts.map_or(Mode::Value, |parts| Mode::Constant(Value::Complex(parts.into())))))
    }

    fn part(&mut self, node: Node, builtin: Builtin, x: &mut Operand) -> Option<Operand> {
        let parts = x.constant().and_then(Value::to_complex);
        if parts.is_none() {
            self.convert_untyped(x, Type::COMPLEX128)?;
        }
        let ty = match self.store.underlying(x.ty) {
            Type::COMPLEX64 => Type::FLOAT32,
            Type::COMPLEX128 => Type::FLOAT64,
            ty if ty.is_untyped() => Type::UNTYPED_FLOAT,
            _ => return self.reject("invalid argument: ", x, " is not a complex number"),
        };
        let part = parts.map(|[real, imaginary]| if builtin == Builtin::Real { real } else { imaginary });
        Some(Operand::new(node, ty, part.map_or(Mode::Value, |part| Mode::Constant(part.into()))))
    }

    fn extreme(&mut self, node: Node, builtin: Builtin, args: &mut [Operand]) -> Option<Operand> {
        if let Some(x) = args.iter().find(|x| !self.store.is_all(x.ty, Basic::ORDERED)) {
            return self.reject("invalid argument: ", x, " cannot be ordered");
        }
        let typed = args.iter().map(|x| x.ty).find(|ty| !ty.is_untyped());
        let ty = typed.unwrap_or_else(|| args.iter().fold(args[0].ty, |ty, x| ty.wider_untyped(x.ty).unwrap_or(ty)));
        let is_constant = args.iter().all(|x| x.constant().is_some());
        let ty = if is_constant { ty } else { ty.defaulted() };
        for x in &mut *args {
            self.convert_untyped(x, ty)?;
            if x.ty != ty {
                return self.reject("invalid argument: ", x, &format!(" does not match the type {}", self.show(ty)));
            }
        }
        let values = args.iter().filter_map(Operand::constant).filter(|_| is_constant);
        let best = if builtin == Builtin::Min {
            values.min_by(|a, b| a.compare(b))
        } else {
            values.max_by(|a, b| a.compare(b))
        };
        Some(Operand::new(node, ty, best.cloned().map_or(Mode::Value, Mode::Constant)))
    }

    fn make(&mut self, node: Node, args: &[Node]) -> Option<Operand> {
        let ty = self.value_type(args[0]);
        let sizes: smallvec::SmallVec<[_; 2]> = args[1..].iter().map(|&size| self.integer_index(size, None)).collect();
        self.complete(node, ty, true)?;
        self.store.underlying(ty).valid()?;
        match (self.store.core_kind(ty), &*sizes) {
            (TypeKind::Slice(_), [Some(len), Some(capacity)]) if len > capacity => {
                self.error(args[1], "invalid argument: length and capacity swapped")
            }
            (TypeKind::Slice(_), [_, ..]) | (TypeKind::Map { .. } | TypeKind::Chan { .. }, [] | [_]) => {}
            (TypeKind::Slice(_), _) => self.error(node, "not enough arguments for make: a slice needs a length"),
            (TypeKind::Map { .. } | TypeKind::Chan { .. }, _) => self.error(node, "too many arguments for make"),
            _ => {
                return self
                    .fail(args[0], format!("cannot make {}: it must be a slice, map or channel type", self.show(ty)));
            }
        }
        Some(Operand::value(node, ty))
    }

    fn new_variable(&mut self, node: Node, arg: Node) -> Option<Operand> {
        let mut x = self.any(arg)?;
        if x.mode == Mode::Type {
            self.defer(arg, super::deferred::Check::ValueType(x.ty));
        } else {
            x = self.single(x, None)?;
            self.give_default_type(&mut x, "argument to new")?;
            self.require_version(arg, 26, "new with a value");
        }
        Some(Operand::value(node, self.store.pointer(x.ty)))
    }

    fn offset(&mut self, node: Node, arg: Node) -> Option<Operand> {
        let (store, x, selector) = (self.store, self.value(arg)?, self.tree.unparen(arg));
        let facts = &self.out.facts[self.place.file as usize];
        let (Kind::Selector { base, .. }, Meaning::Selection(selection)) =
            (self.tree.kind(selector), facts.meaning(selector))
        else {
            return self.reject("invalid argument: ", &x, " is not a field");
        };
        let Selected::Field(last) = selection.selected else {
            return self.reject("invalid argument: ", &x, " is a method");
        };
        let path = selection.path.clone();
        let (mut holder, mut total) = (store.strip_pointer(store.underlying(facts.type_of(base))).0, Some(0u64));
        for index in path.iter().chain([&last]).map(|&index| index as usize) {
            let TypeKind::Struct(fields) = store.under(holder) else {
                return self.reject("invalid argument: ", &x, " is embedded through a pointer");
            };
            total = total.zip(store.offsets(fields)).map(|(total, offsets)| total.saturating_add(offsets[index]));
            holder = fields[index].ty;
        }
        self.size(node, total)
    }

    /// A size is constant unless it depends on a type parameter.
    fn size(&mut self, node: Node, size: Option<u64>) -> Option<Operand> {
        match size.map(i64::try_from) {
            Some(Ok(size)) => Some(Operand::new(node, Type::UINTPTR, Mode::Constant(Value::Int(size)))),
            Some(Err(_)) => self.fail(node, format!("the type in {} is too large", self.text(node))),
            None => Some(Operand::value(node, Type::UINTPTR)),
        }
    }
}
