//! The first pass over a module: it validates, reads the declarations, and learns what translation may assume.

mod facts;
mod sections;
mod survey;
mod text;

use aloop_ir::{Handle, Symbol, Timings};
use wasmparser::{Encoding, FunctionBody, Parser, Payload, ValidPayload, Validator, WasmFeatures};

pub(crate) use self::facts::{Facts, FrozenTable};
pub(crate) use self::text::Source;
pub use self::text::locate_error;
use crate::error::{Error, ErrorKind, Location, Result, printable};
use crate::info::ModuleInfo;
use aloop_builder::compile::Workers;

/// The most bytes in a module, binary or text.
const MAX_MODULE_BYTES: usize = 1 << 30;

/// Garbage collection is validated, so that a module that needs it is told from an invalid one.
const FEATURES: WasmFeatures = WasmFeatures::WASM3.difference(WasmFeatures::THREADS);

/// A valid module.
pub(crate) struct Decoded<'a> {
    pub info: ModuleInfo,
    pub bodies: Vec<FunctionBody<'a>>,
    pub facts: Facts,
}

impl Decoded<'_> {
    /// The defined functions, then the traps of the dispatch tables.
    pub(crate) fn symbols(&self) -> impl Iterator<Item = Symbol> + use<> {
        (0..self.bodies.len() + self.facts.dispatch_traps.len()).map(Symbol::new)
    }

    pub(crate) fn body_bytes(&self, symbol: Symbol) -> usize {
        self.bodies.get(symbol.index()).map_or(0, |body| body.as_bytes().len())
    }
}

pub(crate) fn decode<'a>(binary: &'a [u8], workers: Workers, timings: &mut Timings) -> Result<Decoded<'a>> {
    let mut validator = Validator::new_with_features(FEATURES);
    let mut info = ModuleInfo::default();
    let mut functions = Vec::new();
    // Being invalid comes before being unsupported, so this waits until all is validated.
    let mut supported = Ok(());
    timings.measure("decode", || -> Result<()> {
        for payload in parser().parse_all(binary) {
            let payload = payload.map_err(malformed)?;
            if let Payload::Version { encoding: Encoding::Component, .. } = payload {
                let message = "this is a component; only core WebAssembly modules are supported";
                return Err(Error::new(ErrorKind::Unsupported, message).at(Location::Offset(4)));
            }
            match validator.payload(&payload).map_err(malformed)? {
                ValidPayload::Func(function, body) => functions.push((function, body)),
                _ if supported.is_ok() => supported = sections::read(&mut info, payload),
                _ => {}
            }
        }
        Ok(())
    })?;
    let survey = survey::validate(&functions, workers, timings)?;
    supported?;
    sections::name_exported_functions(&mut info);
    let facts = Facts::new(&mut info, survey);
    Ok(Decoded { info, bodies: functions.into_iter().map(|(_, body)| body).collect(), facts })
}

pub(crate) fn parser() -> Parser {
    let mut parser = Parser::new(0);
    parser.set_features(FEATURES);
    parser
}

#[cold]
pub(crate) fn malformed(error: wasmparser::Error) -> Error {
    let kind = if error.missing_wasm_feature().is_some() { ErrorKind::Unsupported } else { ErrorKind::Invalid };
    Error::new(kind, printable(error.message())).at(Location::Offset(error.offset()))
}

/// The error for a valid instruction that has no translation. Only those of garbage collection lack one.
#[cold]
pub(crate) fn unsupported_operator(operator: &wasmparser::Operator<'_>, offset: u64) -> Error {
    macro_rules! visitor_name {
        ($(@$proposal:ident $op:ident $({ $($arg:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {
            match operator {
                $(wasmparser::Operator::$op { .. } => stringify!($visit),)*
                _ => "visit_unknown",
            }
        };
    }
    let name = wasmparser::for_each_visit_operator!(visitor_name).trim_start_matches("visit_");
    let name = if name.starts_with("br_") { name.into() } else { name.replacen('_', ".", 1) };
    Error::needs_gc(format_args!("the instruction `{name}`"), offset)
}
