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
use crate::project::{Job, Node};

/// Brings a job's database components into the one form that the translators know.
pub fn simplify(job: &mut Job) {
    job.nodes.iter_mut().for_each(properties::unpack);
    pushdown::collapse(job);
    let is_linked =
        |node: &Node| job.links.iter().any(|link| [&link.source, &link.target].contains(&&node.name));
    let strays = job.nodes.extract_if(.., |node| is_untouched(node) && !is_linked(node));
    job.switched_off.extend(strays.map(|node| node.name));
}

/// Whether a component is still as it came from the palette, so that it can do nothing but fail.
fn is_untouched(node: &Node) -> bool {
    let has_no_vendor = matches!(&*node.kind, "tDBInput" | "tDBConnection" | "tDBRow" | "tDBSP");
    has_no_vendor || node.value("QUERY") == "\"select id, name from employee\"" && node.columns().is_empty()
}

pub fn find(kind: &str) -> Option<Translator> {
    match kind {
        "tCreateTable" => return Some(writing::create_table),
        // With no vendor chosen, it has no connection to end.
        "tDBClose" | "tDBCommit" | "tDBRollback" => return Some(connection::close),
        _ => {}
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
