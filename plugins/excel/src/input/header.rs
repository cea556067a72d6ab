//! Finding the row that names the columns.

use std::collections::HashSet;

use calamine::Data;
use rowmill_sdk::prelude::*;

use super::{
    cells::text_of,
    workbook::{Row, TOP_ROWS},
};
use crate::address::{Area, letters};

pub struct Header {
    /// Its row, if it has one.
    pub row: Option<u32>,
    pub names: Vec<String>,
    /// The sheet's column for each name.
    pub columns: Vec<u32>,
}

/// The first of the `top` rows that has all the `wanted` names.
pub fn find(top: &[Row], wanted: &[&str]) -> Result<Header> {
    let mut nearest: Option<(&Row, Vec<&str>)> = None;
    for row in top {
        let mut named = IndexMap::<_, Vec<_>>::new();
        for (column, value) in &row.cells {
            let name = text_of(value);
            named.entry(Field::plain_name(&name)).or_default().push((*column, name));
        }
        let of = |name: &str| named.get(&Field::plain_name(name));
        let lacking: Vec<_> = wanted.iter().copied().filter(|name| of(name).is_none()).collect();
        if !lacking.is_empty() {
            if lacking.len() < nearest.as_ref().map_or(wanted.len(), |(_, lacking)| lacking.len()) {
                nearest = Some((row, lacking));
            }
            continue;
        }
        let column = |name: &&str| {
            let alike = of(name).map_or(&[][..], Vec::as_slice);
            let exact: Vec<_> = alike.iter().filter(|(_, other)| other.trim() == *name).collect();
            match (alike, exact.as_slice()) {
                ([(column, _)], _) | (_, &[(column, _)]) => Ok(*column),
                _ => Err(error!("row {}: the header repeats `{name}`", row.number + 1)
                    .help("set `range`, or take columns by position with `header = false` and `skip`")),
            }
        };
        let columns = wanted.iter().map(column).collect::<Result<_>>()?;
        return Ok(Header {
            row: Some(row.number),
            names: wanted.iter().map(|&name| name.into()).collect(),
            columns,
        });
    }
    Err(match nearest {
        Some((row, lacking)) => {
            error!("row {}: the header has no column `{}`", row.number + 1, lacking.join("`, `"))
                .help("if the sheet calls a column something else, give that as its `source`")
                .suggest(lacking[0], row.cells.iter().map(|(_, value)| text_of(value)))
        }
        None => error!("there is no header: none of the first {TOP_ROWS} rows names a column")
            .help("if it has none, set `header = false`; otherwise check `sheets`, `range` and `skip`"),
    })
}

/// Whether one of the `top` rows has over half of the `wanted` names, as a header with a renamed column does.
pub fn names_most(top: &[Row], wanted: &[&str]) -> bool {
    let wanted: HashSet<_> = wanted.iter().map(|name| Field::plain_name(name)).collect();
    top.iter().any(|row| {
        let names: HashSet<_> =
            row.cells.iter().map(|(_, value)| Field::plain_name(&text_of(value))).collect();
        2 * names.intersection(&wanted).count() > wanted.len()
    })
}

/// The columns of a sheet that has no schema: all that the `top` rows use. Their header, if they have
/// one, is the first row that is no title.
pub fn guess(top: &[Row], area: &Area, has_header: bool) -> Option<Header> {
    let mut counts: Vec<_> = top.iter().map(|row| row.cells.len()).collect();
    counts.sort_unstable();
    let usual = *counts.get(counts.len() / 2)?;
    let start = (0..top.len()).find(|&at| is_header(&top[at], top.get(at + 1), usual));
    let start = start.filter(|_| has_header);
    let used = || top[start.unwrap_or(0)..].iter().flat_map(|row| row.cells.iter().map(|cell| cell.0));
    let first = if has_header { used().min()? } else { *area.columns.start() };
    let (header, columns): (_, Vec<_>) = (start.map(|start| &top[start]), (first..=used().max()?).collect());

    let mut names = rowmill_sdk::indexmap::IndexSet::new();
    for &column in &columns {
        let cell = header.and_then(|row| row.cells.iter().find(|cell| cell.0 == column));
        let mut name = cell.map_or_else(|| letters(column), |(_, value)| text_of(value).trim().into());
        while names.contains(&name) {
            name = format!("{name}_{}", letters(column));
        }
        names.insert(name);
    }
    Some(Header { row: header.map(|row| row.number), names: names.into_iter().collect(), columns })
}

/// A header may leave a few columns unnamed, as over an index. A title stops short of the last column,
/// and has only names under it.
fn is_header(row: &Row, next: Option<&Row>, usual: usize) -> bool {
    let (filled, last) = (row.cells.len(), |row: &Row| row.cells.last().map(|cell| cell.0));
    let reaches_end = next.is_some_and(|next| last(row) >= last(next) && next.cells.len() > filled);
    let is_over_values =
        next.is_some_and(|next| next.cells.iter().any(|(_, value)| !matches!(value, Data::String(_))));
    filled >= usual || (2 * filled >= usual && (reaches_end || (is_over_values && filled > 1)))
}
