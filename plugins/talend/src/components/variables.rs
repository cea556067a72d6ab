//! Variables that a Talend component sets, and that its stand-in has in another form.

use std::collections::HashMap;

use super::{database::catalogue, memory, net::ssh};
use crate::{
    java,
    project::{Job, Node},
};

/// Each of a component's variables, with the Java that gives its value in the imported job.
pub type Variables = Vec<(String, String)>;

/// That Java, for all the components of a job.
#[derive(Default)]
pub struct StandIns {
    /// For the keys of `globalMap`.
    by_key: HashMap<String, String>,
    /// For the locals of Talend's code.
    by_name: HashMap<String, String>,
}

impl StandIns {
    pub fn of(job: &Job) -> Self {
        let mut all = Self::default();
        for node in &job.nodes {
            let variables =
                [catalogue::variables(node), ssh::variables(node), memory::variables(job, node)].concat();
            all.by_key
                .extend(variables.into_iter().map(|(name, java)| (format!("{}_{name}", node.name), java)));
            all.by_name.extend(memory::locals(job, node));
        }
        all
    }

    pub fn put_into(&self, java: &str) -> String {
        if self.by_key.is_empty() {
            return java.into();
        }
        java::replace(java, |code, at| {
            if code.reads(at, &["globalMap", ".", "get", "("]) && code.text(at + 5) == ")" {
                return Some((at..at + 6, self.by_key.get(&java::constant(code.text(at + 4))?)?.clone()));
            }
            Some((at..at + 1, self.by_name.get(code.text(at)).filter(|_| code.starts_name(at))?.clone()))
        })
    }
}

/// The name of the tFlowToIterate that is added for an Iterate link from a component that gives rows.
pub fn iterator(node: &Node) -> String {
    format!("{}_each", node.name)
}
