//! A collector that moves every object at every call, so that a reference missing from a stack map reads poison.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::sync::Arc;

use aloop_fuzz::{Native, Setting};
use aloop_ir::{Access, Builder, CallSite, Callee, Convention, Function, Op, Region, Signature, Symbol, Type};

const OBJECTS: usize = 64;
const INVARIANTS: usize = 20;
const TRIPS: u64 = 10;

/// A number, and the address of the next object in a ring.
type Object = [usize; 2];

#[derive(Default)]
struct Heap {
    /// The objects are in the last space, and the others are poisoned.
    spaces: Vec<Vec<Object>>,
    stack_maps: Vec<(usize, Vec<u32>)>,
}

thread_local! {
    static HEAP: RefCell<Heap> = RefCell::default();
}

impl Heap {
    /// Returns the new address of the first object.
    fn move_objects(&mut self) -> usize {
        if let Some(old) = self.spaces.last_mut() {
            old.iter_mut().for_each(|object| object[0] = 1 << 40);
        }
        let mut space = Vec::with_capacity(OBJECTS);
        let start = (space.as_ptr() as *const Object).expose_provenance();
        space.extend((0..OBJECTS).map(|index| [index, start + (index + 1) % OBJECTS * size_of::<Object>()]));
        self.spaces.push(space);
        start
    }
}

#[unsafe(naked)]
extern "C" fn safepoint() {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!("lea rdi, [rsp + 8]", "mov rsi, [rsp]", "jmp {}", sym collect);
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!("mov x0, sp", "mov x1, x30", "b {}", sym collect);
}

/// `top` is the caller's stack pointer.
unsafe extern "C" fn collect(top: *mut usize, return_address: usize) {
    HEAP.with_borrow_mut(|heap| {
        let old = heap.spaces.last().unwrap().as_ptr_range();
        let new = heap.move_objects();
        // SAFETY: the slots that the return address's map names are in the caller's frame.
        unsafe {
            let slots =
                heap.stack_maps.iter().filter(|(address, _)| *address == return_address).flat_map(|(_, slots)| slots);
            for slot in slots.map(|&distance| top.byte_add(distance as usize)) {
                // A slot that holds anything else is wrongly in the map, and spoils the sum or crashes.
                *slot = if (old.start.addr()..old.end.addr()).contains(&*slot) {
                    *slot - old.start.addr() + new
                } else {
                    0
                };
            }
        }
    });
}

/// Sums the objects that references reach: some invariant in a loop, one carried around it, and some local to it.
fn walker() -> Function {
    let signature = Signature::new([Type::Ref, Type::I64, Type::I64], [Type::I64], Convention::Internal);
    let mut builder = Builder::new("walk", Arc::new(signature));
    let &[first, trips, collector] = &builder.func[Function::ENTRY].params[..] else { unreachable!() };
    let access = Access::new(Region::new(0));
    let site = CallSite::new(Callee::Indirect, Arc::new(Signature::new([], [], Convention::C)));
    let [cursor, sum, left] = [Type::Ref, Type::I64, Type::I64].map(|ty| builder.variable(ty));
    let next = |builder: &mut Builder, object| builder.load(Op::Load, Type::Ref, object, 8, access);
    let collect_then_add = |builder: &mut Builder, objects: &[_]| {
        builder.call(site.clone(), &[collector]);
        for &object in objects {
            let (number, total) = (builder.load(Op::Load, Type::I64, object, 0, access), builder.get(sum));
            let total = builder.binary(Op::Add, total, number);
            builder.set(sum, total);
        }
    };
    let invariants: Vec<_> =
        std::iter::successors(Some(first), |&object| Some(next(&mut builder, object))).take(INVARIANTS).collect();
    builder.set(cursor, first);
    builder.set(left, trips);
    let (body, done) = (builder.func.add_block(), builder.func.add_block());
    builder.jump(body);

    builder.switch_to(body);
    let current = builder.get(cursor);
    let early = next(&mut builder, current);
    collect_then_add(&mut builder, &[current, early]);
    let late = next(&mut builder, early);
    collect_then_add(&mut builder, &invariants[..INVARIANTS / 2]);
    collect_then_add(&mut builder, &[late]);
    builder.set(cursor, late);
    let count = builder.get(left);
    let count = builder.binary_constant(Op::Sub, count, 1);
    builder.set(left, count);
    builder.branch(count, body, done);

    builder.switch_to(done);
    collect_then_add(&mut builder, &invariants);
    let total = builder.get(sum);
    builder.ret(&[total]);
    builder.finish().clone()
}

#[test]
fn references_survive_a_collection_at_every_call() {
    let invariants = |count: usize| (0..count as u64).sum::<u64>();
    let expected =
        (0..TRIPS).map(|trip| 6 * trip + 3 + invariants(INVARIANTS / 2)).sum::<u64>() + invariants(INVARIANTS);
    for setting in Setting::all() {
        let mut native = Native::compile(&[walker()], setting).unwrap();
        HEAP.set(Heap { spaces: Vec::new(), stack_maps: native.stack_maps.clone() });
        let args = [HEAP.with_borrow_mut(Heap::move_objects), TRIPS as usize, safepoint as *const () as usize];
        assert_eq!(native.call(Symbol(0), &args.map(|word| word as u128)), Ok(vec![expected.into()]), "{setting}");
    }
}
