//! A tJava's locals, which in Talend stay in scope for the rest of its subjob and its iterations.
//!
//! Those that another component names are kept in `globalMap`.

use crate::{
    java::{self, Kind},
    project::{Job, Node, Role},
};

struct Local {
    kind: String,
    name: String,
    key: String,
}

pub fn share(job: &mut Job) {
    let owners: Vec<Node> = job.nodes.iter().filter(|node| node.kind == "tJava").cloned().collect();
    for owner in owners {
        let reach = reach(job, &owner.name);
        for local in declared(&owner) {
            let mut is_shared = false;
            for node in job.nodes.iter_mut().filter(|node| reach.contains(&node.name)) {
                is_shared |= local.lend_to(node);
            }
            for node in job.nodes.iter_mut().filter(|node| is_shared && node.name == owner.name) {
                *node = node.clone().with("CODE", &format!("{}\n{}", node.value("CODE"), local.saving()));
            }
        }
    }
}

/// The components whose code Talend puts after this one's, in the same block.
fn reach(job: &Job, owner: &str) -> Vec<String> {
    let (mut names, mut next) = (vec![owner.to_owned()], 0);
    while let Some(name) = names.get(next).cloned() {
        for link in job.links_from(&name).filter(|link| matches!(link.role, Role::Rows | Role::Iterate)) {
            names.extend(Some(link.target.clone()).filter(|target| !names.contains(target)));
        }
        next += 1;
    }
    names.split_off(1)
}

/// The locals that some code declares with a value, outside any block.
fn declared(node: &Node) -> Vec<Local> {
    let local = |statement: String| {
        let head = java::without_comments(&statement).split_once('=')?.0.trim().to_owned();
        let (kind, name) = head.trim_start_matches("final ").rsplit_once(' ')?;
        let is_type = kind.chars().all(|own| own.is_alphanumeric() || "<>,.[] ".contains(own));
        let is_name = matches!(java::tokens(name)[..], [only] if only.kind == Kind::Name);
        let key = java::quote(&format!("{}.{name}", node.name));
        (is_type && is_name).then(|| Local { kind: kind.trim().into(), name: name.into(), key })
    };
    java::list(node.value("CODE"), ";").into_iter().filter_map(local).collect()
}

impl Local {
    fn reading(&self) -> String {
        format!("(({}) globalMap.get({}))", self.kind, self.key)
    }

    fn saving(&self) -> String {
        format!("globalMap.put({}, {});", self.key, self.name)
    }

    /// `java` with the local read from `globalMap` wherever it is named.
    fn respelled(&self, java: &str) -> String {
        let tokens = java::tokens(java);
        let is_mine = |at: usize| tokens[at].text == self.name && (at == 0 || tokens[at - 1].text != ".");
        (0..tokens.len())
            .map(|at| if is_mine(at) { self.reading() } else { tokens[at].text.into() })
            .collect()
    }

    /// Lets a component see the local, and says whether it does.
    fn lend_to(&self, node: &mut Node) -> bool {
        let is_lent = std::cell::Cell::new(false);
        let respell = |java: &str| {
            let respelled = if java.contains(&self.name) { self.respelled(java) } else { java.into() };
            is_lent.set(is_lent.get() || respelled != java);
            respelled
        };
        if matches!(&*node.kind, "tJava" | "tJavaRow") {
            let code = node.value("CODE");
            if respell(code) != code {
                let code =
                    format!("{} {} = {};\n{code}\n{}", self.kind, self.name, self.reading(), self.saving());
                *node = node.clone().with("CODE", &code);
            }
        } else {
            // A bare word may be the name of a column.
            let is_column = node.columns().iter().any(|column| column.name == self.name);
            node.respell(&|java| {
                if is_column && java.trim() == self.name { java.into() } else { respell(java) }
            });
        }
        is_lent.get()
    }
}
