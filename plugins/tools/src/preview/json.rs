//! A preview for another program to show.

use rowmill_sdk::{prelude::*, serde_json::json};
use rowmill_sdk_host::workbench::{self, Account};

use crate::{stream, table};

/// Each value is its text, with the secrets starred out, or null. There is no `schema` if the job never came to the port.
pub fn write(schema: Option<&Schema>, rows: &[Vec<Value>], account: &Account) -> Result<String> {
    let mut texts = workbench::open()?.mask(rows.iter().flatten().map(table::text).collect())?.into_iter();
    let mut cell = |value: &Value| texts.next().filter(|_| !value.is_null());
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(&mut cell).collect()).collect();
    let failure =
        stream::succeeded(account).err().map(|_| account.mistakes.first().or(account.failure.as_ref()));
    Ok(json!({ "columns": schema, "rows": rows, "failure": failure, "log": account.log }).to_string() + "\n")
}
