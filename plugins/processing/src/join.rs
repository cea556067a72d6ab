//! tJoin.

use std::sync::Arc;

use rowmill_sdk::{Lookup, arrow_buffer::BooleanBuffer, prelude::*};

use crate::{
    columns,
    keys::{Form, KeyColumns, NONE},
    lookup::{JoinKind, Loader, Match, Shape},
};

/// Adds columns from the row of a lookup that has the same key.
///
/// Keys match as in tMap, and of several matches the last is used. The rows that an inner join misses
/// go to `reject` as they came, or are counted as dropped.
///
/// ```toml
/// [components.cities]
/// type = "tFixedFlowInput"
/// schema = { city = "string", code = "string" }
/// rows = [["Lyon", "fr"], ["Atlantis", "xx"]]
///
/// [components.countries]
/// type = "tFixedFlowInput"
/// schema = { iso = "string", country = "string" }
/// rows = [["fr", "France"], ["no", "Norway"]]
///
/// [components.placed]
/// type = "tJoin"
/// input = "cities"
/// lookup = "countries"
/// on = { iso = "code" }
/// join = "inner"
///
/// [components.show]
/// type = "tLogRow"
/// input = "placed"
/// ```
///
/// ```text
/// Lyon|fr|France
/// ```
#[settings]
pub struct Join {
    /// The port that the lookup's rows come from.
    lookup: Lookup,
    /// For each key column of the lookup, the column of the main input that it must equal.
    on: IndexMap<String, String>,
    /// What becomes of a row with no match.
    #[default(JoinKind::Left)]
    join: JoinKind,
    /// The lookup's columns to add. By default, all but its key.
    columns: Option<Vec<String>>,
}

struct Planned {
    shape: Arc<Shape>,
    key: KeyColumns,
    added: Vec<usize>,
    is_inner: bool,
    main: Port,
    reject: Port,
}

impl Component for Join {
    fn describe() -> Descriptor {
        Descriptor::transform().reach(Reach::Nothing)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let (input, lookup) = (plan.input(), plan.lookup(self.lookup));
        let added = match &self.columns {
            Some(names) => columns::find_all(lookup, names, "columns")?,
            None => (0..lookup.len()).filter(|&column| !self.on.contains_key(&lookup[column].name)).collect(),
        };
        let mut schema = input.clone();
        for &column in &added {
            let mut field = lookup[column].or_null();
            if input.position(&field.name).is_some() {
                return Err(error!("both inputs have a column named `{}`", field.name)
                    .help("list the lookup's other columns in `columns`, or rename it with a tMap")
                    .at(["columns"]));
            }
            field.key = false;
            schema.push(field);
        }
        let (main, reject) = (plan.output("main", &schema), plan.output("reject", input));

        if self.on.is_empty() {
            return Err(error!("it needs a key").help("a tMap joins every row to every row").at(["on"]));
        }
        let (mut stored, mut key) = (KeyColumns::default(), KeyColumns::default());
        columns::all(self.on.iter().map(|(own, other)| {
            let mut add = || {
                let (left, right) = (lookup.find(own)?, input.find(other)?);
                let forms = Form::common((own, lookup[left].kind), (other, input[right].kind))?;
                stored.push(left, forms[0]);
                key.push(right, forms[1]);
                Ok(())
            };
            add().map_err(|error: Error| error.at(["on", own]))
        }))?;
        let shape = Arc::new(Shape::new(lookup, stored, Match::Unique, |column| added.contains(&column)));
        let planned =
            Arc::new(Planned { shape, key, added, is_inner: self.join == JoinKind::Inner, main, reject });
        Ok(Work::transform(move |run| {
            Ok(Joining { loader: Loader::new(&planned.shape, run)?, planned: planned.clone() })
        }))
    }
}

struct Joining {
    planned: Arc<Planned>,
    loader: Loader,
}

impl Transform for Joining {
    fn load(&self, _lookup: Lookup, rows: Batch, out: &mut Out) -> Result<()> {
        self.loader.load(&rows, out)
    }

    fn loaded(&self, _lookup: Lookup, run: &Run) -> Result<()> {
        self.loader.finish(run)
    }

    fn process(&self, mut rows: Batch, out: &mut Out) -> Result<()> {
        let (Planned { shape, key, added, is_inner, main, reject }, table) =
            (&*self.planned, self.loader.table()?);
        let mut matches = table.index.first(&key.keys(&rows)?);
        let mut missed = rows.slice(0, 0);
        if *is_inner {
            let matched = BooleanBuffer::collect_bool(rows.len(), |row| matches[row] != NONE);
            matches.retain(|&row| row != NONE);
            (missed, rows) = (rows.filter(&!&matched)?, rows.filter(&matched)?);
        }
        let (fetched, mut columns) = (table.fetch(&matches), rows.columns().to_vec());
        for &column in added {
            columns.push(fetched.column(shape.slot(column))?);
        }
        out.send(*main, rows.with_columns(columns)?)?;
        if reject.is_read() {
            return out.send(*reject, missed);
        }
        out.drop_rows(missed.len(), "no match in the lookup");
        Ok(())
    }
}
