//! tWaitForSqlData, as a loop that counts rows until there are enough.

use super::vendor;
use crate::{
    java,
    project::{Column, Job, Link, Node, Role},
};

pub fn make_loops(job: &mut Job) {
    for position in 0..job.nodes.len() {
        let Some(wait) = job.nodes.get(position).filter(|node| node.kind == "tWaitForSqlData").cloned()
        else {
            continue;
        };
        let connection =
            job.node(wait.value("CONNECTION")).filter(|node| vendor::split(&node.kind).is_some());
        let family = connection.and_then(|node| node.kind.strip_suffix("Connection")).map(String::from);
        if let Some(family) = family {
            job.nodes[position] = make_loop(job, &wait, &family);
        }
    }
}

/// Adds what each iteration does, and gives the loop. `family` starts the names of the vendor's components.
fn make_loop(job: &mut Job, wait: &Node, family: &str) -> Node {
    let name = &wait.name;
    let part = |kind: &str, purpose: &str| Node::new(kind, &format!("{name}_{purpose}"));
    let operand = |parameter: &str| java::operand(&java::without_comments(wait.value(parameter)));
    let is_met = format!(
        "(int) (Integer) globalMap.get(\"{name}_ROW_COUNT\") {} {}",
        wait.value("OPERATOR"),
        operand("VALUE")
    );

    let columns = vec![Column::new("row_count", "Integer")];
    let count =
        part(&format!("{family}Input"), "count").with("QUERY", &query(wait)).with_columns(columns.clone());
    let count = count.with("USE_EXISTING_CONNECTION", "true").copying(wait, &["CONNECTION"], "");
    let first = part("tSampleRow", "first").with("RANGE", "\"1\"").with_columns(columns);
    let keep = part("tJavaRow", "keep")
        .with("CODE", &format!("globalMap.put(\"{name}_ROW_COUNT\", input_row.row_count ?? 0);"));
    // The next count sees other sessions' rows only in a new transaction.
    let commit =
        part(&format!("{family}Commit"), "commit").with("CLOSE", "false").copying(wait, &["CONNECTION"], "");
    let when_met = part("tLoop", "met").with("FROM", "1").with("TO", &format!("{is_met} ? 1 : 0"));

    let mut has_body = false;
    for link in job.links.iter_mut().filter(|link| link.source == *name && link.role == Role::Iterate) {
        link.source.clone_from(&when_met.name);
        has_body = true;
    }
    job.links.extend([
        Link::new(Role::Iterate, wait, &count),
        Link::new(Role::Rows, &count, &first),
        Link::new(Role::Rows, &first, &keep),
        Link::new(Role::ComponentOk, &count, &commit),
    ]);
    job.links.extend(has_body.then(|| Link::new(Role::Iterate, wait, &when_met)));
    job.nodes.extend([count, first, keep, commit].into_iter().chain(has_body.then_some(when_met)));

    let iteration = format!("((Integer) globalMap.get(\"{name}_CURRENT_ITERATION\"))");
    let is_limited = !java::is_blank(wait.value("MAX_ITERATIONS"));
    let conditions = [
        is_limited.then(|| format!("{iteration} - 1 != {}", operand("MAX_ITERATIONS"))),
        (wait.value("THEN") == "exitloop").then(|| format!("({iteration} == 1 || !({is_met}))")),
    ];
    let condition = conditions.into_iter().flatten().reduce(|both, next| format!("{both} && {next}"));
    Node { position: wait.position, ..Node::new("tLoop", name) }
        .copying(wait, &["LABEL", "COMMENT", "TSTATCATCHER_STATS"], "")
        .with("WHILELOOP", "true")
        .with("CONDITION", condition.as_deref().unwrap_or("true"))
        .with("ITERATION", &format!("Thread.sleep({} * 1000)", operand("WAIT")))
}

fn query(wait: &Node) -> String {
    let count = format!("\"SELECT COUNT(*) FROM \" + {}", wait.value("TABLE"));
    if wait.is_on("ENABLE_SQL_STMT") {
        wait.value("SQL_STMT").into()
    } else if wait.is_on("ENABLE_WHERE_CLAUSE") {
        format!("{count} + \" \" + {}", wait.value("WHERE_CLAUSE"))
    } else {
        count
    }
}
