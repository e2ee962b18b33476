//! Calls and conversions.

use aloop_go_syntax::Node;

use super::Checker;
use super::deferred::Check;
use super::expressions::Operands;
use super::operand::{Mode, Operand};
use super::type_expressions::Types;
use crate::constant::Value;
use crate::types::{Basic, Signature, Type, TypeKind};

impl Checker<'_> {
    pub(super) fn call(&mut self, node: Node, callee: Node, args: &[Node], spread: bool) -> Option<Operand> {
        let function = match self.any(callee) {
            Some(Operand { mode: Mode::Type, ty, .. }) => return self.conversion(node, ty, args, spread),
            Some(Operand { mode: Mode::Builtin(builtin), .. }) => return self.builtin(node, builtin, args, spread),
            Some(x @ Operand { mode: Mode::Generic(..), .. }) => Some(x),
            x => x.and_then(|x| self.single(x, None)),
        };
        let signature = function.as_ref().and_then(|x| match self.store.core_kind(x.ty) {
            TypeKind::Func(signature) => Some(*signature),
            _ => self.reject("invalid operation: cannot call ", x, ": it is not a function"),
        });
        let (Some(function), Some(signature)) = (function, signature) else {
            self.discard(args);
            return None;
        };
        self.place.has_effects = true;
        let is_generic = matches!(function.mode, Mode::Generic(..));
        let checked = self.values(args).and_then(|args| self.arguments(node, &function, signature, args, spread));
        // Wrong arguments leave the type of the result known, unless it was to be inferred from them.
        let results = checked.or((!is_generic).then_some(signature))?.results;
        Some(Operand::value(node, if let [only] = *self.store.list(results) { only } else { results }))
    }

    /// The type of the parameter for each of so many arguments.
    pub(super) fn parameters_for(&self, signature: Signature, count: usize, spread: bool) -> Option<Types> {
        let mut params = Types::from_slice(self.store.list(signature.params));
        if signature.variadic && !spread {
            let TypeKind::Slice(element) = *self.store.kind(params.pop()?) else { return None };
            params.resize(count.max(params.len()), element);
        }
        (params.len() == count).then_some(params)
    }

    /// Assigns the arguments, and gives the signature with any type arguments in place.
    pub(super) fn arguments(
        &mut self,
        call: Node,
        function: &Operand,
        mut signature: Signature,
        mut args: Operands,
        spread: bool,
    ) -> Option<Signature> {
        let has_parts = args.first().is_some_and(|x| x.mode == Mode::Part);
        if spread && (has_parts || !signature.variadic) {
            let what = if has_parts {
                "with an expression of several values"
            } else {
                "in a call of a function that is not variadic"
            };
            return self.fail(args.last()?.node, format!("cannot use ... {what}"));
        }
        let Some(mut params) = self.parameters_for(signature, args.len(), spread) else {
            return self.report_argument_count(call, function, signature, &args);
        };
        if [function].into_iter().chain(&args).any(|x| matches!(x.mode, Mode::Generic(..))) {
            signature = self.infer_call(call, function, signature, &params, &mut args)?;
            params = self.parameters_for(signature, args.len(), spread)?;
        }
        for (x, &param) in args.iter_mut().zip(&params) {
            if x.ty != param && self.assign(x, param, "argument").is_none() {
                break;
            }
        }
        if has_parts {
            self.note_conversions(args[0].node, &params);
        }
        Some(signature)
    }

    #[cold]
    fn report_argument_count<T>(
        &mut self,
        call: Node,
        function: &Operand,
        signature: Signature,
        args: &[Operand],
    ) -> Option<T> {
        let (offset, amount) = match args.get(self.store.list(signature.params).len()) {
            Some(extra) => (self.tree.start(extra.node), "too many"),
            None => (args.last().map_or(self.tree.end(call) - 1, |last| self.tree.start(last.node)), "not enough"),
        };
        let have = self.show(self.store.tuple(&args.iter().map(|x| x.ty).collect::<Types>()));
        let want = self.show(self.store.intern(TypeKind::Func(Signature { results: Type::UNIT, ..signature })));
        let (name, want) = (self.text(function.node), want.trim_start_matches("func"));
        let detail = if self.store.has_invalid(signature.params) {
            String::new()
        } else {
            format!("\nhave {have}\nwant {want}")
        };
        self.error_at(offset, format!("{amount} arguments in call to {name}{detail}"));
        None
    }

    fn conversion(&mut self, node: Node, ty: Type, args: &[Node], spread: bool) -> Option<Operand> {
        let store = self.store;
        self.defer(node, Check::ValueType(ty));
        let (&[arg], false) = (args, spread) else {
            self.discard(args);
            return self.fail(
                args.last().copied().unwrap_or(node),
                format!("conversion to {} takes one argument", self.show(ty)),
            );
        };
        let mut x = self.value(arg)?;
        self.complete(node, ty, true)?;
        store.underlying(ty).valid()?;
        let refuse = |checker: &mut Self, x: &Operand, why: &str| {
            checker.reject("cannot convert ", x, &format!(" to type {}{why}", checker.show(ty)))
        };
        if let Some(value) = x.constant() {
            let convert = |target: Type| match value.to_i128() {
                point if store.is(target, Basic::STRING) && store.is(x.ty, Basic::INTEGER) => {
                    let char = point.and_then(|point| char::from_u32(point.try_into().ok()?));
                    Ok(Value::string(char.unwrap_or(char::REPLACEMENT_CHARACTER).to_string().into()))
                }
                _ => self.represent(value, target),
            };
            if store.is(ty, Basic::CONSTANT) {
                return match convert(ty) {
                    Ok(value) => Some(Operand::new(node, ty, Mode::Constant(value))),
                    Err(unfit) => refuse(self, &x, unfit.note()),
                };
            }
            if store.is_param(ty) {
                let fits = |target| {
                    convert(target).is_ok()
                        || !store.is(target, Basic::CONSTANT) && store.is_convertible(x.ty.defaulted(), target)
                };
                if !store.each_specific(ty, fits) {
                    return refuse(self, &x, "");
                }
                if self.give_type(&mut x, ty).is_err() {
                    self.give_default_type(&mut x, "conversion")?;
                }
                return Some(Operand::value(node, ty));
            }
        }
        if x.ty.is_untyped() {
            let takes_type = x.is_nil() || x.constant().is_none();
            let target = if takes_type { ty } else { x.ty.defaulted() };
            if let Err(unfit) = self.give_type(&mut x, target) {
                return refuse(self, &x, unfit.note());
            }
        }
        if !store.is_convertible(x.ty, ty) {
            return refuse(
                self,
                &x,
                &self.why_not_implemented(x.ty, ty).map(|why| format!(": {why}")).unwrap_or_default(),
            );
        }
        match (store.under(x.ty), store.under(ty)) {
            (TypeKind::Slice(_), TypeKind::Array { .. }) => {
                self.require_version(node, 20, "converting a slice to an array")
            }
            (TypeKind::Slice(_), TypeKind::Pointer(_)) => {
                self.require_version(node, 17, "converting a slice to a pointer")
            }
            (_, TypeKind::Interface(_)) if self.early => self.defer(arg, Check::Implements { ty: x.ty, interface: ty }),
            _ => {}
        }
        Some(Operand::value(node, ty))
    }
}
