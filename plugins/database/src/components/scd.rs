use rowmill_sdk::{
    language::{ProgramSource, Section},
    prelude::*,
};
use rowmill_sdk_sql::SqlColumn;
use rowmill_sdk_text::Convert;

use super::output::{counting, table_columns};
use crate::{
    fit::{Excess, Fits},
    link::{Link, Repeat},
    sql::Dialect,
    table::{Batches, History, KeyIndex, Numbering, Roles, Route, Table, TableAction, positions},
};

/// Keeps a slowly changing dimension up to date.
///
/// A row with a new key is added. For a known key, each column's type says what a change does. Rows
/// take effect in order, so one run can add several versions of a key. The current version of every
/// key is held in memory. Its work commits as a tDBOutput's does.
///
/// Rows that come again leave the dimension as it was. A row whose `effective` time is before the
/// current version's start is dropped if the table has its values for that time, and is otherwise a
/// bad row. With no such time to go by, rows that retrace a key's latest versions add none.
///
/// ```toml
/// [components.people]
/// type = "tFixedFlowInput"
/// schema = { id = "int", name = "string", city = "string" }
/// rows = [[7, "Ann", "Lyon"], [7, "Anne", "Lyon"], [7, "Anne", "Oslo"]]
///
/// [components.track]
/// type = "tDBSCD"
/// input = "people"
/// url = "sqlite:shop.db"
/// table = "people"
/// table_action = "create_if_not_exists"
/// key = ["id"]
/// type1 = ["name"]
/// type2 = ["city"]
/// surrogate_key = "sk"
/// version = "version"
/// active = "active"
///
/// [components.history]
/// type = "tDBInput"
/// url = "sqlite:shop.db"
/// query = "select sk, name, city, version, active from people order by sk"
///
/// [components.show]
/// type = "tLogRow"
/// input = "history"
/// ```
///
/// ```text
/// 1|Anne|Lyon|1|false
/// 2|Anne|Oslo|2|true
/// ```
#[settings]
pub struct Scd {
    #[serde(flatten)]
    link: Link,
    #[serde(flatten)]
    table: Table,
    /// What is done to the table first.
    #[default(TableAction::None)]
    table_action: TableAction,
    /// The columns that identify a row in its source.
    key: Vec<String>,
    /// If false, no version of a key with a null in it is changed or ended, as in SQL. A change still adds one.
    #[default(true)]
    match_nulls: bool,
    /// Columns that keep their first value.
    #[default]
    type0: Vec<String>,
    /// Columns whose new value overwrites the old one, in every version.
    #[default]
    type1: Vec<String>,
    /// Columns whose change ends the current version and adds a new one.
    #[default]
    type2: Vec<String>,
    /// Columns whose old value is kept, each with the table's column that keeps it.
    #[default]
    type3: IndexMap<String, String>,
    /// Columns whose change does nothing, but which each new version takes from its row.
    #[default]
    untracked: Vec<String>,
    /// The table's name for each column of the input that has another there.
    #[default]
    names: IndexMap<String, String>,
    /// The table's column that numbers all its rows, from its largest value on. Leave out one that
    /// the database numbers itself.
    surrogate_key: Option<String>,
    /// The input's column that gives the `surrogate_key` instead.
    surrogate_from: Option<String>,
    /// The database's sequence that gives it instead, as SQL names that, such as `dw.people_seq`.
    surrogate_sequence: Option<String>,
    /// An expression that gives it instead. This is computed for each new version, and sees no columns.
    surrogate_expression: Option<Expression>,
    /// The table's column for when a version starts.
    start_date: Option<String>,
    /// The table's column for when it ends, which is when the next starts.
    end_date: Option<String>,
    /// The `end_date` of a current version, such as 9999-12-31. By default it is null.
    open_end: Option<Value>,
    /// The input's column for when a change takes effect. By default, that is when the subjob starts.
    /// List it in `type1` too, and the table keeps the time of each key's latest row, so that no older row of
    /// a later run overwrites a value.
    effective: Option<String>,
    /// The table's column that numbers a key's versions from 1.
    version: Option<String>,
    /// The table's column that is true for the current version.
    active: Option<String>,
    /// Rounds a number that has more digits than its column keeps, and drops the time of day for a
    /// column of dates, instead of making a bad row.
    #[default]
    round: bool,
    /// Makes a bad row of text with a character that the code page of its column lacks. If false, SQL Server stores `?`.
    #[default(true)]
    check_encoding: bool,
}

impl Component for Scd {
    fn describe() -> Descriptor {
        counting(Descriptor::transform())
    }

    fn recheck(self, plan: &Plan) -> Result<()> {
        self.link.recheck(plan)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", plan.input());
        plan.reject_output(plan.input());
        let (columns, schema, roles) = self.layout(plan.input())?;
        let open_end = self
            .open_end
            .clone()
            .unwrap_or_default()
            .convert(&Field::new("open_end", Type::DateTime), plan.job());
        let open_end = open_end.map_err(|error| error.at(["open_end"]))?;
        let numbering = self.numbering(plan)?;
        let Self { link, table, table_action, round, check_encoding, .. } = self;
        plan.effects(|effects| effects.bulk = true);
        let tables = table.tables().followed(main.is_read() || table_action.empties());
        let database = link.plan_writing(plan, &tables)?;
        table.probe(plan, &database, table_action, &schema, round);

        Ok(Work::transform(move |run| {
            let client = database.writer(run, &tables)?;
            let dialect = client.session.dialect;
            let job = run.job()?;
            let mut held = client.hold()?;
            if table.act(&mut held, table_action, &schema)? {
                table.index(&mut held, &schema[..roles.key.len()])?;
            }
            let mut found = table.columns(&mut held, &schema)?;
            let help = "leave that column out, and the database numbers the versions";
            table.refuse_identity(&mut held, schema.iter()).map_err(|error| error.help(help))?;
            let target = table.insert(&schema, dialect);
            let history = History::load(&mut held, run, roles.clone(), target, (&schema, &found), &open_end)?;
            let key: Vec<&str> = schema[..roles.key.len()].iter().map(Field::source_name).collect();
            let scans = table.key_index(&mut held, &key)? == KeyIndex::Missing;
            let undoable = table.is_undoable(&mut held)?;
            drop(held);
            // A time is rounded as the table will keep it, or it would seem late when it comes again.
            let start = roles.start.or(roles.end).map(|position| &found[position]);
            let kind = start.and_then(|start| start.kind).filter(|&kind| kind == Type::Instant);
            let mut effective = SqlColumn::new("effective", kind.unwrap_or(Type::DateTime));
            effective.scale = start.and_then(|start| start.scale);
            effective.ticks_per_minute = start.and_then(|start| start.ticks_per_minute);
            let mut given = schema.clone();
            given.truncate(roles.given);
            found.truncate(roles.given);
            // Times are compared here, so they can't stay text. SQL Server's never do.
            found.iter_mut().for_each(|column| column.zoned &= dialect == Dialect::SqlServer);
            if roles.has_effective {
                given.push(Field::new("effective", Type::DateTime));
                found.push(effective);
            }
            let fits = Fits::to_table(&given, found, Excess::rounding(round), &job, dialect)?
                .checking_encoding(check_encoding);
            let route = Route {
                client,
                columns: columns.clone(),
                fits,
                main,
                undoable,
                repeat: Repeat::Harmless,
                skip_reason: "already in the history",
                commit_every: None,
                generated_key: None,
                scans,
            };
            Batches::new(route, history.numbered_by(numbering.clone(), run), run)
        }))
    }
}

impl Scd {
    fn numbering(&self, plan: &Plan) -> Result<Option<Numbering>> {
        let numbering = match (&self.surrogate_from, &self.surrogate_sequence, &self.surrogate_expression) {
            (_, None, None) => return Ok(None),
            _ if self.surrogate_key.is_none() => bail!("it has no `surrogate_key` to give numbers to"),
            (None, Some(name), None) => Numbering::Sequence(name.clone()),
            (None, None, Some(expression)) => {
                let section = Section { formulas: vec![expression.clone().into()], ..Section::default() };
                Numbering::Expression(
                    plan.compile(ProgramSource { sections: vec![section], ..ProgramSource::default() })?,
                )
            }
            _ => bail!(
                "only one of `surrogate_from`, `surrogate_sequence` and `surrogate_expression` can give the key"
            ),
        };
        Ok(Some(numbering))
    }

    /// The input's columns that it reads, the table's columns, and what each of those is for.
    fn layout(&self, input: &Schema) -> Result<(Vec<usize>, Schema, Roles)> {
        let (_, input) = table_columns(input, None)?;
        let (mut columns, mut schema) = (Vec::new(), Schema::default());
        let add = |schema: &mut Schema, field: Field, setting: &str| match schema.position(&field.name) {
            Some(_) => Err(error!("the column `{}` has two roles", field.name).at([setting])),
            None => Ok(schema.set(field)),
        };
        let type3: Vec<String> = self.type3.keys().cloned().collect();
        let lists = [
            (&self.key, "key"),
            (&self.type0, "type0"),
            (&self.type1, "type1"),
            (&self.type2, "type2"),
            (&type3, "type3"),
            (&self.untracked, "untracked"),
        ];
        let mut groups: [Vec<usize>; 6] = Default::default();
        for ((names, setting), group) in lists.into_iter().zip(&mut groups) {
            for position in positions(&input, names, setting)? {
                let mut field = input[position].clone();
                (field.key, field.source) = (false, self.names.get(&field.name).cloned());
                group.push(add(&mut schema, field, setting)?);
                columns.push(position);
            }
        }
        let [key, _, type1, type2, type3, mut untracked] = groups;
        if let Some((name, from)) = self.surrogate_key.as_ref().zip(self.surrogate_from.as_ref()) {
            let position = input.find(from).map_err(|error| error.at(["surrogate_from"]))?;
            let mut field = Field::new(name, input[position].kind);
            field.key = true;
            untracked.push(add(&mut schema, field, "surrogate_key")?);
            columns.push(position);
        }
        let given = schema.len();
        let previous = type3.into_iter().zip(self.type3.values()).map(|(current, name)| {
            let mut field = schema[current].or_null();
            (field.name, field.source) = (name.clone(), None);
            Ok((current, add(&mut schema, field, "type3")?))
        });
        let type3 = previous.collect::<Result<_>>()?;
        let effective = self.effective.as_ref().and_then(|name| input.position(name));
        let time = effective.map(|position| input[position].kind).filter(|&kind| kind == Type::Instant);
        let time = time.unwrap_or(Type::DateTime);
        let last_effective = type1.iter().copied().find(|&position| Some(columns[position]) == effective);
        let mut add_column = |name: &Option<String>, kind, setting| {
            name.as_ref().map(|name| add(&mut schema, Field::new(name, kind), setting)).transpose()
        };
        let roles = Roles {
            surrogate: add_column(
                &self.surrogate_key.clone().filter(|_| self.surrogate_from.is_none()),
                Type::Long,
                "surrogate_key",
            )?,
            start: add_column(&self.start_date, time, "start_date")?,
            end: add_column(&self.end_date, time, "end_date")?,
            version: add_column(&self.version, Type::Int, "version")?,
            active: add_column(&self.active, Type::Boolean, "active")?,
            has_effective: self.effective.is_some(),
            match_nulls: self.match_nulls,
            last_effective,
            given,
            key,
            type1,
            type2,
            type3,
            untracked,
        };
        roles.surrogate.into_iter().for_each(|position| schema[position].key = true);
        columns.extend(
            self.effective
                .as_ref()
                .map(|name| input.find(name))
                .transpose()
                .map_err(|error| error.at(["effective"]))?,
        );
        if roles.key.is_empty() {
            return Err(error!("it needs at least one `key` column").at(["key"]));
        }
        if !roles.type2.is_empty() && roles.end.is_none() && roles.active.is_none() {
            let error = error!("nothing would tell the current version from the earlier ones");
            return Err(error.help("name an `end_date` or an `active` column").at(["type2"]));
        }
        Ok((columns, schema, roles))
    }
}
