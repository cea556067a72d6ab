//! Rows that have been laid out, and the document that they are added to in order.

use std::{ops::Range, sync::Arc};

use super::{layout::Layout, spelling::Cells};

/// Texts, one after another.
struct Texts {
    bytes: Vec<u8>,
    /// Where each starts, and where the last ends.
    bounds: Vec<usize>,
}

impl Texts {
    fn new() -> Self {
        Self { bytes: Vec::new(), bounds: vec![0] }
    }

    fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.bytes);
        self.bounds.push(self.bytes.len());
    }

    fn joined(&self, texts: Range<usize>) -> &[u8] {
        &self.bytes[self.bounds[texts.start]..self.bounds[texts.end]]
    }

    fn get(&self, text: usize) -> &[u8] {
        self.joined(text..text + 1)
    }
}

/// The text of some rows. They are numbered from 0, whichever rows of their batch they are.
pub struct Laid<'a> {
    layout: &'a Layout,
    cells: Arc<[Cells]>,
    rows: Vec<usize>,
    /// For each row, the element of each loop.
    items: Texts,
    /// For each row, the start and the end of each of its groups.
    groups: Texts,
}

impl<'a> Laid<'a> {
    pub fn new(layout: &'a Layout, cells: Vec<Cells>, rows: Vec<usize>) -> Self {
        let (mut items, mut groups) = (Texts::new(), Texts::new());
        for (done, &row) in rows.iter().enumerate() {
            match &layout.loops {
                None => items.push(|xml| layout.each.write(&cells, row, xml)),
                Some(loops) => (0..loops.len())
                    .for_each(|number| items.push(|xml| loops.write(number, &cells, row, xml))),
            }
            for stretch in layout.frames[1..].iter().flatten() {
                groups.push(|xml| stretch.write(&cells, row, xml));
            }
            // A few rows tell about how much room all will need.
            if done == 15 {
                items.bytes.reserve(items.bytes.len() / 14 * rows.len());
            }
        }
        Self { layout, cells: cells.into(), rows, items, groups }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The loop's elements, for all the rows.
    pub fn items(&self) -> &[u8] {
        &self.items.bytes
    }

    pub fn item(&self, number: usize) -> &[u8] {
        self.items.get(number)
    }

    /// The values of its batch, and the row's place among them.
    pub fn values(&self, row: usize) -> (Arc<[Cells]>, usize) {
        (self.cells.clone(), self.rows[row])
    }

    /// The start and the end of a document that begins with this row.
    pub fn frame(&self, row: usize) -> [Vec<u8>; 2] {
        frame(self.layout, &self.cells, self.rows[row])
    }

    fn group(&self, row: usize, level: usize) -> [&[u8]; 2] {
        let first = 2 * (row * (self.layout.frames.len() - 1) + level);
        [self.groups.get(first), self.groups.get(first + 1)]
    }
}

pub fn frame(layout: &Layout, cells: &[Cells], row: usize) -> [Vec<u8>; 2] {
    layout.frames[0].each_ref().map(|stretch| {
        let mut xml = Vec::new();
        stretch.write(cells, row, &mut xml);
        xml
    })
}

/// The start and the end of each group that is open, from the outermost.
#[derive(Default)]
pub struct OpenGroups(Vec<[Vec<u8>; 2]>);

impl OpenGroups {
    /// Appends some rows, each inside its groups.
    pub fn add(&mut self, laid: &Laid, rows: Range<usize>, xml: &mut Vec<u8>) {
        let levels = laid.layout.frames.len() - 1;
        if levels == 0 {
            return xml.extend_from_slice(laid.items.joined(rows));
        }
        for row in rows {
            let kept = self
                .0
                .iter()
                .enumerate()
                .take_while(|(level, open)| **open == laid.group(row, *level))
                .count();
            self.close_from(kept, xml);
            for group in (kept..levels).map(|level| laid.group(row, level)) {
                xml.extend_from_slice(group[0]);
                self.0.push(group.map(Vec::from));
            }
            xml.extend_from_slice(laid.items.get(row));
        }
    }

    pub fn close(&mut self, xml: &mut Vec<u8>) {
        self.close_from(0, xml);
    }

    fn close_from(&mut self, level: usize, xml: &mut Vec<u8>) {
        self.0.drain(level..).rev().for_each(|[_, end]| xml.extend(end));
    }
}
