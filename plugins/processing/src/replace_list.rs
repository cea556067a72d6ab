//! tReplaceList.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use aho_corasick::{AhoCorasick, MatchKind};
use rowmill_sdk::{Lookup, prelude::*};

use crate::{
    columns,
    keys::{Form, KeyColumns, NONE},
    lookup::{Loader, Match, Shape},
};

/// Replaces text in string columns, as the rows of a lookup say.
///
/// Letter case counts, and what was put in is never replaced again. Of two rows with the same text to
/// find, the last is used.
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

        let key = KeyColumns::new(lookup, vec![pair[0]]);
        let shape = Arc::new(Shape::new(lookup, key, Match::Unique, |column| pair.contains(&column)));
        let planned = Arc::new(Planned { columns, pair: [pair[0], pair[1]], extent: self.extent, main });
        Ok(Work::transform(move |run| {
            Ok(Replacing {
                planned: planned.clone(),
                loader: Loader::new(&shape, run)?,
                parts: OnceLock::new(),
            })
        }))
    }
}

struct Replacing {
    planned: Arc<Planned>,
    loader: Loader,
    /// What finds parts, and the text for each.
    parts: OnceLock<(AhoCorasick, Vec<String>)>,
}

impl Replacing {
    fn replace(&self, rows: &Batch, column: usize) -> Result<Column> {
        let texts = rows.column(column).texts();
        if let Some((finder, with)) = self.parts.get() {
            let replace = |text| {
                if finder.is_match(text) {
                    finder.replace_all(text, with).into()
                } else {
                    Cow::Borrowed(text)
                }
            };
            return Ok(Column::from_texts(texts.iter().map(|text| text.map(replace))));
        }
        let (table, key) =
            (self.loader.table()?, KeyColumns { positions: vec![column], forms: vec![Form::Plain] });
        let matches = table.index.first(&key.keys(rows)?);
        let with = table.fetch(&matches).column(table.shape.slot(self.planned.pair[1]))?;
        let choices = texts.iter().zip(with.texts()).zip(matches);
        Ok(Column::from_texts(choices.map(|((own, with), found)| if found == NONE { own } else { with })))
    }
}

impl Transform for Replacing {
    fn load(&self, _lookup: Lookup, rows: Batch, out: &mut Out) -> Result<()> {
        self.loader.load(&rows, out)
    }

    fn loaded(&self, _lookup: Lookup, run: &Run) -> Result<()> {
        self.loader.finish(run)?;
        if self.planned.extent == Extent::Part {
            let pair = self.loader.table()?.columns(self.planned.pair)?;
            let rules = pair[0].texts().iter().zip(pair[1].texts()).filter_map(|(find, with)| {
                Some((find.filter(|find| !find.is_empty())?, with.unwrap_or_default().to_owned()))
            });
            let rules: IndexMap<_, _> = rules.collect();
            let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(rules.keys())?;
            self.parts.get_or_init(|| (finder, rules.into_values().collect()));
        }
        Ok(())
    }

    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let mut columns = rows.columns().to_vec();
        for &column in &self.planned.columns {
            columns[column] = self.replace(&rows, column)?;
        }
        out.send(self.planned.main, rows.with_columns(columns)?)
    }
}
