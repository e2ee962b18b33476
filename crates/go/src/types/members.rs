//! Fields and methods, found through embedding.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Member, Store, Type, TypeKind};
use crate::object::{Object, ObjectKind};

/// What `x.name` denotes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    /// The indices of the embedded fields that lead from `x` to the holder. Each may be a pointer.
    pub path: SmallVec<[u32; 4]>,
    /// The type that declares the member, without any pointer to it.
    pub holder: Type,
    pub selected: Selected,
    /// Whether a pointer is followed on the way to the holder.
    pub indirect: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selected {
    Field(u32),
    /// A declared method, whose type arguments are the holder's.
    Method {
        object: Object,
        pointer_receiver: bool,
    },
    /// A method of an interface, or of a type parameter's constraint, by its index there.
    Abstract(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    Found(Selection),
    Ambiguous,
    Missing,
    /// An embedded type is invalid, so the member might have been there.
    Unknown,
}

/// A type reached by embedding.
struct Step {
    ty: Type,
    /// The step before, and the index of the field there.
    from: (usize, u32),
    indirect: bool,
    /// Whether there are several ways to it at this depth.
    repeated: bool,
}

impl Store {
    /// The type without one pointer, and whether there was one.
    pub fn strip_pointer(&self, ty: Type) -> (Type, bool) {
        if let TypeKind::Pointer(to) = *self.kind(ty) { (to, true) } else { (ty, false) }
    }

    /// Finds a field or method at the shallowest depth. It does not ask whether a pointer receiver can be had.
    pub fn lookup(&self, ty: Type, member: Member) -> Lookup {
        let underlying = self.underlying(ty);
        let (base, indirect) = self.strip_pointer(underlying);
        let base = if indirect { base } else { ty };
        if indirect && matches!(self.under(base), TypeKind::Interface(_) | TypeKind::Param(_))
            || member.name == aloop_go_syntax::Name::BLANK
        {
            return Lookup::Missing;
        }
        let found = match self.own_member(base, member) {
            Some(selected) => Lookup::Found(Selection { path: SmallVec::new(), holder: base, selected, indirect }),
            None => self.promoted(base, indirect, member),
        };
        match found {
            // A defined pointer type has the fields of what it points to, but no methods.
            Lookup::Found(Selection { selected: Selected::Method { .. } | Selected::Abstract(_), .. })
                if indirect && underlying != ty =>
            {
                Lookup::Missing
            }
            _ => found,
        }
    }

    fn own_member(&self, ty: Type, member: Member) -> Option<Selected> {
        if let TypeKind::Named { object, .. } = *self.kind(ty)
            && let Some(&method) = self.methods(object).and_then(|methods| methods.get(&member.name))
            && Member::new(member.name, self.object(method).package) == member
            && let ObjectKind::Method { pointer_receiver, .. } = self.object(method).kind
        {
            return Some(Selected::Method { object: method, pointer_receiver });
        }
        let literal = match *self.kind(ty) {
            TypeKind::Param(object) => self.underlying(self.declared_constraint(object)),
            _ => self.underlying(ty),
        };
        match self.kind(literal) {
            TypeKind::Struct(_) => self.field_index(literal, member).map(Selected::Field),
            TypeKind::Interface(set) => {
                self.index_among(literal, set.methods.iter().map(|method| method.0), member).map(Selected::Abstract)
            }
            _ => None,
        }
    }

    /// The index of one of a struct type's own fields.
    pub(crate) fn field_index(&self, literal: Type, member: Member) -> Option<u32> {
        let TypeKind::Struct(fields) = self.kind(literal) else { return None };
        self.index_among(literal, fields.iter().map(|field| field.member), member)
    }

    fn index_among(
        &self,
        literal: Type,
        mut members: impl ExactSizeIterator<Item = Member>,
        wanted: Member,
    ) -> Option<u32> {
        const FEW: usize = 64;
        if members.len() <= FEW {
            return members.position(|member| member == wanted).map(|at| at as u32);
        }
        self.data(literal).places.get_or_init(|| Box::new(members.zip(0..).collect())).get(&wanted).copied()
    }

    /// Adds what the steps from `first` on embed. All instances of a type have the same names, so one stands for all.
    fn descend(&self, steps: &mut Vec<Step>, first: usize, seen: &mut FxHashMap<Type, usize>) {
        let next_level = steps.len();
        for at in first..next_level {
            let TypeKind::Struct(fields) = self.under(steps[at].ty) else { continue };
            for (index, field) in fields.iter().enumerate().filter(|(_, field)| field.embedded) {
                let (ty, pointer) = self.strip_pointer(field.ty);
                let origin =
                    if let TypeKind::Named { object, .. } = *self.kind(ty) { self.type_of(object) } else { ty };
                match *seen.entry(origin).or_insert(steps.len()) {
                    new if new == steps.len() => {
                        let (indirect, repeated) = (steps[at].indirect || pointer, steps[at].repeated);
                        steps.push(Step { ty, from: (at, index as u32), indirect, repeated });
                    }
                    earlier => steps[earlier].repeated |= earlier >= next_level,
                }
            }
        }
    }

    fn promoted(&self, ty: Type, indirect: bool, member: Member) -> Lookup {
        let mut steps = vec![Step { ty, from: (0, 0), indirect, repeated: false }];
        let (mut seen, mut level) = (FxHashMap::default(), 0);
        while level < steps.len() {
            let next = steps.len();
            self.descend(&mut steps, level, &mut seen);
            level = next;
            let mut found = (level..steps.len()).filter_map(|at| Some((at, self.own_member(steps[at].ty, member)?)));
            let Some((at, selected)) = found.next() else { continue };
            if steps[at].repeated || found.next().is_some() {
                return Lookup::Ambiguous;
            }
            let upwards = std::iter::successors(Some(at), |&at| Some(steps[at].from.0)).take_while(|&at| at != 0);
            let mut path: SmallVec<_> = upwards.map(|at| steps[at].from.1).collect();
            path.reverse();
            return Lookup::Found(Selection { path, holder: steps[at].ty, selected, indirect: steps[at].indirect });
        }
        if steps.iter().any(|step| self.underlying(step.ty) == Type::INVALID) {
            Lookup::Unknown
        } else {
            Lookup::Missing
        }
    }

    /// The type of the field, or of the method without its receiver.
    pub fn selected_type(&self, selection: &Selection) -> Type {
        let holder = selection.holder;
        match (selection.selected, self.kind(holder), self.under(holder)) {
            (Selected::Field(index), _, TypeKind::Struct(fields)) => fields[index as usize].ty,
            (Selected::Method { object, .. }, TypeKind::Named { object: origin, args }, _) => {
                self.substitute(self.type_of(object), self.type_params(*origin), *args)
            }
            (Selected::Abstract(index), ..) => self
                .interface(holder)
                .or(self.constraint(holder))
                .map_or(Type::INVALID, |set| set.methods[index as usize].1),
            _ => Type::INVALID,
        }
    }

    pub fn method_set_has(&self, ty: Type, member: Member) -> bool {
        matches!(self.lookup(ty, member), Lookup::Found(selection) if selection.is_in_method_set())
    }

    /// The methods that a value of the type has, exported names first and then in order of text.
    pub fn method_set(&self, ty: Type) -> Vec<(Member, Selection)> {
        let mut steps = vec![Step { ty: self.strip_pointer(ty).0, from: (0, 0), indirect: false, repeated: false }];
        let (mut seen, mut level) = (FxHashMap::default(), 0);
        while level < steps.len() {
            let next = steps.len();
            self.descend(&mut steps, level, &mut seen);
            level = next;
        }
        let mut names = FxHashSet::default();
        for step in &steps {
            if let TypeKind::Named { object, .. } = *self.kind(step.ty) {
                let package = self.object(object).package;
                names.extend(self.methods(object).into_iter().flatten().map(|(&name, _)| Member::new(name, package)));
            }
            let abstract_methods = self.interface(step.ty).or(self.constraint(step.ty)).map(|set| &set.methods);
            names.extend(abstract_methods.into_iter().flatten().map(|method| method.0));
        }
        let callable = |member| match self.lookup(ty, member) {
            Lookup::Found(selection) if selection.is_in_method_set() => Some((member, selection)),
            _ => None,
        };
        let mut methods: Vec<_> = names.into_iter().filter_map(callable).collect();
        methods.sort_by_key(|method| method.0.order());
        methods
    }
}

impl Selection {
    /// Whether this is a method that needs no address to be taken.
    pub fn is_in_method_set(&self) -> bool {
        match self.selected {
            Selected::Field(_) => false,
            Selected::Method { pointer_receiver, .. } => !pointer_receiver || self.indirect,
            Selected::Abstract(_) => true,
        }
    }
}
