//! The queries for a schema's tables, and for their columns and keys.

use rowmill_sdk_sql::Statement;

use super::Dialect::{self, *};

/// `sql`, with `values` bound to its question marks in turn, and from the first again if there are more.
pub fn with_values(sql: &str, values: &[&str]) -> Statement {
    let mut query = Statement::default();
    for (number, piece) in sql.split('?').enumerate() {
        if number > 0 {
            query.bind(values[(number - 1) % values.len()].into());
        }
        query.push(piece);
    }
    query
}

impl Dialect {
    /// The query for the name of the connection's own schema.
    pub fn current_schema(self) -> &'static str {
        match self {
            Sqlite => "SELECT 'main'",
            Postgres | Snowflake => "SELECT CURRENT_SCHEMA()",
            MySql => "SELECT DATABASE()",
            SqlServer => "SELECT SCHEMA_NAME()",
            Oracle => "SELECT SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA') FROM dual",
            Standard(_) => "VALUES (CURRENT_SCHEMA)",
        }
    }

    /// Gives the schema and the name of each table in the database.
    pub fn all_tables(self) -> &'static str {
        match self {
            Sqlite => "SELECT schema, name FROM pragma_table_list",
            Oracle => "SELECT owner, table_name FROM all_tables",
            _ => "SELECT TABLE_SCHEMA, TABLE_NAME FROM INFORMATION_SCHEMA.TABLES",
        }
    }

    /// Gives each table's name, and `y` if its rows are those of other tables, as a view's or a partition's are.
    pub fn tables_of(self, schema: &str) -> Statement {
        let sql = match self {
            Sqlite => {
                "SELECT name, iif(type = 'table', 'n', 'y') FROM pragma_table_list \
                 WHERE schema = ? AND type <> 'shadow' AND name NOT GLOB 'sqlite_*'"
            }
            Postgres => {
                "SELECT relname, CASE WHEN relkind IN ('v', 'm', 'f') OR relispartition THEN 'y' END FROM pg_class \
                 JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = ? AND relkind IN ('r', 'p', 'v', 'm', 'f')"
            }
            Oracle => {
                "SELECT table_name, 'n' FROM all_tables WHERE owner = ? AND secondary = 'N' AND dropped = 'NO' \
                 UNION ALL SELECT view_name, 'y' FROM all_views WHERE owner = ?"
            }
            MySql | SqlServer | Snowflake | Standard(_) => {
                "SELECT TABLE_NAME, CASE WHEN TABLE_TYPE IN ('BASE TABLE', 'TABLE', 'SYSTEM VERSIONED') THEN 'n' ELSE 'y' END \
                 FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = ?"
            }
        };
        with_values(sql, &[schema])
    }

    /// Gives each column's name and type, `y` if it may be null, and `y` if its type means something else or nothing
    /// in another database of the same product. Only SQLite, PostgreSQL and MySQL give a type with its sizes.
    pub fn columns_of(self, schema: &str, table: &str) -> Statement {
        let sql = match self {
            Sqlite => {
                "SELECT name, type, iif(\"notnull\", 'n', 'y'), 'n' FROM pragma_table_xinfo \
                 WHERE schema = ? AND arg = ? AND hidden <> 1 ORDER BY cid"
            }
            Postgres => {
                "SELECT attname, format_type(atttypid, atttypmod), CASE WHEN NOT attnotnull THEN 'y' END, \
                 CASE WHEN atttypid >= 16384 OR typname LIKE ANY (ARRAY['reg%', '_reg%', '%aclitem']) THEN 'y' END \
                 FROM pg_attribute JOIN pg_type t ON t.oid = atttypid \
                 WHERE attrelid = to_regclass(quote_ident(?) || '.' || quote_ident(?)) \
                 AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
            }
            MySql => {
                "SELECT column_name, CAST(CONCAT_WS(' CHARACTER SET ', column_type, character_set_name) AS CHAR), \
                 IF(is_nullable = 'YES', 'y', 'n'), 'n' FROM information_schema.columns \
                 WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position"
            }
            Oracle => {
                "SELECT column_name, data_type, LOWER(nullable), 'n' FROM all_tab_columns \
                 WHERE owner = ? AND table_name = ? ORDER BY column_id"
            }
            SqlServer | Snowflake | Standard(_) => {
                "SELECT COLUMN_NAME, DATA_TYPE, CASE WHEN IS_NULLABLE = 'YES' THEN 'y' END, 'n' \
                 FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? ORDER BY ORDINAL_POSITION"
            }
        };
        with_values(sql, &[schema, table])
    }

    /// Gives the name of each unique key with each of its columns, in order. The primary key's name is empty.
    /// Snowflake doesn't enforce its keys, so they can't be relied on.
    pub fn keys_of(self, schema: &str, table: &str) -> Option<Statement> {
        let sql = match self {
            Sqlite => {
                "SELECT '', name, pk FROM pragma_table_info WHERE schema = ? AND arg = ? AND pk \
                 UNION ALL SELECT list.name, info.name, info.seqno FROM pragma_index_list list, pragma_index_info(list.name) info \
                 WHERE list.schema = ? AND list.arg = ? AND list.\"unique\" AND NOT list.partial ORDER BY 1, 3"
            }
            Postgres => {
                "SELECT CASE WHEN NOT indisprimary THEN indexrelid END, attname \
                 FROM pg_index, unnest(indkey) WITH ORDINALITY AS part (number, place), pg_attribute \
                 WHERE indrelid = to_regclass(quote_ident(?) || '.' || quote_ident(?)) AND attrelid = indrelid AND attnum = number \
                 AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL AND place <= indnkeyatts ORDER BY 1, place"
            }
            MySql => {
                "SELECT IF(index_name = 'PRIMARY', '', index_name), column_name FROM information_schema.statistics \
                 WHERE table_schema = ? AND table_name = ? AND non_unique = 0 ORDER BY 1, seq_in_index"
            }
            Oracle => {
                "SELECT CASE WHEN constraint_type = 'U' THEN constraint_name END, column_name \
                 FROM all_constraints JOIN all_cons_columns USING (owner, table_name, constraint_name) \
                 WHERE owner = ? AND table_name = ? AND constraint_type IN ('P', 'U') AND status = 'ENABLED' ORDER BY 1, position"
            }
            SqlServer | Standard(_) => {
                "SELECT CASE WHEN k.CONSTRAINT_TYPE = 'UNIQUE' THEN k.CONSTRAINT_NAME END, c.COLUMN_NAME \
                 FROM INFORMATION_SCHEMA.TABLE_CONSTRAINTS k JOIN INFORMATION_SCHEMA.KEY_COLUMN_USAGE c \
                 ON c.CONSTRAINT_SCHEMA = k.CONSTRAINT_SCHEMA AND c.CONSTRAINT_NAME = k.CONSTRAINT_NAME \
                 WHERE k.TABLE_SCHEMA = ? AND k.TABLE_NAME = ? AND k.CONSTRAINT_TYPE IN ('PRIMARY KEY', 'UNIQUE') \
                 ORDER BY 1, c.ORDINAL_POSITION"
            }
            Snowflake => return None,
        };
        Some(with_values(sql, &[schema, table]))
    }

    /// Finds the foreign keys that delete or change their rows when a row of `table` is deleted. For each column of
    /// each, it gives the schema, table and name of the foreign key, the column, and the column of `table` that it
    /// refers to. Snowflake's do nothing.
    pub fn cascades_from(self, schema: &str, table: &str) -> Option<Statement> {
        let sql = match self {
            Sqlite => {
                "SELECT t.schema, t.name, f.id, f.\"from\", \
                 coalesce(f.\"to\", (SELECT name FROM pragma_table_info(f.\"table\") WHERE pk = f.seq + 1)) \
                 FROM pragma_table_list t, pragma_foreign_key_list(t.name) f \
                 WHERE t.schema = ? AND t.type = 'table' AND f.\"table\" = ? COLLATE NOCASE \
                 AND f.on_delete NOT IN ('NO ACTION', 'RESTRICT') ORDER BY 2, 3"
            }
            Postgres => {
                "SELECT nspname, relname, conname, child.attname, parent.attname \
                 FROM pg_constraint JOIN pg_class t ON t.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace, \
                 unnest(conkey, confkey) AS part (referring, referred), pg_attribute child, pg_attribute parent \
                 WHERE confrelid = to_regclass(quote_ident(?) || '.' || quote_ident(?)) AND confdeltype IN ('c', 'n', 'd') \
                 AND conislocal AND child.attrelid = conrelid AND child.attnum = referring \
                 AND parent.attrelid = confrelid AND parent.attnum = referred ORDER BY 1, 2, 3"
            }
            MySql => {
                "SELECT table_schema, table_name, constraint_name, column_name, referenced_column_name \
                 FROM information_schema.key_column_usage \
                 JOIN information_schema.referential_constraints \
                 USING (constraint_schema, table_name, constraint_name, referenced_table_name) \
                 WHERE referenced_table_schema = ? AND referenced_table_name = ? \
                 AND delete_rule NOT IN ('NO ACTION', 'RESTRICT') ORDER BY 1, 2, 3"
            }
            Oracle => {
                "SELECT f.owner, f.table_name, f.constraint_name, c.column_name, p.column_name FROM all_constraints f \
                 JOIN all_cons_columns c ON c.owner = f.owner AND c.constraint_name = f.constraint_name \
                 JOIN all_cons_columns p ON p.owner = f.r_owner AND p.constraint_name = f.r_constraint_name \
                 AND p.position = c.position \
                 WHERE p.owner = ? AND p.table_name = ? AND f.delete_rule <> 'NO ACTION' AND f.status = 'ENABLED' \
                 ORDER BY 1, 2, 3"
            }
            SqlServer | Standard(_) => {
                "SELECT c.TABLE_SCHEMA, c.TABLE_NAME, c.CONSTRAINT_NAME, c.COLUMN_NAME, p.COLUMN_NAME \
                 FROM INFORMATION_SCHEMA.REFERENTIAL_CONSTRAINTS f JOIN INFORMATION_SCHEMA.KEY_COLUMN_USAGE c \
                 ON c.CONSTRAINT_SCHEMA = f.CONSTRAINT_SCHEMA AND c.CONSTRAINT_NAME = f.CONSTRAINT_NAME \
                 JOIN INFORMATION_SCHEMA.KEY_COLUMN_USAGE p ON p.CONSTRAINT_SCHEMA = f.UNIQUE_CONSTRAINT_SCHEMA \
                 AND p.CONSTRAINT_NAME = f.UNIQUE_CONSTRAINT_NAME AND p.ORDINAL_POSITION = c.ORDINAL_POSITION \
                 WHERE p.TABLE_SCHEMA = ? AND p.TABLE_NAME = ? AND f.DELETE_RULE NOT IN ('NO ACTION', 'RESTRICT') \
                 ORDER BY 1, 2, 3"
            }
            Snowflake => return None,
        };
        Some(with_values(sql, &[schema, table]))
    }
}
