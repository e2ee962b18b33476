//! Writes an image as assembly text, for people to read.

use std::io::{self, Write};

use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, OpKind};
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
        image.list(&Names { functions, data: data.into_iter().collect() }, &mut text).expect("a vector takes any text");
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
    pub fn write_listing(&self, names: impl IntoIterator<Item = String>, out: impl Write) -> io::Result<()> {
        self.list(&Names { functions: names.into_iter().collect(), data: FxHashMap::default() }, out)
    }

    fn list(&self, names: &Names, mut out: impl Write) -> io::Result<()> {
        let mut formatter = IntelFormatter::new();
        let options = formatter.options_mut();
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_space_after_operand_separator(true);
        options.set_first_operand_char_index(10);
        options.set_rip_relative_addresses(true);
        let mut line = String::new();
        for (name, extent) in names.functions.iter().zip(&self.extents) {
            let (text, constants) =
                self.code[extent.start as usize..][..extent.len as usize].split_at(extent.text_bytes as usize);
            let instructions = || Decoder::with_ip(64, text, extent.start.into(), DecoderOptions::NONE).into_iter();
            let mut labels: Vec<u64> =
                instructions().filter_map(|it| branch_target(&it).or(data_target(&it))).collect();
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
            for instruction in instructions() {
                line.clear();
                if let Some(target) = branch_target(&instruction) {
                    formatter.format_mnemonic(&instruction, &mut line);
                    line = format!("{line:9} {}", self.describe(target, extent, names));
                } else {
                    formatter.format(&instruction, &mut line);
                    if let Some(target) = data_target(&instruction) {
                        line = format!("{line}  ; {}", self.describe(target, extent, names));
                    }
                }
                write_line(instruction.ip() - u64::from(extent.start), &line)?;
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

fn branch_target(instruction: &Instruction) -> Option<u64> {
    (instruction.op_count() == 1 && instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch64())
}

fn data_target(instruction: &Instruction) -> Option<u64> {
    instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address())
}

#[test]
fn names_calls_and_labels_jumps() {
    let extents = vec![Extent { start: 0, len: 1, text_bytes: 1 }, Extent { start: 1, len: 16, text_bytes: 14 }];
    let code = vec![0xc3, 0xe8, 0xfa, 0xff, 0xff, 0xff, 0x48, 0x8d, 0x05, 2, 0, 0, 0, 0x75, 0xf7, 1, 2];
    let mut listing = Vec::new();
    Image { code, extents, ..Image::default() }.write_listing(["leaf".into(), "main".into()], &mut listing).unwrap();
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
