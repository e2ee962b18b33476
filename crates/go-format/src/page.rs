//! The output, with elastic tab stops: the n-th stops of neighbouring lines end up in one column.

const TAB_WIDTH: usize = 8;

#[derive(Clone, Copy)]
struct Stop {
    offset: usize,
    /// A column whose stops are all optional, with no text before any of them, takes no room.
    optional: bool,
}

#[derive(Clone, Copy)]
struct Row {
    start: usize,
    indent: usize,
    first_stop: usize,
}

/// The text before a stop, or a level of indentation.
struct Cell {
    end: usize,
    width: usize,
    column: usize,
}

#[derive(Default)]
pub struct Page {
    text: Vec<u8>,
    /// Only counts lines and bytes.
    is_dry: bool,
    /// The number of finished lines.
    pub line: u32,
    /// The number of bytes on the last line.
    pub column: usize,
    /// The rows and stops since the columns were last settled.
    rows: Vec<Row>,
    stops: Vec<Stop>,
    /// The row has a raw string of several lines, after which there is nothing to align with.
    is_ragged: bool,
}

impl Page {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { text: Vec::with_capacity(bytes), ..Self::default() }
    }

    pub fn dry() -> Self {
        Self { is_dry: true, ..Self::default() }
    }

    pub fn is_dry(&self) -> bool {
        self.is_dry
    }

    pub fn is_blank(&self) -> bool {
        self.line == 0 && self.column == 0
    }

    /// The indentation applies if this starts a line.
    #[inline]
    pub fn write(&mut self, text: &[u8], indent: usize) {
        if !self.is_dry {
            if self.column == 0 {
                self.start_row(indent);
            }
            self.text.extend_from_slice(text);
        }
        self.column += text.len();
    }

    fn start_row(&mut self, indent: usize) {
        self.rows.push(Row { start: self.text.len(), indent, first_stop: self.stops.len() });
        self.text.resize(self.text.len() + indent, b'\t');
        self.column = indent;
    }

    /// Accounts for the line breaks in a text that was just written.
    pub fn count_lines(&mut self, text: &[u8]) {
        if let Some(last) = memchr::memrchr(b'\n', text) {
            self.line += memchr::memchr_iter(b'\n', text).count() as u32;
            (self.column, self.is_ragged) = (text.len() - last - 1, true);
        }
    }

    pub fn stop(&mut self, optional: bool) {
        if self.is_ragged || self.is_dry {
            return self.write(b" ", 0);
        }
        self.stops.push(Stop { offset: self.text.len(), optional });
        self.column += 1;
    }

    /// With `ends_columns`, the lines below do not align with those above.
    pub fn end_line(&mut self, ends_columns: bool) {
        let was_empty = self.column == 0;
        (self.line, self.column) = (self.line + 1, 0);
        if self.is_dry {
            return;
        }
        let kept = self.stops.last().map_or(0, |stop| stop.offset);
        trim_end(&mut self.text, kept);
        self.text.push(b'\n');
        if std::mem::take(&mut self.is_ragged) || ends_columns || was_empty {
            self.settle();
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.settle();
        self.text
    }

    fn settle(&mut self) {
        if !self.stops.is_empty() {
            let (cells, widths) = self.measure_columns();
            self.pad(&cells, &widths);
            self.stops.clear();
        }
        self.rows.clear();
    }

    fn stops_of(&self, index: usize) -> &[Stop] {
        &self.stops
            [self.rows[index].first_stop..self.rows.get(index + 1).map_or(self.stops.len(), |next| next.first_stop)]
    }

    /// All cells in order, and the width of each column. A column lasts as long as each row has a cell for it.
    fn measure_columns(&self) -> (Vec<Cell>, Vec<usize>) {
        let (mut cells, mut widths, mut open) = (Vec::new(), Vec::new(), Vec::new());
        for (index, row) in self.rows.iter().enumerate() {
            let mut from = row.start + row.indent;
            let (indent, stops) = (Stop { offset: from, optional: false }, self.stops_of(index));
            open.truncate(row.indent + stops.len());
            for (place, stop) in std::iter::repeat_n(&indent, row.indent).chain(stops).enumerate() {
                if place == open.len() {
                    open.push(widths.len());
                    widths.push(0);
                }
                let width = self.text[from..stop.offset].iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
                let column = open[place];
                widths[column] = widths[column].max(width + usize::from(width > 0 || !stop.optional));
                cells.push(Cell { end: stop.offset, width, column });
                from = stop.offset;
            }
        }
        (cells, widths)
    }

    fn pad(&mut self, mut cells: &[Cell], widths: &[usize]) {
        let base = self.rows[0].start;
        let old = self.text.split_off(base);
        for (index, row) in self.rows.iter().enumerate() {
            let count = row.indent + self.stops_of(index).len();
            let text_start = row.start + row.indent;
            let mut from = text_start;
            for cell in cells.split_off(..count).expect("each stop has a cell") {
                self.text.extend_from_slice(&old[from - base..cell.end - base]);
                let width = widths[cell.column];
                let (filler, count) = if cell.end == text_start {
                    (b'\t', width.div_ceil(TAB_WIDTH))
                } else {
                    (b' ', width - cell.width)
                };
                self.text.resize(self.text.len() + count, filler);
                from = cell.end;
            }
            let rest = &old[from - base..self.rows.get(index + 1).map_or(old.len(), |next| next.start - base)];
            if rest.starts_with(b"\n") {
                trim_end(&mut self.text, base);
            }
            self.text.extend_from_slice(rest);
        }
    }
}

fn trim_end(text: &mut Vec<u8>, kept: usize) {
    while text.len() > kept && matches!(text.last(), Some(b' ' | b'\t')) {
        text.pop();
    }
}
