//! Writes an image as assembly text, for people to read.

use std::io::{self, Write};

use aloop_codegen::{Cpu, Line, Reference};
use rustc_hash::FxHashMap;

use crate::sections::{Destination, LOADED, Layout, TEXT};
use crate::{Extent, Image, LinkError, Program};

impl Program {
    pub fn listing(&self) -> Result<Vec<u8>, LinkError> {
        let mut layout = Layout::new(self)?;
        let mut end = layout.sections[TEXT].size;
        for index in (0..LOADED).filter(|&index| index != TEXT) {
            layout.sections[index].address = end.next_multiple_of(4096);
            end = layout.sections[index].address + layout.sections[index].size;
        }
        layout.resolve(|_| Ok(0))?;
        let (mut image, mut functions, mut data) = (Image::default(), Vec::new(), Vec::new());
        for (symbol, item) in self.items.iter() {
            let Some(address) = layout.address(Destination::Symbol(symbol)) else { continue };
            let name = item.name.escape_debug().to_string();
            if let Some(code) = item.code() {
                image.extents.push(Extent {
                    start: address as u32,
                    len: code.code.len() as u32,
                    text_bytes: code.text_bytes,
                });
                functions.push(name);
            } else {
                data.push((address, name));
            }
        }
        image.code = std::mem::take(&mut layout.sections[TEXT].bytes);
        let mut text = Vec::new();
        image
            .list(self.cpu, &Names { functions, data: data.into_iter().collect() }, &mut text)
            .expect("a vector takes any text");
        Ok(text)
    }
}

struct Names {
    functions: Vec<String>,
    /// By address.
    data: FxHashMap<u64, String>,
}

impl Image {
    /// `names` has one for each function. Each line starts with its offset in the function.
    pub fn write_listing(&self, cpu: Cpu, names: impl IntoIterator<Item = String>, out: impl Write) -> io::Result<()> {
        self.list(cpu, &Names { functions: names.into_iter().collect(), data: FxHashMap::default() }, out)
    }

    fn list(&self, cpu: Cpu, names: &Names, mut out: impl Write) -> io::Result<()> {
        for (name, extent) in names.functions.iter().zip(&self.extents) {
            let (text, constants) =
                self.code[extent.start as usize..][..extent.len as usize].split_at(extent.text_bytes as usize);
            let lines = (cpu.architecture().disassemble)(text, extent.start.into());
            let target = |line: &Line| line.reference.map(|(Reference::Operand(to) | Reference::Remark(to))| to);
            let mut labels: Vec<u64> = lines.iter().filter_map(target).collect();
            labels.sort_unstable();
            let has_label =
                |offset: u64| offset != 0 && labels.binary_search(&(offset + u64::from(extent.start))).is_ok();

            writeln!(out, "{name}:")?;
            let mut write_line = |offset: u64, line: &str| {
                if has_label(offset) {
                    writeln!(out, ".L{offset:x}:")?;
                }
                writeln!(out, "{offset:6x}  {line}")
            };
            for Line { address, mut text, reference } in lines {
                match reference {
                    Some(Reference::Operand(target)) => text += &self.describe(target, extent, names),
                    Some(Reference::Remark(target)) => text += &format!("  ; {}", self.describe(target, extent, names)),
                    None => {}
                }
                write_line(address - u64::from(extent.start), &text)?;
            }
            let constants: Vec<_> = (u64::from(extent.text_bytes)..).zip(constants).collect();
            for row in constants.chunk_by(|_, &(offset, _)| !has_label(offset)).flat_map(|run| run.chunks(16)) {
                let bytes: Vec<_> = row.iter().map(|(_, byte)| format!("{byte:#04x}")).collect();
                write_line(row[0].0, &format!("db        {}", bytes.join(", ")))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    /// The name of a function's start or of data, or else the label of a place in the function at `within`.
    fn describe(&self, address: u64, within: &Extent, names: &Names) -> String {
        match self.extents.binary_search_by_key(&address, |extent| extent.start.into()) {
            Ok(index) => names.functions[index].clone(),
            Err(_) if names.data.contains_key(&address) => names.data[&address].clone(),
            Err(_) => format!(".L{:x}", address.wrapping_sub(within.start.into())),
        }
    }
}

#[test]
fn names_calls_and_labels_jumps() {
    let extents = vec![Extent { start: 0, len: 1, text_bytes: 1 }, Extent { start: 1, len: 16, text_bytes: 14 }];
    let code = vec![0xc3, 0xe8, 0xfa, 0xff, 0xff, 0xff, 0x48, 0x8d, 0x05, 2, 0, 0, 0, 0x75, 0xf7, 1, 2];
    let mut listing = Vec::new();
    Image { code, extents, ..Image::default() }
        .write_listing(Cpu::X86_64V2, ["leaf".into(), "main".into()], &mut listing)
        .unwrap();
    let expected = "\
leaf:
     0  ret

main:
     0  call      leaf
.L5:
     5  lea       rax, [rip+2]  ; .Le
     c  jne       .L5
.Le:
     e  db        0x01, 0x02

";
    assert_eq!(String::from_utf8(listing).unwrap(), expected);
}
