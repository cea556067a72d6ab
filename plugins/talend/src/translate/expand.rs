//! The components that Talend adds to a job as it generates its code.

use rowmill_sdk::Error;

use crate::project::{Item, Job, Node, Workspace};

pub fn job(_workspace: &Workspace, _item: &Item, job: &Job) -> Job {
    let mut job = job.clone();
    job.nodes.iter_mut().for_each(crate::components::database::unpack);
    job
}

/// What stands for a job whose file can't be read.
pub fn unreadable(error: &Error) -> Job {
    Job {
        nodes: vec![Node::new("an unreadable file", "unreadable").with("COMMENT", &error.message)],
        ..Job::default()
    }
}
