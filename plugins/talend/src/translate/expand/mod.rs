//! The components that Talend adds to a job as it generates its code, written out as ordinary ones.

mod joblets;
mod merge;
mod switches;

use rowmill_sdk::Error;

use crate::project::{Item, Job, Link, Node, Role, Workspace};

pub fn job(workspace: &Workspace, item: &Item, job: &Job) -> Job {
    let mut job = job.clone();
    joblets::inline(&mut job, workspace, item);
    merge::gather_iterations(&mut job);
    switches::context_load(&mut job);
    switches::stats_and_logs(&mut job);
    crate::components::database::simplify(&mut job);
    job
}

/// What stands for a job whose file can't be read.
pub fn unreadable(error: &Error) -> Job {
    let node = Node::new("a file that can't be read", "unreadable").with("COMMENT", &error.message);
    Job { nodes: vec![node], ..Job::default() }
}

/// Adds `target`, with a link to it from `source`.
fn attach(job: &mut Job, source: &Node, role: Role, target: Node) {
    job.links.push(Link::new(role, source, &target));
    job.nodes.push(target);
}
