//! The tables by which the runtime finds pointers in frames, and names calls. `runtime/functions.go` reads them.

use std::sync::Arc;

use aloop_ir::{Data, InlinedCall, Place, Position, Storage, Symbol};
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

/// A call, or an access that may fault.
pub struct Site {
    pub offset: u32,
    /// What [`Tables::frame`] gave.
    pub frame: u32,
    pub position: Position,
}

/// A function's code.
pub struct Described<'a> {
    pub symbol: Symbol,
    pub length: u32,
    pub sites: Vec<Site>,
    pub inlined: &'a [InlinedCall],
    /// Where a recovered panic goes on.
    pub landing: u32,
    /// The back end wrote it.
    pub is_stub: bool,
}

pub struct Tables<'a, 'p> {
    world: &'a World<'p>,
    places: &'a [Place],
    name: &'a dyn Fn(Symbol) -> &'a str,
    blob: Blob,
    functions: Image,
    count: u64,
    /// The records of frames and scopes that sites refer to, by how early each was first used.
    frames: Numbering,
    scopes: Numbering,
}

impl<'a, 'p> Tables<'a, 'p> {
    pub fn new(world: &'a World<'p>, places: &'a [Place], name: &'a dyn Fn(Symbol) -> &'a str) -> Self {
        let blob = Blob { bytes: vec![0], known: FxHashMap::default(), files: FxHashMap::default() };
        let (functions, frames, scopes) = Default::default();
        Self { world, places, name, blob, functions, count: 0, frames, scopes }
    }

    /// Where the return address is unless it is in a register, where the caller's frame is, and where the pointers are.
    pub fn frame(&mut self, return_at: Option<u32>, size: u32, slots: &[u32]) -> u32 {
        let head = [return_at.map_or(0, |at| at / 8 + 1), size / 8, slots.len() as u32];
        let record = self.blob.numbers(head.into_iter().chain(slots.iter().map(|slot| slot / 8)));
        self.frames.of(record)
    }

    /// Functions are added in order of address.
    pub fn add(&mut self, Described { symbol, length, mut sites, inlined, landing, is_stub }: Described<'_>) {
        let traits = &self.world.traits[symbol];
        // The first site only tells where the function is declared.
        sites.insert(0, Site { offset: 0, frame: 0, position: traits.position });
        sites.sort_by_key(|site| site.offset);
        let (mut stream, mut last) = (Vec::new(), [0; 3]);
        push_number(&mut stream, sites.len() as u64);
        for Site { offset, frame, position } in sites {
            let (scope, line) = self.scope(inlined, if position.offset == 0 { traits.position } else { position });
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
        let flags = u32::from(traits.is_hidden || is_stub) | u32::from(traits.class == Class::User && !is_stub) << 1;
        let words =
            [length << 2 | flags, self.blob.text((self.name)(symbol).as_bytes()), self.blob.add(stream), landing];
        self.functions.point_short(self.count * FUNCTION_BYTES, symbol);
        self.functions.put(self.count * FUNCTION_BYTES + 4, words.map(u32::to_le_bytes).as_flattened());
        self.count += 1;
    }

    /// A record of the file, and for inlined code of the function and the place of its call. Also the line.
    fn scope(&mut self, inlined: &[InlinedCall], position: Position) -> (u32, u32) {
        let place = position.offset.checked_sub(1).map(|index| &self.places[index as usize]);
        let (file, line) = place.map_or((0, 0), |place| (self.blob.file(&place.file), place.line));
        let Some(call) = position.inlined.checked_sub(1).map(|index| inlined[index as usize]) else {
            return (self.blob.numbers([file, 0]), line);
        };
        let (name, (parent, call_line)) =
            (self.blob.text((self.name)(call.callee).as_bytes()), self.scope(inlined, call.call));
        (self.blob.numbers([file, parent, call_line, name, self.world.traits[call.callee].is_hidden.into()]), line)
    }

    /// The contents of the runtime's variables.
    pub fn finish(
        mut self,
        mut long_masks: Vec<(Symbol, Vec<u8>)>,
        is_used: impl Fn(Symbol) -> bool,
    ) -> Vec<(Symbol, Data)> {
        long_masks.retain(|mask| is_used(mask.0));
        long_masks.sort();
        let masks = long_masks.iter().flat_map(|(symbol, mask)| [symbol.0, self.blob.text(mask)]);
        let masks = Image::of(masks.flat_map(u32::to_le_bytes).collect::<Vec<_>>());
        let roots = self.world.root_table(is_used);
        let tables = [
            ("functions", self.count as usize, FUNCTION_BYTES, self.functions),
            ("frameRecords", self.frames.offsets.len(), 4, self.frames.image()),
            ("scopeRecords", self.scopes.offsets.len(), 4, self.scopes.image()),
            ("longMasks", long_masks.len(), WORD, masks),
            ("roots", roots.pointers.len() / 2, WORD, roots),
            ("records", self.blob.bytes.len(), 1, Image::of(self.blob.bytes)),
        ];
        let data = |(name, len, stride, elements): (&str, usize, u64, Image)| {
            let (symbol, size) = (self.world.reached(&format!("runtime.{name}"))?, 3 * WORD + len as u64 * stride);
            Some((symbol, Image::slice(symbol, len, &elements).into_data(Storage::Constant, size, WORD)))
        };
        tables.into_iter().filter_map(data).collect()
    }
}
