//! Code between two conventions: reflection's arrays of words, and the functions of a WebAssembly host.

use std::sync::Arc;

use aloop_go::Object;
use aloop_go::types::{Basic, Field, Type, TypeKind};
use aloop_go_syntax::Node;
use aloop_ir::{CallSite, Callee, Convention, Function, Inlining, Op, Signature, Type as Machine, Value, ValueList};

use super::{Body, MEMORY, Operand};
use crate::source::{Source, array_of};
use crate::world::names::{object_name, type_string};
use crate::world::{Class, Job, Note};

impl Body<'_, '_> {
    fn load_words(&mut self, words: Value, types: &[Machine]) -> ValueList {
        (0..).zip(types).map(|(index, &ty)| self.builder.load(Op::Load, ty, words, 8 * index, MEMORY)).collect()
    }

    fn store_words(&mut self, words: Value, values: &[Value]) {
        (0..).zip(values).for_each(|(index, &value)| self.builder.store(Op::Store, words, value, 8 * index, MEMORY));
    }

    /// Takes a closure, and the words of the arguments, which the results replace.
    pub(super) fn call_adapter(&mut self, signature: Arc<Signature>) {
        self.traits.class = Class::Runtime;
        let [closure, words] = [0, 1].map(|index| self.builder.func[Function::ENTRY].params[index]);
        let mut operands = self.load_words(words, &signature.params);
        operands.push(self.builder.load(Op::Load, Machine::I64, closure, 0, MEMORY));
        self.set_register("closure", closure);
        let results = self.emit_call(CallSite::new(Callee::Indirect, signature), &operands, None);
        self.store_words(words, &results);
        self.builder.ret(&[]);
    }

    pub(super) fn entry_adapter(&mut self, signature: &Signature) {
        let (closure, count) =
            (self.register("closure", Machine::Ref), signature.params.len().max(signature.results.len()));
        let words = self.temporary(array_of(self.store, Type::UNSAFE_POINTER, count as u64));
        self.store_words(words, &self.builder.func[Function::ENTRY].params.clone());
        self.noted_runtime("enterReflection", &[closure, words], Some(Note::Opaque));
        let results = self.load_words(words, &signature.results);
        self.builder.ret(&results);
    }

    /// The WebAssembly types that a parameter or result is passed as, by gc's rules.
    fn host_types(&mut self, ty: Type, is_result: bool) -> Option<&'static [Machine]> {
        Some(match *self.store.under(ty) {
            TypeKind::Basic(Basic::Int32 | Basic::Uint32 | Basic::Bool | Basic::Uintptr | Basic::UnsafePointer) => {
                &[Machine::I32]
            }
            TypeKind::Basic(Basic::Int64 | Basic::Uint64) => &[Machine::I64],
            TypeKind::Basic(Basic::Float32) => &[Machine::F32],
            TypeKind::Basic(Basic::Float64) => &[Machine::F64],
            TypeKind::Basic(Basic::String) if !is_result => &[Machine::I32; 2],
            TypeKind::Pointer(to) if self.host_can_read(to) => &[Machine::I32],
            _ => return None,
        })
    }

    fn host_can_read(&self, ty: Type) -> bool {
        let marker = self.world.declarations.find("structs.HostLayout").map(|object| self.store.type_of(object));
        match self.store.under(ty) {
            TypeKind::Basic(Basic::Int | Basic::Uint | Basic::Uintptr) => false,
            TypeKind::Basic(basic) => basic.is(Basic::BOOLEAN | Basic::INTEGER | Basic::FLOAT),
            TypeKind::Array { element, .. } => self.host_can_read(*element),
            TypeKind::Struct(fields) => {
                let is_marker = |field: &Field| Some(field.ty) == marker;
                fields.is_empty()
                    || fields.iter().any(is_marker)
                        && fields.iter().all(|it| is_marker(it) || self.host_can_read(it.ty))
            }
            _ => false,
        }
    }

    /// Reports each type that cannot be passed, at its place in the declaration.
    fn host_signature(&mut self, directive: &str, function: Node) -> Option<Arc<Signature>> {
        let (source, errors) = (self.source, self.world.errors.len());
        let (params, results, _) = source.parts(function);
        let [params, results] = [(Some(params), "parameter"), (results, "result")].map(|(fields, what)| {
            let mut types = Vec::new();
            for (index, variable) in source.variables(fields).into_iter().enumerate() {
                let (ty, node) = (source.type_of(variable), self.store.object(variable).node.unwrap_or(function));
                let problem = match self.host_types(ty, what == "result") {
                    Some(_) if what == "result" && index > 0 => "too many return values".into(),
                    None => format!("unsupported {what} type {}", type_string(self.world.program, ty)),
                    Some(passed) => {
                        types.extend(passed);
                        continue;
                    }
                };
                self.world.refuse(&source, node, format!("go:{directive}: {problem}"));
            }
            types
        });
        (self.world.errors.len() == errors).then(|| Arc::new(Signature::new(params, results, Convention::C)))
    }

    /// Converts between the types that Go and the host hold a scalar in.
    fn resize_all(&mut self, values: &[Value], types: &[Machine]) -> ValueList {
        let resize = |(&value, &to): (&Value, &Machine)| match (self.machine(value), to) {
            (from, _) if from == to => value,
            (_, Machine::I32) => {
                let bits = self.cast(value, Machine::I64);
                self.builder.convert(Op::Wrap, to, bits)
            }
            _ => {
                let bits = self.builder.convert(Op::Zext, Machine::I64, value);
                self.cast(bits, to)
            }
        };
        values.iter().zip(types).map(resize).collect()
    }

    pub(super) fn imported_function(&mut self, (module, name): (&str, &str), function: Node, args: &[Operand]) {
        let Some(signature) = self.host_signature("wasmimport", function) else { return self.unreachable() };
        let import = self.world.import(&format!("{module}.{name}"), signature.clone());
        let values: ValueList = args.iter().flat_map(Operand::values).copied().collect();
        let operands = self.resize_all(&values, &signature.params);
        let results = self.emit_call(CallSite::new(Callee::Direct(import), signature), &operands, None);
        let results = self.resize_all(&results, &self.builder.func.signature.results.clone());
        self.builder.ret(&results);
    }

    /// Leaves its arguments in the runtime's words, for a goroutine to take.
    pub(super) fn exported_function(&mut self, object: Object) {
        (self.traits.class, self.builder.func.inlining) = (Class::Unchecked, Inlining::Never);
        self.source = Source::of(self.world.program, object, Type::UNIT);
        let Some(signature) = self.host_signature("wasmexport", self.world.declarations.function(object).function)
        else {
            return self.unreachable();
        };
        let func = &mut self.builder.func;
        let params: ValueList = signature.params.iter().map(|&ty| func.add_param(Function::ENTRY, ty)).collect();
        func.signature = signature.clone();
        let words = self.world.runtime_global("hostWords");
        let (words, name) = (self.reference(words), format!("{}-export", object_name(self.world.program, object)));
        self.store_words(words, &params);
        let procedure = self.world.shapes.signature([], Type::UNIT);
        let body = self.world.add_function(name, procedure, Job::ExportBody(object));
        let closure = self.function_value(self.procedure_type(), body);
        let word = self.runtime("runExport", closure.values())[0];
        let result = signature.results.first().map(|&ty| {
            let bits = self.resize_all(&[word], &[bits_of(ty)])[0];
            self.cast(bits, ty)
        });
        self.builder.ret(result.as_slice());
    }

    pub(super) fn export_body(&mut self, object: Object) {
        self.source = Source::of(self.world.program, object, Type::UNIT);
        let host = self.host_signature("wasmexport", self.world.declarations.function(object).function);
        let (function, words) = (self.world.function(object, Type::UNIT), self.world.runtime_global("hostWords"));
        let words = self.reference(words);
        let given = self.load_words(words, &host.expect("the export has checked it").params);
        let operands = self.resize_all(&given, &self.world.signature(function).params);
        if let [result] = self.call_symbol(function, &operands, None)[..] {
            self.mark(Note::Leak(0), &[result]);
            let bits = self.cast(result, bits_of(self.machine(result)));
            let word = self.resize_all(&[bits], &[Machine::I64]);
            self.runtime("setHostResult", &word);
        }
        self.builder.ret(&[]);
    }
}

fn bits_of(ty: Machine) -> Machine {
    if ty.bits() == 32 { Machine::I32 } else { Machine::I64 }
}
