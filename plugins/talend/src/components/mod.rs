//! What each Talend component becomes: a function for each, a file for each family, and one
//! `table` that names them all.

mod choose;
mod code;
mod control;
mod convert;
mod cut;
pub mod database;
mod delimited;
pub mod dynamic;
mod excel;
mod filesystem;
mod fuzzy;
mod group;
mod join;
mod json;
mod lines;
mod logs;
pub mod loops;
mod map;
mod memory;
mod multi_schema;
mod net;
pub mod objects;
mod parquet;
mod queries;
mod rows;
mod scripted;
mod table;
mod text;
mod unpivot;
pub mod variables;
mod xml;

pub use convert::converted;
pub use logs::{caught_columns, meter};
pub use net::{s3_kit::respell as respell_s3, without_passwords};
pub use table::{Trait, find, has_trait};
pub use text::bad_rows;

/// Whether `name` is one of some words.
pub fn is_among(name: &str, words: &str) -> bool {
    words.split(' ').any(|word| word == name)
}
