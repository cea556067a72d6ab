//! OpenDocument spreadsheets. Only the cells that have a value are kept, and a repeated one is kept
//! once, so that a cell far from the others costs nothing.

use std::{collections::HashSet, io::BufRead, ops::Range};

use calamine::{CellErrorType, Data};
use quick_xml::{
    Reader, XmlVersion,
    escape::resolve_xml_entity,
    events::{BytesStart, Event},
};
use rowmill_sdk::prelude::*;

use super::workbook::{PlacedCell, SheetName};
use crate::address::{MAX_COLUMNS, MAX_ROWS};

/// As many characters as a cell has in Excel.
const MAX_SPACES: u32 = 32_767;

pub struct Sheet {
    pub name: SheetName,
    rows: Vec<(Range<u32>, Cells)>,
}

/// Each value of a row, with the columns that hold it.
type Cells = Vec<(Range<u32>, Data)>;

impl Sheet {
    pub fn cells(&self) -> impl Iterator<Item = PlacedCell> {
        let rows = self.rows.iter().flat_map(|(numbers, cells)| numbers.clone().map(move |row| (row, cells)));
        rows.flat_map(|(row, cells)| {
            cells.iter().flat_map(move |(columns, value)| {
                columns.clone().map(move |column| ((row, column), value.clone()))
            })
        })
    }
}

/// The sheets in a workbook's `content.xml`.
pub fn read(content: impl BufRead) -> Result<Vec<Sheet>> {
    let mut reader = Reader::from_reader(content);
    reader.config_mut().expand_empty_elements = true;
    let mut parser = Parser { reader, buffer: Vec::new() };
    let mut sheets = Vec::new();
    let mut style = None;
    let mut hidden_styles = HashSet::new();
    loop {
        match parser.next()? {
            Event::Start(tag) => match tag.name().as_ref() {
                "style:style" => style = attribute(&tag, "style:name")?,
                "style:table-properties"
                    if attribute(&tag, "table:display")?.is_some_and(|shows| shows == "false") =>
                {
                    hidden_styles.extend(style.clone());
                }
                "table:table" if let Some(name) = attribute(&tag, "table:name")? => {
                    let is_hidden = attribute(&tag, "table:style-name")?
                        .is_some_and(|style| hidden_styles.contains(&style));
                    sheets.push(Sheet { name: SheetName { name, is_hidden }, rows: parser.rows()? });
                }
                _ => {}
            },
            Event::End(tag) if tag.name().as_ref() == "office:spreadsheet" => return Ok(sheets),
            _ => {}
        }
    }
}

struct Parser<R> {
    reader: Reader<R>,
    buffer: Vec<u8>,
}

impl<R: BufRead> Parser<R> {
    fn next(&mut self) -> Result<Event<'_>> {
        self.buffer.clear();
        match self.reader.read_event_into(&mut self.buffer)? {
            Event::Eof => bail!("it holds no whole spreadsheet"),
            event => Ok(event),
        }
    }

    fn rows(&mut self) -> Result<Vec<(Range<u32>, Cells)>> {
        let mut rows = Vec::new();
        let mut next_row = 0u32;
        loop {
            match self.next()? {
                Event::Start(tag) if tag.name().as_ref() == "table:table-row" => {
                    let numbers =
                        next_row..next_row.saturating_add(count(&tag, "table:number-rows-repeated")?);
                    next_row = numbers.end;
                    let cells = self.cells()?;
                    if !cells.is_empty() {
                        rows.push((within(numbers, MAX_ROWS, "rows")?, cells));
                    }
                }
                Event::End(tag) if tag.name().as_ref() == "table:table" => return Ok(rows),
                _ => {}
            }
        }
    }

    fn cells(&mut self) -> Result<Cells> {
        let mut cells = Vec::new();
        let mut next_column = 0u32;
        loop {
            match self.next()? {
                Event::Start(tag) => {
                    let columns = next_column
                        ..next_column.saturating_add(count(&tag, "table:number-columns-repeated")?);
                    next_column = columns.end;
                    let (stated, is_error) = stated_value(&tag)?;
                    let text = self.text()?;
                    let value = match stated {
                        // An error is kept as the text that the spreadsheet shows.
                        _ if is_error => Data::Error(text.parse().unwrap_or(CellErrorType::Other(text))),
                        Some(value) => value,
                        None if text.is_empty() => continue,
                        None => Data::String(text),
                    };
                    cells.push((within(columns, MAX_COLUMNS, "columns")?, value));
                }
                Event::End(_) => return Ok(cells),
                _ => {}
            }
        }
    }

    /// The paragraphs of the cell that has just begun, without its comments and drawings.
    fn text(&mut self) -> Result<String> {
        let mut text = String::new();
        let mut depth = 0;
        let mut has_paragraph = false;
        // The depth of the element that is being passed over.
        let mut foreign = None;
        loop {
            let is_in_paragraph = depth > 0 && foreign.is_none();
            match self.next()? {
                Event::Start(tag) => {
                    depth += 1;
                    match tag.name().as_ref() {
                        _ if foreign.is_some() => {}
                        "text:p" | "text:h" if std::mem::replace(&mut has_paragraph, true) => text.push('\n'),
                        "text:line-break" => text.push('\n'),
                        "text:tab" => text.push('\t'),
                        "text:s" => {
                            text.push_str(&" ".repeat(
                                within(0..count(&tag, "text:c")?, MAX_SPACES, "spaces in a row")?.len(),
                            ))
                        }
                        name if !name.starts_with("text:") => foreign = Some(depth),
                        _ => {}
                    }
                }
                Event::End(_) if depth == 0 => return Ok(text),
                Event::End(_) => {
                    foreign.take_if(|foreign| *foreign == depth);
                    depth -= 1;
                }
                Event::Text(part) if is_in_paragraph => text.push_str(&part.xml10_content()),
                Event::CData(part) if is_in_paragraph => text.push_str(&part.xml10_content()),
                Event::GeneralRef(entity) if is_in_paragraph => match entity.resolve_char_ref()? {
                    Some(letter) => text.push(letter),
                    None => text.push_str(
                        resolve_xml_entity(&entity).ok_or_else(|| error!("it has an unknown entity"))?,
                    ),
                },
                _ => {}
            }
        }
    }
}

/// The value in a cell's attributes, if it has one there, and whether the cell holds an error.
fn stated_value(cell: &BytesStart) -> Result<(Option<Data>, bool)> {
    let mut stated = None;
    let mut is_error = false;
    for attribute in cell.attributes() {
        let attribute = attribute?;
        let text = attribute.normalized_value(XmlVersion::Implicit1_0)?;
        match attribute.key.as_ref() {
            "office:value" => stated = Some(Data::Float(text.parse()?)),
            "office:string-value" => stated = Some(Data::String(text.into())),
            "office:date-value" => stated = Some(Data::DateTimeIso(text.into())),
            "office:time-value" => stated = Some(Data::DurationIso(text.into())),
            "office:boolean-value" => stated = Some(Data::Bool(text.eq_ignore_ascii_case("true"))),
            "office:value-type" | "calcext:value-type" => is_error |= text == "error",
            _ => {}
        }
    }
    Ok((stated, is_error))
}

fn attribute(tag: &BytesStart, name: &str) -> Result<Option<String>> {
    let Some(attribute) = tag.try_get_attribute(name)? else { return Ok(None) };
    Ok(Some(attribute.normalized_value(XmlVersion::Implicit1_0)?.into()))
}

/// An attribute that says how often something comes, which is once by default.
fn count(tag: &BytesStart, name: &str) -> Result<u32> {
    attribute(tag, name)?.map_or(Ok(1), |count| Ok(count.parse()?))
}

fn within(range: Range<u32>, most: u32, what: &str) -> Result<Range<u32>> {
    if range.end > most {
        bail!("it has more than {most} {what}");
    }
    Ok(range)
}
