//! Workbooks in xlsx. A cell's value, its format and whether it has a formula are needed together, and
//! `calamine` gives those only in separate passes over a sheet.

mod sheet;
mod text;

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read},
    sync::Arc,
};

use rowmill_sdk::prelude::*;
use rowmill_sdk_files::MAX_RECORD_BYTES;
pub use sheet::SheetCells;
use zip::ZipArchive;

use super::{
    cell::Cell,
    limits::{Guard, Guarded},
    number_format::NumberFormat,
    workbook::SheetName,
};
use crate::xml::{Element, Xml};

/// A sheet's merged cells are listed after its rows. One of up to this size is unpacked whole, so that they are
/// known from the start. A larger one is streamed.
pub const HELD_SHEET_BYTES: u64 = MAX_RECORD_BYTES as u64;

const BUFFER_BYTES: usize = 64 << 10;

pub struct Book {
    parts: Parts,
    /// Each sheet with cells, and the position of its part.
    pub sheets: Vec<(SheetName, Option<usize>)>,
    tables: Tables,
    /// The part that was last unpacked whole.
    held: Option<(usize, Vec<u8>)>,
}

/// What the cells of every sheet refer to.
struct Tables {
    strings: Vec<Option<Cell>>,
    /// By a cell's style.
    formats: Vec<NumberFormat>,
    counts_from_1904: bool,
    /// Whether its writer has left the formulas for a spreadsheet to calculate.
    awaits_calculation: bool,
    guard: Arc<Guard>,
}

struct Parts {
    archive: ZipArchive<Guarded>,
    /// By their [`plain_path`].
    positions: HashMap<String, usize>,
}

/// Writers differ in the case, the slashes and the escapes of a part's name.
fn plain_path(path: &str) -> String {
    let path = path.to_lowercase().replace("%20", " ");
    let mut names = Vec::new();
    for name in path.split(['/', '\\']) {
        match name {
            "" | "." => {}
            ".." => _ = names.pop(),
            _ => names.push(name),
        }
    }
    names.join("/")
}

impl Parts {
    fn new(mut archive: ZipArchive<Guarded>) -> Result<Self> {
        let count = archive.len();
        let named = |position| Ok((plain_path(&archive.by_index_raw(position)?.name()?), position));
        let positions = (0..count).map(named).collect::<Result<_>>()?;
        Ok(Self { archive, positions })
    }

    fn xml(&mut self, path: &str) -> Result<Option<Xml>> {
        let Some(&position) = self.positions.get(path) else { return Ok(None) };
        let text = std::io::read_to_string(self.archive.by_index(position)?)?;
        Ok(Some(Xml(text.trim_start_matches('\u{FEFF}').into())))
    }

    /// What the part at `path` links to. The package itself has the empty path.
    fn links(&mut self, path: &str) -> Result<Links> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let list = self.xml(&plain_path(&format!("{folder}/_rels/{name}.rels")))?;
        let links = list.map(|list| list.find(&["Relationship"])).transpose()?.unwrap_or_default();
        Ok(Links { folder: folder.into(), links })
    }
}

struct Links {
    folder: String,
    links: Vec<Element>,
}

impl Links {
    fn path(&self, target: &str) -> String {
        plain_path(&if target.starts_with('/') { target.into() } else { format!("{}/{target}", self.folder) })
    }

    /// The path of the part of some `kind`, which is the `usual` one if no link names another.
    fn path_of(&self, kind: &str, usual: &str) -> String {
        let link = self.links.iter().find(|link| link.get("Type").ends_with(kind));
        self.path(link.map_or(usual, |link| link.get("Target")))
    }
}

impl Book {
    /// Gives none for an xlsb workbook.
    pub fn open(file: Guarded) -> Result<Option<Self>> {
        let guard = file.guard.clone();
        let mut parts = Parts::new(ZipArchive::new(file)?)?;
        let path = parts.links("")?.path_of("/officeDocument", "xl/workbook.xml");
        if path.ends_with(".bin") {
            return Ok(None);
        }
        let book = parts.xml(&path)?.ok_or_else(|| error!("it lacks the part {path}"))?;
        if book.find(&["sheets"])?.is_empty() {
            bail!("it has no sheets");
        }
        let links = parts.links(&path)?;
        let mut sheets = Vec::new();
        for sheet in book.find(&["sheets", "sheet"])? {
            let link = links.links.iter().find(|link| link.get("Id") == sheet.get("id"));
            if link.is_none_or(|link| link.get("Type").ends_with("/worksheet")) {
                let is_hidden = matches!(sheet.get("state"), "hidden" | "veryHidden");
                let position = link.and_then(|link| parts.positions.get(&links.path(link.get("Target"))));
                sheets.push((SheetName { name: sheet.get("name").into(), is_hidden }, position.copied()));
            }
        }
        let is_set = |element: &str, flag: &str| -> Result<bool> {
            Ok(book.find(&[element])?.iter().any(|element| matches!(element.get(flag), "1" | "true")))
        };
        // Only a program that calculates writes down the order in which it has done so.
        let has_chain = parts.positions.contains_key(&links.path_of("/calcChain", "calcChain.xml"));
        let styles = parts.xml(&links.path_of("/styles", "styles.xml"))?;
        let strings = parts.positions.get(&links.path_of("/sharedStrings", "sharedStrings.xml")).copied();
        let tables = Tables {
            strings: match strings {
                Some(position) => text::shared_strings(BufReader::with_capacity(
                    BUFFER_BYTES,
                    parts.archive.by_index(position)?,
                ))?,
                None => Vec::new(),
            },
            formats: styles.as_ref().map(formats).transpose()?.unwrap_or_default(),
            counts_from_1904: is_set("workbookPr", "date1904")?,
            awaits_calculation: is_set("calcPr", "fullCalcOnLoad")? && !has_chain,
            guard,
        };
        Ok(Some(Self { parts, sheets, tables, held: None }))
    }

    /// Unpacks a sheet whole, unless it is too large. Gives whether it is held.
    pub fn hold(&mut self, sheet: &str) -> Result<bool> {
        let position = self.position(sheet)?;
        if self.held.as_ref().is_some_and(|(held, _)| *held == position) {
            return Ok(true);
        }
        self.held = None;
        let part = self.parts.archive.by_index(position)?;
        if part.size() > HELD_SHEET_BYTES {
            return Ok(false);
        }
        let mut bytes = Vec::with_capacity(part.size() as usize);
        part.take(HELD_SHEET_BYTES).read_to_end(&mut bytes)?;
        self.held = Some((position, bytes));
        Ok(true)
    }

    pub fn cells(&mut self, sheet: &str) -> Result<SheetCells<'_>> {
        let position = self.position(sheet)?;
        self.tables.guard.note_cell();
        let bytes: Box<dyn BufRead> = match &self.held {
            Some((held, bytes)) if *held == position => Box::new(&bytes[..]),
            _ => Box::new(BufReader::with_capacity(BUFFER_BYTES, self.parts.archive.by_index(position)?)),
        };
        SheetCells::new(bytes, &self.tables)
    }

    fn position(&self, sheet: &str) -> Result<usize> {
        let found = self.sheets.iter().find(|(other, _)| other.name == sheet);
        found.and_then(|(_, position)| *position).ok_or_else(|| error!("the workbook lacks its part"))
    }
}

/// The number format of each style.
fn formats(styles: &Xml) -> Result<Vec<NumberFormat>> {
    let written = styles.find(&["numFmts", "numFmt"])?;
    let written: HashMap<_, _> = written
        .iter()
        .map(|format| (format.number("numFmtId"), NumberFormat::parse(format.get("formatCode"))))
        .collect();
    let ids = styles.find(&["cellXfs", "xf"])?.into_iter().map(|style| style.number("numFmtId"));
    Ok(ids.map(|id| written.get(&id).cloned().unwrap_or_else(|| NumberFormat::built_in(id))).collect())
}
