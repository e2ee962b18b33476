//! Gives addresses to the sections of an executable or a shared library, and groups them into segments.

use aloop_ir::Symbol;
use object::elf::{self, ProgramFlags, ProgramType};
use object::{LittleEndian as LE, U32, U64};

use super::dynamic::Dynamic;
use super::{Entry, File, HEADER_BYTES, SEGMENT_BYTES};
use crate::PAGE_BYTES;
use crate::program::{Contents, LinkError, Program};
use crate::sections::{
    DATA, Destination, FRAMES, Field, Fixup, LOADED, Layout, READ_ONLY, RELOCATED, TEXT, THREAD, ZEROED,
};

/// Where a static executable starts, clear of the pages that catch null pointers.
const STATIC_BASE: u64 = 0x40_0000;
/// Headers, three to load, and one each for the loader, its table, threads, frames, the stack and constant pointers.
const MOST_SEGMENTS: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loadable {
    /// It starts at this code. It is static unless it has imports, which then come from the C library.
    Executable(Symbol),
    SharedLibrary,
}

impl Program {
    /// A static executable must have no thread-local data, since nothing in it would set that up.
    pub fn write_loadable(&self, kind: Loadable) -> Result<Vec<u8>, LinkError> {
        let mut file = File { layout: Layout::new(self)?, entries: Vec::new(), segments: Vec::new() };
        let for_debuggers = LOADED..file.layout.sections.len();
        let has_imports = self.items.values().iter().any(|item| matches!(item.contents, Contents::Import));
        if (has_imports || kind == Loadable::SharedLibrary) && self.has_short_pointers() {
            return Err(LinkError::ShortPointer);
        }
        let dynamic = (has_imports || kind == Loadable::SharedLibrary).then(|| Dynamic::new(self, &mut file, kind));
        let index = file.add_frame_index();
        let read_only = dynamic.iter().flat_map(Dynamic::read_only).chain([READ_ONLY, FRAMES].map(Entry::usual));
        let read_only = read_only.chain([Entry::new(index, elf::SHT_PROGBITS, elf::SHF_ALLOC)]).collect();
        let relocated = [THREAD, RELOCATED].map(Entry::usual).into_iter().chain(dynamic.as_ref().map(Dynamic::table));
        let writable = relocated.chain([DATA, ZEROED].map(Entry::usual)).collect();
        let base = if dynamic.is_some() { 0 } else { STATIC_BASE };
        let groups = [
            (elf::PF_R, read_only),
            (elf::PF_R | elf::PF_X, vec![Entry::usual(TEXT)]),
            (elf::PF_R | elf::PF_W, writable),
        ];
        let loads = file.place(base, groups);

        if let Some(loader) = dynamic.as_ref().and_then(|dynamic| dynamic.loader) {
            let bytes = MOST_SEGMENTS * SEGMENT_BYTES;
            file.segments.push(segment(elf::PT_PHDR, elf::PF_R, HEADER_BYTES, HEADER_BYTES, [bytes; 2], 8));
            file.cover(elf::PT_INTERP, elf::PF_R, loader);
        }
        file.segments.extend(loads);
        file.cover(elf::PT_TLS, elf::PF_R, THREAD);
        file.cover(elf::PT_GNU_EH_FRAME, elf::PF_R, index);
        file.segments.push(segment(elf::PT_GNU_STACK, elf::PF_R | elf::PF_W, 0, 0, [0; 2], 16));
        if let Some(dynamic) = &dynamic {
            file.cover(elf::PT_DYNAMIC, elf::PF_R | elf::PF_W, dynamic.table().section);
            file.protect_relocated(dynamic.table().section);
            dynamic.fill(self, &mut file);
        }
        file.segments.resize(MOST_SEGMENTS as usize, segment(elf::PT_NULL, ProgramFlags(0), 0, 0, [0; 2], 0));
        file.layout.resolve(|_| Ok(0))?;
        file.entries.extend(for_debuggers.map(Entry::usual));
        let entry =
            if let Loadable::Executable(start) = kind { file.layout.address(Destination::Symbol(start)) } else { None };
        Ok(file.finish(self, if dynamic.is_some() { elf::ET_DYN } else { elf::ET_EXEC }, entry.unwrap_or(0)))
    }
}

/// `sizes` are those in the file and in memory.
fn segment(
    kind: ProgramType,
    flags: ProgramFlags,
    offset: u64,
    address: u64,
    sizes: [u64; 2],
    align: u64,
) -> elf::ProgramHeader64<LE> {
    elf::ProgramHeader64 {
        p_type: U32::new(LE, kind),
        p_flags: U32::new(LE, flags),
        p_offset: U64::new(LE, offset),
        p_vaddr: U64::new(LE, address),
        p_paddr: U64::new(LE, address),
        p_filesz: U64::new(LE, sizes[0]),
        p_memsz: U64::new(LE, sizes[1]),
        p_align: U64::new(LE, align),
    }
}

impl File {
    /// `.eh_frame_hdr`, which leads an unwinder to the frames. It has no table to search, so they are read in turn.
    fn add_frame_index(&mut self) -> usize {
        let frames = &mut self.layout.sections[FRAMES];
        frames.reserve(4, 1);
        frames.bytes.extend([0; 4]);
        let (distance, absent) = (gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4, gimli::DW_EH_PE_omit);
        let index = self.add_section(".eh_frame_hdr", 4, vec![1, distance.0, absent.0, absent.0, 0, 0, 0, 0]);
        let fixup = Fixup { offset: 4, field: Field::Distance, destination: Destination::Section(FRAMES), addend: 0 };
        self.layout.sections[index].fixups.push(fixup);
        index
    }

    /// Packs the groups into the file. In memory, each lies a page further on, so that no two share one.
    fn place(&mut self, base: u64, groups: [(ProgramFlags, Vec<Entry>); 3]) -> Vec<elf::ProgramHeader64<LE>> {
        let (mut offset, mut loads) = (HEADER_BYTES + MOST_SEGMENTS * SEGMENT_BYTES, Vec::new());
        for ((flags, entries), shift) in groups.into_iter().zip((base..).step_by(PAGE_BYTES)) {
            let (mut start, mut end) = (loads.is_empty().then_some(0), offset);
            for entry in entries {
                let section = &mut self.layout.sections[entry.section];
                if entry.section == DATA && base == 0 {
                    offset = offset.next_multiple_of(SMALLEST_PAGE);
                }
                if section.size > 0 {
                    offset = offset.next_multiple_of(section.align);
                    section.address = offset + shift;
                    start.get_or_insert(offset);
                    self.entries.push(Entry { offset, ..entry });
                }
                (offset, end) = (offset + section.bytes.len() as u64, offset + section.size);
            }
            let load = |start| {
                segment(elf::PT_LOAD, flags, start, start + shift, [offset - start, end - start], PAGE_BYTES as u64)
            };
            loads.extend(start.map(load));
        }
        loads
    }

    /// Adds a segment for just one section, if that is in the file.
    fn cover(&mut self, kind: ProgramType, flags: ProgramFlags, section: usize) {
        if let Some(entry) = self.entries.iter().find(|entry| entry.section == section) {
            let section = &self.layout.sections[section];
            self.segments.push(segment(kind, flags, entry.offset, section.address, [section.size; 2], section.align));
        }
    }

    /// Asks the loader to make the writable segment constant, up to the end of the page that holds `last`.
    fn protect_relocated(&mut self, last: usize) {
        let is_writable = |entry: &&Entry| entry.flags.0 & elf::SHF_WRITE.0 != 0;
        let first = self.entries.iter().find(is_writable).expect("the loader's table is writable");
        let (start, last) = (self.layout.sections[first.section].address, &self.layout.sections[last]);
        let size = (last.address + last.size).next_multiple_of(SMALLEST_PAGE) - start;
        self.segments.push(segment(elf::PT_GNU_RELRO, elf::PF_R, first.offset, start, [size; 2], 1));
    }
}

const SMALLEST_PAGE: u64 = 4096;
