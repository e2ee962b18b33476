//! Expressions whose values can be written as data, so that no code computes them.

use aloop_go::constant::Value;
use aloop_go::types::{Basic, Type, TypeKind};
use aloop_go::{Builtin, Meaning, Object, ObjectKind};
use aloop_go_syntax::{Kind, Node, Token};
use smallvec::{SmallVec, smallvec};

use super::World;
use super::image::Image;
use crate::shape::WORD;
use crate::source::{Source, array_of, element_of, signature_of};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purity {
    /// Data that leads to nothing mutable, so that each evaluation may copy it.
    Constant,
    /// Data, if it is evaluated only once.
    Static,
    /// It needs code, which can be left out if the value is not used.
    Pure,
    Effects,
}

/// An expression, reduced to what matters for data.
enum Form<'p> {
    Zero,
    Constant(&'p Value),
    /// The value of another expression, converted to this one's type.
    Same(Node),
    Function(Object, Type),
    Literal,
    Copy(Object),
    Address(Object),
    /// A pointer to a new variable, which starts as a composite literal or as zero.
    New(Option<Node>),
    Composite,
    Bytes(&'p [u8]),
    /// A call of a function that only returns an expression. Its arguments are constants.
    Call(Source<'p>, Node, Vec<(Object, &'p Value)>),
    Other,
}

/// The constants that the parameters of a call stand for.
type Bindings<'a, 'p> = Option<&'a [(Object, &'p Value)]>;

/// The bits of each scalar of a numeric or boolean constant.
pub fn constant_bits(value: &Value, basic: Basic) -> SmallVec<[u64; 2]> {
    let float = |real: &aloop_go::constant::Real| match basic {
        Basic::Float32 | Basic::Complex64 if real.to_f32() != 0.0 => real.to_f32().to_bits().into(),
        Basic::Float64 | Basic::Complex128 if real.to_f64() != 0.0 => real.to_f64().to_bits(),
        _ => 0,
    };
    match value {
        Value::Bool(value) => smallvec![u64::from(*value)],
        _ if basic.is(Basic::COMPLEX) => value.to_complex().expect("it is a number").iter().map(float).collect(),
        _ if basic.is(Basic::FLOAT) => smallvec![float(&value.to_real().expect("it is real"))],
        _ => smallvec![value.to_integer().and_then(|it| it.to_i128()).expect("it fits its type") as u64],
    }
}

impl<'p> World<'p> {
    fn form(&self, source: &Source<'p>, node: Node, bindings: Bindings<'_, 'p>) -> Form<'p> {
        let global = |node: Node| match source.meaning(source.tree.unparen(node)) {
            Meaning::Use(object) if self.store.object(object).kind == ObjectKind::Global => Some(object),
            _ => None,
        };
        if let Some((object, args)) = source.function(node) {
            return Form::Function(object, args);
        }
        match (source.meaning(node), source.tree.kind(node)) {
            (Meaning::Nil, _) => Form::Zero,
            (Meaning::Constant(value), _) => Form::Constant(value),
            (_, Kind::Paren(inner)) => Form::Same(inner),
            (Meaning::Use(object), _) => match bindings.unwrap_or_default().iter().find(|it| it.0 == object) {
                Some(binding) => Form::Constant(binding.1),
                None => global(node).map_or(Form::Other, Form::Copy),
            },
            (Meaning::Closure([]), _) => Form::Literal,
            (_, Kind::Composite { .. }) if source.literal_type(node) != source.ty(node) => Form::New(Some(node)),
            (_, Kind::Composite { .. }) => Form::Composite,
            (_, Kind::Unary { op: Token::And, operand }) => match source.tree.kind(source.tree.unparen(operand)) {
                Kind::Composite { .. } => Form::New(Some(source.tree.unparen(operand))),
                _ => global(operand).map_or(Form::Other, Form::Address),
            },
            (_, Kind::Call { callee, args, .. }) => {
                self.call_form(source, node, callee, source.tree.list(args), bindings)
            }
            _ => Form::Other,
        }
    }

    fn call_form(
        &self,
        source: &Source<'p>,
        node: Node,
        callee: Node,
        args: &[Node],
        outer: Bindings<'_, 'p>,
    ) -> Form<'p> {
        let (store, ty) = (self.store, source.ty(node));
        if let (true, &[operand]) = (source.is_type(callee), args) {
            let from = source.ty(operand);
            let is_pointer =
                |ty| matches!(store.under(ty), TypeKind::Pointer(_) | TypeKind::Basic(Basic::UnsafePointer));
            let keeps_bits = store.underlying(from) == store.underlying(ty) || is_pointer(from) && is_pointer(ty);
            return match (source.constant(operand), store.under(ty)) {
                _ if keeps_bits || source.is_nil(operand) || store.is_interface(ty) => Form::Same(operand),
                (Some(Value::String(text)), &TypeKind::Slice(element)) if self.basic(element) == Some(Basic::Uint8) => {
                    Form::Bytes(text.bytes())
                }
                _ => Form::Other,
            };
        }
        if source.builtin(callee) == Some(Builtin::New) && source.is_type(args[0]) {
            return Form::New(None);
        }
        let inlined = || {
            let (object, type_args) = source.function(callee).filter(|_| outer.is_none())?;
            let (declaration, inner) =
                (self.declarations.function(object), Source::of(self.program, object, type_args));
            let (params, _, body) = inner.parts(declaration.function);
            let &[statement] = inner.tree.items(body) else { return None };
            let Kind::Return(values) = inner.tree.kind(statement) else { return None };
            let (&[value], params) = (inner.tree.list(values), inner.variables(Some(params))) else { return None };
            let is_plain = !signature_of(store, source.ty(callee)).variadic
                && params.len() == args.len()
                && self.declarations.definition(object) == object
                && !matches!(store.kind(ty), TypeKind::Tuple(_))
                && params.iter().all(|&param| self.basic(inner.type_of(param)).is_some());
            let bindings = params.into_iter().zip(args).map(|(param, &arg)| Some((param, source.constant(arg)?)));
            Some(Form::Call(inner, value, bindings.collect::<Option<_>>().filter(|_| is_plain)?))
        };
        inlined().unwrap_or(Form::Other)
    }

    /// That of an expression which is then converted to a type.
    pub fn purity(&mut self, source: &Source<'p>, node: Node, to: Type) -> Purity {
        self.purity_with(source, node, to, None)
    }

    fn purity_with(&mut self, source: &Source<'p>, node: Node, to: Type, bindings: Bindings<'_, 'p>) -> Purity {
        const MAX_BYTES: u64 = 1 << 26;
        let ty = source.ty(node);
        let own = match self.form(source, node, bindings) {
            Form::Zero => return Purity::Constant,
            Form::Constant(_) | Form::Function(..) | Form::Address(_) => Purity::Constant,
            Form::Same(inner) => self.purity_with(source, inner, ty, bindings),
            Form::Copy(object) if self.is_fixed(object) => Purity::Constant,
            Form::Copy(_) => Purity::Pure,
            Form::New(_) if self.shapes.of(element_of(self.store, ty)).size > MAX_BYTES => Purity::Effects,
            Form::Literal | Form::Bytes(_) | Form::New(None) => Purity::Static,
            Form::New(Some(literal)) => self.composite_purity(source, literal, bindings).max(Purity::Static),
            Form::Composite => self.composite_purity(source, node, bindings),
            Form::Call(inner, value, bindings) => {
                self.purity_with(&inner, value, ty, Some(&bindings)).max(Purity::Static)
            }
            Form::Other => match source.tree.kind(node) {
                Kind::Call { callee, args, .. } if source.builtin(callee) == Some(Builtin::Make) => {
                    let are_known = source.tree.list(args)[1..].iter().all(|&size| source.constant(size).is_some());
                    if are_known { Purity::Pure } else { Purity::Effects }
                }
                _ => return Purity::Effects,
            },
        };
        let changes_table = self.store.is_interface(ty) && ty != to;
        if changes_table { own.max(Purity::Pure) } else { own }
    }

    fn composite_purity(&mut self, source: &Source<'p>, node: Node, bindings: Bindings<'_, 'p>) -> Purity {
        let (ty, mut purity) = (source.literal_type(node), Purity::Constant);
        if let TypeKind::Map { key, value } = *self.store.under(ty) {
            let may_panic = self.contains(key, &|world, part| world.store.is_interface(part));
            purity = if may_panic { Purity::Effects } else { Purity::Pure };
            for (node, ty) in source.map_entries(node).flat_map(|entry| [(entry.0, key), (entry.1, value)]) {
                purity = purity.max(self.purity_with(source, node, ty, bindings));
            }
            return purity;
        }
        for element in source.elements(node) {
            purity = purity.max(self.purity_with(source, element.value, element.ty, bindings));
            if purity == Purity::Effects {
                break;
            }
        }
        if matches!(self.store.under(ty), TypeKind::Slice(_)) { purity.max(Purity::Static) } else { purity }
    }

    /// The bytes of an expression that is at most [`Purity::Static`]. What it points to is named after the owner.
    pub fn static_image(&mut self, source: &Source<'p>, node: Node, to: Type, owner: &str) -> Image {
        let mut image = Image::default();
        Writer { world: self, source: *source, bindings: None, owner }.converted(&mut image, 0, node, to);
        image
    }

    pub fn put_string(&mut self, image: &mut Image, at: u64, text: &[u8]) {
        if !text.is_empty() {
            image.point(at, self.bytes(text));
            image.put_word(at + WORD, text.len() as u64);
        }
    }
}

struct Writer<'a, 'p> {
    world: &'a mut World<'p>,
    source: Source<'p>,
    bindings: Bindings<'a, 'p>,
    owner: &'a str,
}

impl Writer<'_, '_> {
    fn converted(&mut self, image: &mut Image, at: u64, node: Node, to: Type) {
        let (store, ty) = (self.world.store, self.source.ty(node));
        if self.source.is_nil(node) || !store.is_interface(to) || store.is_interface(ty) {
            return self.write(image, at, node);
        }
        image.point(at, self.world.dynamic_word(ty, to));
        if self.world.shapes.of(ty).is_direct() {
            return self.write(image, at + WORD, node);
        }
        let mut boxed = Image::default();
        self.write(&mut boxed, 0, node);
        image.point(at + WORD, self.world.add_value(self.owner, ty, boxed, false));
    }

    fn write(&mut self, image: &mut Image, at: u64, node: Node) {
        let (store, source) = (self.world.store, self.source);
        let ty = source.ty(node);
        match self.world.form(&source, node, self.bindings) {
            Form::Zero => {}
            Form::Constant(Value::String(text)) => self.world.put_string(image, at, text.bytes()),
            Form::Constant(value) => {
                let bits = constant_bits(value, self.world.basic(ty).expect("constants are basic"));
                let size = self.world.shapes.of(ty).size as usize / bits.len();
                image.put(at, &bits.iter().flat_map(|it| it.to_le_bytes().into_iter().take(size)).collect::<Vec<_>>());
            }
            Form::Same(inner) => self.converted(image, at, inner, ty),
            Form::Function(object, args) => {
                let function = self.world.function(object, args);
                image.point(at, self.world.closure(function));
            }
            Form::Literal => {
                let function = self.world.static_literal(&source, node);
                image.point(at, self.world.closure(function));
            }
            Form::Copy(object) => image.paste(at, &self.world.initial_image(object)),
            Form::Address(object) => image.point(at, self.world.global(object)),
            Form::New(literal) => {
                let mut pointee = Image::default();
                literal.into_iter().for_each(|literal| self.composite(&mut pointee, 0, literal));
                image.point(at, self.world.add_value(self.owner, element_of(store, ty), pointee, true));
            }
            Form::Composite => self.composite(image, at, node),
            Form::Bytes(bytes) => {
                let array = array_of(store, Type::UINT8, bytes.len() as u64);
                image.put_slice(
                    at,
                    self.world.add_value(self.owner, array, Image::of(bytes), true),
                    0,
                    bytes.len() as u64,
                );
            }
            Form::Call(source, value, bindings) => {
                let mut inner = Writer { world: self.world, source, bindings: Some(&bindings), owner: self.owner };
                inner.converted(image, at, value, ty);
            }
            Form::Other => unreachable!("its purity was checked"),
        }
    }

    fn composite(&mut self, image: &mut Image, at: u64, node: Node) {
        let (store, ty) = (self.world.store, self.source.literal_type(node));
        let TypeKind::Slice(element) = *store.under(ty) else { return self.elements(image, at, node, ty) };
        let len = self.source.literal_len(node);
        let (array, mut elements) = (array_of(store, element, len), Image::default());
        self.elements(&mut elements, 0, node, array);
        image.put_slice(at, self.world.add_value(self.owner, array, elements, true), 0, len);
    }

    fn elements(&mut self, image: &mut Image, at: u64, node: Node, ty: Type) {
        for element in self.source.elements(node).filter(|element| !element.is_blank) {
            let offset = self.world.shapes.part_offset(ty, element.index);
            self.converted(image, at + offset, element.value, element.ty);
        }
    }
}
