//! Several components of one subjob that add to the same file.
//!
//! In Talend each has a buffer, so their rows come one writer after another, or for many rows, mixed in mid-line.
//! Rowmill lets a subjob write a file once. So each later writer's rows wait in a store, and a subjob of its own adds them.

use super::stages;
use crate::{
    components::is_among,
    java,
    project::{Job, Link, Node, Role},
    translate::order,
};

pub fn take_turns(job: &mut Job) {
    let appenders = order::running(job).into_iter().filter(|node| node.is_on("APPEND"));
    let waiting: Vec<_> =
        appenders.filter_map(|node| Some((earlier_writer(job, node)?.clone(), node.clone()))).collect();
    for (first, writer) in &waiting {
        let Some(input) = job.links_to(&writer.name).find(|link| link.has_rows()).cloned() else { continue };
        let store = Node::new("tHashOutput", &format!("{}_store", writer.name)).with("APPEND", "false");
        let reader = stages::reader(&reader_name(&writer.name), &store.name);
        let reader = reader.with("MAY_BE_EMPTY", "true").with_columns(input.columns.clone());
        stages::redirect(job, &input, &store.name);
        job.links.push(Link::new(Role::ComponentOk, first, &reader));
        job.links.push(Link::new(Role::Rows, &reader, writer));
        job.nodes.extend([store, reader]);
        // A computed name may have changed by the writer's turn, as one with the time in it does.
        if java::constant(writer.value("FILENAME")).is_none() {
            let file = format!("((String) globalMap.get(\"{}_FILE_NAME\"))", first.name);
            for node in job.nodes.iter_mut().filter(|node| node.name == writer.name) {
                node.parameters.entry("FILENAME".into()).or_default().value.clone_from(&file);
            }
        }
    }
}

fn reader_name(writer: &str) -> String {
    format!("{writer}_stored")
}

/// Whether a trigger starts the subjob that adds a later writer's rows.
pub fn starts_turn(job: &Job, trigger: &Link) -> bool {
    job.links_from(&trigger.target).any(|rows| reader_name(&rows.target) == trigger.target)
}

/// The first component of a writer's subjob that writes the same file, if the writer can wait for it.
fn earlier_writer<'a>(job: &'a Job, writer: &'a Node) -> Option<&'a Node> {
    let writes_lines = |node: &Node| {
        is_among(&node.kind, "tFileOutputDelimited tFileOutputPositional") && !node.is_on("USESTREAM")
    };
    if !writes_lines(writer) || job.links_from(&writer.name).any(Link::has_rows) {
        return None;
    }
    // From its own end, a subjob lists a component's branch first.
    let start = order::subjob(job, &writer.name).first().copied()?;
    let mut members = order::subjob(job, start).into_iter().filter_map(|name| job.node(name));
    let first = members.find(|node| writes_lines(node) && node.value("FILENAME") == writer.value("FILENAME"));
    first.filter(|first| first.name != writer.name)
}
