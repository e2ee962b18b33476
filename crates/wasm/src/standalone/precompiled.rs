//! An object as a precompiled module. Its text starts with the module's code, and one more section has the rest.
//!
//! That section is a line, `aloop-module FORMAT VERSION CPU LEVEL CHECKSUM SOURCE_BYTES`, then the module's source, then
//! its declarations and tables. Every later aloop reads the line and the source. It compiles the source again unless
//! the last part is in the very form that it writes itself.

use aloop_builder::{OptLevel, Options};
use aloop_codegen::Cpu;
use aloop_link::{Image, object_section};

use crate::compile::{Artifact, HEADER};
use crate::error::{Error, ErrorKind, Result, printable};

pub(super) const SECTION: &str = ".aloop";
const FORMAT: &str = "1";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Whether a file is machine code, and not WebAssembly.
pub fn is_precompiled(file: &[u8]) -> bool {
    file.starts_with(b"\x7fELF")
}

/// The last part of the section.
pub(super) fn describe(artifact: &Artifact) -> Vec<u8> {
    let Image { code, extents, tables } = &artifact.image;
    let described = (crc32fast::hash(code), code.len(), &artifact.info, extents, tables);
    postcard::to_extend(&described, HEADER.as_bytes().to_vec()).expect("plain data always serializes")
}

pub(super) fn section(cpu: Cpu, options: &Options, mut source: Vec<u8>, description: &[u8]) -> Vec<u8> {
    let (source_bytes, level) = (source.len(), if options.optimizes() { "O2" } else { "O0" });
    source.reserve_exact(description.len() + 128);
    source.extend_from_slice(description);
    let line = format!(
        "aloop-module {FORMAT} {VERSION} {} {level} {:08x} {source_bytes}\n",
        cpu.name(),
        crc32fast::hash(&source)
    );
    source.splice(..0, line.into_bytes());
    source
}

fn is_later(version: &str) -> bool {
    let numbers = |version: &str| version.split(['.', '-']).map_while(|it| it.parse().ok()).collect::<Vec<u64>>();
    numbers(version) > numbers(VERSION)
}

impl Artifact {
    /// Reads an object that was built from WebAssembly, and gives its source too. Its code will run as it is, so it
    /// needs the trust that an executable does: the checksums only find accidents.
    pub fn from_object<'a>(file: &'a [u8], options: &Options) -> Result<(Self, &'a [u8])> {
        let damaged = || Error::new(ErrorKind::Invalid, "the precompiled module is damaged");
        let unsupported = |message: String| Error::new(ErrorKind::Unsupported, printable(&message));
        let text = object_section(file, ".text").ok_or_else(damaged)?;
        let foreign = "the file is machine code, but not an object that `aloop build --emit obj` made from WebAssembly";
        let section = object_section(file, SECTION).ok_or(Error::new(ErrorKind::Invalid, foreign))?;
        let line = section
            .split(|&byte| byte == b'\n')
            .next()
            .and_then(|line| str::from_utf8(line).ok())
            .ok_or_else(damaged)?;
        let (cpu, level, checksum, source_bytes) = match line.split(' ').collect::<Vec<_>>()[..] {
            ["aloop-module", format, version, ..] if format != FORMAT || is_later(version) => {
                return Err(unsupported(format!(
                    "the module was precompiled by aloop {version} in format {format}, and this is aloop {VERSION} with format {FORMAT}"
                )));
            }
            ["aloop-module", _, _, cpu, level, checksum, source_bytes] => (cpu, level, checksum, source_bytes),
            _ => return Err(damaged()),
        };
        let cpu = Cpu::from_name(cpu).filter(|cpu| cpu.runs_here()).ok_or_else(|| {
            let own = Cpu::host().map_or("none of aloop's", Cpu::name);
            unsupported(format!("the module was precompiled for the CPU {cpu}, and this machine's is {own}"))
        })?;
        let body = section.get(line.len() + 1..).filter(|body| format!("{:08x}", crc32fast::hash(body)) == checksum);
        let (source, rest) =
            body.and_then(|body| body.split_at_checked(source_bytes.parse().ok()?)).ok_or_else(damaged)?;
        let Some(described) = rest.strip_prefix(HEADER.as_bytes()) else {
            let mut options = options.clone();
            (options.cpu, options.opt_level) = (Some(cpu), if level == "O0" { OptLevel::O0 } else { OptLevel::O2 });
            return Ok((Self::compile(source, &options)?, source));
        };
        let (checksum, len, info, extents, tables): (u32, usize, _, _, _) =
            postcard::from_bytes(described).map_err(|_| damaged())?;
        let code = text.get(..len).filter(|code| crc32fast::hash(code) == checksum).ok_or_else(damaged)?.to_vec();
        Ok((Self::new(cpu, info, Image { code, extents, tables }), source))
    }
}
