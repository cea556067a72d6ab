//! MySQL's own ways with a row that one of the table's unique indexes would refuse.

use rowmill_sdk::prelude::*;

use super::Counts;
use crate::{
    link::Held,
    sql::{Term, assign, insert_with},
};

#[settings]
pub enum OnDuplicate {
    /// Changes the table's row, as `ON DUPLICATE KEY UPDATE` does. The `key` columns stay as they are.
    Update,
    /// Deletes the table's rows that are in the way, as `REPLACE` does.
    Replace,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Duplicates {
    pub action: Option<OnDuplicate>,
    pub ignores_errors: bool,
}

type Terms<'a> = Vec<(&'a str, Term<'a>)>;

impl Duplicates {
    /// Whether an insert is MySQL's own, and not a plain one.
    pub fn are_expected(self) -> bool {
        self != Self::default()
    }

    /// Writes one row.
    pub fn write(self, held: &mut Held, table: &str, inserted: Terms, updated: Terms) -> Result<Counts> {
        let updates = self.action == Some(OnDuplicate::Update) && !updated.is_empty();
        let verb = match self.action {
            Some(OnDuplicate::Replace) => "REPLACE",
            _ if self.ignores_errors => "INSERT IGNORE",
            _ => "INSERT",
        };
        let mut statement = insert_with(verb, table, "", inserted);
        if updates {
            assign(statement.push(" ON DUPLICATE KEY UPDATE "), updated);
        }
        // MySQL counts 2 for a row that has changed, and 1 for a row that is new or was left as it stood.
        Ok(match held.execute(statement)? {
            0 => Counts { skipped: 1, ..Counts::default() },
            1 => Counts { inserted: 1, ..Counts::default() },
            _ if updates => Counts { updated: 1, ..Counts::default() },
            rows => Counts { inserted: 1, deleted: rows - 1, ..Counts::default() },
        })
    }
}
