//! The components that Talend adds to a job as it generates its code.

use rowmill_sdk::Error;

use crate::project::{Item, Job, Node, Workspace};

pub fn job(_workspace: &Workspace, _item: &Item, job: &Job) -> Job {
    job.clone()
}

/// What stands for a job whose file can't be read.
pub fn unreadable(error: &Error) -> Job {
    Job {
        nodes: vec![Node::new("an unreadable file", "unreadable").with("COMMENT", &error.message)],
        ..Job::default()
    }
}
