mod connection;
mod create_table;
mod input;
mod output;
mod row;

pub use connection::{Close, Commit, Connection, Rollback};
pub use create_table::CreateTable;
pub use input::Input;
pub use output::Output;
pub use row::Row;
