//! Functions of values: those of the JDK's value classes, and Talend's routines.
//!
//! [`table`](crate::table) says how to write one.

mod decimal;
mod format;
mod numbers;
pub mod regex;
mod string;
pub mod talend_date;

use crate::table::Function;

pub static TABLES: &[&[Function]] =
    &[decimal::TABLE, format::TABLE, numbers::TABLE, regex::TABLE, string::TABLE, talend_date::TABLE];
