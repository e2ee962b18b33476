//! The tables for the dynamic loader: symbols, the libraries that define them, and the pointers that it must set.

use aloop_ir::{Symbol, Table};
use object::elf::{self, DynamicTag};
use object::{I64, LittleEndian as LE, U64, bytes_of_slice};

use super::{Entry, File, Loadable, SYMBOL_BYTES, Strings};
use crate::program::{Contents, Program};
use crate::sections::{Destination, Field, Fixup, LOADED, RELOCATED, THREAD};

const LIBRARIES: [&str; 2] = ["libc.so.6", "libm.so.6"];
const RELOCATION_BYTES: u64 = size_of::<elf::Rela64<LE>>() as u64;
const TAG_BYTES: u64 = size_of::<elf::Dyn64<LE>>() as u64;
const MOST_TAGS: usize = 16;

/// The `usize` fields are indices of sections.
pub(super) struct Dynamic {
    /// An executable names its loader.
    pub loader: Option<usize>,
    hash: usize,
    symbols: usize,
    names: usize,
    relocations: usize,
    table: usize,
    /// Each with the offset of its name.
    listed: Vec<(Symbol, u32)>,
    libraries: Vec<u32>,
    /// Each pointer, with its section.
    pointers: Vec<(usize, Fixup)>,
    /// For each thread-local item of a library: the offset in `RELOCATED` of a word, and the item's own offset.
    thread_words: Vec<(u64, u64)>,
}

impl Dynamic {
    /// Adds the sections at their final sizes.
    pub(super) fn new(program: &Program, file: &mut File, kind: Loadable) -> Self {
        let (is_library, mut names) = (kind == Loadable::SharedLibrary, Strings::new());
        let is_import = |symbol: Symbol| matches!(program.items[symbol].contents, Contents::Import);
        let listed = program.items.iter().filter(|&(symbol, item)| is_import(symbol) || is_library && item.is_exported);
        let listed: Vec<_> = listed.map(|(symbol, item)| (symbol, names.add(&item.name))).collect();
        let libraries = if program.items.keys().any(is_import) { &LIBRARIES[..] } else { &[] };
        let libraries = libraries.iter().map(|name| names.add(name)).collect();
        let thread_words = add_thread_words(program, file, is_library);
        let sections = file.layout.sections[..LOADED].iter().enumerate();
        let fixups = sections.flat_map(|(index, section)| section.fixups.iter().map(move |&fixup| (index, fixup)));
        let pointers: Vec<_> = fixups.filter(|(_, fixup)| fixup.field == Field::Address).collect();
        let zeros = |count: usize, each: u64| vec![0; count * each as usize];
        let loader = [file.layout.architecture.dynamic_loader, "\0"].concat();
        Self {
            loader: (!is_library).then(|| file.add_section(".interp", 1, loader.into())),
            hash: file.add_section(".hash", 8, hash_table(listed.iter().map(|it| &program.items[it.0].name[..]))),
            symbols: file.add_section(".dynsym", 8, zeros(listed.len() + 1, SYMBOL_BYTES)),
            names: file.add_section(".dynstr", 1, names.0),
            relocations: file.add_section(".rela.dyn", 8, zeros(pointers.len() + thread_words.len(), RELOCATION_BYTES)),
            table: file.add_section(".dynamic", 8, zeros(MOST_TAGS, TAG_BYTES)),
            listed,
            libraries,
            pointers,
            thread_words,
        }
    }

    pub(super) fn read_only(&self) -> impl Iterator<Item = Entry> + use<> {
        let entry = |section, kind| Entry::new(section, kind, elf::SHF_ALLOC);
        let tables = [
            Entry { link: Some(self.symbols), item_bytes: 4, ..entry(self.hash, elf::SHT_HASH) },
            Entry { link: Some(self.names), info: 1, item_bytes: SYMBOL_BYTES, ..entry(self.symbols, elf::SHT_DYNSYM) },
            entry(self.names, elf::SHT_STRTAB),
            Entry { link: Some(self.symbols), item_bytes: RELOCATION_BYTES, ..entry(self.relocations, elf::SHT_RELA) },
        ];
        self.loader.map(|loader| entry(loader, elf::SHT_PROGBITS)).into_iter().chain(tables)
    }

    pub(super) fn table(&self) -> Entry {
        let entry = Entry::new(self.table, elf::SHT_DYNAMIC, elf::SHF_ALLOC | elf::SHF_WRITE);
        Entry { link: Some(self.names), item_bytes: TAG_BYTES, ..entry }
    }

    /// Writes the tables, now that the sections have addresses.
    pub(super) fn fill(&self, program: &Program, file: &mut File) {
        let symbol = |&(it, name): &(Symbol, u32)| file.symbol(name, &program.items[it], file.layout.homes[it], true);
        let symbols: Vec<_> = [elf::Sym64::default()].into_iter().chain(self.listed.iter().map(symbol)).collect();
        let (relocations, tags) = (self.relocations(program, file), self.tags(file));
        let contents = [bytes_of_slice(&symbols), bytes_of_slice(&relocations), bytes_of_slice(&tags)];
        for (section, bytes) in [self.symbols, self.relocations, self.table].into_iter().zip(contents) {
            file.layout.sections[section].bytes[..bytes.len()].copy_from_slice(bytes);
        }
    }

    fn relocations(&self, program: &Program, file: &File) -> Vec<elf::Rela64<LE>> {
        let (layout, kinds) = (&file.layout, file.layout.architecture.relocations);
        let mut numbers = Table::filled(program.items.len(), 0);
        self.listed.iter().zip(1..).for_each(|(&(symbol, _), number)| numbers[symbol] = number);
        let relocation = |section: usize, offset: u64, symbol: u64, kind: u32, addend: i64| elf::Rela64 {
            r_offset: U64::new(LE, layout.sections[section].address + offset),
            r_info: U64::new(LE, symbol << 32 | u64::from(kind)),
            r_addend: I64::new(LE, addend),
        };
        let pointer = |&(section, Fixup { offset, destination, addend, .. }): &(usize, Fixup)| match destination {
            Destination::Symbol(symbol) if numbers[symbol] != 0 && program.items[symbol].is_bound_late() => {
                relocation(section, offset, numbers[symbol], kinds.address, addend)
            }
            _ => {
                let address = layout.address(destination).expect("every import is listed");
                relocation(section, offset, 0, kinds.own_address, addend.wrapping_add_unsigned(address))
            }
        };
        let word = |&(offset, item): &(u64, u64)| relocation(RELOCATED, offset, 0, kinds.thread_offset, item as i64);
        self.pointers.iter().map(pointer).chain(self.thread_words.iter().map(word)).collect()
    }

    fn tags(&self, file: &File) -> Vec<elf::Dyn64<LE>> {
        let sections = &file.layout.sections;
        let mut tags: Vec<(DynamicTag, u64)> = self.libraries.iter().map(|&it| (elf::DT_NEEDED, it.into())).collect();
        tags.extend([
            (elf::DT_HASH, sections[self.hash].address),
            (elf::DT_SYMTAB, sections[self.symbols].address),
            (elf::DT_SYMENT, SYMBOL_BYTES),
            (elf::DT_STRTAB, sections[self.names].address),
            (elf::DT_STRSZ, sections[self.names].size),
        ]);
        if let relocations = &sections[self.relocations]
            && relocations.size > 0
        {
            tags.extend([(elf::DT_RELA, relocations.address), (elf::DT_RELASZ, relocations.size)]);
            tags.push((elf::DT_RELAENT, RELOCATION_BYTES));
        }
        if self.loader.is_some() {
            tags.extend([(elf::DT_DEBUG, 0), (elf::DT_FLAGS_1, elf::DF_1_PIE.0)]);
        } else if !self.thread_words.is_empty() {
            tags.push((elf::DT_FLAGS, elf::DF_STATIC_TLS.0));
        }
        tags.into_iter()
            .map(|(tag, value)| elf::Dyn64 { d_tag: I64::new(LE, tag), d_val: U64::new(LE, value) })
            .collect()
    }
}

/// Gives each thread-local item the word through which code finds it. In an executable its value is known already.
fn add_thread_words(program: &Program, file: &mut File, is_library: bool) -> Vec<(u64, u64)> {
    let layout = &mut file.layout;
    let start = (layout.architecture.thread_data_offset)(layout.sections[THREAD].size, layout.sections[THREAD].align);
    let mut words = Table::filled(program.items.len(), None);
    for (symbol, home) in
        layout.homes.iter().filter_map(|(it, home)| Some((it, home.filter(|home| home.section == THREAD)?)))
    {
        let section = &mut layout.sections[RELOCATED];
        let offset = section.reserve(8, 8);
        section.bytes.resize(offset as usize, 0);
        section.bytes.extend(start.wrapping_add_unsigned(home.offset).to_le_bytes());
        words[symbol] = Some((offset, home.offset));
    }
    for fixup in layout.sections.iter_mut().flat_map(|section| &mut section.fixups) {
        if let Destination::Symbol(symbol) = fixup.destination
            && let Some((offset, _)) = words[symbol]
        {
            (fixup.destination, fixup.addend) = (Destination::Section(RELOCATED), fixup.addend + offset as i64);
        }
    }
    words.values().iter().flatten().copied().filter(|_| is_library).collect()
}

/// The System V table: as many buckets as symbols, each the start of a chain.
fn hash_table<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> Vec<u8> {
    let count = names.len() as u32 + 1;
    let (mut buckets, mut chains) = (vec![0; count as usize], vec![0]);
    for (name, number) in names.zip(1..) {
        chains.push(std::mem::replace(&mut buckets[(elf::hash(name.as_bytes()) % count) as usize], number));
    }
    [count, count].into_iter().chain(buckets).chain(chains).flat_map(u32::to_le_bytes).collect()
}
