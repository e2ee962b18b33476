//! Vectors of 256 and 512 bits, against the same operations on each 128 bits.

use aloop::builder::{CType, Emit, FunctionBuilder, Lane, Linkage, Module, Signature, Type, Value};
use aloop::{Cpu, Options, Target};

use super::levels;

/// More than there are registers.
const VECTORS: usize = 40;
const NUMBERS: [f32; 12] = [0.0, -0.0, 1.0, -1.5, 2.5, 7.0, 1e-40, 3e9, -3e9, 2147483648.0, f32::INFINITY, f32::NAN];

fn random_operation(f: &mut FunctionBuilder<'_>, ty: Type, rng: &mut fastrand::Rng, [a, b, c]: [Value; 3]) -> Value {
    let (float, int) = if rng.bool() { (Lane::F32, Lane::I32) } else { (Lane::F64, Lane::I64) };
    let lane = if rng.bool() { float } else { int };
    let address = f.param(0);
    let count = if rng.bool() { f.i32(rng.i32(0..70)) } else { f.load(Type::I32, address, 4 * rng.i32(0..16)) };
    let made = match rng.u8(..34) {
        0 => f.vadd(lane, a, b),
        1 => f.vsub(lane, a, b),
        2 => f.vmul(if lane == Lane::I64 { float } else { lane }, a, b),
        3 => f.vdiv(float, a, b),
        4 => f.vsqrt(float, a),
        5 => f.vfma(float, a, b, c),
        6 => f.vpick_min(float, a, b),
        7 => f.vpick_max(float, a, b),
        8 => f.vmin_s(Lane::I32, a, b),
        9 => f.vmax_s(Lane::I32, a, b),
        10 => f.vmin_u(Lane::I32, a, b),
        11 => f.vmax_u(Lane::I32, a, b),
        12 => f.vnearest(float, a),
        13 => f.vfloor(float, a),
        14 => f.vceil(float, a),
        15 => f.vtrunc(float, a),
        16 => f.vfrom_int_s(Lane::F32, a),
        17 => f.vto_int_s(Lane::F32, a),
        18 => f.vneg(lane, a),
        19 => f.vabs(if lane == Lane::I64 { float } else { lane }, a),
        20 => f.vand(a, b),
        21 => f.vor(a, b),
        22 => f.vxor(a, b),
        23 => f.vand_not(a, b),
        24 => f.vnot(a),
        25 => f.vselect(a, b, c),
        26 => f.veq(lane, a, b),
        27 => f.vne(lane, a, b),
        28 => f.vlt(lane, a, b),
        29 => f.vle(lane, a, b),
        30 => f.vshl(int, a, count),
        31 => f.vshr_u(int, a, count),
        32 => f.vshr_s(Lane::I32, a, count),
        _ => f.vsplat_to(ty, Lane::I32, count),
    };
    // Which NaN comes out is not defined.
    let is_number = f.veq(float, made, made);
    f.vselect(is_number, made, c)
}

/// A function that changes `VECTORS` vectors of 64 bytes in a loop, `ty` at a time.
fn module(target: Target, ty: Type, seed: u64) -> Module {
    let mut module = Module::new(target);
    let id = module.declare_function("test", Linkage::Export, &Signature::c([CType::I64], None)).unwrap();
    let mut f = module.define_function(id).unwrap();
    let address = f.param(0);
    for part in (0..64).step_by(ty.bytes() as usize) {
        let (mut rng, offset) = (fastrand::Rng::with_seed(seed), |index| 64 * (index as i32 + 1) + part);
        let mut values: Vec<_> = (0..VECTORS).map(|index| f.load(ty, address, offset(index))).collect();
        let (body, done, zero, one) = (f.block(), f.block(), f.i32(0), f.i32(1));
        values.push(zero);
        f.jump(body.with(&values));
        f.switch_to(body);
        let mut values: Vec<_> = (0..VECTORS).map(|_| f.add_param(body, ty)).collect();
        let trip = f.add_param(body, Type::I32);
        for _ in 0..30 {
            let operands = [0; 3].map(|_| values[rng.usize(..VECTORS)]);
            values[rng.usize(..VECTORS)] = random_operation(&mut f, ty, &mut rng, operands);
        }
        rng.shuffle(&mut values);
        let next = f.add(trip, one);
        f.branch(trip, done, body.with(&[&values[..], &[next]].concat()));
        f.switch_to(done);
        values.iter().enumerate().for_each(|(index, &value)| f.store(address, offset(index), value));
    }
    f.ret(&[]);
    f.finish().unwrap();
    module
}

#[test]
fn wide_operations_do_the_same_to_each_128_bits() {
    for (ty, cpu) in [(Type::V256, Cpu::X86_64V3), (Type::V512, Cpu::X86_64V4)] {
        if !cpu.runs_here() {
            eprintln!("skipped: this machine is not {}", cpu.name());
            continue;
        }
        for (seed, mut options) in (0..40).zip(levels().into_iter().cycle()) {
            options.cpu = Some(cpu);
            let mut rng = fastrand::Rng::with_seed(seed);
            let start: Vec<_> = (0..16 * (VECTORS + 1)).map(|_| rng.choice(NUMBERS).unwrap().to_bits()).collect();
            let [wide, narrow] = [ty, Type::V128].map(|ty| {
                let text = module(cpu.target(), ty, seed).to_string();
                let module = Module::from_text(&text, "wide.ir", cpu.target()).unwrap();
                let (id, mut memory) = (module.function("test").unwrap(), start.clone());
                let jit = module.jit(&options, |_| None).unwrap();
                // SAFETY: that is its signature, and it stays within these bytes.
                let run =
                    unsafe { std::mem::transmute::<*const (), extern "C" fn(*mut u32)>(jit.address(id).unwrap()) };
                run(memory.as_mut_ptr());
                memory
            });
            assert!(wide == narrow && wide != start, "{ty:?}, seed {seed}");
        }
    }
}

#[test]
fn a_cpu_without_them_refuses_wide_vectors() {
    for &target in Target::ALL {
        let mut options = Options::default();
        options.cpu = target.baseline();
        let error = module(target, Type::V256, 0).emit(Emit::SharedLibrary, &options).unwrap_err().to_string();
        assert!(error.contains("`v256` is not supported") || error.contains("no vectors of over 128 bits"), "{error}");
    }
}
