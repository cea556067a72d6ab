//! Searches in two steps: find the matches once, then read any page of them in constant time.

use std::{
    io::{BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    sync::Arc,
};

use quick_xml::escape::partial_escape;
use rowmill_sdk::Result;
use tempfile::SpooledTempFile;

use super::{Hub, catalog::Stock, query::Query, shelf::Item};
use crate::{
    filter::{Order, within},
    model::{Fact, Part, Place, Users},
    store::{Area, Each, Search, Subject},
    view::Layout,
    xml::Element,
};

const RESULT_TAG: &str = "<result xmlns:metadata=\"http://www.talend.com/mdm/metadata\" \
    xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\">";
/// Stands for the row of an entity that an outer join has missed, and is no `i64`.
const NO_ROW: i128 = i128::MAX;
const ROW_BYTES: usize = size_of::<i128>();

/// The matches of a search, in order. They hold for one [revision](Hub::revision) of the hub.
pub struct Found {
    stock: Arc<Stock>,
    area: Area,
    layout: Layout,
    /// For each match, a row for each entity of the layout.
    rows: SpooledTempFile,
    pub total: u64,
}

impl Hub {
    /// The first `limit` matches, or all.
    pub fn find(&mut self, search: &Search, limit: Option<u64>) -> Result<Found> {
        let (stock, area) = (self.stock(&search.container.name)?, search.container.area);
        let user = |name: &str| self.user_value(name);
        let (layout, filter, order, users) = match &search.subject {
            Subject::View(name) => {
                let view = self.view(name)?;
                (
                    view.layout(&stock.model)?,
                    search.filter.clone(),
                    search.order.clone().or(view.order),
                    Users::Known(&user),
                )
            }
            Subject::Entity(name) => {
                let order =
                    search.order.as_ref().map(|order| Order { xpath: within(name, &order.xpath), ..*order });
                (Layout::of_entity(stock.model.entity(name)?), search.filter.within(name), order, Users::None)
            }
        };
        let (mut rows, mut count) = (BufWriter::new(SpooledTempFile::new(1 << 20)), 0);
        let mut query = Query::new(&self.db, &stock, area, &layout, users);
        query.fuzzy = search.spell_threshold >= 0;
        query.run(&filter, order.as_ref(), limit, |row| {
            count += 1;
            Ok(rows.write_all(&row.map_or(NO_ROW, i128::from).to_le_bytes())?)
        })?;
        Ok(Found {
            total: count / layout.entities.len() as u64,
            rows: rows.into_inner()?,
            stock,
            area,
            layout,
        })
    }

    /// The whole record that each match starts from, as XML.
    pub fn records(&self, found: &mut Found) -> Result<Vec<String>> {
        let mut read = found.stock.shelf(found.area, found.layout.entities[0]).reader(&self.db)?;
        let mut rows = Vec::new();
        found.rows.rewind()?;
        found.rows.read_to_end(&mut rows)?;
        let firsts = rows.as_chunks::<ROW_BYTES>().0.iter().step_by(found.layout.entities.len());
        firsts.map(|row| Ok(read(i64::try_from(i128::from_le_bytes(*row))?)?.xml)).collect()
    }

    pub fn rows(&self, found: &mut Found, skip: u64, limit: Option<u64>, each: &mut Each) -> Result<()> {
        let Found { stock, area, layout, rows, total } = found;
        let skip = skip.min(*total);
        rows.seek(SeekFrom::Start(skip * (layout.entities.len() * ROW_BYTES) as u64))?;
        let mut rows = BufReader::new(rows);
        let readers = layout.entities.iter().map(|&entity| stock.shelf(*area, entity).reader(&self.db));
        let mut readers = readers.collect::<Result<Vec<_>>>()?;
        let (cells, mut items, mut text) = (cells(stock, *area, layout)?, Vec::new(), String::new());
        for _ in 0..limit.unwrap_or(u64::MAX).min(*total - skip) {
            items.clear();
            for read in &mut readers {
                let mut row = [0; ROW_BYTES];
                rows.read_exact(&mut row)?;
                items.push(i64::try_from(i128::from_le_bytes(row)).ok().map(read).transpose()?);
            }
            match &items[..] {
                [Some(item)] if layout.shown.is_empty() => each(&item.xml)?,
                _ => each(show(&cells, &items, &mut text)?)?,
            }
        }
        Ok(())
    }
}

/// One element of a view's row.
struct Shown<'a> {
    name: &'a str,
    /// Which of the layout's entities it comes from.
    position: usize,
    path: &'a str,
    part: Part,
}

fn cells<'a>(stock: &'a Stock, area: Area, layout: &Layout) -> Result<Vec<Shown<'a>>> {
    let facts = [Fact::Task, Fact::StagingStatus, Fact::StagingError, Fact::StagingSource];
    let facts = facts.into_iter().take(if area == Area::Master { 1 } else { facts.len() });
    let facts = facts.map(|fact| Place { entity: layout.entities[0], part: Part::Fact(fact) });
    let shown = |Place { entity, part }| {
        let (name, path) = match part {
            Part::Field(field, _) => {
                let field = &stock.model.entities[entity].fields[field];
                (field.name.as_str(), field.path.as_str())
            }
            Part::Fact(Fact::Time) => ("timestamp", ""),
            Part::Fact(Fact::StagingStatus) => ("staging_status", ""),
            Part::Fact(Fact::StagingError) => ("staging_error", ""),
            Part::Fact(Fact::StagingSource) => ("staging_source", ""),
            _ => ("taskId", ""),
        };
        Ok(Shown { name, position: layout.position(&stock.model, entity)?, path, part })
    };
    layout.shown.iter().copied().chain(facts).map(shown).collect()
}

/// A view's row, laid out as Talend's server does.
fn show<'a>(cells: &[Shown], items: &[Option<Item>], text: &'a mut String) -> Result<&'a str> {
    let records = items.iter().map(|item| item.as_ref().map(|item| Element::parse(&item.xml)).transpose());
    let records = records.collect::<Result<Vec<_>>>()?;
    text.clear();
    text.push_str(RESULT_TAG);
    for Shown { name, position, path, part } in cells {
        let value =
            items[*position].as_ref().zip(records[*position].as_ref()).and_then(
                |(item, record)| match part {
                    Part::Field(_, occurrence) => record.joined(path, *occurrence),
                    Part::Fact(Fact::Time) => Some(item.time.to_string()),
                    Part::Fact(Fact::Task) => item.task.clone(),
                    Part::Fact(Fact::StagingStatus) => Some("0".into()),
                    Part::Fact(Fact::StagingSource) => item.source.clone(),
                    _ => None,
                },
            );
        match value {
            Some(value) => text.extend(["\n\t<", name, ">", &partial_escape(&value), "</", name, ">"]),
            None => text.extend(["\n\t<", name, "/>"]),
        }
    }
    text.push_str("\n</result>");
    Ok(text)
}
