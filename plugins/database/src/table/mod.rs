//! Tables: their names, their creation, and the writing of rows to them.

mod auto_increment;
mod batches;
mod dimension;
mod duplicates;
mod gathering;
mod history;
mod indexes;
mod keys;
mod mapping;
mod numbering;
mod past;
mod probe;
mod rounds;
mod rowid;
mod writer;

pub use auto_increment::keeping_zeros;
pub use batches::{Batches, GeneratedKey, Route, Target};
pub use dimension::Roles;
pub use duplicates::{Duplicates, OnDuplicate};
pub use gathering::Gathering;
pub use history::History;
pub use indexes::KeyIndex;
pub use mapping::{Action, Counts, Mapping};
pub use numbering::Numbering;
use rowmill_sdk::{prelude::*, tracing};
use rowmill_sdk_sql::{Insert, SqlColumn, Statement};
pub use writer::Writer;

use crate::{
    link::{Growth, Held, Load, is_session_fault},
    sql::{Dialect, Tables},
};

#[settings]
pub struct Table {
    /// The table's name.
    table: String,
    /// The schema that holds it, if that isn't the connection's own.
    db_schema: Option<String>,
    /// If false, plain names go to the database unquoted, and it folds their case as it likes. `table`
    /// may then be `schema.table`.
    #[default(true)]
    quote_names: bool,
    /// For a new table, the SQL that follows a column's name, such as `"MONEY NOT NULL"`, in place of
    /// that for its type. It may name further columns. If it names all, they come in its order.
    #[default]
    column_types: IndexMap<String, String>,
}

#[settings]
pub enum TableAction {
    /// Leaves it as it is.
    None,
    /// Creates it, and fails if it exists.
    Create,
    /// Creates it unless it exists.
    CreateIfNotExists,
    /// Drops it and creates it again, and fails if it doesn't exist.
    DropAndCreate,
    /// Creates it, after dropping it if it exists.
    DropIfExistsAndCreate,
    /// Deletes its rows.
    Clear,
    /// Truncates it, which is quicker than `clear`, but which MySQL and Oracle can't undo.
    Truncate,
}

impl TableAction {
    /// Whether it leaves no rows, so that none can come twice.
    pub fn empties(self) -> bool {
        !matches!(self, Self::None | Self::CreateIfNotExists)
    }
}

impl Table {
    pub fn named(table: &str, db_schema: Option<&String>) -> Self {
        Self {
            table: table.into(),
            db_schema: db_schema.cloned(),
            quote_names: true,
            column_types: IndexMap::default(),
        }
    }

    pub fn with_column_types(self, column_types: IndexMap<String, String>) -> Self {
        Self { column_types, ..self }
    }

    pub fn tables(&self) -> Tables {
        Tables::writing(&self.table)
    }

    /// A name as it stands in SQL.
    pub fn quote(&self, name: &str, dialect: Dialect) -> String {
        dialect.name(name, self.quote_names)
    }

    pub fn name(&self, dialect: Dialect) -> String {
        let schema = self.db_schema.iter().filter(|schema| !schema.is_empty());
        let table = self.table.split(|letter| letter == '.' && !self.quote_names);
        schema
            .map(String::as_str)
            .chain(table)
            .map(|name| self.quote(name, dialect))
            .collect::<Vec<_>>()
            .join(".")
    }

    pub fn insert(&self, fields: &[Field], dialect: Dialect) -> Insert {
        let columns = fields.iter().map(|field| self.quote(field.source_name(), dialect));
        Insert { table: self.name(dialect), columns: columns.collect() }
    }

    /// What the database has for `fields`.
    pub fn columns(&self, held: &mut Held, fields: &[Field]) -> Result<Vec<SqlColumn>> {
        let Insert { table, columns } = self.insert(fields, held.dialect());
        let found = held.describe(format!("SELECT {} FROM {table} WHERE 1 = 0", columns.join(", ")).into());
        found.map_err(|error| {
            if is_session_fault(&error) {
                return error;
            }
            let error = error.context(format!("table `{}`", self.table));
            let Ok(all) = self.all_columns(held) else {
                return error
                    .help("check `table` and `db_schema`, or set `table_action = \"create_if_not_exists\"`");
            };
            let names = || all.iter().map(|column| &column.name);
            let absent = |same: fn(&str, &str) -> bool| {
                fields.iter().map(Field::source_name).find(|name| !names().any(|own| same(own, name)))
            };
            match (absent(str::eq_ignore_ascii_case), absent(str::eq)) {
                (Some(name), _) => error.suggest(name, names()),
                (None, Some(_)) => {
                    error.help("its names are in another case: match that, or set `quote_names = false`")
                }
                (None, None) => error,
            }
        })
    }

    /// Whether a batch that it has refused can be undone, which some of MySQL's engines can't do.
    pub fn is_undoable(&self, held: &mut Held) -> Result<bool> {
        if held.dialect() != Dialect::MySql {
            return Ok(held.can_undo());
        }
        let mut lacks = Statement::from(
            "SELECT 1 FROM information_schema.tables JOIN information_schema.engines USING (engine) \
             WHERE transactions <> 'YES' AND table_name = ",
        );
        lacks.bind(self.table.as_str().into()).push(" AND table_schema = ");
        self.push_mysql_schema(&mut lacks);
        let lacks = held.finds_any(lacks)?;
        if lacks {
            tracing::warn!(
                "the engine of `{}` has no transactions, so a failure won't undo its rows",
                self.table
            );
        }
        Ok(!lacks)
    }

    fn push_mysql_schema(&self, query: &mut Statement) {
        match self.db_schema.as_deref().filter(|schema| !schema.is_empty()) {
            Some(schema) => query.bind(schema.into()),
            None => query.push("DATABASE()"),
        };
    }

    /// Fails if one of `inserted` is `GENERATED ALWAYS AS IDENTITY`. An `INSERT` refuses such a column, but
    /// PostgreSQL's `COPY` takes it, and leaves its sequence to hand out the same numbers again.
    pub fn refuse_identity<'a>(
        &self,
        held: &mut Held,
        mut inserted: impl Iterator<Item = &'a Field>,
    ) -> Result<()> {
        if !held.copies() {
            return Ok(());
        }
        let mut query = Statement::from("SELECT attname FROM pg_attribute a WHERE attrelid = CAST(");
        query.bind(self.name(held.dialect()).into());
        query.push(" AS regclass) AND NOT attisdropped AND to_jsonb(a) ->> 'attidentity' = 'a'");
        let found = held.fetch(query)?;
        let names: Vec<String> =
            found.iter().flat_map(|rows| rows.column(0).values()).map(|name| name.to_string()).collect();
        let is_identity = |field: &&Field| {
            let name = field.source_name();
            names.contains(&if self.quote_names { name.into() } else { name.to_lowercase() })
        };
        inserted.find(is_identity).map_or(Ok(()), |field| {
            Err(error!("the table always generates `{}` itself", field.source_name()))
        })
    }

    /// The query for the key that the database has just given a row of this table, in `column`.
    pub fn generated_key(&self, column: &str, dialect: Dialect) -> Result<Statement> {
        Ok(match dialect {
            Dialect::Sqlite => "SELECT last_insert_rowid()".into(),
            Dialect::MySql => "SELECT LAST_INSERT_ID()".into(),
            Dialect::SqlServer => "SELECT CAST(@@IDENTITY AS bigint)".into(),
            Dialect::Postgres => {
                let column = if self.quote_names { column.into() } else { column.to_lowercase() };
                let mut query = Statement::from("SELECT currval(pg_get_serial_sequence(");
                query.bind(self.name(dialect).into()).push(", ").bind(column.into()).push("))");
                query
            }
            _ => {
                return Err(
                    error!("this database doesn't tell the keys that it generates").at(["generated_key"])
                );
            }
        })
    }

    fn all_columns(&self, held: &mut Held) -> Result<Vec<SqlColumn>> {
        held.describe(format!("SELECT * FROM {} WHERE 1 = 0", self.name(held.dialect())).into())
    }

    fn exists(&self, held: &mut Held) -> Result<bool> {
        match self.all_columns(held) {
            Err(error) if is_session_fault(&error) => Err(error),
            found => Ok(found.is_ok()),
        }
    }

    /// Does `action`, and tells whether that has made a new table. Such a table has the columns of
    /// `schema`, and its `key` columns as primary key.
    pub fn act(&self, held: &mut Held, action: TableAction, schema: &Schema) -> Result<bool> {
        self.act_for_rows(held, action, schema, Growth::Merges)
    }

    /// As [`Table::act`], for a writer whose rows have that `growth`.
    pub fn act_for_rows(
        &self,
        held: &mut Held,
        action: TableAction,
        schema: &Schema,
        growth: Growth,
    ) -> Result<bool> {
        let load = Load { table: self.name(held.dialect()), growth };
        held.begin_load(load, action.empties(), |held| self.try_act(held, action, schema))
            .context(|| format!("table `{}`", self.table))
    }

    fn try_act(&self, held: &mut Held, action: TableAction, schema: &Schema) -> Result<bool> {
        use TableAction::*;
        let (dialect, name) = (held.dialect(), self.name(held.dialect()));
        if dialect == Dialect::Sqlite && action != None {
            // With the write lock held, no other run can create the table in between.
            held.expect(crate::sql::Effect::Change)?;
        }
        let clear = |held: &mut Held| {
            held.attempt(|held| held.execute(format!("DELETE FROM {name}")))?.map(|_| false)
        };
        let create = |held: &mut Held| held.define(self.create(schema, dialect)).map(|()| true);
        match action {
            None => Ok(false),
            Clear => clear(held),
            // Standard SQL has no `TRUNCATE` to rely on, and its `DELETE` can be undone.
            Truncate if matches!(dialect, Dialect::Standard(_)) => clear(held),
            Truncate => held.define(dialect.truncate(&name)).map(|()| false),
            Create => create(held),
            CreateIfNotExists if self.exists(held)? => Ok(false),
            CreateIfNotExists => {
                // A parallel item or another run may create it first. PostgreSQL waits for that to commit.
                let created =
                    if dialect.errors_end_transactions() { held.attempt(create)? } else { create(held) };
                created.or_else(|error| {
                    if !is_session_fault(&error) && self.exists(held)? { Ok(false) } else { Err(error) }
                })
            }
            DropIfExistsAndCreate if !self.exists(held)? => create(held),
            DropAndCreate | DropIfExistsAndCreate => {
                held.define(format!("DROP TABLE {name}"))?;
                create(held)
            }
        }
    }

    /// Adds those of `fields` that the table lacks. They may be null, as they are in the rows that it has.
    pub fn add_columns(&self, held: &mut Held, fields: &[Field]) -> Result<()> {
        let dialect = held.dialect();
        let present = self.all_columns(held).context(|| format!("table `{}`", self.table))?;
        // A name in another case is more likely a mistake than a new column.
        let is_present = |name: &str| present.iter().any(|column| column.name.eq_ignore_ascii_case(name));
        for field in fields.iter().filter(|field| !is_present(field.source_name())) {
            let name = field.source_name();
            let mut nullable = field.or_null();
            nullable.key = false;
            let usual = || dialect.column_definition(&nullable, &dialect.column_type(&nullable));
            let definition = self.column_types.get(name).cloned().unwrap_or_else(usual);
            let sql =
                format!("ALTER TABLE {} ADD {} {definition}", self.name(dialect), self.quote(name, dialect));
            held.define(sql).context(|| format!("can't add the column `{name}` to `{}`", self.table))?;
        }
        Ok(())
    }

    fn create(&self, schema: &Schema, dialect: Dialect) -> String {
        // Quotes change nothing in SQLite, and `rowid_needing_value` knows this table by them.
        let name =
            |field: &Field| dialect.name(field.source_name(), self.quote_names || dialect == Dialect::Sqlite);
        let column = |field: &Field| {
            (field.source_name().to_owned(), dialect.column_definition(field, &dialect.column_type(field)))
        };
        let mut columns: IndexMap<String, String> = schema.iter().map(column).collect();
        columns.extend(self.column_types.clone());
        let columns = if columns.len() == self.column_types.len() { &self.column_types } else { &columns };
        let mut parts: Vec<String> =
            columns.iter().map(|(name, sql)| format!("{} {sql}", self.quote(name, dialect))).collect();
        let key: Vec<String> = schema.iter().filter(|field| field.key).map(name).collect();
        if !key.is_empty() {
            parts.push(format!("PRIMARY KEY ({})", key.join(", ")));
        }
        format!("CREATE TABLE {} ({})", self.name(dialect), parts.join(", "))
    }
}

/// Where each of the columns that a setting lists is.
pub fn positions(schema: &Schema, names: &[String], setting: &str) -> Result<Vec<usize>> {
    let find = |(number, name): (usize, &String)| {
        schema.find(name).map_err(|error| error.at([setting.into(), number.to_string()]))
    };
    names.iter().enumerate().map(find).collect()
}
