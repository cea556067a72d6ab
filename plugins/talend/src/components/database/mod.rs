//! The database components. Talend has a set for each vendor, where Rowmill has one.

mod bulk;
mod columns;
mod connection;
mod dimension;
mod properties;
mod reading;
mod server;
mod splice;
mod values;
mod vendor;
mod writing;

pub use properties::unpack;

use super::Translator;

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
