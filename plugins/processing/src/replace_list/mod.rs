//! tReplaceList.

mod parts;

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use parts::Parts;
use rowmill_sdk::{Lookup, indexmap::IndexMap, prelude::*};

use crate::{
    columns,
    keys::{Form, KeyColumns, Keys, NONE},
    lookup::{Ask, Joiner, Joining, Match, Shape, Table},
};

/// Replaces text in string columns, as the rows of a lookup say.
///
/// Letter case counts, and by default replacement text is never replaced again. If two lookup rows have the
/// same text to find, the last row is used.
///
/// ```toml
/// [components.people]
/// type = "tFixedFlowInput"
/// schema = { name = "string", country = "string" }
/// rows = [["Ada", "UK"], ["Bo", "Norway"]]
///
/// [components.spellings]
/// type = "tFixedFlowInput"
/// schema = { short = "string", full = "string" }
/// rows = [["UK", "United Kingdom"], ["NZ", "New Zealand"]]
///
/// [components.spelled]
/// type = "tReplaceList"
/// input = "people"
/// lookup = "spellings"
/// find = "short"
/// with = "full"
/// columns = ["country"]
///
/// [components.show]
/// type = "tLogRow"
/// input = "spelled"
/// ```
///
/// ```text
/// Ada|United Kingdom
/// Bo|Norway
/// ```
#[settings]
pub struct ReplaceList {
    /// The port that the lookup's rows come from.
    lookup: Lookup,
    /// The lookup's column with the text to find.
    find: String,
    /// The lookup's column with the text to put there.
    with: String,
    /// The columns of the main input to look in.
    columns: Vec<String>,
    /// What the text to find must cover.
    #[default(Extent::Whole)]
    #[serde(rename = "match")]
    extent: Extent,
}

#[settings]
enum Extent {
    /// The whole value. Null can then be found, and put.
    Whole,
    /// Any part of it, the longest text first. Null in `with` takes the text out.
    Part,
    /// Any part of it, as in Talend: each row of the lookup in turn changes what the rows before it have left.
    InTurn,
}

struct Planned {
    columns: Vec<usize>,
    /// The lookup's `find` and `with`.
    pair: [usize; 2],
    extent: Extent,
    main: Port,
}

impl Component for ReplaceList {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let (mut schema, lookup) = (plan.input().clone(), plan.lookup(self.lookup));
        let find =
            |schema, name, setting| columns::find_string(schema, name).map_err(|error| error.at([setting]));
        let columns =
            plan.report(columns::all(self.columns.iter().map(|name| find(plan.input(), name, "columns"))));
        let columns = columns.unwrap_or_default();
        columns.iter().for_each(|&column| schema[column].nullable |= self.extent == Extent::Whole);
        let main = plan.output("main", &schema);
        let pair = columns::all([find(lookup, &self.find, "find"), find(lookup, &self.with, "with")])?;

        let key =
            KeyColumns::new(lookup, if self.extent == Extent::Whole { vec![pair[0]] } else { Vec::new() });
        let shape = Arc::new(Shape::new(lookup, key, Match::Unique, |column| pair.contains(&column)));
        let planned = Arc::new(Planned { columns, pair: [pair[0], pair[1]], extent: self.extent, main });
        plan.spreads(rowmill_sdk::spread::Spread::Rows);
        Ok(Work::transform(move |run| {
            let replacing =
                Replacing { planned: planned.clone(), parts: OnceLock::new(), turns: OnceLock::new() };
            Joining::new(replacing, vec![(self.lookup, shape.clone())], run)
        }))
    }
}

/// Each text to find with its replacement, in the lookup's order.
type Rules = IndexMap<String, String>;

struct Replacing {
    planned: Arc<Planned>,
    parts: OnceLock<Result<Parts>>,
    turns: OnceLock<Result<Rules>>,
}

impl Replacing {
    fn replace_whole(&self, texts: &Column, table: &Table) -> Result<Column> {
        let matches = table.index.first(&Keys::new(texts.len(), [(texts, &Form::Plain)])?);
        let with = table.fetch(&matches).column(table.shape.slot(self.planned.pair[1]))?;
        let choices = texts.texts().iter().zip(with.texts()).zip(matches);
        Ok(Column::from_texts(choices.map(|((own, with), found)| if found == NONE { own } else { with })))
    }

    fn replace_parts(&self, texts: &Column, table: &Table) -> Result<Column> {
        let parts = self.parts.get_or_init(|| Parts::new(self.rules(table)?));
        let parts = parts.as_ref().map_err(Error::clone)?;
        Ok(Column::from_texts(texts.texts().iter().map(|text| text.map(|text| parts.replace(text)))))
    }

    fn replace_in_turn(&self, texts: &Column, table: &Table) -> Result<Column> {
        let rules = self.turns.get_or_init(|| self.rules(table)).as_ref().map_err(Error::clone)?;
        let replace = |text| {
            rules.iter().fold(Cow::Borrowed(text), |text: Cow<str>, (find, with)| {
                if text.contains(find) { text.replace(find, with).into() } else { text }
            })
        };
        Ok(Column::from_texts(texts.texts().iter().map(|text| text.map(replace))))
    }

    fn rules<T: FromIterator<(String, String)>>(&self, table: &Table) -> Result<T> {
        let pair = table.columns(self.planned.pair)?;
        let rules = pair[0].texts().iter().zip(pair[1].texts()).filter_map(|(find, with)| {
            Some((find.filter(|find| !find.is_empty())?.to_owned(), with.unwrap_or_default().to_owned()))
        });
        Ok(rules.collect())
    }
}

impl Joiner for Replacing {
    fn join(&self, rows: Batch, tables: &[Arc<Table>], out: &mut Out) -> Result<()> {
        let mut columns = rows.columns().to_vec();
        for &column in &self.planned.columns {
            columns[column] = match self.planned.extent {
                Extent::Whole => self.replace_whole(rows.column(column), &tables[0])?,
                Extent::Part => self.replace_parts(rows.column(column), &tables[0])?,
                Extent::InTurn => self.replace_in_turn(rows.column(column), &tables[0])?,
            };
        }
        out.send(self.planned.main, rows.with_columns(columns)?)
    }

    fn foresee(&self, rows: &Batch, _tables: &[Arc<Table>], _run: &Run, ask: &mut Ask) -> Result<()> {
        let (count, columns) = (rows.len() as u32, self.planned.columns.len() as u32);
        let cells = (0..count).flat_map(|row| (0..columns).map(move |column| (row, column * count + row)));
        let (seekers, places): (Vec<u32>, Vec<u32>) = cells.unzip();
        let texts = Column::concat(Type::String, rows.select(&self.planned.columns).columns())?
            .take(&places.into())?;
        ask(seekers, Keys::new(texts.len(), [(&texts, &Form::Plain)])?)
    }
}
