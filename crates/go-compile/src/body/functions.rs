//! The start and the ends of a function.

use aloop_go::types::Type;
use aloop_go::{Builtin, Meaning, Object, Over, PackageId};
use aloop_go_syntax::{Kind, Name, Node};
use aloop_ir::{Function, Inlining, Value, ValueList};

use super::calls::Plan;
use super::{Body, Exit, Held, Operand};
use crate::source::Source;
use crate::world::names::{object_name, package_path};
use crate::world::{Class, Pragmas, Target};

/// The runtime calls these while it must not be interrupted.
const RUNTIME_PACKAGES: [&str; 7] = [
    "runtime",
    "internal/abi",
    "internal/runtime/math",
    "internal/runtime/sys",
    "internal/strconv",
    "math/bits",
    "sync/atomic",
];

#[derive(Default)]
pub(super) struct Results {
    pub variables: Vec<Object>,
    /// For each result that stays in memory, where the caller wants it.
    pub rooms: Vec<Option<Value>>,
}

/// What must be known of a body before it is lowered.
#[derive(Default)]
pub(super) struct Survey {
    /// Its loops, jumps and `defer` statements.
    nodes: Vec<Node>,
    recovers: bool,
    /// Whether it loops over a function.
    iterates: bool,
}

impl<'p> Body<'_, 'p> {
    pub(super) fn is_in_runtime(&self) -> bool {
        self.source.package == self.world.declarations.runtime && !self.traits.is_hidden
    }

    /// The runtime has no checks for nil, bounds and the like, but for its stand-ins for small library functions.
    pub(super) fn trusts_itself(&self) -> bool {
        self.is_in_runtime() && !self.traits.is_portable
    }

    pub(super) fn classify(&mut self, pragmas: Pragmas<'p>) {
        self.traits.position = self.builder.position;
        self.traits.is_portable = pragmas.inline || !self.is_in_runtime();
        self.traits.class = match RUNTIME_PACKAGES.contains(&package_path(self.world.program, self.source.package)) {
            true if pragmas.no_split && self.is_in_runtime() => Class::Unchecked,
            true => Class::Runtime,
            false => Class::User,
        };
        if pragmas.no_inline || self.traits.class == Class::Unchecked && self.world.is_wasm() {
            self.builder.func.inlining = Inlining::Never;
        }
    }

    /// Takes the arguments, and notes where large results go.
    pub(super) fn parameters(&mut self, types: &[Type], results: Type) -> Vec<Operand> {
        let mut given = self.builder.func[Function::ENTRY].params.clone().into_iter();
        let parameter = |&ty: &Type| match self.world.shapes.of(ty).leaves() {
            Some(leaves) => Operand { ty, held: Held::Leaves(given.by_ref().take(leaves.len()).collect()) },
            None => Operand { ty, held: Held::Owned(given.next().expect("the signature has it")) },
        };
        let parameters = types.iter().map(parameter).collect();
        let room = |&ty: &Type| if self.world.shapes.of(ty).leaves().is_none() { given.next() } else { None };
        self.results.rooms = self.store.list(results).iter().map(room).collect();
        self.traits.rooms = self.results.rooms.iter().flatten().count();
        parameters
    }

    pub(super) fn declared_function(&mut self, object: Object, args: Type) {
        let declaration = self.world.declarations.function(object);
        self.source = Source::of(self.world.program, object, args);
        self.locate_at(declaration.function);
        self.classify(declaration.pragmas);
        if declaration.has_body && !self.is_intrinsic(object) {
            return self.function_body(declaration.receiver, declaration.function);
        }
        let (params, results) = self.world.declared_types(object, args);
        let values = self.parameters(&params, results);
        if self.is_intrinsic(object) {
            let results = self.perform(Plan::new(Target::Declared(object, args), values, results));
            self.give(results);
        } else if let Some(import) = declaration.pragmas.wasm_import.filter(|_| self.world.is_wasm()) {
            self.imported_function(import, declaration.function, &values);
        } else {
            let is_standard = self.world.program.packages[self.source.package.index()].unit.is_standard;
            let advice = match self.world.declarations.link_name(object) {
                Some(name) => &format!("it is linked to {name}, which neither the program nor aloop's runtime has"),
                None if is_standard => "aloop's runtime does not supply it",
                None => "assembly is not supported; the package may have a version in Go behind --tags purego or noasm",
            };
            let message = format!("{} has no body in Go\n{advice}", object_name(self.world.program, object));
            self.world.refuse_declaration(object, message);
            self.unreachable();
        }
    }

    pub(super) fn survey(&mut self, body: Node) -> Survey {
        let (source, mut survey) = (self.source, Survey::default());
        for node in source.own_nodes(body) {
            match source.tree.kind(node) {
                Kind::Range { over, .. } if source.ranges_over(over) == Over::Function => {
                    self.shared.extend(self.mentioned(node));
                    survey.iterates = true;
                    survey.nodes.push(node);
                }
                Kind::Range { .. } | Kind::For { .. } | Kind::Defer(_) | Kind::Branch { .. } => survey.nodes.push(node),
                Kind::Ident(_) => survey.recovers |= source.meaning(node) == Meaning::Builtin(Builtin::Recover),
                _ => {}
            }
        }
        survey
    }

    pub(super) fn function_body(&mut self, receiver: Option<Node>, function: Node) {
        let (source, tree) = (self.source, self.source.tree);
        let (params, results, Some(body)) = source.parts(function) else { unreachable!("it has a body") };
        let (params, results) =
            ([source.variables(receiver), source.variables(Some(params))].concat(), source.variables(results));
        let types = |variables: &[Object]| variables.iter().map(|&it| source.type_of(it)).collect::<Vec<_>>();
        let values = self.parameters(&types(&params), self.store.tuple(&types(&results)));
        let survey = self.survey(body);
        self.survey_defers(&survey.nodes);
        if survey.recovers {
            self.take_recovery_token();
        }
        for (param, value) in params.into_iter().zip(values) {
            self.declare(param, Some(value));
        }
        for &result in &results {
            if survey.iterates
                || self.defers.exist
                || self.store.object(result).node.is_some_and(|name| tree.is_ident(name))
            {
                let in_cell = survey.iterates || self.defers.may_recover || self.needs_cell(result, true);
                self.declare_in(result, None, in_cell);
            }
        }
        self.results.variables = results;
        if self.defers.exist {
            self.begin_defers();
        }
        self.statement(body);
        self.locate(tree.end(body) - 1);
        match self.is_live() {
            true if self.results.variables.is_empty() => self.take(Exit::Return),
            true => self.unreachable(),
            false => {}
        }
        if self.defers.exist {
            self.end_defers();
        }
    }

    pub(super) fn return_statement(&mut self, nodes: &[Node]) {
        let (position, variables) = (self.builder.position, self.results.variables.clone());
        self.prepare_all(nodes);
        let types = variables.iter().map(|&variable| self.source.type_of(variable)).collect::<Vec<_>>();
        let mut values: Vec<_> = match *nodes {
            [only] if types.len() > 1 => {
                self.values(only).into_iter().zip(types).map(|(it, ty)| self.assigned(it, ty)).collect()
            }
            _ => nodes.iter().zip(types).map(|(&node, ty)| self.value_as(node, ty)).collect(),
        };
        self.builder.position = position;
        if variables.first().is_some_and(|first| !self.homes.contains_key(first)) {
            return self.give(values);
        }
        if values.len() > 1 {
            values = values.into_iter().map(|value| self.own(value)).collect();
        }
        variables.iter().zip(values).for_each(|(variable, value)| self.write(self.homes[variable].clone(), value));
        self.take(Exit::Return);
    }

    /// Returns the values of the results' variables.
    pub(super) fn return_results(&mut self) {
        let values = self.results.variables.clone().iter().map(|it| self.read(self.homes[it].clone())).collect();
        self.give(values);
    }

    pub(super) fn give(&mut self, values: Vec<Operand>) {
        let mut leaves = ValueList::new();
        for (value, room) in values.iter().zip(self.results.rooms.clone()) {
            match room {
                Some(room) => self.store(room, 0, value),
                None => leaves.extend_from_slice(value.values()),
            }
        }
        self.builder.ret(&leaves);
    }

    pub(super) fn initializer(&mut self, package: PackageId, index: usize) {
        let (source, initializer) = self.world.initializer(package, index);
        (self.source, self.runs_once, self.builder.func.inlining) = (source, true, Inlining::Never);
        self.locate_at(initializer.value);
        self.traits.position = self.builder.position;
        self.prepare(initializer.value);
        let values = match initializer.variables[..] {
            [only] => vec![self.value_as(initializer.value, self.store.type_of(only))],
            _ => self.values(initializer.value),
        };
        for (&variable, value) in initializer.variables.iter().zip(values) {
            if self.store.object(variable).name != Name::BLANK {
                let place = self.variable(variable);
                let value = self.assigned(value, place.ty);
                self.write(place, value);
            }
        }
        self.builder.ret(&[]);
    }
}
