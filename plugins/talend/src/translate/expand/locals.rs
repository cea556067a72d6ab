//! The locals of tJava, tJavaRow and tJavaFlex. Talend pastes a subjob's code and its iterations into one
//! method, so they stay in scope in other components.
//!
//! Those that another component names are kept in `globalMap`.

use std::cell::Cell;

use indexmap::IndexSet;

use crate::{
    java::{self, Change, Code},
    project::{Job, Link, Node, Role},
    translate::order,
};

/// The parameters that hold statements, in the order that they run.
pub const STATEMENTS: [&str; 4] = ["CODE", "CODE_START", "CODE_MAIN", "CODE_END"];

struct Local {
    kind: String,
    name: String,
    key: String,
}

/// What the other components do with a local.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Nothing,
    Reads,
    Assigns,
}

pub fn has_statements(node: &Node) -> bool {
    matches!(&*node.kind, "tJava" | "tJavaRow" | "tJavaFlex")
}

pub fn share(job: &mut Job) {
    let owners: Vec<Node> = job.nodes.iter().filter(|node| has_statements(node)).cloned().collect();
    for owner in &owners {
        for (position, part) in STATEMENTS[..3].iter().enumerate() {
            let reach = reach(job, &owner.name, *part == "CODE_START");
            for local in in_scope_at_end(owner, part) {
                let is_rival = |node: &Node| {
                    let written = owners.iter().find(|written| written.name == node.name);
                    written.is_some_and(|node| {
                        STATEMENTS.iter().any(|part| Code::new(node.value(part)).declares(&local.name))
                    })
                };
                let borrowers =
                    job.nodes.iter_mut().filter(|node| reach.contains(&node.name) && !is_rival(node));
                let used = borrowers.map(|node| local.lend_to(node)).max().unwrap_or(Use::Nothing);
                // A condition is tested where its component ends.
                let sees = |link: &&mut Link| link.source == owner.name || reach.contains(&link.source);
                let triggers = job.links.iter_mut().filter(|link| link.role == Role::RunIf).filter(sees);
                let used = triggers.map(|link| local.lend_to(&mut link.settings)).fold(used, Use::max);
                for node in job.nodes.iter_mut().filter(|node| used > Use::Nothing && node.name == owner.name)
                {
                    local.publish(node, &STATEMENTS[position..], used);
                }
            }
        }
    }
}

/// The components whose code Talend puts after this one's, in the same block. What a tJavaFlex starts
/// with comes ahead of its whole subjob.
fn reach(job: &Job, owner: &str, is_start: bool) -> IndexSet<String> {
    let mut names = IndexSet::from([owner.to_owned()]);
    if is_start {
        names.extend(order::subjob(job, owner).into_iter().map(String::from));
    }
    let mut next = 0;
    while let Some(name) = names.get_index(next).cloned() {
        let links = job.links_from(&name).filter(|link| matches!(link.role, Role::Rows | Role::Iterate));
        names.extend(links.map(|link| link.target.clone()));
        next += 1;
    }
    // The expressions of these are SQL.
    names.retain(|name| name != owner && job.node(name).is_some_and(|node| !node.kind.starts_with("tELT")));
    names
}

/// The locals that a part declares outside any block, or in one that it leaves open.
fn in_scope_at_end(node: &Node, part: &str) -> Vec<Local> {
    let code = Code::new(node.value(part));
    let mut blocks = vec![Vec::new()];
    // Those in the brackets of a `for` belong to the block that follows.
    let mut heading = Vec::new();
    let mut brackets = 0;
    for at in 0..code.len() {
        match code.text(at) {
            "(" => brackets += 1,
            ")" => brackets -= 1,
            "{" if brackets == 0 => blocks.push(std::mem::take(&mut heading)),
            "}" if brackets == 0 && blocks.len() > 1 => drop(blocks.pop()),
            ";" if brackets == 0 => heading.clear(),
            _ if code.reads(at.wrapping_sub(2), &["for", "("]) => heading.extend(code.declarations(at)),
            _ if brackets == 0 => {
                blocks.last_mut().into_iter().for_each(|block| block.extend(code.declarations(at)))
            }
            _ => {}
        }
    }
    let local = |(kind, name): (String, &str)| Local {
        kind,
        name: name.into(),
        key: java::quote(&format!("{}.{name}", node.name)),
    };
    blocks.concat().into_iter().map(local).collect()
}

impl Local {
    fn reading(&self) -> String {
        format!("(({}) globalMap.get({}))", self.kind, self.key)
    }

    fn saving(&self) -> String {
        format!("globalMap.put({}, {});", self.key, self.name)
    }

    fn is_named(&self, code: &Code, at: usize) -> bool {
        code.starts_name(at) && code.text(at) == self.name && code.text(at + 1) != "("
    }

    fn use_in(&self, java: &str) -> Use {
        let code = Code::new(java);
        let uses = (0..code.len()).filter(|&at| self.is_named(&code, at));
        uses.map(|at| if code.is_assigned(&(at..at + 1)) { Use::Assigns } else { Use::Reads })
            .max()
            .unwrap_or(Use::Nothing)
    }

    /// Has its owner store it after each part that changes it, and take in what the others assign. The
    /// first of `parts` declares it.
    fn publish(&self, owner: &mut Node, parts: &[&str], used: Use) {
        for (position, part) in parts.iter().enumerate() {
            let mut code = owner.value(part).to_owned();
            let own_use = self.use_in(&code);
            if position > 0 && own_use > Use::Nothing && used == Use::Assigns {
                code = format!("{} = {};\n{code}", self.name, self.reading());
            }
            if position == 0 || own_use == Use::Assigns && *part != "CODE_END" {
                code = format!("{code}\n{}", self.saving());
            }
            if own_use > Use::Nothing {
                *owner = owner.clone().with(part, &code);
            }
        }
    }

    /// Lets a component see the local, and says what the component does with it.
    fn lend_to(&self, node: &mut Node) -> Use {
        if !node.mentions(&self.name) {
            return Use::Nothing;
        }
        if has_statements(node) {
            return self.lend_to_statements(node);
        }
        let used = Cell::new(Use::Nothing);
        let has_paths = node.kind == "tXMLMap";
        node.respell_java(&|java| {
            java::replace(java, |code, at| {
                let is_in_path = has_paths && matches!(code.text(at.wrapping_sub(1)), "/" | "@" | ":");
                let (change, how) = self.in_expression(code, at).filter(|_| !is_in_path)?;
                used.set(used.get().max(how));
                Some(change)
            })
        });
        used.get()
    }

    fn in_expression(&self, code: &Code, at: usize) -> Option<(Change, Use)> {
        let counting = || format!("(({}) globalMap.put({}, {} + 1))", self.kind, self.key, self.reading());
        if code.reads(at, &["+", "+"]) && self.is_named(code, at + 2) {
            return Some(((at..at + 3, format!("({} + 1)", counting())), Use::Assigns));
        }
        self.is_named(code, at).then(|| match code.reads(at + 1, &["+", "+"]) {
            true => ((at..at + 3, counting()), Use::Assigns),
            false => ((at..at + 1, self.reading()), Use::Reads),
        })
    }

    /// The first part that names the local declares a copy, which each part brings up to date.
    fn lend_to_statements(&self, node: &mut Node) -> Use {
        let mut used = Use::Nothing;
        let mut is_declared = false;
        for part in STATEMENTS {
            let code = node.value(part);
            let own_use = self.use_in(code);
            if own_use == Use::Nothing {
                continue;
            }
            let declaration = if is_declared { String::new() } else { format!("{} ", self.kind) };
            let saving = if own_use == Use::Assigns { format!("\n{}", self.saving()) } else { String::new() };
            let code = match part {
                // It may start by closing the block in which a copy would be declared.
                "CODE_END" if own_use == Use::Reads => java::replace(code, |code, at| {
                    self.is_named(code, at).then(|| (at..at + 1, self.reading()))
                }),
                _ => format!("{declaration}{} = {};\n{code}{saving}", self.name, self.reading()),
            };
            *node = node.clone().with(part, &code);
            is_declared |= part == "CODE_START";
            used = used.max(own_use);
        }
        used
    }
}
