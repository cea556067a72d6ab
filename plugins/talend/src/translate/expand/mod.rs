//! The components that Talend adds to a job as it generates its code, written out as ordinary ones.

mod appenders;
mod carried;
mod children;
mod dynamic;
mod generated;
mod joblets;
mod locals;
mod objects;
mod partitions;
mod stages;
mod switches;

pub use appenders::starts_turn;
pub use generated::PARENT_CONTEXT_MAP;
use indexmap::IndexSet;
use rowmill_sdk::Error;
pub use switches::unknown_switches;

use crate::{
    components::{self, Trait},
    project::{Item, Job, Link, MERGE_CONFLICT, Node, Role, Workspace},
};

pub fn job(workspace: &Workspace, item: &Item, job: &Job) -> Job {
    let mut job = job.clone();
    joblets::inline(&mut job, workspace, item);
    job.nodes.iter_mut().for_each(components::respell_s3);
    job.nodes.iter_mut().for_each(components::database::unpack);
    partitions::join(&mut job);
    super::context::mark_secrets(&mut job);
    generated::respell(&mut job, item);
    share_rows(&mut job);
    let stand_ins = components::variables::StandIns::of(&job);
    respell_all(&mut job, |_, java| stand_ins.put_into(java));
    components::loops::move_statements(&mut job, locals::share);
    unhook_catchers(&mut job);
    children::route_rows(&mut job, workspace, item);
    switches::context_load(&mut job);
    switches::system_properties(&mut job);
    switches::stats_and_logs(&mut job);
    components::database::simplify(&mut job);
    carried::carry_variables(&mut job);
    appenders::take_turns(&mut job);
    dynamic::set_apart(&mut job);
    objects::encode(&mut job);
    relay_shared_triggers(&mut job);
    stages::arrange(&mut job);
    job
}

/// What stands for a job whose file can't be read.
pub fn unreadable(error: &Error) -> Job {
    let what = if error.message == MERGE_CONFLICT { MERGE_CONFLICT } else { "a file that can't be read" };
    let node = Node::new(what, "unreadable").with("COMMENT", &error.message);
    Job { nodes: vec![node], ..Job::default() }
}

/// A component that hands on the very row that it got hides none of its columns, however few its schema has.
fn share_rows(job: &mut Job) {
    let running = super::order::running(job).into_iter().filter(|node| node.is(Trait::SharesRow));
    for name in running.map(|node| node.name.clone()).collect::<Vec<_>>() {
        let input = job.links_to(&name).find(|link| link.role == Role::Rows);
        let Some(given) = input.map(|link| link.columns.clone()) else { continue };
        for link in job.links.iter_mut().filter(|link| link.source == name && link.role == Role::Rows) {
            for column in &given {
                match link.columns.iter_mut().find(|declared| declared.name == column.name) {
                    Some(declared) => {
                        (declared.kind, declared.nullable) = (column.kind.clone(), column.nullable)
                    }
                    None => link.columns.push(column.clone()),
                }
            }
        }
    }
}

/// A catcher hears of events with no trigger, so all that one does is to make its error a handled one.
fn unhook_catchers(job: &mut Job) {
    let catchers = job.nodes.iter().filter(|node| node.is(Trait::Catches));
    for catcher in catchers.map(|node| node.name.clone()).collect::<Vec<_>>() {
        let stand_in = Node::new("tJava", &format!("{catcher}_trigger"));
        job.nodes.extend(job.links.iter().any(|link| link.target == catcher).then(|| stand_in.clone()));
        let triggers = job.links.iter_mut().filter(|link| link.target == catcher);
        triggers.for_each(|link| link.target.clone_from(&stand_in.name));
    }
}

/// Talend runs a subjob once for each trigger, in the order of the links. Rowmill runs the subjobs that another
/// starts once each, in the order of the file. So a trigger that shares both its ends with others starts a
/// component of its own, which does nothing but start the target.
fn relay_shared_triggers(job: &mut Job) {
    let is_trigger = |link: &&Link| !link.has_rows() && !matches!(link.role, Role::Iterate | Role::Unknown);
    let is_shared = |link: &Link| {
        let members = super::order::subjob(job, &link.source);
        let siblings = members.iter().flat_map(|name| job.links_from(name)).filter(is_trigger);
        job.links_to(&link.target).filter(is_trigger).count() > 1
            && siblings.filter(|other| other.is_on_error() == link.is_on_error()).count() > 1
    };
    let links = job.links.iter().enumerate();
    let shared: Vec<usize> =
        links.filter(|(_, link)| is_trigger(link) && is_shared(link)).map(|(position, _)| position).collect();
    for position in shared {
        let link = &job.links[position];
        let name = format!("{}_to_{}", link.source, link.target);
        let relay = Node::new("tJava", &super::layout::numbered(&name, |name| job.node(name).is_none()));
        let target = std::mem::replace(&mut job.links[position].target, relay.name.clone());
        job.links.push(Link { target, ..Link::new(Role::SubjobOk, &relay, &relay) });
        job.nodes.push(relay);
    }
}

/// Adds `target`, with a link to it from `source`.
fn attach(job: &mut Job, source: &Node, role: Role, target: Node) {
    job.links.push(Link::new(role, source, &target));
    job.nodes.push(target);
}

/// Adds a blocker for what a component does. No translator knows its type, so the job shows that type as the reason.
fn block(job: &mut Job, node: &Node, what: &str, original: &str) {
    let name = super::layout::numbered(&format!("{}_blocker", node.name), |name| job.node(name).is_none());
    let mut blocker = Node::new(&format!("{}: {what}", node.kind), &name).with("CODE", original);
    blocker.parameters.values_mut().for_each(|parameter| parameter.shown = true);
    job.nodes.push(blocker);
}

/// The components `starts`, and all that `next` leads to from them.
fn reach(job: &Job, starts: Vec<String>, next: impl Fn(&str) -> Vec<String>) -> Vec<Node> {
    let mut names = IndexSet::<String>::from_iter(starts);
    let mut done = 0;
    while let Some(name) = names.get_index(done) {
        names.extend(next(name));
        done += 1;
    }
    names.iter().filter_map(|name| job.node(name)).cloned().collect()
}

/// Changes all the Java of a job. `respell` gets the name of the component too.
fn respell_all(job: &mut Job, respell: impl Fn(&str, &str) -> String) {
    for node in &mut job.nodes {
        let name = node.name.clone();
        node.respell_java(&|java| respell(&name, java));
    }
    for link in &mut job.links {
        link.settings.respell_java(&|java| respell(&link.source, java));
    }
}
