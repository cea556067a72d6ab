//! The database components. Talend has a set for each vendor, where Rowmill has one.

mod bulk;
mod columns;
mod connection;
mod dimension;
mod properties;
mod pushdown;
mod reading;
mod server;
mod splice;
mod values;
mod vendor;
mod writing;

use super::Translator;
use crate::project::Job;

/// Brings a job's database components into the one form that the translators know.
pub fn simplify(job: &mut Job) {
    job.nodes.iter_mut().for_each(properties::unpack);
    pushdown::collapse(job);
}

pub fn find(kind: &str) -> Option<Translator> {
    if kind == "tCreateTable" {
        return Some(writing::create_table);
    }
    Some(match vendor::split(kind)?.1 {
        "Connection" => connection::open,
        "Commit" => connection::commit,
        "Rollback" => connection::rollback,
        "Close" => connection::close,
        "Input" => reading::input,
        "Row" => reading::row,
        "SP" => reading::procedure,
        "Output" => writing::output,
        "SCD" => dimension::scd,
        "OutputBulkExec" => bulk::load_rows,
        "OutputBulk" => bulk::write_file,
        "BulkExec" => bulk::load_file,
        _ => return None,
    })
}
