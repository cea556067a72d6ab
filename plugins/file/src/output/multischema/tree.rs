//! The lines of child records, found by their parents' keys.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use rowmill_sdk::{Position, prelude::*};
use rowmill_sdk_lines::{Delimiters, LineWriter, Spelled};
use rowmill_sdk_text::{Formatter, quoted};

use crate::output::encode::Lines;

/// A kind of record. The first is the main input's.
pub struct Kind {
    pub name: String,
    /// With the separator that follows it.
    pub code: String,
    pub lines: LineWriter,
    pub fields: Schema,
    pub children: Vec<Link>,
}

pub struct Link {
    pub child: usize,
    /// The parent's columns that a child's key must equal.
    pub key: Vec<usize>,
}

/// Some rows of one kind.
struct Piece {
    lines: Spelled,
    /// For each link, the key that each row's children have.
    child_keys: Vec<Spelled>,
}

/// A piece, with the key that each of its rows has as a child.
type Loaded = (Piece, Spelled, usize);

/// All the rows of one kind.
#[derive(Default)]
struct Held {
    pieces: Vec<Piece>,
    families: IndexMap<Box<[u8]>, Family>,
}

#[derive(Default)]
struct Family {
    /// By piece and row.
    members: Vec<(u32, u32)>,
    is_written: AtomicBool,
}

pub struct Tree {
    kinds: Arc<[Kind]>,
    loading: Mutex<BTreeMap<(usize, Position), Loaded>>,
    held: OnceLock<Vec<Held>>,
}

/// Keys are compared by their usual spelling, so that an `int` matches a `long` or a string.
fn keys(columns: &Batch) -> Result<Spelled> {
    let nothing = [Column::nulls(Type::Int, columns.len())];
    let columns = columns
        .with_columns(if columns.columns().is_empty() { &nothing } else { columns.columns() }.into())?;
    let fields: Vec<_> = columns.columns().iter().map(|column| Field::new("", column.kind())).collect();
    let delimiters = Delimiters { row_separator: String::new(), ..Delimiters::default() };
    Ok(LineWriter::new(&fields, vec![Formatter::default(); fields.len()], delimiters)?.spell(&columns))
}

impl Kind {
    fn piece(&self, rows: &Batch) -> Result<Piece> {
        let child_keys = self.children.iter().map(|link| keys(&rows.select(&link.key)));
        Ok(Piece { lines: self.lines.spell(rows), child_keys: child_keys.collect::<Result<_>>()? })
    }
}

impl Tree {
    pub fn new(kinds: Arc<[Kind]>) -> Self {
        Self { kinds, loading: Mutex::default(), held: OnceLock::new() }
    }

    /// Takes rows of a kind other than the main one, with the columns of their own `key`.
    pub fn add(&self, kind: usize, position: Position, rows: &Batch, key: &Batch) -> Result<()> {
        let loaded = (self.kinds[kind].piece(rows)?, keys(key)?, rows.len());
        self.loading.lock()?.insert((kind, position), loaded);
        Ok(())
    }

    /// Comes after the last [`Tree::add`].
    pub fn settle(&self) -> Result<()> {
        let mut held: Vec<_> = self.kinds.iter().map(|_| Held::default()).collect();
        for ((kind, _), (piece, keys, rows)) in std::mem::take(&mut *self.loading.lock()?) {
            let Held { pieces, families } = &mut held[kind];
            for row in 0..rows {
                families
                    .entry(keys.row(row).into())
                    .or_default()
                    .members
                    .push((pieces.len() as u32, row as u32));
            }
            pieces.push(piece);
        }
        self.held.get_or_init(|| held);
        Ok(())
    }

    fn held(&self) -> &[Held] {
        self.held.get().map_or(&[], Vec::as_slice)
    }

    /// Appends a row and then its children.
    fn write_row(&self, kind: usize, piece: &Piece, row: usize, text: &mut Vec<u8>) {
        text.extend_from_slice(self.kinds[kind].code.as_bytes());
        text.extend_from_slice(piece.lines.row(row));
        for (link, keys) in self.kinds[kind].children.iter().zip(&piece.child_keys) {
            if let Some(family) = self.held()[link.child].families.get(keys.row(row)) {
                self.write_family(link.child, family, text);
            }
        }
    }

    fn write_family(&self, kind: usize, family: &Family, text: &mut Vec<u8>) {
        family.is_written.store(true, Relaxed);
        for &(piece, row) in &family.members {
            self.write_row(kind, &self.held()[kind].pieces[piece as usize], row as usize, text);
        }
    }

    /// The text of a kind that has no parent, with its children.
    pub fn all_of(&self, kind: usize) -> Vec<u8> {
        let mut text = Vec::new();
        self.held()[kind].families.values().for_each(|family| self.write_family(kind, family, &mut text));
        text
    }

    pub fn check_orphans(&self) -> Result<()> {
        for (kind, held) in self.kinds.iter().zip(self.held()) {
            let orphans = || held.families.iter().filter(|(_, family)| !family.is_written.load(Relaxed));
            if let Some((key, _)) = orphans().next() {
                let count: usize = orphans().map(|(_, family)| family.members.len()).sum();
                let (name, key) = (&kind.name, quoted(&String::from_utf8_lossy(key)));
                return Err(error!("rows of `{name}` with no parent: {count}, the first with the key {key}")
                    .help("to leave them out, join them to their parents first"));
            }
        }
        Ok(())
    }
}

impl Lines for Tree {
    fn lay_out(&self, rows: &Batch, text: &mut Vec<u8>, _: &mut Vec<BadRow>) -> Result<()> {
        let piece = self.kinds[0].piece(rows)?;
        (0..rows.len()).for_each(|row| self.write_row(0, &piece, row, text));
        Ok(())
    }
}
