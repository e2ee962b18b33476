//! The few functions that a model needs besides its own: for its memory, and for the texts of its errors.

use aloop_builder::{CType, Data, FuncId, Linkage, Module, Result, Signature, Storage, Target, Type};

use super::code::{Code, Constants};
use super::plan::Machine;
use super::{CONTEXT_HEADER_BYTES, SLOT_BYTES};

/// Buffers start on a cache line, which is also the widest vector.
const ALIGNMENT: i64 = 64;
const PAGE_BITS: i64 = 16;

pub(super) struct Memory {
    /// Takes a slot and a size, and tells whether the slot now has a buffer that large.
    pub grow: FuncId,
    free: FuncId,
}

fn function(module: &mut Module, id: FuncId, body: impl FnOnce(&mut Code)) -> Result<FuncId> {
    let mut constants = Constants::default();
    let mut code = Code::new(module.define_function(id)?, Machine::of(None), &mut constants);
    body(&mut code);
    code.b.finish().map(|()| id)
}

impl Memory {
    pub fn define(module: &mut Module, prefix: &str) -> Result<Self> {
        let (allocate, free) =
            (Signature::c([CType::I64; 2], Some(CType::POINTER)), Signature::c([CType::POINTER], None));
        let (allocate, free) = match module.target() {
            Target::Wasm32Wasip1 => define_heap(module, prefix, &allocate, &free)?,
            _ => (
                module.declare_function("aligned_alloc", Linkage::Import, &allocate)?,
                module.declare_function("free", Linkage::Import, &free)?,
            ),
        };
        let grow = module.declare_function("grow", Linkage::Local, &Signature::new([Type::I64; 2], [Type::I32]))?;
        function(module, grow, |code| {
            code.b.never_inline();
            let (slot, wanted) = (code.b.param(0), code.b.param(1));
            let (old, capacity) = (code.b.load(Type::I64, slot, 0), code.b.load(Type::I64, slot, 8));
            code.b.call(free, &[old]);
            // Doubling bounds how often a tensor that grows on each trip needs a new buffer.
            let doubled = code.b.add(capacity, capacity);
            let is_enough = code.b.gt_s(doubled, wanted);
            let size = code.b.select(is_enough, doubled, wanted);
            let (size, [mask, alignment, zero]) =
                (code.offset(size, ALIGNMENT - 1), [-ALIGNMENT, ALIGNMENT, 0].map(|it| code.b.i64(it)));
            let size = code.b.and(size, mask);
            let new = code.b.call(allocate, &[alignment, size])[0];
            let (capacity, has_memory) = (code.b.select(new, size, zero), code.b.ne(new, zero));
            code.b.store(slot, 0, new);
            code.b.store(slot, 8, capacity);
            code.b.ret(&[has_memory]);
        })?;
        Ok(Self { grow, free })
    }

    /// Adds the function that frees a context's buffers, and leaves it as new.
    pub fn define_release(&self, module: &mut Module, prefix: &str, context_bytes: i64) -> Result<FuncId> {
        let id = module.declare_function(
            &format!("{prefix}release"),
            Linkage::Export,
            &Signature::c([CType::POINTER], None),
        )?;
        function(module, id, |code| {
            let (context, zero) = (code.b.param(0), code.b.i64(0));
            let [first, end] = [CONTEXT_HEADER_BYTES, context_bytes].map(|offset| code.offset(context, offset));
            code.count(first, end, SLOT_BYTES, |code, slot| {
                let buffer = code.b.load(Type::I64, slot, 0);
                code.b.call(self.free, &[buffer]);
                [0, 8].into_iter().for_each(|offset| code.b.store(slot, offset, zero));
            });
            code.b.ret(&[]);
        })
    }
}

/// WebAssembly has no C library. Each block is a power of two of new pages, or one that was freed, and starts with its
/// size's exponent. The host uses these functions too, for its inputs and the context.
fn define_heap(module: &mut Module, prefix: &str, allocate: &Signature, free: &Signature) -> Result<(FuncId, FuncId)> {
    let add_pages =
        module.declare_function("wasm.memory.grow", Linkage::Import, &Signature::c([CType::I32], Some(CType::I32)))?;
    let lists = module.declare_data("freed", Linkage::Local, Storage::Mutable);
    module.define_data(lists, Data::zeroed(8 * 65))?;
    let list_for = |code: &mut Code, exponent| {
        let (start, three) = (code.b.address_of(lists), code.b.i64(3));
        let offset = code.b.shl(exponent, three);
        code.b.add(start, offset)
    };
    let allocate = module.declare_function(&format!("{prefix}aligned_alloc"), Linkage::Export, allocate)?;
    function(module, allocate, |code| {
        let [zero, one, page_bits, most] = [0, 1, PAGE_BITS, 64].map(|it| code.b.i64(it));
        let size = code.b.param(1);
        let (size, least) = (code.offset(size, ALIGNMENT - 1), code.b.i64((1 << PAGE_BITS) - 1));
        let size = code.b.or(size, least);
        let spare = code.b.clz(size);
        let exponent = code.b.sub(most, spare);
        let list = list_for(code, exponent);
        let freed = code.b.load(Type::I64, list, 0);
        let block = code.variable(freed);
        code.when(freed, |code| {
            let next = code.b.load(Type::I64, freed, 8);
            code.b.store(list, 0, next);
        });
        let limit = code.b.i64(32);
        let (is_new, fits) = (code.b.eq(freed, zero), code.b.lt_s(exponent, limit));
        let is_wanted = code.b.and(is_new, fits);
        code.when(is_wanted, |code| {
            let doublings = code.b.sub(exponent, page_bits);
            let pages = code.b.shl(one, doublings);
            let pages = code.b.wrap(pages);
            let first = code.b.call(add_pages, &[pages])[0];
            let first = code.b.sext(first);
            let has_pages = code.b.ge_s(first, zero);
            code.when(has_pages, |code| {
                let start = code.b.shl(first, page_bits);
                code.b.store(start, 0, exponent);
                code.b.set(block, start);
            });
        });
        let block = code.b.get(block);
        let inside = code.offset(block, ALIGNMENT);
        let buffer = code.b.select(block, inside, zero);
        code.b.ret(&[buffer]);
    })?;
    let free = module.declare_function(&format!("{prefix}free"), Linkage::Export, free)?;
    function(module, free, |code| {
        let buffer = code.b.param(0);
        code.when(buffer, |code| {
            let block = code.offset(buffer, -ALIGNMENT);
            let exponent = code.b.load(Type::I64, block, 0);
            let list = list_for(code, exponent);
            let next = code.b.load(Type::I64, list, 0);
            code.b.store(block, 8, next);
            code.b.store(list, 0, block);
        });
        code.b.ret(&[]);
    })?;
    Ok((allocate, free))
}

/// Adds the function that gives the text for an error code. Any other number has an empty one.
pub(super) fn define_error_texts(module: &mut Module, prefix: &str, errors: &[String]) -> Result<FuncId> {
    let (mut offsets, mut texts) = (vec![0; 4], vec![0]);
    for error in errors {
        offsets.extend((texts.len() as u32).to_le_bytes());
        texts.extend(error.bytes().filter(|&byte| byte != 0).chain([0]));
    }
    let (id, start) = (module.declare_data("errors", Linkage::Local, Storage::Constant), offsets.len() as i64);
    module.define_data(id, Data::new([offsets, texts].concat()))?;
    let text = module.declare_function(
        &format!("{prefix}error"),
        Linkage::Export,
        &Signature::c([CType::I32], Some(CType::POINTER)),
    )?;
    function(module, text, |code| {
        let (number, table, [zero, two, last]) =
            (code.b.param(0), code.b.address_of(id), [0, 2, errors.len() as i32].map(|it| code.b.i32(it)));
        let is_known = code.b.le_u(number, last);
        let number = code.b.select(is_known, number, zero);
        let entry = code.b.shl(number, two);
        let entry = code.b.zext(entry);
        let entry = code.b.add(table, entry);
        let (offset, texts) = (code.b.load32_u(Type::I64, entry, 0), code.offset(table, start));
        let text = code.b.add(texts, offset);
        code.b.ret(&[text]);
    })
}
