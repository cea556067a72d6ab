//! Opening a connection, and ending its transaction.

use super::{server, vendor::Vendor};
use crate::{project::Node, translate::Step};

pub fn open(step: &Step) {
    step.becomes("tDBConnection");
    server::link(step);
    if step.switch("USE_SHARED_CONNECTION", &["SHARED_CONNECTION_NAME"]) {
        step.set("shared_name", step.text("SHARED_CONNECTION_NAME"));
    }
    step.ignore(&["SHARE_IDENTITY_SETTING"]);
    // A JDBC connection commits by itself until it is told not to.
    let auto_commit = step.flag("AUTO_COMMIT") | !step.flag_or("IS_USE_AUTO_COMMIT", true);
    step.set_unless("auto_commit", auto_commit, false);
    if auto_commit {
        return;
    }

    let is_user = |node: &&Node| server::connection_of(node) == Some(&step.node.name);
    let users = || step.scope.job.nodes.iter().filter(is_user);
    let has = |ending: &str| users().any(|node| node.kind.ends_with(ending));
    let only_reads =
        users().all(|node| ["Input", "List", "Close"].iter().any(|end| node.kind.ends_with(end)));
    let vendor = Vendor::of(step.node);
    if vendor == Vendor::Oracle && has("Close") && !only_reads {
        // Its JDBC driver commits as it closes.
        step.set("uncommitted", "commit");
    } else if !has("Commit") && !only_reads {
        step.set_lossy("uncommitted", "rollback", "work that nothing commits is lost");
    }
    if !only_reads && !step.flag("AUTO_COMMIT") && !users().any(sends_batches) {
        step.set("keep_failed_work", true);
    }
    let defines = |node: &Node| {
        node.kind == "tCreateTable" || !matches!(node.value("TABLE_ACTION"), "" | "NONE" | "CLEAR")
    };
    if matches!(vendor, Vendor::MySql | Vendor::Oracle | Vendor::Snowflake) && users().any(defines) {
        step.set("table_actions_commit", true);
    }
}

/// Whether Talend holds a writer's rows back in a batch, which a failure then loses.
fn sends_batches(writer: &Node) -> bool {
    let is_batched =
        ["USE_BATCH_SIZE", "USE_BATCH", "USE_BATCH_AND_USE_CONN"].iter().any(|flag| writer.is_on(flag));
    match writer.value("DATA_ACTION") {
        "INSERT" if writer.parameters.contains_key("EXTENDINSERT") => writer.is_on("EXTENDINSERT"),
        action => is_batched && matches!(action, "INSERT" | "UPDATE" | "DELETE"),
    }
}

pub fn commit(step: &Step) {
    end(step, "tDBCommit");
}

pub fn rollback(step: &Step) {
    end(step, "tDBRollback");
}

pub fn close(step: &Step) {
    step.becomes("tDBClose");
    step.ignore(&["TYPE"]);
    step.set("connection", step.word("CONNECTION"));
    step.runs_once_for_each_row();
}

fn end(step: &Step, kind: &str) {
    let closes = step.flag_or("CLOSE", true);
    // With no connection Talend does nothing, as a tDBClose does.
    if step.scope.job.node(step.word("CONNECTION")).is_none() {
        return close(step);
    }
    step.becomes(kind);
    step.ignore(&["TYPE"]);
    step.set("connection", step.word("CONNECTION"));
    step.set_unless("close", closes, false);
    step.passes_rows();
}
