//! Reads and writes what stands outside functions: the target, source places, imports and data.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::lex::{Lexer, Parsed, quote, unquote};
use super::parse::{Names, Parser};
use super::{HEADER, ParseError};
use crate::{Data, Definition, Function, Handle, Item, Module, Place, Pointer, Position, Storage, Symbol, Value};

const BYTES_PER_LINE: usize = 32;

/// Whether a file starts as IR text does, of whatever version.
pub fn is_ir(bytes: &[u8]) -> bool {
    let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let mut lexer = Lexer::new(text);
    lexer.skip_lines();
    lexer.eat("aloop") && lexer.eat("-") && lexer.eat("ir")
}

/// Reads a file's functions, and verifies each alone. They may name symbols that the file lacks.
pub fn parse(text: &str) -> Result<Vec<Function>, ParseError> {
    let items = Reader::read(text)?.module.items;
    Ok(items.values().iter().filter_map(Item::function).cloned().collect())
}

/// Reads and verifies a whole module. With `file`, a text that states no places gets its own lines as positions.
pub fn parse_module(text: &str, file: Option<&str>) -> Result<Module, ParseError> {
    let Reader { mut module, starts, .. } = Reader::read(text)?;
    crate::verify_module(&module).map_err(|error| {
        let (item, values) = &starts[error.symbol.index()];
        error.value.and_then(|value| values.get(&value)).unwrap_or(item).error(error.reason)
    })?;
    if let Some(file) = file.filter(|_| module.places.is_empty()).map(Arc::<str>::from) {
        for (item, (_, values)) in module.items.values_mut().iter_mut().zip(&starts) {
            let Definition::Function(func) = &mut item.definition else { continue };
            func.inlined.clear();
            for (value, start) in (0..func.value_count()).map(Value::new).filter_map(|it| Some((it, values.get(&it)?)))
            {
                module.places.push(Place { file: file.clone(), line: start.line(), column: 0 });
                func.set_position(value, Position::at(module.places.len() as u32));
            }
        }
    }
    Ok(module)
}

struct Reader<'a> {
    lexer: Lexer<'a>,
    module: Module,
    /// Where each item starts, and each of its instructions.
    starts: Vec<(Lexer<'a>, FxHashMap<Value, Lexer<'a>>)>,
}

impl<'a> Reader<'a> {
    fn read(text: &'a str) -> Parsed<Self> {
        let mut lexer = Lexer::new(text);
        lexer.skip_lines();
        let (start, mut header) = (lexer, Lexer::new(HEADER));
        while !header.peek().is_empty() {
            lexer.expect(header.take()).map_err(|_| start.error(format!("the first line must be {HEADER:?}")))?;
        }
        let (names, mut reader) = (Names::of(lexer), Self { lexer, module: Module::default(), starts: Vec::new() });
        loop {
            let has_ended_line = reader.lexer.skip_lines();
            match reader.lexer.peek() {
                "" => return Ok(reader),
                _ if !has_ended_line => return Err(reader.lexer.unexpected("the end of the line")),
                "target" => reader.target()?,
                "place" => reader.place()?,
                _ => reader.item(&names)?,
            }
        }
    }

    fn target(&mut self) -> Parsed<()> {
        self.lexer.take();
        self.module.target = Some(self.lexer.read("a target in quotes", unquote)?);
        Ok(())
    }

    fn place(&mut self) -> Parsed<()> {
        self.lexer.take();
        self.lexer.expect(&(self.module.places.len() + 1).to_string())?;
        let file = self.lexer.read("a file's name", unquote)?.into();
        let (line, column) = (self.lexer.numbered("", "a line")?, self.lexer.numbered("", "a column")?);
        self.module.places.push(Place { file, line, column });
        Ok(())
    }

    fn item(&mut self, names: &Names) -> Parsed<()> {
        let start = self.lexer;
        let is_imported = self.lexer.eat("import");
        let is_exported = !is_imported && self.lexer.eat("export");
        let is_function = self.lexer.read("fn or data", |word| ["data", "fn"].iter().position(|&it| it == word))? == 1;
        let name = self.lexer.read("a name", unquote)?;
        let mut parser = Parser::new(&name, self.lexer, names);
        let definition = match (is_function, is_imported) {
            (true, true) => Definition::ImportedFunction(parser.signature(Parser::ty)?),
            (true, false) => Definition::Function(parser.function()?),
            (false, true) => Definition::ImportedData,
            (false, false) => Definition::Data(data(&mut parser.lexer, names)?),
        };
        self.lexer = parser.lexer;
        self.starts.push((start, parser.value_places));
        self.module.items.push(Item { name, is_exported, definition });
        Ok(())
    }
}

fn data(lexer: &mut Lexer<'_>, names: &Names) -> Parsed<Data> {
    let storage = lexer.read("constant, mutable or thread_local", Storage::from_name)?;
    let size = if lexer.eat("size") { Some(lexer.numbered("", "a number")?) } else { None };
    let align = if lexer.eat("align") { lexer.numbered("", "a number")? } else { 8 };
    let (mut bytes, mut pointers) = (Vec::new(), Vec::new());
    if lexer.eat("{") {
        lexer.skip_lines();
        while !lexer.eat("}") {
            let is_short = lexer.eat("short");
            if is_short || lexer.peek() == "&" {
                lexer.expect("&")?;
                let symbol = names.symbol(lexer)?;
                let addend = if lexer.peek().starts_with(['+', '-']) { lexer.numbered("", "a number")? } else { 0 };
                let pointer = Pointer { offset: bytes.len() as u64, symbol, addend, is_short };
                bytes.resize((pointer.offset + pointer.bytes()) as usize, 0);
                pointers.push(pointer);
            } else {
                bytes.extend(lexer.read("pairs of hexadecimal digits, text in quotes, or an address", literal_bytes)?);
            }
            lexer.skip_lines();
        }
    }
    Ok(Data { storage, align, size: size.unwrap_or(bytes.len() as u64), bytes, pointers })
}

fn literal_bytes(token: &str) -> Option<Vec<u8>> {
    if token.starts_with('"') {
        return unquote(token).map(String::into_bytes);
    }
    let (pairs @ [_, ..], []) = token.as_bytes().as_chunks() else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}

impl Display for Module {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "{HEADER}")?;
        if let Some(target) = &self.target {
            writeln!(out, "target {}", quote(target))?;
        }
        for (Place { file, line, column }, number) in self.places.iter().zip(1..) {
            writeln!(out, "place {number} {} {line} {column}", quote(file))?;
        }
        for (symbol, item) in self.items.iter() {
            let name = quote(&item.name);
            write!(out, "\n// {symbol}\n{}", if item.is_exported { "export " } else { "" })?;
            match &item.definition {
                Definition::Function(func) => write!(out, "{func}")?,
                Definition::ImportedFunction(signature) => writeln!(out, "import fn {name}{signature}")?,
                Definition::ImportedData => writeln!(out, "import data {name}")?,
                Definition::Data(data) => {
                    writeln!(out, "data {name} {} size {} align {} {{", data.storage, data.size, data.align)?;
                    write_contents(out, data)?;
                    writeln!(out, "}}")?;
                }
            }
        }
        Ok(())
    }
}

fn write_contents(out: &mut Formatter<'_>, data: &Data) -> fmt::Result {
    let mut written = 0;
    for pointer in data.pointers.iter().map(Some).chain([None]) {
        let end = pointer.map_or(data.bytes.len(), |pointer| pointer.offset as usize);
        for start in (written..end).step_by(BYTES_PER_LINE) {
            let mut row = start..end.min(start + BYTES_PER_LINE);
            write!(out, "    ")?;
            row.try_for_each(|at| write!(out, "{:02x}", data.bytes.get(at).unwrap_or(&0)))?;
            writeln!(out)?;
        }
        if let Some(Pointer { symbol, addend, is_short, .. }) = pointer {
            writeln!(out, "    {}&{symbol}{addend:+}", if *is_short { "short " } else { "" })?;
        }
        written = end + pointer.map_or(0, Pointer::bytes) as usize;
    }
    Ok(())
}

impl Names {
    /// Finds the items ahead of reading them, so that one may name a later one.
    fn of(mut lexer: Lexer<'_>) -> Self {
        let (mut names, mut count, mut depth) = (Self::default(), 0, 0usize);
        loop {
            match lexer.take() {
                "" => return names,
                "{" => depth += 1,
                "}" => depth = depth.saturating_sub(1),
                "place" | "target" if depth == 0 => while !matches!(lexer.take(), "" | "\n" | ";") {},
                "fn" | "data" if depth == 0 => {
                    let entry = names.0.entry(unquote(lexer.take()).unwrap_or_default());
                    entry.and_modify(|known| *known = None).or_insert(Some(Symbol(count)));
                    count += 1;
                }
                _ => {}
            }
        }
    }
}
