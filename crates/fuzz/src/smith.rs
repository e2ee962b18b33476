//! Modules from wasm-smith, limited to those whose behaviour the specification fixes.

use arbitrary::Unstructured;
use fastrand::Rng;
use wasm_smith::{Config, InstructionKind, InstructionKinds, MemoryOffsetChoices, Module};

/// The loop iterations and calls after which every call traps, until the export `refuel` is called.
const FUEL: u32 = 300;

/// Local 1, with zero for a NaN.
const SETTLE_SCALAR: &str = "(select (local.get 1) (SHAPE.const 0) (SHAPE.eq (local.get 1) (local.get 1)))";
const SETTLE_VECTOR: &str = "(v128.and (local.get 1) (SHAPE.eq (local.get 1) (local.get 1)))";

pub fn generate(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let mut bytes = vec![0; random.usize(500..8000)];
    random.fill(&mut bytes);
    // Leaving kinds out at random lets the others meet more often.
    let rare = [InstructionKind::Reference, InstructionKind::Table, InstructionKind::Vector, InstructionKind::Control];
    let mut kinds = vec![InstructionKind::Numeric, InstructionKind::Parametric, InstructionKind::Variable];
    kinds.extend(rare.into_iter().filter(|_| random.u8(..4) != 0).chain([InstructionKind::Memory]));
    let config = Config {
        allowed_instructions: InstructionKinds::new(&kinds),
        allow_floats: random.u8(..4) != 0,
        canonicalize_nans: true,
        disallow_traps: random.u8(..4) != 0,
        export_everything: true,
        allow_start_export: false,
        max_imports: 0,
        min_types: 2,
        max_types: 8,
        min_funcs: 2,
        max_funcs: 8,
        max_instructions: 600,
        max_globals: 8,
        max_tags: 3,
        min_memories: 1,
        max_memories: 3,
        max_tables: 3,
        max_data_segments: 3,
        max_element_segments: 3,
        max_elements: 10,
        // Whether a large memory or table can grow depends on the engine.
        memory_max_size_required: true,
        table_max_size_required: true,
        max_memory32_bytes: 1 << 18,
        max_memory64_bytes: 1 << 18,
        max_table_elements: 100,
        memory_offset_choices: MemoryOffsetChoices(97, 2, 1),
        relaxed_simd_enabled: false,
        gc_enabled: false,
        threads_enabled: false,
        wide_arithmetic_enabled: false,
        compact_imports_enabled: false,
        ..Config::default()
    };
    let mut module = Module::new(config, &mut Unstructured::new(&bytes)).expect("the limits can be met");
    let fuel = module.ensure_termination(FUEL).expect("the functions are valid");
    // The reducer works on nested lists.
    let mut text = String::new();
    let mut printer = wasmprinter::Config::new();
    printer.fold_instructions(true).indent_text(" ");
    printer.print(&module.to_bytes(), &mut wasmprinter::PrintFmtWrite(&mut text)).expect("a valid module");

    // wasm-smith leaves the NaNs of these conversions as they come, so each becomes a call that settles them.
    let mut fields = format!("(func (export \"refuel\") (global.set {fuel} (i32.const {FUEL})))\n");
    for (operator, from, to, settle) in [
        ("f64.promote_f32", "f32", "f64", SETTLE_SCALAR),
        ("f32.demote_f64", "f64", "f32", SETTLE_SCALAR),
        ("f64x2.promote_low_f32x4", "v128", "v128", SETTLE_VECTOR),
        ("f32x4.demote_f64x2_zero", "v128", "v128", SETTLE_VECTOR),
    ] {
        text = text.replace(operator, &format!("call ${operator}"));
        let settle = settle.replace("SHAPE", operator.split_once('.').expect("a prefix").0);
        let convert = format!("(local.set 1 ({operator} (local.get 0)))");
        fields += &format!("(func ${operator} (param {from}) (result {to}) (local {to}) {convert} {settle})\n");
    }
    text.insert_str(text.rfind(')').expect("the module's end"), &fields);
    text
}
