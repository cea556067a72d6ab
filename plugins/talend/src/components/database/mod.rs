//! The database components. Talend has a set for each vendor, where Rowmill has one.

pub(super) mod bulk;
pub(super) mod catalogue;
mod columns;
pub(super) mod connection;
pub(super) mod dimension;
pub(super) mod generated;
mod properties;
mod pushdown;
pub(super) mod reading;
pub(super) mod record_sets;
pub(super) mod redshift;
mod server;
mod splice;
mod values;
pub mod vendor;
mod waiting;
pub(super) mod writing;

pub use properties::unpack;

use crate::project::{Job, Node};

/// Brings a job's database components into the one form that the translators know.
pub fn simplify(job: &mut Job) {
    waiting::make_loops(job);
    redshift::prepare(job);
    pushdown::collapse(job);
    record_sets::make_queries(job);
    generated::widen_links(job);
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
