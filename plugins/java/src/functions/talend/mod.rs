//! Talend's system routines, with their own ways with null.

pub mod date;
pub mod numeric;
pub mod samples;
pub mod string;
pub mod type_convert;
