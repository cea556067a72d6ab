//! The keys that a database generates for new rows.

use serde_json::json;

use super::{
    server,
    vendor::{self, Vendor},
};
use crate::{
    project::{Column, Job, Node},
    translate::{self, Step, Topic},
};

const COLUMN: &str = "last_insert_id";

fn role(node: &Node) -> &str {
    vendor::split(&node.kind).map_or("", |(_, role)| role)
}

fn inserts(node: &Node) -> bool {
    role(node) == "Output" && matches!(node.value("DATA_ACTION"), "INSERT" | "")
}

fn asks_after(asker: &Node, writer: &Node) -> bool {
    role(asker) == "LastInsertId" && server::connection_of(asker) == server::connection_of(writer)
}

/// Has a link from an insert to a tDBLastInsertId carry the key, which the writer gives.
pub fn widen_links(job: &mut Job) {
    let node = |name: &str| job.nodes.iter().find(|node| node.name == name);
    for link in job.links.iter_mut().filter(|link| link.has_rows() && link.connector != "REJECT") {
        let ends = node(&link.source).zip(node(&link.target));
        if ends.is_some_and(|(writer, asker)| inserts(writer) && asks_after(asker, writer)) {
            link.columns = with_key(&link.columns);
        }
    }
}

/// Has a writer send its rows one by one and give each one's key, if the job asks its connection for the last.
/// After a statement of many rows, MySQL would give the first.
pub fn give_keys(step: &Step) {
    if !inserts(step.node) || !step.scope.job.nodes.iter().any(|node| asks_after(node, step.node)) {
        return;
    }
    step.set("generated_key", COLUMN);
    step.gives_all(&with_key(step.input_columns()));
    if step.node.is_on("EXTENDINSERT") || step.node.is_on("USE_BATCH_SIZE") {
        step.notice(
            Topic::Differs,
            "last_insert_id is that of the latest row, though Talend sent rows in batches",
        );
    }
}

pub fn last_insert_id(step: &Step) {
    let job = step.scope.job;
    let writes =
        |node: &&Node| matches!(role(node), "Output" | "Row" | "SP" | "SCD") && asks_after(step.node, node);
    let members = translate::subjob(job, &step.node.name);
    let beside: Vec<&Node> = members.iter().filter_map(|name| job.node(name)).filter(writes).collect();
    let feeds_it =
        |node: &Node| step.input().is_some_and(|link| link.source == node.name && link.connector != "REJECT");
    let adds_in_bulk = |node: &Node| role(node) == "SCD" || node.value("DATA_ACTION").contains("_OR_");
    let is_settled = beside.is_empty() && !job.nodes.iter().filter(writes).any(adds_in_bulk);
    match Vendor::of(step.node) {
        Vendor::MySql | Vendor::SqlServer if beside.iter().any(|node| feeds_it(node) && inserts(node)) => {
            step.becomes("tReplicate");
            step.ignore(&["CONNECTION"]);
        }
        Vendor::MySql if is_settled => {
            step.becomes("tDBSP");
            server::link(step);
            step.set("procedure", "LAST_INSERT_ID");
            step.set("quote_names", false);
            step.set("returns", COLUMN);
            step.set("schema", json!({ COLUMN: "long" }));
        }
        _ => {
            return step
                .block_whole(&format!("{}: it doesn't come straight after an insert", step.node.kind));
        }
    }
    step.gives_all(&with_key(step.input_columns()));
}

fn with_key(columns: &[Column]) -> Vec<Column> {
    let carried = columns.iter().filter(|column| column.name != COLUMN).cloned();
    carried.chain([Column::new(COLUMN, "Long")]).collect()
}
