//! The table of passes, and the one loop that gives each its timing, checking and bisection.

use std::sync::Arc;

use aloop_ir::{Function, Repair, Timings};

use crate::graph::Graph;
use crate::watch::{Stage, Watch};
use crate::{Callees, Costs, Level, OptError, Options};
use crate::{blocks, dead_code, inline, loops, parameters, schedule, selects, simplify, slots, thread, vectorize};

struct Pass {
    name: &'static str,
    /// Whether there may be work for it. It clears the flag that it reads.
    is_due: fn(&mut Due) -> bool,
    run: fn(&mut Function, &mut Context<'_>),
}

const fn always(name: &'static str, run: fn(&mut Function, &mut Context<'_>)) -> Pass {
    Pass { name, is_due: |_| true, run }
}

const fn with_loops(name: &'static str, run: fn(&mut Function, &mut Context<'_>)) -> Pass {
    Pass { name, is_due: |due| due.loops, run }
}

const BLOCKS: Pass = Pass { name: "blocks", is_due: |due| std::mem::take(&mut due.blocks), run: blocks::run };
const PARAMETERS: Pass = Pass { name: "parameters", is_due: |due| due.simplify, run: parameters::run };
const SIMPLIFY: Pass = Pass { name: "simplify", is_due: |due| std::mem::take(&mut due.simplify), run: simplify::run };
const DEAD_CODE: Pass =
    Pass { name: "dead-code", is_due: |due| std::mem::take(&mut due.dead_code), run: dead_code::run };

const PIPELINE: &[Pass] = &[
    BLOCKS,
    always("inline", inline::run),
    BLOCKS,
    PARAMETERS,
    SIMPLIFY,
    DEAD_CODE,
    always("slots", slots::run),
    PARAMETERS,
    SIMPLIFY,
    DEAD_CODE,
    always("thread", thread::run),
    always("selects", selects::run),
    BLOCKS,
    with_loops("rotate", loops::rotate::run),
    BLOCKS,
    with_loops("preheaders", loops::preheaders::run),
    with_loops("promote", loops::promote::run),
    with_loops("hoist", loops::hoist::run),
    with_loops("unroll", loops::unroll::run),
    with_loops("vectorize-loops", vectorize::counted::run),
    with_loops("induction", loops::induction::run),
    with_loops("unswitch", loops::unswitch::run),
    PARAMETERS,
    SIMPLIFY,
    DEAD_CODE,
    BLOCKS,
    always("vectorize-blocks", vectorize::straight::run),
    always("schedule", schedule::run),
];

const COPYING_PASSES: [&str; 4] = ["rotate", "unroll", "vectorize-loops", "unswitch"];

/// The passes in the order in which they run. Some run more than once.
pub fn pass_names() -> impl Iterator<Item = &'static str> {
    PIPELINE.iter().map(|pass| pass.name)
}

/// The cleaning that earlier passes have asked for.
pub(crate) struct Due {
    pub blocks: bool,
    pub simplify: bool,
    pub dead_code: bool,
    /// False once the function is known to have no loop.
    pub loops: bool,
}

/// What a pass gets besides the function.
pub(crate) struct Context<'a> {
    pub costs: Costs,
    pub favours_size: bool,
    pub callees: &'a dyn Callees,
    pub graph: &'a mut Graph,
    pub scratch: &'a mut Scratch,
    pub due: Due,
}

impl Context<'_> {
    /// Ends a pass that has copied blocks.
    pub fn repair(&mut self, func: &mut Function) {
        self.graph.invalidate();
        self.scratch.repair.run(func, self.graph.cfg(func));
        (self.due.blocks, self.due.dead_code) = (true, true);
    }

    /// Tells whether there is any loop, and if not, spares the later passes the question.
    pub fn find_loops(&mut self, func: &Function) -> bool {
        let cfg = self.graph.cfg(func);
        self.due.loops = cfg.order().iter().any(|&block| cfg.is_header(block));
        self.due.loops
    }
}

/// Allocations that are kept from one function to the next. They carry no meaning between passes.
#[derive(Default)]
pub(crate) struct Scratch {
    pub repair: Repair,
    pub inline: inline::Scratch,
    pub blocks: blocks::Scratch,
    pub parameters: parameters::Scratch,
    pub simplify: simplify::Scratch,
    pub dead_code: dead_code::Scratch,
    pub hoist: loops::hoist::Scratch,
    pub schedule: schedule::Scratch,
}

/// Optimizes functions one after another, reusing its memory. Each thread has its own.
pub struct Optimizer {
    options: Options,
    watch: Option<Arc<Watch>>,
    graph: Graph,
    scratch: Scratch,
}

impl Optimizer {
    pub fn new(options: Options) -> Self {
        Self { options, watch: None, graph: Graph::default(), scratch: Scratch::default() }
    }

    #[must_use]
    pub fn without_vectorizing(mut self) -> Self {
        self.options.costs.vectors = false;
        self
    }

    #[must_use]
    pub fn watched(self, watch: Option<Arc<Watch>>) -> Self {
        Self { watch, ..self }
    }

    /// Improves a valid function. It fails only if [`Options::verify`] is set.
    pub fn optimize(
        &mut self,
        func: &mut Function,
        callees: &dyn Callees,
        timings: &mut Timings,
    ) -> Result<(), OptError> {
        let (verifies, watch) = (self.options.verify, self.watch.clone().filter(|watch| watch.wants(func)));
        let mut stages = Vec::new();
        let outcome = self.run_passes(func, callees, timings, |func, pass| {
            if watch.is_some() {
                stages.push(Stage { pass, func: func.clone() });
            }
            if verifies { aloop_ir::verify(func).map_err(|error| OptError { pass, error }) } else { Ok(()) }
        });
        if let Some(watch) = watch {
            watch.record(stages);
        }
        outcome
    }

    fn run_passes(
        &mut self,
        func: &mut Function,
        callees: &dyn Callees,
        timings: &mut Timings,
        mut check: impl FnMut(&Function, &'static str) -> Result<(), OptError>,
    ) -> Result<(), OptError> {
        let Self { options, graph, scratch, .. } = self;
        check(func, "input")?;
        if options.level == Level::O0 || !options.bisect.allows_function(&func.name) {
            return Ok(());
        }
        graph.invalidate();
        let due = Due { blocks: true, simplify: true, dead_code: true, loops: func.blocks.len() > 1 };
        let favours_size = options.level == Level::Os;
        let mut cx = Context { costs: options.costs, favours_size, callees, graph, scratch, due };
        for (row, pass) in PIPELINE.iter().enumerate() {
            let is_wanted = !(favours_size && COPYING_PASSES.contains(&pass.name));
            if is_wanted && options.bisect.allows_pass(row, pass.name) && (pass.is_due)(&mut cx.due) {
                timings.measure(pass.name, || (pass.run)(func, &mut cx));
                check(func, pass.name)?;
            }
        }
        Ok(())
    }
}
