//! The names that only Talend's generated class has, as those that a job's Java has.

use super::{attach, respell_all};
use crate::{
    java::{self, Change, Code, Kind},
    project::{Context, Item, Job, Node, Role, Variable},
};

/// The context variable in which a child gets the map that Talend calls by this name.
pub const PARENT_CONTEXT_MAP: &str = "parentContextMap";

/// Locals of components that hold what one of their variables does: the start of the name, which goes on
/// with the component's, then the variable and its type.
const COMPONENT_LOCALS: &[(&str, &str, &str)] = &[
    ("currentFileName_", "CURRENT_FILE", "String"),
    ("currentFilePath_", "CURRENT_FILEPATH", "String"),
    ("currentFileDirectory_", "CURRENT_FILEDIRECTORY", "String"),
    ("currentFileExtension_", "CURRENT_FILEEXTENSION", "String"),
    ("NB_FILE", "NB_FILE", "Integer"),
    ("current_iteration_", "CURRENT_ITERATION", "Integer"),
    ("loop_", "CURRENT_VALUE", "Integer"),
    ("dbquery_", "QUERY", "String"),
    ("query_", "QUERY", "String"),
    ("fileName_", "FILE_NAME", "String"),
];

pub fn respell(job: &mut Job, item: &Item) {
    if job.mentions(PARENT_CONTEXT_MAP) {
        declare_parent_context_map(job);
    }
    let before = job.clone();
    let names = Names { job: &before, version: &item.version };
    respell_all(job, |node, java| {
        let java = java::replace(java, |code, at| {
            job_object(code, at).or_else(|| names.getter(code, at)).or_else(|| names.unset_query(code, at))
        });
        java::replace(&java, |code, at| {
            (names.field(node, code, at))
                .or_else(|| names.component_local(code, at))
                .or_else(|| names.list(code, at))
                .or_else(|| names.document_cast(code, at))
        })
    });
    make_context_objects(job);
}

fn variables(job: &Job) -> impl Iterator<Item = &Variable> {
    job.contexts.iter().take(1).flat_map(|context| &context.variables)
}

fn declare_parent_context_map(job: &mut Job) {
    if job.contexts.is_empty() {
        job.contexts.push(Context { name: "Default".into(), variables: Vec::new() });
    }
    let variable = Variable {
        name: PARENT_CONTEXT_MAP.into(),
        kind: "Object".into(),
        value: String::new(),
        group: String::new(),
    };
    job.contexts.iter_mut().for_each(|context| context.variables.push(variable.clone()));
}

/// Has the job start by making objects of the variables that no parent has given one.
fn make_context_objects(job: &mut Job) {
    let making = |Variable { name, kind, .. }: &Variable| {
        let made = match (&**name, &**kind) {
            (PARENT_CONTEXT_MAP, _) => "new HashMap<>()".into(),
            (_, "List") => format!("ParserUtils.parseTo_List((String) context.{name}, \",\")"),
            _ => return None,
        };
        Some(format!("if (context.{name} instanceof String) context.{name} = {made};\n"))
    };
    let code: String = variables(job).filter_map(making).collect();
    if !code.is_empty() {
        let start = Node::new("tPrejob", "Context_objects_start");
        job.nodes.insert(0, start.clone());
        attach(job, &start, Role::ComponentOk, Node::new("tJava", "Context_objects").with("CODE", &code));
    }
}

/// `this.` ahead of a field of the job's, and `getContext()`.
fn job_object(code: &Code, at: usize) -> Option<Change> {
    const FIELDS: &str = "context globalMap pid rootPid fatherPid jobName jobVersion projectName contextStr \
        isChildJob parentContextMap currentComponent";
    let name = if code.reads(at, &["this", "."]) { at + 2 } else { at };
    match code.text(name) {
        _ if !code.starts_name(at) => None,
        "getContext" if code.reads(name + 1, &["(", ")"]) => Some((at..name + 3, "context".into())),
        field if name > at && FIELDS.split(' ').any(|known| known == field) => {
            Some((at..name + 1, field.into()))
        }
        _ => None,
    }
}

struct Names<'a> {
    job: &'a Job,
    version: &'a str,
}

impl Names<'_> {
    /// `.getRegion()` after the context.
    fn getter(&self, code: &Code, at: usize) -> Option<Change> {
        let follows_context = code.reads(at.wrapping_sub(2), &["context", "."])
            || code.reads(at.wrapping_sub(4), &["getContext", "(", ")", "."]);
        let wanted = code
            .text(at)
            .strip_prefix("get")
            .filter(|_| follows_context && code.reads(at + 1, &["(", ")"]))?;
        let has_getter = |variable: &&Variable| {
            let mut letters = variable.name.chars();
            letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).eq(wanted.chars())
        };
        Some((at..at + 3, variables(self.job).find(has_getter)?.name.clone()))
    }

    /// The `QUERY` of a table's writer, which Talend sets only in its debug mode.
    fn unset_query(&self, code: &Code, at: usize) -> Option<Change> {
        let is_get = code.reads(at, &["globalMap", ".", "get", "("]) && code.is(at + 4, Kind::Text);
        let key = (is_get && code.text(at + 5) == ")").then(|| java::unquote(code.text(at + 4)))?;
        let writer = self.job.node(key.strip_suffix("_QUERY")?)?;
        (writer.kind.ends_with("Output") && !writer.is_on("ENABLE_DEBUG_MODE"))
            .then(|| (at..at + 6, "((String) null)".into()))
    }

    fn field(&self, node: &str, code: &Code, at: usize) -> Option<Change> {
        let value = match code.text(at) {
            "jobVersion" => java::quote(self.version),
            "currentComponent" => java::quote(node),
            "isChildJob" => "(!pid.equals(rootPid))".into(),
            "defaultCharset" | "utf8Charset" => java::quote("UTF-8"),
            PARENT_CONTEXT_MAP => format!("((Map<String, Object>) context.{PARENT_CONTEXT_MAP})"),
            _ => return None,
        };
        is_read(code, at).then_some((at..at + 1, value))
    }

    fn component_local(&self, code: &Code, at: usize) -> Option<Change> {
        COMPONENT_LOCALS.iter().find_map(|(start, variable, kind)| {
            let owner = &self.job.node(code.text(at).strip_prefix(start)?)?.name;
            is_read(code, at)
                .then(|| (at..at + 1, format!("(({kind}) globalMap.get(\"{owner}_{variable}\"))")))
        })
    }

    /// A cast to Talend's own `Document`, whose values are strings in a job.
    fn document_cast(&self, code: &Code, at: usize) -> Option<Change> {
        let is_imported =
            || self.job.nodes.iter().any(|node| java::mentions(node.value("IMPORT"), "Document"));
        let length = match code.reads(at, &["routines", ".", "system", ".", "Document"]) {
            true => 5,
            false => (code.text(at) == "Document" && !is_imported()).then_some(1)?,
        };
        let is_cast = code.text(at.wrapping_sub(1)) == "(" && code.reads(at + length, &[")", "globalMap"]);
        is_cast.then(|| (at..at + length, "String".into()))
    }

    /// A context variable of the type List, which a job declares as an `object`.
    fn list(&self, code: &Code, at: usize) -> Option<Change> {
        let name = code.text(at + 2);
        let is_list = code.starts_name(at)
            && code.reads(at, &["context", "."])
            && variables(self.job).any(|variable| variable.name == name && variable.kind == "List");
        (is_list && !code.is_assigned(&(at..at + 3)))
            .then(|| (at..at + 3, format!("((List) context.{name})")))
    }
}

/// Whether the name at `at` is only read, and is not a variable of the code's own.
fn is_read(code: &Code, at: usize) -> bool {
    let is_call = code.text(at + 1) == "(";
    code.starts_name(at) && !is_call && !code.is_assigned(&(at..at + 1)) && !code.declares(code.text(at))
}
