//! Documents with several loops.
//!
//! One row may add to several places in such a document, so it can't be written from start to end. The loops'
//! elements gather in lists, and the document is put together around those when its last row has come.

use std::sync::Arc;

use rowmill_sdk::prelude::*;

use super::{nesting::Laid, spelling::Cells, stretch::Stretch};

#[settings]
#[derive(Default)]
pub struct LoopSettings {
    /// The paths of further elements that are written for each row, each with the condition for the rows that
    /// write it. `loop` may have a condition here too. No loop may be inside another, and there can be no
    /// `groups`. All the values in `tree` are computed for every row.
    #[default]
    pub loops: IndexMap<String, Expression>,
    /// Writes the elements of loops that stand side by side in the order of their rows. By default all those
    /// of one loop come before those of the next.
    #[default]
    pub mix_loops: bool,
}

/// Planned [`LoopSettings`].
pub struct Loops {
    /// In the order of the document.
    loops: Vec<Loop>,
    /// What stands before each list, and after the last.
    around: Vec<Stretch>,
}

struct Loop {
    element: Stretch,
    /// The number of the value that says whether a row writes the element.
    condition: Option<usize>,
    list: usize,
}

impl Loops {
    /// `stretches` are in turn what stands between the loops, and a loop's element. Each loop has a condition or none.
    pub fn new(stretches: Vec<Stretch>, conditions: &[Option<usize>], mixes: bool) -> Self {
        let mut stretches = stretches.into_iter();
        let mut around = Vec::new();
        let mut loops = Vec::new();
        for &condition in conditions {
            let before = stretches.next().unwrap_or_default();
            if !mixes || before.fixed().is_none_or(|text| !text.is_empty()) {
                around.push(before);
            }
            let list = around.len().saturating_sub(1);
            loops.push(Loop { element: stretches.next().unwrap_or_default(), condition, list });
        }
        around.extend(stretches);
        Self { loops, around }
    }

    pub fn len(&self) -> usize {
        self.loops.len()
    }

    /// Appends a row's element of the loop with this number, if the row has one.
    pub fn write(&self, number: usize, cells: &[Cells], row: usize, xml: &mut Vec<u8>) {
        let Loop { element, condition, .. } = &self.loops[number];
        if condition.is_none_or(|value| cells[value].is_true(row)) {
            element.write(cells, row, xml);
        }
    }
}

/// The elements that a document has so far.
pub struct Lists {
    /// The values outside the loops are those of the document's first row.
    first: (Arc<[Cells]>, usize),
    lists: Vec<Vec<u8>>,
}

impl Lists {
    pub fn new(loops: &Loops, laid: &Laid, first_row: usize) -> Self {
        Self { first: laid.values(first_row), lists: vec![Vec::new(); loops.around.len() - 1] }
    }

    pub fn add(&mut self, loops: &Loops, laid: &Laid, row: usize) {
        for (number, Loop { list, .. }) in loops.loops.iter().enumerate() {
            self.lists[*list].extend_from_slice(laid.item(row * loops.len() + number));
        }
    }

    pub fn bytes(&self) -> usize {
        self.lists.iter().map(Vec::len).sum()
    }

    /// Appends the whole document.
    pub fn close(self, loops: &Loops, xml: &mut Vec<u8>) {
        let (cells, row) = self.first;
        let mut lists = self.lists.into_iter();
        for stretch in &loops.around {
            stretch.write(&cells, row, xml);
            xml.extend(lists.next().unwrap_or_default());
        }
    }
}
