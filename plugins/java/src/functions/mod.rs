//! Functions of values: those of the JDK's value classes, and Talend's routines.
//!
//! [`table`](crate::table) says how to write one.

mod boxed;
mod character;
mod checksum;
pub mod codec;
pub mod decimal;
pub mod format;
pub mod locale;
mod math;
pub mod regex;
pub mod string;
pub mod talend;
pub mod units;

use crate::table::Function;

pub static TABLES: &[&[Function]] = &[
    boxed::TABLE,
    character::TABLE,
    checksum::TABLE,
    codec::TABLE,
    codec::forms::TABLE,
    decimal::TABLE,
    format::TABLE,
    locale::TABLE,
    math::TABLE,
    regex::TABLE,
    string::TABLE,
    talend::date::TABLE,
    talend::numeric::TABLE,
    talend::samples::TABLE,
    talend::string::TABLE,
];
