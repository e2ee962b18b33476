//! Runs scripts in the `.wast` format of the specification's tests.

mod values;

use std::collections::{HashMap, HashSet};

use wast::lexer::Lexer;
use wast::parser::{self, ParseBuffer};
use wast::token::Id;
use wast::{QuoteWat, QuoteWatTest, Wast, WastDirective, WastExecute, WastInvoke, Wat};

use crate::error::printable;
use crate::{Artifact, Error, ErrorKind, Imports, Instance, Module, Options, Store, Trap, Value};

/// The module that every script may import from. Its functions print nothing.
const SPECTEST: &str = r#"(module
  (func (export "print"))
  (func (export "print_i32") (param i32))
  (func (export "print_i64") (param i64))
  (func (export "print_f32") (param f32))
  (func (export "print_f64") (param f64))
  (func (export "print_i32_f32") (param i32 f32))
  (func (export "print_f64_f64") (param f64 f64))
  (global (export "global_i32") i32 (i32.const 666))
  (global (export "global_i64") i64 (i64.const 666))
  (global (export "global_f32") f32 (f32.const 666.6))
  (global (export "global_f64") f64 (f64.const 666.6))
  (table (export "table") 10 20 funcref)
  (table (export "table64") i64 10 20 funcref)
  (memory (export "memory") 1 2))"#;

/// How the messages of the specification's traps begin.
const TRAP_MESSAGES: &[(&str, Trap)] = &[
    ("unreachable", Trap::Unreachable),
    ("out of bounds memory access", Trap::MemoryOutOfBounds),
    ("out of bounds table access", Trap::TableOutOfBounds),
    ("undefined element", Trap::TableOutOfBounds),
    ("integer divide by zero", Trap::DivisionByZero),
    ("integer overflow", Trap::IntegerOverflow),
    ("invalid conversion to integer", Trap::InvalidConversion),
    ("null reference", Trap::NullReference),
    ("null exception reference", Trap::NullReference),
    ("null function reference", Trap::NullFunction),
    ("uninitialized element", Trap::NullFunction),
    ("indirect call type mismatch", Trap::SignatureMismatch),
    ("call stack exhausted", Trap::StackOverflow),
];

/// The outcomes of a script's directives.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub passed: usize,
    /// Modules that need garbage collection, and the directives that depend on them.
    pub skipped: usize,
    pub failures: Vec<Failure>,
}

/// A directive that failed, or a script that could not be read. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

/// Runs every directive of a script, compiling its modules with `options`.
pub fn run(script: &str, options: &Options) -> Report {
    run_changed(script, options, &Ok)
}

/// What is done to each module's bytes before they are compiled.
pub type Change<'a> = &'a dyn Fn(Vec<u8>) -> Result<Vec<u8>, Error>;

/// Like [`run`], for testing a change that should keep what every module does.
pub fn run_changed(script: &str, options: &Options, change: Change<'_>) -> Report {
    let script = script.strip_prefix('\u{feff}').unwrap_or(script);
    let mut report = Report::default();
    let mut record = |span: wast::token::Span, outcome| match outcome {
        Ok(()) => report.passed += 1,
        Err(Problem::Skipped) => report.skipped += 1,
        Err(problem) => {
            let (line, column) = span.linecol_in(script);
            report.failures.push(Failure { line: line + 1, column: column + 1, message: problem.to_string() });
        }
    };
    let mut lexer = Lexer::new(script);
    // The tests of names use the characters that reorder text.
    lexer.allow_confusing_unicode(true);
    let outcome = ParseBuffer::new_with_lexer(lexer).and_then(|buffer| {
        let directives = parser::parse::<Wast>(&buffer)?.directives;
        let mut runner = Runner::new(options, change);
        directives.into_iter().for_each(|directive| record(directive.span(), runner.directive(directive)));
        Ok(())
    });
    if let Err(error) = outcome {
        record(error.span(), Err(Problem::Wrong(printable(&error.message()))));
    }
    report
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("it needs garbage collection")]
    Skipped,
    #[error("{0}")]
    Error(Error),
    #[error("{0}")]
    Wrong(String),
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        if error.is_about_gc() { Self::Skipped } else { Self::Error(error) }
    }
}

impl From<wast::Error> for Problem {
    fn from(error: wast::Error) -> Self {
        Self::Error(Error::new(ErrorKind::Invalid, printable(&error.message())))
    }
}

type Outcome<T = ()> = Result<T, Problem>;

/// Modules or instances by name. The last one is also found under no name. A skipped one is `None`.
struct Names<T>(HashMap<Option<String>, Option<T>>);

impl<T: Clone> Names<T> {
    fn bind(&mut self, name: Option<Id<'_>>, outcome: Outcome<T>) -> Outcome {
        for key in [None, name.map(|id| id.name().to_owned())] {
            match &outcome {
                Ok(item) => self.0.insert(key, Some(item.clone())),
                Err(Problem::Skipped) => self.0.insert(key, None),
                Err(_) => self.0.remove(&key),
            };
        }
        outcome.map(drop)
    }

    fn get(&self, name: Option<Id<'_>>) -> Outcome<T> {
        let found = self.0.get(&name.map(|id| id.name().to_owned()));
        found.ok_or_else(|| Problem::Wrong("the module is missing, or failed".into()))?.clone().ok_or(Problem::Skipped)
    }
}

struct Runner<'a> {
    options: &'a Options,
    change: Change<'a>,
    store: Store,
    imports: Imports,
    /// The names under which modules are registered: true if the module was skipped.
    registered: HashMap<String, bool>,
    modules: Names<Module>,
    instances: Names<Instance>,
}

impl<'a> Runner<'a> {
    fn new(options: &'a Options, change: Change<'a>) -> Self {
        let (store, imports, registered) = Default::default();
        Self {
            options,
            change,
            store,
            imports,
            registered,
            modules: Names(HashMap::new()),
            instances: Names(HashMap::new()),
        }
    }

    fn directive(&mut self, directive: WastDirective<'_>) -> Outcome {
        match directive {
            WastDirective::Module(mut source) => {
                let name = source.name();
                let module = self.compile(&mut source);
                let instance =
                    self.modules.bind(name, module).and_then(|()| self.instantiate(&self.modules.get(name)?));
                self.instances.bind(name, instance)
            }
            WastDirective::ModuleDefinition(mut source) => {
                let module = self.compile(&mut source);
                self.modules.bind(source.name(), module)
            }
            WastDirective::ModuleInstance { instance: name, module, .. } => {
                let instance = self.modules.get(module).and_then(|module| self.instantiate(&module));
                self.instances.bind(name, instance)
            }
            WastDirective::Register { name, module, .. } => {
                let instance = self.instances.get(module);
                self.registered.insert(name.to_owned(), matches!(instance, Err(Problem::Skipped)));
                self.imports.instance(name, &self.store, instance?);
                Ok(())
            }
            WastDirective::Invoke(invoke) => self.invoke(&invoke).map(drop),
            WastDirective::AssertReturn { exec, results, .. } => values::check(&self.execute(exec)?, &results),
            WastDirective::AssertTrap { exec, message, .. } => expect_trap(self.execute(exec), message),
            WastDirective::AssertExhaustion { call, message, .. } => expect_trap(self.invoke(&call), message),
            WastDirective::AssertException { exec, .. } => {
                expect_error(self.execute(exec), "an exception", |kind| kind == ErrorKind::Exception)
            }
            WastDirective::AssertUnlinkable { module, message, .. } => {
                expect_error(self.execute(WastExecute::Wat(module)), message, |kind| kind == ErrorKind::Link)
            }
            WastDirective::AssertMalformed { mut module, message, .. }
            | WastDirective::AssertInvalid { mut module, message, .. } => match self.compile(&mut module) {
                Err(Problem::Skipped) => Err(Problem::Wrong(format!("expected {message:?}, but the module is valid"))),
                // What only a later proposal allows is reported as unsupported.
                other => expect_error(other, message, |it| matches!(it, ErrorKind::Invalid | ErrorKind::Unsupported)),
            },
            _ => Err(Problem::Wrong("this directive is not supported".into())),
        }
    }

    fn compile(&self, source: &mut QuoteWat<'_>) -> Outcome<Module> {
        let binary = match source.to_test()? {
            QuoteWatTest::Binary(binary) => binary,
            QuoteWatTest::Text(text) => {
                let text = str::from_utf8(&text).map_err(|it| Error::new(ErrorKind::Invalid, it.to_string()))?;
                parser::parse::<Wat>(&ParseBuffer::new(text)?)?.encode()?
            }
        };
        Ok(Module::from_artifact(Artifact::from_binary(&(self.change)(binary)?, self.options)?)?)
    }

    fn instantiate(&mut self, module: &Module) -> Outcome<Instance> {
        let sources: HashSet<&str> = module.imports().map(|(source, _)| source).collect();
        if sources.iter().any(|&source| self.registered.get(source) == Some(&true)) {
            return Err(Problem::Skipped);
        }
        if sources.contains("spectest") && !self.registered.contains_key("spectest") {
            let spectest = Module::with_options(SPECTEST, self.options)?;
            let spectest = Instance::new(&mut self.store, &spectest, &self.imports)?;
            self.imports.instance("spectest", &self.store, spectest);
            self.registered.insert("spectest".into(), false);
        }
        Ok(Instance::new(&mut self.store, module, &self.imports)?)
    }

    fn execute(&mut self, action: WastExecute<'_>) -> Outcome<Vec<Value>> {
        match action {
            WastExecute::Invoke(invoke) => self.invoke(&invoke),
            WastExecute::Wat(source) => {
                self.instantiate(&self.compile(&mut QuoteWat::Wat(source))?).map(|_| Vec::new())
            }
            WastExecute::Get { module, global, .. } => {
                Ok(vec![self.instances.get(module)?.global(&self.store, global)?.get(&mut self.store)])
            }
        }
    }

    fn invoke(&mut self, invoke: &WastInvoke<'_>) -> Outcome<Vec<Value>> {
        let func = self.instances.get(invoke.module)?.func(&self.store, invoke.name)?;
        let arguments = invoke.args.iter().map(values::argument).collect::<Outcome<Vec<_>>>()?;
        Ok(func.call(&mut self.store, &arguments)?)
    }
}

/// A script may shorten the specification's message, or add details to it.
fn expect_trap<T>(outcome: Outcome<T>, message: &str) -> Outcome {
    let names = |known: &str| !message.is_empty() && (message.starts_with(known) || known.starts_with(message));
    expect_error(outcome, message, |kind| {
        TRAP_MESSAGES.iter().any(|&(known, trap)| kind == ErrorKind::Trap(trap) && names(known))
    })
}

fn expect_error<T>(outcome: Outcome<T>, expected: &str, accept: impl Fn(ErrorKind) -> bool) -> Outcome {
    match outcome {
        Ok(_) => Err(Problem::Wrong(format!("expected {expected:?}, but there was no error"))),
        Err(Problem::Error(error)) if accept(error.kind()) => Ok(()),
        Err(Problem::Error(error)) => Err(Problem::Wrong(format!("expected {expected:?}, but got: {error}"))),
        Err(other) => Err(other),
    }
}
