//! Turns a filter into SQL. Values are always parameters, and names are the hub's own.

use rowmill_sdk::{Result, bail};
use rusqlite::{Connection, params_from_iter};

use super::{
    catalog::Stock,
    shelf::column,
    text::{self, Scan},
};
use crate::{
    filter::{Direction, Filter, Function, Order, Predicate},
    model::{Cell, Fact, Kind, Part, Place, Test, Users},
    store::Area,
    view::Layout,
};

pub struct Query<'a> {
    db: &'a Connection,
    stock: &'a Stock,
    area: Area,
    layout: &'a Layout,
    users: Users<'a>,
    /// Whether words match in spite of typing mistakes.
    pub fuzzy: bool,
    /// Whether the filter has nothing but text searches. As in Talend, only then is `contains` full text.
    only_text: bool,
    values: Vec<Cell>,
}

impl<'a> Query<'a> {
    pub fn new(
        db: &'a Connection,
        stock: &'a Stock,
        area: Area,
        layout: &'a Layout,
        users: Users<'a>,
    ) -> Self {
        Self { db, stock, area, layout, users, fuzzy: false, only_text: false, values: Vec::new() }
    }

    /// For each match in order, gives `each` the row of every entity of the layout.
    pub fn run(
        mut self,
        filter: &Filter,
        order: Option<&Order>,
        limit: Option<u64>,
        mut each: impl FnMut(Option<i64>) -> Result<()>,
    ) -> Result<()> {
        let filter = Filter::All(vec![filter.clone(), self.layout.filter.clone()]);
        self.stock.model.check(&filter, self.users)?;
        self.only_text = filter.conditions().iter().all(|condition| condition.function.searches_text());
        let width = self.layout.entities.len();
        let rows: Vec<_> = (0..width).map(|position| format!("t{position}.rowid")).collect();
        let sql = format!(
            "SELECT {} FROM {} WHERE {} ORDER BY {} LIMIT {}",
            rows.join(", "),
            self.tables()?,
            self.filter(&filter)?,
            self.order(order)?,
            limit.and_then(|limit| i64::try_from(limit).ok()).unwrap_or(-1)
        );
        let mut statement = self.db.prepare_cached(&sql)?;
        let mut matches = statement.query(params_from_iter(&self.values))?;
        while let Some(found) = matches.next()? {
            (0..width).try_for_each(|position| each(found.get(position)?))?;
        }
        Ok(())
    }

    fn table(&self, entity: usize) -> &'a str {
        &self.stock.shelf(self.area, entity).table
    }

    fn alias(&self, entity: usize) -> Result<String> {
        Ok(format!("t{}", self.layout.position(&self.stock.model, entity)?))
    }

    fn bind(&mut self, value: Cell) -> String {
        self.values.push(value);
        format!("?{}", self.values.len())
    }

    fn tables(&self) -> Result<String> {
        let mut sql = format!("{} t0", self.table(self.layout.entities[0]));
        for (join, &joined) in self.layout.joins.iter().zip(&self.layout.entities[1..]) {
            let (entity, field) = join.from;
            let (from, to, about) =
                (self.alias(entity)?, self.alias(join.to)?, &self.stock.model.entities[entity]);
            let values = format!("FROM {}_values WHERE field = {field}", self.table(entity));
            // Without the `+`, SQLite would convert each pointer to the key's type, and use no index on them.
            let link = match (about.fields[field].many, joined == join.to) {
                (false, true) => format!("{to}.key = {from}.{}", column(about, field)),
                (false, false) => format!("{from}.{} = +{to}.key", column(about, field)),
                (true, true) => format!("{to}.key IN (SELECT value {values} AND record = {from}.rowid)"),
                (true, false) => format!("{from}.rowid IN (SELECT record {values} AND value = +{to}.key)"),
            };
            let mut holders = about.fields.iter().filter(|holder| {
                holder.path == about.fields[field].path
                    || about.fields[field].path.starts_with(&format!("{}/", holder.path))
            });
            let kind = if holders.all(|holder| holder.required) { "JOIN" } else { "LEFT JOIN" };
            sql += &format!(" {kind} {} {} ON {link}", self.table(joined), self.alias(joined)?);
        }
        Ok(sql)
    }

    /// The keys settle ties, so that pages never overlap.
    fn order(&self, order: Option<&Order>) -> Result<String> {
        let model = &self.stock.model;
        let mut terms = Vec::new();
        if let Some(Order { xpath, direction }) = order {
            let place = model.locate(xpath)?;
            if model.simple(place).is_none() || model.repeats(place) {
                bail!("rows can't be ordered by `{xpath}`, since it is not a single value");
            }
            terms.push(self.single(place)? + if *direction == Direction::Desc { " DESC" } else { "" });
        }
        for &entity in &self.layout.entities {
            for &key in &model.entities[entity].keys {
                terms.push(self.single(Place { entity, part: Part::Field(key, None) })?);
            }
        }
        Ok(terms.join(", "))
    }

    /// The value at a place that doesn't repeat.
    fn single(&self, place: Place) -> Result<String> {
        let alias = self.alias(place.entity)?;
        Ok(match place.part {
            Part::Field(field, None) => {
                format!("{alias}.{}", column(&self.stock.model.entities[place.entity], field))
            }
            Part::Field(field, Some(position)) => format!(
                "(SELECT value FROM {}_values WHERE record = {alias}.rowid AND field = {field} AND position = {position})",
                self.table(place.entity)
            ),
            Part::Fact(Fact::Time) => format!("{alias}.time"),
            Part::Fact(Fact::Task) => format!("{alias}.task"),
            Part::Fact(_) if self.area == Area::Master => bail!("only staging has the `$staging_…$` fields"),
            Part::Fact(Fact::StagingSource) => format!("{alias}.source"),
            Part::Fact(Fact::StagingStatus) => "(0 + 0)".into(),
            Part::Fact(Fact::StagingError) | Part::Whole | Part::AnyField => "NULL".into(),
        })
    }

    /// Whether any value at `place` passes `test`.
    fn any_value(&self, place: Place, test: impl FnOnce(&str) -> String) -> Result<String> {
        Ok(match place.part {
            Part::Field(field, _) if self.stock.model.repeats(place) => format!(
                "{}.rowid IN (SELECT record FROM {}_values WHERE field = {field} AND {})",
                self.alias(place.entity)?,
                self.table(place.entity),
                test("value")
            ),
            _ => test(&self.single(place)?),
        })
    }

    fn filter(&mut self, filter: &Filter) -> Result<String> {
        let (group, link) = match filter {
            Filter::One(condition) => {
                let sql = self.test(self.stock.model.test(condition, self.users)?)?;
                return Ok(if condition.predicate == Predicate::Not { format!("NOT ({sql})") } else { sql });
            }
            Filter::All(group) | Filter::Any(group) if group.is_empty() => return Ok("TRUE".into()),
            Filter::All(group) => (group, " AND "),
            Filter::Any(group) => (group, " OR "),
        };
        Ok(format!(
            "({})",
            group.iter().map(|filter| self.filter(filter)).collect::<Result<Vec<_>>>()?.join(link)
        ))
    }

    fn either(&mut self, tests: impl IntoIterator<Item = Test>) -> Result<String> {
        Ok(format!(
            "({})",
            tests.into_iter().map(|test| self.test(test)).collect::<Result<Vec<_>>>()?.join(" OR ")
        ))
    }

    fn test(&mut self, test: Test) -> Result<String> {
        let model = &self.stock.model;
        match test {
            Test::Always => Ok("TRUE".into()),
            Test::Undecided => bail!("a condition has no value"),
            Test::Any(tests) => self.either(tests),
            Test::Empty(place) => {
                Ok(format!("NOT ({})", self.any_value(place, |value| format!("{value} NOTNULL"))?))
            }
            Test::Compare(place, Function::Equal, Cell::Text(text)) if text.is_empty() => {
                self.test(Test::Empty(place))
            }
            Test::Compare(place, function @ (Function::Equal | Function::NotEqual), truth)
                if model.simple(place).is_some_and(|simple| simple.kind == Kind::Boolean) =>
            {
                // A boolean with no value counts as false.
                let wanted = (truth == Cell::Integer(1)) == (function == Function::Equal);
                self.any_value(place, |value| format!("{value} {} 1", if wanted { "IS" } else { "IS NOT" }))
            }
            Test::Compare(place, function, cell) => {
                let bound = self.bind(cell);
                self.any_value(place, |value| format!("{value} {} {bound}", sign(function)))
            }
            Test::CompareFields(place, function, other) => {
                Ok(format!("{} {} {}", self.single(place)?, sign(function), self.single(other)?))
            }
            Test::Search(Some(place), function, value) => self.search(place, function, value),
            Test::Search(None, function, value) => {
                let wholes = self.layout.entities.iter().map(|&entity| Place { entity, part: Part::Whole });
                self.either(wholes.map(|whole| Test::Search(Some(whole), function, value.clone())))
            }
        }
    }

    fn search(&mut self, place: Place, function: Function, value: String) -> Result<String> {
        let (alias, table, entity) =
            (self.alias(place.entity)?, self.table(place.entity), &self.stock.model.entities[place.entity]);
        let whole_content = function == Function::WholeContentContains;
        let indexed = self.area == Area::Master
            && matches!(place.part, Part::Whole | Part::Field(_, None))
            && text::has_words(&value);
        let as_words = indexed && self.only_text && entity.keys.len() == 1 && text::is_plain(&value);
        let words = match function {
            Function::WholeContentContains if indexed => {
                Some(text::any_word(self.db, table, &value, self.fuzzy)?)
            }
            Function::Contains if as_words => Some(text::any_word(self.db, table, &value, self.fuzzy)?),
            Function::ContainsSentence if as_words && !self.fuzzy => Some(text::phrase(&value)),
            _ => None,
        };
        if let Some(words) = words {
            let scope =
                if let Part::Field(field, _) = place.part { format!("f{field}: ") } else { String::new() };
            let bound = self.bind(Cell::Text(format!("{scope}({words})")));
            return Ok(format!("{alias}.rowid IN (SELECT rowid FROM {table}_text({bound}))"));
        }

        let scan = match function {
            Function::StartsWith => Scan::Start,
            _ if self.fuzzy => Scan::Fuzzy,
            _ => Scan::Anywhere,
        };
        let needle = self.bind(Cell::Text(value));
        let matches = |text: &str| format!("text_matches({}, {needle}, {text})", scan as u8);
        // Only the XML has numbers and dates as they were written.
        let path = match place.part {
            Part::Whole => "",
            Part::Field(field, None) if whole_content => &entity.fields[field].path,
            _ => return self.any_value(place, matches),
        };
        Ok(matches(&format!("text_at({alias}.xml, {})", self.bind(Cell::Text(path.into())))))
    }
}

fn sign(comparison: Function) -> &'static str {
    match comparison {
        Function::NotEqual => "<>",
        Function::Greater => ">",
        Function::GreaterOrEqual => ">=",
        Function::Lower => "<",
        Function::LowerOrEqual => "<=",
        _ => "=",
    }
}
