//! Functions that have no source: wrappers of methods, and hashing and equality for each type.

use aloop_go::types::{Basic, Member, Selected, Type, TypeKind};
use aloop_go_syntax::Name;
use aloop_ir::{Function, Symbol, Value};

use super::Body;
use super::calls::Plan;
use super::places::Place;
use crate::source::{select, signature_of};
use crate::world::Note;

impl Body<'_, '_> {
    pub(super) fn sequence(&mut self, steps: &[Symbol]) {
        steps.iter().for_each(|&step| _ = self.call_symbol(step, &[], None));
        self.builder.ret(&[]);
    }

    pub(super) fn method_wrapper(&mut self, ty: Type, member: Member, takes_word: bool) {
        let selection = select(self.store, ty, member);
        let signature = signature_of(self.store, self.store.selected_type(&selection));
        let receiver = if takes_word { self.store.pointer(ty) } else { ty };
        let mut args = self.parameters(&[&[receiver], self.store.list(signature.params)].concat(), signature.results);
        let base = if takes_word { Place::memory(ty, args[0].first()) } else { args[0].clone().into() };
        let is_of_runtime =
            matches!(selection.selected, Selected::Method { object, .. } if self.world.is_of_runtime(object));
        if receiver != selection.holder && selection.path.is_empty() && !is_of_runtime {
            let is_set = self.op_with(aloop_ir::Op::Ne, args[0].first(), 0);
            let (name, descriptor) = (member.name.as_str(), self.descriptor(selection.holder));
            let (text, len) = (self.world.bytes(name.as_bytes()), self.int(name.len() as i64));
            let text = self.reference(text);
            self.check(is_set, "panicWrap", &[descriptor, text, len]);
        }
        let target;
        (target, args[0]) = self.receiver(base, &selection);
        self.forward(Plan::new(target, args, signature.results));
    }

    pub(super) fn equality_function(&mut self, ty: Type) {
        let [left, right] = [0, 1].map(|index| Place::memory(ty, self.builder.func[Function::ENTRY].params[index]));
        let equal = self.holds_unless(|body, differ| body.require_equal(left, right, differ));
        self.builder.ret(&[equal]);
    }

    pub(super) fn hash_function(&mut self, ty: Type) {
        let [address, seed] = [0, 1].map(|index| self.builder.func[Function::ENTRY].params[index]);
        let hash = self.hash(Place::memory(ty, address), seed);
        self.builder.ret(&[hash]);
    }

    /// It must agree with `runtime.typehash`, since reflection may make another descriptor for the same map.
    fn hash(&mut self, place: Place, seed: Value) -> Value {
        let (ty, shape) = (place.ty, self.world.shapes.of(place.ty));
        if let (TypeKind::Struct(fields), false) = (self.store.under(ty), shape.is_plain) {
            let compared = (0..).zip(fields).filter(|(_, field)| field.member.name != Name::BLANK);
            return compared.fold(seed, |seed, (index, _)| {
                let field = self.part(place.clone(), index);
                self.hash(field, seed)
            });
        }
        let address = self.address(place);
        let (name, operands) = match shape.size {
            4 if shape.is_plain => ("memhash32", vec![address, seed]),
            8 if shape.is_plain => ("memhash64", vec![address, seed]),
            size if shape.is_plain => ("memhash", vec![address, seed, self.int(size as i64)]),
            _ if self.world.is(ty, Basic::STRING) => ("strhash", vec![address, seed]),
            _ => ("typehash", vec![self.descriptor(ty), address, seed]),
        };
        self.noted_runtime(name, &operands, Some(Note::Harmless))[0]
    }
}
