//! The tables by which the runtime walks stacks and names their frames. `runtime/symbols.go` reads them.

use std::sync::Arc;

use aloop_codegen::{Architecture, CompiledFunction, SiteKind};
use aloop_ir::{Position, Storage, Symbol, TrapCode};
use aloop_link::{Contents, Program};
use rustc_hash::FxHashMap;

use crate::shape::WORD;
use crate::world::image::{Image, push_number};
use crate::world::{Class, World};

const FUNCTION_BYTES: u64 = 20;

/// Records that are each written once, and named by their offsets. None is at zero.
struct Blob {
    bytes: Vec<u8>,
    known: FxHashMap<Vec<u8>, u32>,
    files: FxHashMap<*const u8, u32>,
}

impl Blob {
    fn add(&mut self, record: Vec<u8>) -> u32 {
        *self.known.entry(record).or_insert_with_key(|record| {
            self.bytes.extend(record);
            (self.bytes.len() - record.len()) as u32
        })
    }

    fn numbers(&mut self, numbers: impl IntoIterator<Item = u32>) -> u32 {
        let mut record = Vec::new();
        numbers.into_iter().for_each(|number| push_number(&mut record, number));
        self.add(record)
    }

    fn text(&mut self, text: &[u8]) -> u32 {
        let mut record = Vec::new();
        push_number(&mut record, text.len() as u64);
        self.add([&record, text].concat())
    }

    fn file(&mut self, path: &Arc<str>) -> u32 {
        let offset = self.files.get(&path.as_ptr()).copied().unwrap_or_else(|| self.text(path.as_bytes()));
        *self.files.entry(path.as_ptr()).or_insert(offset)
    }
}

struct Writer<'a, 'p> {
    world: &'a World<'p>,
    program: &'a Program,
    architecture: &'static Architecture,
    handlers: [Symbol; 2],
    blob: Blob,
    /// The records of frames and scopes that sites refer to, by how early each was first used.
    frames: Numbering,
    scopes: Numbering,
}

#[derive(Default)]
struct Numbering {
    offsets: Vec<u32>,
    numbers: FxHashMap<u32, u32>,
}

impl Numbering {
    fn of(&mut self, offset: u32) -> u32 {
        *self.numbers.entry(offset).or_insert_with(|| {
            self.offsets.push(offset);
            self.offsets.len() as u32 - 1
        })
    }

    fn image(&self) -> Image {
        Image::of(self.offsets.iter().flat_map(|offset| offset.to_le_bytes()).collect::<Vec<_>>())
    }
}

/// Drops what is unused, and describes the rest.
pub fn write(world: &World<'_>, program: &mut Program, handlers: [Symbol; 2], mut long_masks: Vec<(Symbol, Vec<u8>)>) {
    world.roots.iter().for_each(|root| program.items[root.1].is_exported = true);
    program.drop_unused();
    world.roots.iter().for_each(|root| program.items[root.1].is_exported = false);
    let is_used = |symbol: Symbol| !matches!(program.items[symbol].contents, Contents::Unused);
    let blob = Blob { bytes: vec![0], known: FxHashMap::default(), files: FxHashMap::default() };
    let (frames, scopes) = Default::default();
    let mut writer =
        Writer { world, program, architecture: program.cpu.architecture(), handlers, blob, frames, scopes };
    let (mut functions, mut count) = (Image::default(), 0);
    for (symbol, item) in program.items.iter().take(world.traits.len()) {
        if let Contents::Code(code, _) = &item.contents {
            functions.point_short(count * FUNCTION_BYTES, symbol);
            functions
                .put(count * FUNCTION_BYTES + 4, writer.function(symbol, code).map(u32::to_le_bytes).as_flattened());
            count += 1;
        }
    }
    long_masks.retain(|mask| is_used(mask.0));
    long_masks.sort();
    let masks = long_masks.iter().flat_map(|(symbol, mask)| [symbol.0, writer.blob.text(mask)]);
    let masks = Image::of(masks.flat_map(u32::to_le_bytes).collect::<Vec<_>>());
    let roots = world.root_table(is_used);
    let Writer { blob, frames, scopes, .. } = writer;
    let tables = [
        ("functions", count as usize, FUNCTION_BYTES, functions),
        ("frameRecords", frames.offsets.len(), 4, frames.image()),
        ("scopeRecords", scopes.offsets.len(), 4, scopes.image()),
        ("longMasks", long_masks.len(), WORD, masks),
        ("roots", roots.pointers.len() / 2, WORD, roots),
        ("records", blob.bytes.len(), 1, Image::of(blob.bytes)),
    ];
    for (name, len, stride, elements) in tables {
        let symbol = world.reached(&format!("runtime.{name}")).expect("the collector reads it");
        let data =
            Image::slice(symbol, len, &elements).into_data(Storage::Constant, 3 * WORD + len as u64 * stride, WORD);
        program.items[symbol].contents = Contents::Data(data);
    }
}

impl Writer<'_, '_> {
    /// Its length with its flags, its name, its sites, and where a recovered panic lands.
    fn function(&mut self, symbol: Symbol, code: &CompiledFunction) -> [u32; 4] {
        let traits = &self.world.traits[symbol];
        // The first site only tells where the function is declared.
        let mut sites = vec![(0, 0, traits.position)];
        for site in &code.sites {
            let slots = code.stack_maps.binary_search_by_key(&site.offset, |map| map.return_address);
            match site.kind {
                SiteKind::Call => {
                    let slots = slots.map_or(&[][..], |index| &code.stack_maps[index].slots);
                    sites.push((site.offset, self.frame_at(code, site.offset, slots), site.position));
                }
                // Like a return address, it is past the instruction's start.
                SiteKind::Trap(TrapCode::NullReference) => {
                    sites.push((site.offset + 1, self.frame_at(code, site.offset, &[]), site.position))
                }
                SiteKind::Trap(_) => {}
            }
        }
        if let Some(call) = code.relocations.iter().find(|it| self.handlers.contains(&it.symbol)) {
            // The function has no frame yet, so any argument on the stack may be a pointer.
            let above = if self.architecture.pushed_bytes == 0 { 16 } else { self.architecture.pushed_bytes };
            let arguments: Vec<_> = (above..above + code.popped_bytes).step_by(WORD as usize).collect();
            sites.push((call.offset + 4, self.frame(Some(0), above + code.popped_bytes, &arguments), traits.position));
        }
        sites.sort_by_key(|site| site.0);
        let (mut stream, mut last) = (Vec::new(), [0; 3]);
        push_number(&mut stream, sites.len() as u64);
        for (offset, frame, position) in sites {
            let (scope, line) = self.scope(code, if position.offset == 0 { traits.position } else { position });
            let [scope, line] = [self.scopes.of(scope), line].map(i64::from);
            let signed = |difference: i64| (difference << 1 ^ difference >> 63) as u64;
            let changes_scope = u64::from(scope != last[1]);
            push_number(&mut stream, (i64::from(offset) - last[0]) as u64);
            push_number(&mut stream, frame);
            push_number(&mut stream, signed(line - last[2]) << 1 | changes_scope);
            if changes_scope != 0 {
                push_number(&mut stream, signed(scope - last[1]));
            }
            last = [offset.into(), scope, line];
        }
        let is_stub = code.sites.is_empty() && traits.position.offset == 0 || self.handlers.contains(&symbol);
        let flags = u32::from(traits.is_hidden || is_stub) | u32::from(traits.class == Class::User && !is_stub) << 1;
        let name = self.blob.text(self.program.items[symbol].name.as_bytes());
        [code.text_bytes << 2 | flags, name, self.blob.add(stream), code.handlers.first().map_or(0, |it| it.landing)]
    }

    fn frame_at(&mut self, code: &CompiledFunction, offset: u32, slots: &[u32]) -> u32 {
        let steps = &code.frame_steps[..code.frame_steps.partition_point(|step| step.offset <= offset)];
        let depth = steps.last().map_or(0, |step| step.depth);
        let return_at = code.return_depth.and_then(|below| depth.checked_sub(below));
        self.frame(return_at, depth + self.architecture.pushed_bytes + code.popped_bytes, slots)
    }

    /// Where the return address is unless it is in a register, where the caller's frame is, and where the pointers are.
    fn frame(&mut self, return_at: Option<u32>, size: u32, slots: &[u32]) -> u32 {
        let head = [return_at.map_or(0, |at| at / 8 + 1), size / 8, slots.len() as u32];
        let record = self.blob.numbers(head.into_iter().chain(slots.iter().map(|slot| slot / 8)));
        self.frames.of(record)
    }

    /// A record of the file, and for inlined code of the function and the place of its call. Also the line.
    fn scope(&mut self, code: &CompiledFunction, position: Position) -> (u32, u32) {
        let place = self.program.place(position);
        let (file, line) = place.map_or((0, 0), |place| (self.blob.file(&place.file), place.line));
        let Some(call) = position.inlined.checked_sub(1).map(|index| code.inlined[index as usize]) else {
            return (self.blob.numbers([file, 0]), line);
        };
        let (name, (parent, call_line)) =
            (self.blob.text(self.program.items[call.callee].name.as_bytes()), self.scope(code, call.call));
        (self.blob.numbers([file, parent, call_line, name, self.world.traits[call.callee].is_hidden.into()]), line)
    }
}
