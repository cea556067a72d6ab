//! The rows that leave a tRunJob. Rowmill's takes no input, and gives only what its child sends to a tBufferOutput.

use super::{block, joblets, reach, stages};
use crate::{
    components::{self, Trait},
    project::{Column, Item, Job, Link, Node, Role, Row, Workspace},
};

/// The components that give the same rows whether they start once, or afresh in each iteration of a loop.
const ROW_BY_ROW: &str =
    "tMap tJavaRow tFilterRow tFilterColumns tConvertType tReplace tReplicate tBufferOutput";

pub fn route_rows(job: &mut Job, workspace: &Workspace, item: &Item) {
    chain(job);
    let gives_rows = |node: &&Node| node.kind == "tRunJob" && job.links_from(&node.name).any(Link::has_rows);
    for call in job.nodes.iter().filter(gives_rows).cloned().collect::<Vec<_>>() {
        let Some(&child_item) = workspace.children(item, &call).first() else { continue };
        let Some(mut child) = workspace.job(child_item).cloned() else { continue };
        joblets::inline(&mut child, workspace, child_item);
        // No rows come back from another process.
        let is_apart = call.is_on("USE_DYNAMIC_JOB") || call.is_on("USE_INDEPENDENT_PROCESS");
        let has_result = child.has("tBufferOutput") && !is_apart;
        let has_input = job.links_to(&call.name).any(Link::has_rows);
        if has_input && has_result && call.is_on("PROPAGATE_CHILD_RESULT") {
            keep_iterations_apart(job, &call);
            unite_results(job, &call);
        } else if !has_input && !has_result {
            give_one_row(job, &call, !is_apart);
        }
    }
}

/// A tRunJob with no columns gives one empty row, with which people chain it to the next job or to another action.
fn chain(job: &mut Job) {
    let node = |name: &str| job.nodes.iter().find(|node| node.name == name);
    let only_acts = |node: &Node| {
        ![Trait::NeedsInput, Trait::Computes, Trait::GivesRows].into_iter().any(|wanted| node.is(wanted))
    };
    let fed: Vec<String> = job
        .links
        .iter()
        .filter(|link| link.has_rows() && !link.columns.is_empty())
        .map(|link| link.target.clone())
        .collect();
    for link in job.links.iter_mut().filter(|link| link.role == Role::Rows && link.columns.is_empty()) {
        let Some((source, target)) = node(&link.source).zip(node(&link.target)) else { continue };
        if source.kind == "tRunJob"
            && only_acts(target)
            && (target.kind == "tRunJob" || !fed.contains(&source.name))
        {
            link.role = Role::ComponentOk;
        }
    }
}

/// In a loop, what follows a tRunJob starts afresh for each item, but the tUnite of its results would gather all the
/// items' rows. So the loop's body becomes a subjob of its own.
fn keep_iterations_apart(job: &mut Job, call: &Node) {
    let Some(input) = job.links_to(&call.name).find(|link| link.has_rows()) else { return };
    let Some(iterate) = stages::repeater(job, input).cloned() else { return };
    let is_unite = |name: &str| job.node(name).is_some_and(|node| node.kind == "tUnite");
    let following = |start: &str| {
        reach(job, vec![start.into()], |name| {
            let links = job.links_from(name).filter(|link| link.has_rows() && !is_unite(name));
            links.map(|link| link.target.clone()).collect()
        })
    };
    let is_unaffected = |node: &Node| components::is_among(&node.kind, ROW_BY_ROW) || is_unite(&node.name);
    if following(&call.name).iter().skip(1).all(is_unaffected) {
        return;
    }
    // These two span the iterations in Talend, which they can't from another subjob.
    let spans =
        |node: &Node| is_unite(&node.name) || job.links_to(&node.name).any(|link| link.role == Role::Lookup);
    if following(&iterate.target).iter().any(spans) {
        return block(job, call, "a child's rows in a loop that also has a lookup or a tUnite", "");
    }
    let first = stages::first_in_subjob(job, &call.name);
    let handlers = job.links_from(&first).filter(|link| link.role == Role::SubjobError);
    let handlers: Vec<_> =
        handlers.map(|link| Link { source: iterate.target.clone(), ..link.clone() }).collect();
    let item = Node::new("tJava", &format!("{}_item", iterate.target));
    for link in
        job.links.iter_mut().filter(|link| link.role == Role::Iterate && link.target == iterate.target)
    {
        link.target.clone_from(&item.name);
    }
    job.links.push(Link { target: iterate.target, ..Link::new(Role::ComponentOk, &item, &item) });
    job.links.extend(handlers);
    job.nodes.push(item);
}

/// The child runs in a loop over the input's rows, and a tUnite makes one flow of all its results.
fn unite_results(job: &mut Job, call: &Node) {
    let each = Node::new("tFlowToIterate", &format!("{}_each", call.name));
    let results =
        Node::new("tUnite", &format!("{}_results", call.name)).with_columns(call.columns().to_vec());
    for link in &mut job.links {
        if link.target == call.name && link.has_rows() {
            link.target.clone_from(&each.name);
        }
        if link.source == call.name && !link.is_on_error() {
            link.source.clone_from(&results.name);
        }
    }
    job.links.extend([Link::new(Role::Iterate, &each, call), Link::new(Role::Rows, call, &results)]);
    job.nodes.extend([each, results]);
}

/// A child with no tBufferOutput gives one row, whose first column has its exit status if it `has_status`.
fn give_one_row(job: &mut Job, call: &Node, has_status: bool) {
    let is_joined = |link: &Link| {
        link.role == Role::Lookup || job.node(&link.target).is_some_and(|node| node.kind == "tUnite")
    };
    let flow = reach(job, vec![call.name.clone()], |name| {
        job.links_from(name).filter(|link| link.has_rows()).map(|link| link.target.clone()).collect()
    });
    if flow.iter().flat_map(|node| job.links_from(&node.name)).filter(|link| link.has_rows()).any(is_joined) {
        return block(job, call, "a child with no tBufferOutput, whose row goes to a lookup or a tUnite", "");
    }
    let status = format!("((Integer) globalMap.get(\"{}_CHILD_RETURN_CODE\"))", call.name);
    let mut values = Vec::new();
    for (position, column) in call.columns().iter().enumerate() {
        let value = match position == 0 && has_status {
            true => components::converted(&status, &Column::new("", "Integer"), column),
            false => Some(column.zero().unwrap_or("null").into()),
        };
        let Some(value) = value else {
            return block(
                job,
                call,
                "a child's exit status in a column that is no text or number",
                &column.name,
            );
        };
        values.push(Row::new([("SCHEMA_COLUMN", column.name.clone()), ("VALUE", value)]));
    }
    let result = Node::new("tFixedFlowInput", &format!("{}_result", call.name));
    let mut result = result.with_columns(call.columns().to_vec());
    result.parameters.entry("VALUES".into()).or_default().rows = values;

    // To Talend the two are one subjob.
    let handlers = job.links_from(&call.name).filter(|link| link.role == Role::SubjobError);
    let handlers: Vec<_> =
        handlers.map(|link| Link { source: result.name.clone(), ..link.clone() }).collect();
    for link in job.links.iter_mut().filter(|link| link.source == call.name && !link.is_on_error()) {
        link.source.clone_from(&result.name);
    }
    job.links.extend(handlers);
    super::attach(job, call, Role::ComponentOk, result);
}
