use rowmill_sdk::prelude::*;

use crate::{
    link::Link,
    table::{Table, TableAction},
};

/// Creates a table from a schema.
///
/// Its `key` columns become the primary key, and a string's `length` its limit. A column's `source`
/// is its name in the table.
///
/// ```toml
/// [components.create]
/// type = "tCreateTable"
/// url = "sqlite:shop.db"
/// table = "items"
/// schema = { id = { type = "int", key = true }, price = "decimal(6,2)" }
///
/// [components.columns]
/// type = "tDBInput"
/// url = "sqlite:shop.db"
/// query = "select name, type from pragma_table_info('items')"
///
/// [components.show]
/// type = "tLogRow"
/// input = "columns"
/// ```
///
/// ```text
/// id|INTEGER
/// price|DECIMAL(6,2)
/// ```
#[settings]
pub struct CreateTable {
    #[serde(flatten)]
    link: Link,
    #[serde(flatten)]
    table: Table,
    /// The table's columns.
    schema: Schema,
    /// What is done to the table.
    #[default(TableAction::Create)]
    table_action: TableAction,
}

impl Component for CreateTable {
    fn describe() -> Descriptor {
        Descriptor::source().confined()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let tables = self.table.tables();
        let database = self.link.plan_writing(plan, &tables)?;
        self.table.probe(plan, &database, self.table_action, &Schema::default(), false);
        Ok(Work::action(move |run| {
            let client = database.writer(run, &tables)?;
            let done = self.table.act(&mut client.hold()?, self.table_action, &self.schema);
            done.map(drop).map_err(|error| error.at(["table"]))
        }))
    }
}
