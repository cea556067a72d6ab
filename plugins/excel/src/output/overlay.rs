//! New cells in the places of a sheet's old ones, whose look they keep.

use std::{
    collections::BTreeMap,
    io::{BufRead, Write},
    ops::Range,
};

use quick_xml::{
    Reader, Writer,
    events::{BytesStart, Event},
};
use rowmill_sdk::prelude::*;

use crate::address::{Area, letters};

/// An element: its start tag, and all between that and its end tag.
struct Element<T> {
    start: BytesStart<'static>,
    inner: T,
}

type Cell = Element<Vec<Event<'static>>>;

/// A sheet's rows by their numbers from 1, each with its cells by their columns from 0.
#[derive(Default)]
pub struct Rows(BTreeMap<u32, Element<BTreeMap<u32, Cell>>>);

fn attribute(tag: &BytesStart, name: &str) -> Result<Option<String>> {
    Ok(tag.try_get_attribute(name)?.map(|attribute| attribute.value.into_owned()))
}

/// `tag` with one attribute set, or with none of that name.
fn with(tag: &BytesStart, name: &str, value: Option<&str>) -> BytesStart<'static> {
    let mut changed = BytesStart::new(tag.name().0.to_owned());
    changed.extend_attributes(tag.attributes().flatten().filter(|own| own.key.0 != name));
    changed.extend_attributes(value.map(|value| (name, value)));
    changed
}

impl Rows {
    /// Reads up to the end of `sheetData`, or of the text.
    pub fn read(reader: &mut Reader<impl BufRead>) -> Result<Self> {
        let (mut rows, mut buffer, mut is_in_cell) = (Self::default(), Vec::new(), false);
        loop {
            buffer.clear();
            let event = reader.read_event_into(&mut buffer)?.into_owned();
            let last = rows.0.last_entry();
            match (&event, last) {
                (Event::Eof, _) => return Ok(rows),
                (Event::End(tag), _) if tag.local_name().as_ref() == "sheetData" => return Ok(rows),
                (Event::Start(tag) | Event::Empty(tag), last) if tag.local_name().as_ref() == "row" => {
                    let next = last.map_or(1, |last| last.key().saturating_add(1));
                    let number: u32 = attribute(tag, "r")?.map_or(Ok(next), |number| number.parse())?;
                    // The span of its cells would be wrong, and it may be left out.
                    let start = with(&with(tag, "spans", None), "r", Some(&number.to_string()));
                    rows.0.insert(number, Element { start, inner: BTreeMap::new() });
                }
                (Event::Start(tag) | Event::Empty(tag), Some(mut row))
                    if tag.local_name().as_ref() == "c" =>
                {
                    let (number, cells) = (*row.key(), &mut row.get_mut().inner);
                    let next = cells.keys().next_back().map_or(0, |last| last + 1);
                    let area = attribute(tag, "r")?.map(|address| address.parse::<Area>()).transpose()?;
                    let column = area.map_or(next, |area| *area.columns.start());
                    let start = with(tag, "r", Some(&format!("{}{number}", letters(column))));
                    cells.insert(column, Element { start, inner: Vec::new() });
                    is_in_cell = matches!(event, Event::Start(_));
                }
                (Event::End(tag), _) if tag.local_name().as_ref() == "c" => is_in_cell = false,
                (_, Some(mut row)) if is_in_cell => {
                    row.get_mut()
                        .inner
                        .values_mut()
                        .next_back()
                        .into_iter()
                        .for_each(|cell| cell.inner.push(event.clone()));
                }
                _ => {}
            }
        }
    }

    /// Puts the rows of `xml` in the `columns` of these, and writes all that no later row can change.
    pub fn overlay(&mut self, xml: &[u8], columns: Range<u32>, out: &mut impl Write) -> Result<()> {
        for (number, mut new) in Self::read(&mut Reader::from_reader(xml))?.0 {
            let later = self.0.split_off(&number);
            Self(std::mem::replace(&mut self.0, later)).write(out)?;
            if let Some(old) = self.0.remove(&number) {
                for (column, cell) in old.inner {
                    let own = new.inner.remove(&column);
                    new.inner
                        .insert(column, if columns.contains(&column) { replace(cell, own)? } else { cell });
                }
                new.start = with(&old.start, "xmlns", attribute(&new.start, "xmlns")?.as_deref());
            }
            Self(BTreeMap::from([(number, new)])).write(out)?;
        }
        Ok(())
    }

    pub fn write(self, out: &mut impl Write) -> Result<()> {
        let mut writer = Writer::new(out);
        for row in self.0.into_values() {
            writer.write_event(Event::Start(row.start.borrow()))?;
            for cell in row.inner.into_values() {
                writer.write_event(Event::Start(cell.start.borrow()))?;
                cell.inner.into_iter().try_for_each(|event| writer.write_event(event))?;
                writer.write_event(Event::End(cell.start.to_end()))?;
            }
            writer.write_event(Event::End(row.start.to_end()))?;
        }
        Ok(())
    }
}

/// The `new` cell, or an empty one, in the style of the `old` unless it has a format of its own.
fn replace(old: Cell, new: Option<Cell>) -> Result<Cell> {
    for event in &old.inner {
        if let Event::Start(tag) | Event::Empty(tag) = event
            && let Some(range) = attribute(tag, "ref")?.filter(|range| range.contains(':'))
        {
            bail!("the formula of the cells {range} would be overwritten in part");
        }
    }
    let Some(mut new) = new else {
        return Ok(Element { start: with(&old.start, "t", None), inner: Vec::new() });
    };
    if attribute(&new.start, "s")?.is_none() {
        new.start = with(&new.start, "s", attribute(&old.start, "s")?.as_deref());
    }
    Ok(new)
}
