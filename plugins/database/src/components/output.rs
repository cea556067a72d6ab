use std::num::NonZeroU64;

use rowmill_sdk::prelude::*;

use crate::{
    fit::{Excess, Fits},
    link::{Growth, Link, Repeat},
    sql::{Computed, Dialect},
    table::{
        Action, Batches, Duplicates, GeneratedKey, KeyIndex, Mapping, OnDuplicate, Route, Table, TableAction,
        Writer, positions,
    },
};

/// Inserts, updates or deletes the rows of a table.
///
/// With a `url`, its rows and its table action commit when the subjob succeeds, or not at all. With
/// a `connection`, they wait for a tDBCommit. Rows are sent in bulk. A row that the database refuses is a
/// bad row, with its SQLSTATE as `errorCode`. The other rows of its batch stay good. A value that the
/// table's column would cut short makes a bad row too. A key needs no index, null keys match each other,
/// and if several rows have the same key, the last one counts.
///
/// A row that an `update` or a `delete` doesn't find, or that `insert_if_absent` finds, counts as dropped.
/// If a component reads `main`, such rows go on with the others, and a warning gives their number.
///
/// ```toml
/// [components.prices]
/// type = "tFixedFlowInput"
/// schema = { id = "int", price = "decimal(6,2)" }
/// rows = [[1, 9.50], [2, 4.00], [1, 9.95]]
///
/// [components.save]
/// type = "tDBOutput"
/// input = "prices"
/// url = "sqlite:shop.db"
/// table = "prices"
/// table_action = "create_if_not_exists"
/// action = "upsert"
/// key = ["id"]
///
/// [components.saved]
/// type = "tDBInput"
/// url = "sqlite:shop.db"
/// query = "select id, price from prices order by id"
///
/// [components.show]
/// type = "tLogRow"
/// input = "saved"
/// ```
///
/// ```text
/// 1|9.95
/// 2|4.00
/// ```
#[settings]
pub struct Output {
    #[serde(flatten)]
    link: Link,
    #[serde(flatten)]
    table: Table,
    /// What is done to the table first. A new one has the rows' columns, and `key` as its primary key.
    #[default(TableAction::None)]
    table_action: TableAction,
    /// Adds the columns that the table lacks. They may be null, and have the types that a new table's would.
    #[default]
    add_columns: bool,
    /// What is done with each row.
    #[default(Action::Insert)]
    action: Action,
    /// The columns that identify a row. By default, those that the schema marks as `key`.
    key: Option<Vec<String>>,
    /// Picks the columns to write, and gives a new table its types. A column's `source` is its name
    /// in the table.
    schema: Option<Schema>,
    /// Columns that an insert leaves to the database.
    #[default]
    skip_on_insert: Vec<String>,
    /// Columns that an update leaves as they are.
    #[default]
    skip_on_update: Vec<String>,
    /// Rounds a number that has more digits than its column keeps, and drops the time of day for a
    /// column of dates, instead of making a bad row. A time that comes twice is then the later moment.
    #[default]
    round: bool,
    /// Makes a bad row of text with a character that the code page of its column lacks. If false, SQL Server stores `?`.
    #[default(true)]
    check_encoding: bool,
    /// Commits after each so many rows, which a failure then leaves in the table.
    commit_every: Option<NonZeroU64>,
    /// If false, a key with a null in it matches no row, as in SQL.
    #[default(true)]
    match_nulls: bool,
    /// Columns of the table that an SQL expression gives, such as `{ changed = "now()" }`. If the input has
    /// a column of that name, `?` stands for its value. Rows are then written one by one.
    #[default]
    sql_columns: IndexMap<String, String>,
    /// Lets SQL Server or PostgreSQL take the rows' values for an identity column.
    #[default]
    identity_insert: bool,
    /// Lets MySQL number each new row that has 0 or null in an AUTO_INCREMENT column, though a later row with that
    /// number as its key then finds it. By default a 0 is stored, and a null is a bad row where rows are found by it.
    #[default]
    number_blank_keys: bool,
    /// The date that is written as MySQL's `0000-00-00`.
    zero_date: Option<Value>,
    /// For an `insert`, the column that the database numbers. Rows are then written one by one, and leave by `main`
    /// with that column as a `long`. It takes the place of any of that name in the input, which is not written.
    generated_key: Option<String>,
    /// For an `insert` on MySQL, what becomes of a row that any unique index of the table would refuse. Rows are
    /// then written one by one.
    on_duplicate: Option<OnDuplicate>,
    /// For an `insert` on MySQL, uses `INSERT IGNORE`. That passes over a duplicate, and also over other faults,
    /// for which it may change a value. Rows are then written one by one.
    #[default]
    insert_ignore: bool,
}

impl Component for Output {
    fn describe() -> Descriptor {
        counting(Descriptor::transform())
    }

    fn recheck(self, plan: &Plan) -> Result<()> {
        self.link.recheck(plan)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let mut passed = plan.input().clone();
        let generated =
            self.generated_key.clone().map(|name| (passed.set(Field::new(&name, Type::Long)), name));
        let main = plan.output("main", &passed);
        plan.reject_output(plan.input());
        self.check_insert_settings()?;
        if self.commit_every.is_some() && self.link.connection.is_some() {
            let shared = error!("`commit_every` would commit the work of all that share the connection");
            return Err(shared
                .help("give it a `url`, or set `auto_commit` on the tDBConnection")
                .at(["commit_every"]));
        }
        let (columns, mut schema) = table_columns(plan.input(), self.schema.as_ref())?;
        if let Some(key) = &self.key {
            let key = positions(&schema, key, "key")?;
            schema.iter_mut().enumerate().for_each(|(position, field)| field.key = key.contains(&position));
        }
        let mapping = self.mapping(&schema)?;
        // A delete needs only the key, so the table need not have the other columns.
        let (columns, used) = match self.action {
            Action::Delete => mapping.key.iter().map(|&own| (columns[own], schema[own].clone())).unzip(),
            _ => (columns, schema.to_vec()),
        };
        let used: Schema = used.into_iter().collect();
        let mapping = if self.action == Action::Delete { mapping.of_key_alone() } else { mapping };
        plan.effects(|effects| effects.bulk = self.commit_every.is_none());
        let mut tables = self.table.tables().followed(main.is_read() || self.table_action.empties());
        tables.is_plain_write &= self.sql_columns.is_empty() && self.commit_every.is_none();
        tables.is_emptied = self.table_action.empties();
        if matches!(self.action, Action::Update | Action::Delete) {
            tables.altered.clone_from(&tables.written);
        }
        let repeat = self.repeat(&schema);
        let skip_reason = if matches!(self.action, Action::Insert | Action::InsertIfAbsent) {
            "already in the table"
        } else {
            "not in the table"
        };
        let database = self.link.plan_writing(plan, &tables)?;
        let adds_columns = self.add_columns && self.action != Action::Delete;
        let required = if adds_columns { Schema::default() } else { used.clone() };
        self.table.probe(plan, &database, self.table_action, &required, self.round);
        let number_blank_keys = self.number_blank_keys;
        let Self { table, table_action, round, check_encoding, commit_every, sql_columns, zero_date, .. } =
            self;

        Ok(Work::transform(move |run| {
            let client = database.writer(run, &tables)?;
            let dialect = client.session.dialect;
            if mapping.duplicates.are_expected() && dialect != Dialect::MySql {
                return Err(error!("only MySQL has `on_duplicate` and `insert_ignore`")
                    .help("give a `key`, and set `action` to \"upsert\" or \"insert_if_absent\""));
            }
            let generated_key = generated.as_ref().map(|(position, name)| {
                table.generated_key(name, dialect).map(|query| GeneratedKey { query, position: *position })
            });
            let generated_key = generated_key.transpose()?;
            let mut held = client.hold()?;
            let growth = match mapping.action {
                Action::Insert if !mapping.duplicates.are_expected() => Growth::Inserts,
                Action::Delete => Growth::Unknown,
                _ => Growth::Merges,
            };
            let found = table.act_for_rows(&mut held, table_action, &schema, growth).and_then(|is_new| {
                if adds_columns && !is_new {
                    table.add_columns(&mut held, &used)?;
                }
                table.columns(&mut held, &used)
            });
            let mut fits = Fits::to_table(
                &used,
                found.map_err(|error| error.at(["table"]))?,
                Excess::rounding(round),
                &run.job()?,
                dialect,
            )?
            .checking_encoding(check_encoding)
            .with_zero_date(zero_date.as_ref(), &run.job()?)?;
            if mapping.inserts() && !mapping.identity_insert {
                let inserted = mapping.inserted.iter().map(|&position| &used[position]);
                let help = "list it in `skip_on_insert`, or set `identity_insert = true` and then advance its sequence";
                table.refuse_identity(&mut held, inserted).map_err(|error| error.help(help))?;
            }
            let key: Vec<&str> = mapping.key.iter().map(|&position| used[position].source_name()).collect();
            let index =
                (mapping.action != Action::Insert).then(|| table.key_index(&mut held, &key)).transpose()?;
            let is_key_unique = index == Some(KeyIndex::Unique);
            let undoable = table.is_undoable(&mut held)?;
            let computed = sql_columns.iter().map(|(name, sql)| Computed {
                column: table.quote(name, dialect),
                sql: sql.clone(),
                own: used.iter().position(|field| field.source_name() == name),
            });
            let mapping = Mapping { computed: computed.collect(), is_key_unique, ..mapping.clone() };
            if let Some(position) = table.rowid_needing_value(&mut held, &used, &mapping)? {
                fits.refuse_null_key(position);
            }
            let numbered =
                if number_blank_keys { None } else { table.auto_increment(&mut held, &used, &mapping)? };
            let finds_rows = |position| mapping.looks_up(position) || mapping.duplicates.are_expected();
            if let Some(position) =
                numbered.filter(|&position| finds_rows(position) && !mapping.computes(position))
            {
                fits.refuse_null_key(position);
            }
            let scans = index == Some(KeyIndex::Missing);
            let mut writer = Writer::new(mapping, table.insert(&used, dialect));
            writer.scans = scans.then(|| table.scans(&held, &key, run)).transpose()?;
            drop(held);
            writer.keeps_zeros = numbered.is_some();
            let writer = if scans && undoable { writer.staging_computed(dialect) } else { writer };
            let columns = columns.clone();
            Batches::new(
                Route {
                    client,
                    columns,
                    fits,
                    main,
                    undoable,
                    repeat,
                    skip_reason,
                    commit_every,
                    generated_key,
                    scans,
                },
                writer,
                run,
            )
        }))
    }
}

impl Output {
    fn duplicates(&self) -> Duplicates {
        Duplicates { action: self.on_duplicate, ignores_errors: self.insert_ignore }
    }

    fn check_insert_settings(&self) -> Result<()> {
        match (self.generated_key.is_some(), self.duplicates().are_expected()) {
            (false, false) => Ok(()),
            _ if self.action != Action::Insert => {
                Err(error!("`generated_key`, `on_duplicate` and `insert_ignore` go with \"insert\"")
                    .at(["action"]))
            }
            (true, true) => Err(error!("a row that is a duplicate gets no new key").at(["generated_key"])),
            _ => Ok(()),
        }
    }

    fn repeat(&self, schema: &Schema) -> Repeat {
        let may_miss_own_row = !self.match_nulls && schema.iter().any(|field| field.key && field.nullable);
        match self.action {
            _ if self.table_action.empties() => Repeat::Harmless,
            Action::Insert => Repeat::Harmful,
            Action::InsertIfAbsent | Action::Upsert if may_miss_own_row => Repeat::Harmful,
            // The SQL may count, as in `visits + 1`.
            Action::Update | Action::Upsert
                if self.sql_columns.iter().any(|(name, sql)| uses_column(sql, name)) =>
            {
                Repeat::Harmful
            }
            _ => Repeat::Harmless,
        }
    }

    fn mapping(&self, schema: &Schema) -> Result<Mapping> {
        let all_but = |left: Vec<usize>| (0..schema.len()).filter(move |position| !left.contains(position));
        let key: Vec<usize> = (0..schema.len()).filter(|&position| schema[position].key).collect();
        let mut skipped = positions(schema, &self.skip_on_insert, "skip_on_insert")?;
        skipped.extend(self.generated_key.as_ref().and_then(|name| schema.position(name)));
        let inserted: Vec<usize> = all_but(skipped).collect();
        let updated = all_but(positions(schema, &self.skip_on_update, "skip_on_update")?);
        let updated: Vec<usize> = updated.filter(|position| !key.contains(position)).collect();
        let mistake = match self.action {
            Action::Insert | Action::InsertIfAbsent | Action::Upsert
                if inserted.is_empty() && self.sql_columns.is_empty() =>
            {
                error!("no column is left to insert")
            }
            action if action != Action::Insert && key.is_empty() => error!("this action needs a key")
                .help("list the columns that identify a row, as in `key = [\"id\"]`"),
            Action::Update if updated.is_empty() && self.sql_columns.is_empty() => {
                error!("no column is left to update, besides the key")
            }
            action => {
                let Self { match_nulls, identity_insert, .. } = *self;
                return Ok(Mapping {
                    action,
                    key,
                    inserted,
                    updated,
                    match_nulls,
                    identity_insert,
                    computed: Vec::new(),
                    only: None,
                    is_key_unique: false,
                    duplicates: self.duplicates(),
                });
            }
        };
        Err(mistake.at(["action"]))
    }
}

fn uses_column(sql: &str, column: &str) -> bool {
    sql.to_lowercase().contains(&column.to_lowercase())
}

/// Declares what a component that writes to a table counts.
pub fn counting(descriptor: Descriptor) -> Descriptor {
    descriptor
        .confined()
        .rechecks()
        .rejects()
        .sets("NB_LINE_INSERTED", Type::Int, "The rows that were added to the table.")
        .sets("NB_LINE_UPDATED", Type::Int, "The table's rows that were updated.")
        .sets("NB_LINE_DELETED", Type::Int, "The table's rows that were deleted.")
        .sets(
            "NB_LINE_SKIPPED",
            Type::Int,
            "The good rows that were not written, such as an update's with no match.",
        )
        .sets("NB_LINE_REJECTED", Type::Int, "The bad rows.")
}

/// The columns that go to a table, and where each is in the input.
pub fn table_columns(input: &Schema, schema: Option<&Schema>) -> Result<(Vec<usize>, Schema)> {
    let Some(schema) = schema else {
        // An input's `source` is its name in whatever it was read from.
        let mut own = input.clone();
        own.iter_mut().for_each(|field| field.source = None);
        return Ok(((0..input.len()).collect(), own));
    };
    let columns = schema.names().map(|name| input.find(name).map_err(|error| error.at(["schema"])));
    Ok((columns.collect::<Result<_>>()?, schema.clone()))
}
