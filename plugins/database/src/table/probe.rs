//! What `check --connect` tests of a table.

use rowmill_sdk::prelude::*;

use super::{Table, TableAction};
use crate::{
    fit::{Excess, Fits},
    link::Database,
};

impl Table {
    /// Tests that `action` can be done, and that a table which stays can take rows of `schema`.
    pub fn probe(&self, plan: &Plan, database: &Database, action: TableAction, schema: &Schema, round: bool) {
        use TableAction::{Clear, Create, CreateIfNotExists, DropAndCreate, DropIfExistsAndCreate, Truncate};
        let Some(inspector) = database.inspect(plan, true) else { return };
        let tables = self.tables();
        let stays = inspector.test("its table", &["table", "db_schema", "table_action"], &tables, |held| {
            let at_table = |error: Error| error.at(["table"]);
            match (action, self.exists(held)?) {
                (Create, true) => {
                    let there = error!("the table `{}` exists already", self.table);
                    Err(at_table(there.help("to keep it, set `table_action = \"create_if_not_exists\"`")))
                }
                (DropAndCreate, false) => Err(at_table(error!("there is no table `{}` to drop", self.table))),
                (Create | DropAndCreate | DropIfExistsAndCreate, _) | (CreateIfNotExists, false) => Ok(false),
                _ if schema.is_empty() => self.all_columns(held).map(|_| true).map_err(at_table),
                _ => {
                    let found = self.columns(held, schema).map_err(at_table)?;
                    let fits =
                        Fits::to_table(schema, found, Excess::rounding(round), plan.job(), held.dialect())?;
                    fits.test_types(schema.iter().map(|field| Some(field.kind)))
                        .map(|()| true)
                        .map_err(at_table)
                }
            }
        });
        if stays != Some(true) && !matches!(action, TableAction::None | Clear | Truncate) {
            inspector.creates(Some(&tables).filter(|_| plan.is_known("table")));
        }
    }
}
