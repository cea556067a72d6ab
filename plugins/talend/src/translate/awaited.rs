//! The context variables that name a place, and are empty until the job's caller gives them.
//!
//! With its empty value such a variable would fail `check`, so it is declared with none: the caller must give one.

use super::{
    Scope,
    context::{is_secret, value_of},
};
use crate::{
    java,
    project::{Job, Node, Parameter, Variable},
};

/// Parts of the names of the parameters that hold a path or an XPath.
const PLACES: [&str; 8] =
    ["FILE", "DIR", "PATH", "PRIVATEKEY", "DESTINATION", "LOOP_QUERY", "MAPPING", "ATTACHMENTS"];

/// How the names start of the components that can't do without a host and a port. A database has defaults.
const CLIENTS: [&str; 4] = ["tSendMail", "tFTP", "tSCP", "tSSH"];

impl Scope<'_> {
    pub(super) fn awaited<'a>(&self, variables: &'a [Variable]) -> Vec<&'a Variable> {
        let callers = self.callers();
        variables.iter().filter(|variable| self.is_awaited(variable, &callers)).collect()
    }

    fn is_awaited(&self, variable: &Variable, callers: &[(&Job, &Node)]) -> bool {
        let name = &variable.name;
        let may_name_place =
            matches!(&*variable.kind, "String" | "File" | "Directory" | "Resource" | "Integer");
        if !self.is_empty(name) || is_secret(variable) || !may_name_place {
            return false;
        }
        let names_it = |java: &String| java::mentions(java, "context") && java::mentions(java, name);
        let mut texts = self.place_parameters().flat_map(|(_, place)| cells(place).chain([&place.value]));
        let is_given = !callers.is_empty() && callers.iter().all(|(parent, call)| gives(parent, call, name));
        let is_needed = || {
            let mut files = self.place_parameters().filter(|(parameter, _)| parameter.as_str() == "FILENAME");
            self.places_in_java().any(|java| self.is_left_empty(java, name))
                || files.any(|(_, file)| ends_in_name(&file.value, name))
        };
        // A job that sets its own context is checked without it already.
        is_given && texts.any(names_it) || !self.may_set(name) && is_needed()
    }

    /// Whether the default context gives the variable no value.
    fn is_empty(&self, name: &str) -> bool {
        let mut copies = self.job.contexts.iter().take(1).flat_map(|context| &context.variables);
        copies.any(|copy| copy.name == name && value_of(copy) == "")
    }

    /// Whether a place is made of this variable, and of nothing else but other empty ones and slashes.
    fn is_left_empty(&self, place: &str, name: &str) -> bool {
        let mut terms = java::list(place, "+");
        terms.retain(|term| !java::constant(term).is_some_and(|text| text == "/" || text == "\\"));
        let names = || terms.iter().map(|term| term.trim_end_matches(".toString()").strip_prefix("context."));
        names().any(|term| term == Some(name))
            && names().all(|term| term.is_some_and(|other| self.is_empty(other)))
    }

    fn may_set(&self, name: &str) -> bool {
        let sets = |java: &String| {
            let code = java::Code::new(java);
            (0..code.len()).filter(|&at| code.reads(at, &["context", "."])).any(|at| {
                let member = code.text(at + 2);
                matches!(member, "put" | "setProperty") || member == name && code.is_assigned(&(at..at + 3))
            })
        };
        let mut texts = self.job.nodes.iter().flat_map(Node::texts).filter(|java| java.contains("context"));
        self.job.has("tContextLoad") || texts.any(sets)
    }

    /// The Java of each whole place. The cells of other tables are masks and queries, which may be empty.
    fn places_in_java(&self) -> impl Iterator<Item = &String> {
        self.place_parameters().flat_map(|(name, place)| {
            cells(place).filter(move |_| name == "ATTACHMENTS").chain([&place.value])
        })
    }

    fn place_parameters(&self) -> impl Iterator<Item = (&String, &Parameter)> {
        self.job.nodes.iter().flat_map(|node| {
            let is_client = CLIENTS.iter().any(|start| node.kind.starts_with(start));
            let is_place = move |name: &str| {
                PLACES.iter().any(|part| name.contains(part))
                    || is_client && matches!(name, "HOST" | "PORT" | "SMTP_HOST" | "SMTP_PORT")
            };
            node.parameters.iter().filter(move |(name, parameter)| parameter.shown && is_place(name))
        })
    }

    /// Each tRunJob that runs this job, with the job that it is in.
    fn callers(&self) -> Vec<(&Job, &Node)> {
        let workspace = self.import.workspace;
        let mut callers = Vec::new();
        for (item, job) in workspace.jobs.iter().filter(|_| self.import.children.contains(&self.item.path)) {
            let Ok(job) = job else { continue };
            let runs_it = |node: &&Node| {
                workspace.children(item, node).iter().any(|child| child.path == self.item.path)
            };
            callers.extend(job.nodes.iter().filter(runs_it).map(|node| (job, node)));
        }
        callers
    }
}

/// Whether a context variable is all that follows the last slash of a path.
fn ends_in_name(path: &str, name: &str) -> bool {
    let terms = java::list(path, "+");
    let [.., before, last] = &terms[..] else { return false };
    last.strip_prefix("context.") == Some(name)
        && java::constant(before).is_some_and(|text| text.ends_with(['/', '\\']))
}

fn cells(table: &Parameter) -> impl Iterator<Item = &String> {
    table.rows.iter().flat_map(|row| row.0.values())
}

fn gives(parent: &Job, call: &Node, name: &str) -> bool {
    let mut listed = call.parameters.get("CONTEXTPARAMS").into_iter().flat_map(|table| &table.rows);
    let mut declared = parent.contexts.iter().flat_map(|context| &context.variables);
    listed.any(|row| {
        row.get("PARAM_NAME_COLUMN").trim_matches('"') == name
            && !java::is_blank(row.get("PARAM_VALUE_COLUMN"))
    }) || call.is_on("TRANSMIT_WHOLE_CONTEXT") && declared.any(|variable| variable.name == name)
}
