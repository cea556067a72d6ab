//! Variables that a loop sets, and that are read after the tUnite which makes one flow of its iterations.
//!
//! In Talend each row goes on through the tUnite at once, so what follows sees the variables of the row's own iteration.
//! In Rowmill the rows wait in a store until the loop has ended. So each row takes those values along as further columns.

use std::{cell::RefCell, ops::Range};

use indexmap::IndexMap;

use super::{block, reach, stages};
use crate::{
    components::is_among,
    java::{self, Code, Kind},
    project::{Attributes, Column, Job, Link, Node, Role},
};

/// The components that give no row until they have had all. What follows them sees the loop's last values.
const BLOCKING: &str = "tSortRow tExternalSortRow tAggregateRow tDenormalize";

/// The types whose values a column holds as they are.
const SCALARS: &str = "String Integer Long Short Byte Float Double BigDecimal Boolean Character Date";

#[derive(Clone, PartialEq, Eq, Hash)]
enum Variable {
    /// An entry of `globalMap`.
    Key(String),
    Context(String),
    /// A column of the row that leaves a component, or a variable of that component's.
    Of(String),
}

/// A place in some Java that reads a variable.
struct Read {
    span: Range<usize>,
    variable: Variable,
    /// Talend's name for the type of its value. It has none if the value is an object that code may change.
    kind: Option<String>,
}

pub fn carry_variables(job: &mut Job) {
    for unite in stages::gathered_unites(job) {
        let Some(unite) = job.node(&unite).cloned() else { continue };
        let sides = Sides::of(job, &unite.name);
        match sides.obstacle(job) {
            Some(java) => {
                block(job, &unite, "a variable that the loop ahead of it shares with what follows", &java)
            }
            None => sides.carry(job, &unite),
        }
    }
}

/// The components that Talend runs in turns, on the two sides of a tUnite.
struct Sides {
    before: Vec<Node>,
    /// Those that its rows go through.
    flow: Vec<Node>,
    /// Those that are started for each of its rows.
    started: Vec<Node>,
}

impl Sides {
    fn of(job: &Job, unite: &str) -> Self {
        let is_main = |link: &&Link| matches!(link.role, Role::Rows | Role::Iterate);
        let sources =
            |name: &str| job.links_to(name).filter(is_main).map(|link| link.source.clone()).collect();
        let branches = reach(job, sources(unite), sources);
        let runs_meanwhile = |link: &&Link| {
            let waits_for_subjob = matches!(link.role, Role::SubjobOk | Role::SubjobError);
            let is_on_branch = branches.iter().any(|node| node.name == link.source);
            link.target != unite
                && (!waits_for_subjob || !is_on_branch || stages::is_in_loop(job, &link.source))
        };
        let names = |nodes: &[Node]| nodes.iter().map(|node| node.name.clone()).collect();
        let before = reach(job, names(&branches), |name| {
            job.links_from(name).filter(runs_meanwhile).map(|link| link.target.clone()).collect()
        });

        let targets = |name: &str, role: Role| -> Vec<String> {
            let is_blocking = job.node(name).is_some_and(|node| is_among(&node.kind, BLOCKING));
            let links = job.links_from(name).filter(|link| link.role == role && !is_blocking);
            links.map(|link| link.target.clone()).collect()
        };
        let flow = reach(job, vec![unite.into()], |name| targets(name, Role::Rows));
        let iterated = flow.iter().flat_map(|node| targets(&node.name, Role::Iterate)).collect();
        let started =
            reach(job, iterated, |name| job.links_from(name).map(|link| link.target.clone()).collect());
        Self { before, flow, started }
    }

    fn after(&self) -> impl Iterator<Item = &Node> {
        self.flow.iter().chain(&self.started)
    }

    fn is_changed_before(&self, job: &Job, variable: &Variable) -> bool {
        self.before.iter().any(|node| owns(job, node, variable) || sets(node, variable))
    }

    /// Java whose variable no column can stand in for.
    fn obstacle(&self, job: &Job) -> Option<String> {
        let is_set_after = |read: &Read| self.after().any(|node| sets(node, &read.variable));
        let is_changed = |read: &Read| self.is_changed_before(job, &read.variable);
        let find = |java: &str, is_wrong: &dyn Fn(&Read) -> bool| {
            let code = Code::new(java);
            (0..code.len())
                .filter_map(|at| read(job, &code, at))
                .any(|read| is_wrong(&read))
                .then(|| java.to_owned())
        };
        let fed_back = self.before.iter().flat_map(java_of).find_map(|java| find(java, &is_set_after));
        let shared = self.after().flat_map(java_of).find_map(|java| {
            find(java, &|read| is_changed(read) && (read.kind.is_none() || is_set_after(read)))
        });
        // Talend computes these before the loop starts.
        let writers = self.flow.iter().filter(|node| node.kind.contains("Output")).flat_map(java_of);
        let starts = self.flow.iter().map(|node| node.value("CODE_START"));
        let early = writers.chain(starts).find_map(|java| find(java, &is_changed));
        fed_back.or(shared).or(early)
    }

    fn carry(&self, job: &mut Job, unite: &Node) {
        let original = job.clone();
        let row = format!("{}_carried", unite.name);
        // The Java of each value, with its column.
        let carried = RefCell::new(IndexMap::<String, Column>::new());
        let respell = |java: &str| {
            java::replace(java, |code, at| {
                let read = read(&original, code, at)
                    .filter(|read| self.is_changed_before(&original, &read.variable))?;
                let kind = read.kind?;
                let value: String = read.span.clone().map(|at| code.text(at)).collect();
                let is_cast = matches!(read.variable, Variable::Key(_)) && kind != "Object";
                let value = if is_cast { format!("({kind}) {value}") } else { value };
                let mut carried = carried.borrow_mut();
                let new = Column::new(&format!("carried_{}", carried.len() + 1), &kind);
                Some((read.span, format!("{row}.{}", carried.entry(value).or_insert(new).name)))
            })
        };
        for node in job.nodes.iter_mut().filter(|node| self.after().any(|after| after.name == node.name)) {
            // The end of a tJavaFlex on the flow runs after the loop.
            let is_on_flow = self.flow.iter().any(|member| member.name == node.name);
            let end = is_on_flow.then(|| node.parameters.shift_remove_entry("CODE_END")).flatten();
            node.respell_java(&respell);
            node.parameters.extend(end);
        }
        for link in
            job.links.iter_mut().filter(|link| self.started.iter().any(|node| node.name == link.source))
        {
            link.settings.respell_java(&respell);
        }
        let carried = carried.take();
        if !carried.is_empty() {
            add_columns(job, unite, &row, &carried);
        }
    }
}

/// Has each input of a tUnite gain the `carried` columns, and leave them behind on the link `row` after it.
fn add_columns(job: &mut Job, unite: &Node, row: &str, carried: &IndexMap<String, Column>) {
    let widened = |columns: &[Column]| columns.iter().chain(carried.values()).cloned().collect::<Vec<_>>();
    let code: String =
        carried.iter().map(|(value, column)| format!("output_row.{} = {value};\n", column.name)).collect();
    for input in job.links_to(&unite.name).filter(|link| link.has_rows()).cloned().collect::<Vec<_>>() {
        if input.columns.len() != unite.columns().len() {
            return block(
                job,
                unite,
                "an input with other columns, where rows carry a loop's variables",
                &input.name,
            );
        }
        let adder = Node::new("tJavaFlex", &format!("{}_{}_variables", unite.name, input.name));
        let adder = adder.with("DATA_AUTO_PROPAGATE", "true").with("CODE_MAIN", &code);
        let adder = adder.with_columns(widened(&input.columns));
        stages::redirect(job, &input, &adder.name);
        job.links.push(Link { merge_order: input.merge_order, ..Link::new(Role::Rows, &adder, unite) });
        job.nodes.push(adder);
    }
    let narrow = Node {
        schemas: unite.schemas.clone(),
        ..Node::new("tFilterColumns", &format!("{}_columns", unite.name))
    };
    let wide = Node { schemas: Vec::new(), ..unite.clone() }.with_columns(widened(unite.columns()));
    for link in job.links.iter_mut().filter(|link| link.source == unite.name && link.has_rows()) {
        link.source.clone_from(&narrow.name);
    }
    job.links.push(Link { name: row.into(), ..Link::new(Role::Rows, &wide, &narrow) });
    job.nodes.iter_mut().filter(|node| node.name == unite.name).for_each(|node| *node = wide.clone());
    job.nodes.push(narrow);
}

fn java_of(node: &Node) -> impl Iterator<Item = &str> {
    node.texts().chain(node.data.values()).map(String::as_str)
}

fn read(job: &Job, code: &Code, at: usize) -> Option<Read> {
    if !code.starts_name(at) || code.text(at + 1) != "." {
        return None;
    }
    let member = code.text(at + 2);
    let scalar = |kind: &str| is_among(kind, SCALARS).then(|| kind.to_owned());
    if code.reads(at, &["globalMap", ".", "get", "("])
        && code.is(at + 4, Kind::Text)
        && code.text(at + 5) == ")"
    {
        let before_bracket = code.text(at.wrapping_sub(2));
        let is_cast = code.text(at.wrapping_sub(1)) == ")"
            && code.text(at + 6) != "."
            && before_bracket.starts_with(|letter: char| letter.is_uppercase() || "]>".contains(letter));
        let kind = if is_cast && before_bracket != "Object" {
            scalar(before_bracket)
        } else {
            Some("Object".into())
        };
        return Some(Read {
            span: at..at + 6,
            variable: Variable::Key(java::unquote(code.text(at + 4))),
            kind,
        });
    }
    if code.text(at + 3) == "(" || code.is_assigned(&(at..at + 3)) && code.text(at + 3) == "=" {
        return None;
    }
    let (variable, kind) = match code.text(at) {
        "context" => {
            let declared = job.contexts.first()?.variables.iter().find(|variable| variable.name == member)?;
            let is_object = is_among(&declared.kind, "Object List");
            (
                Variable::Context(member.into()),
                scalar(&declared.kind).or((!is_object).then(|| "String".into())),
            )
        }
        row if let Some(link) = job.flow(row) => {
            let column = link.column(member)?;
            (Variable::Of(link.source.clone()), scalar(&column.kind).or(Some("Object".into())))
        }
        // What stands in for a variable of a component that lists things.
        iterator => {
            (Variable::Of(job.node(iterator.strip_suffix("_each")?)?.name.clone()), Some("Object".into()))
        }
    };
    Some(Read { span: at..at + 3, variable, kind })
}

/// Whether a variable is one of the component's own, or a column of its rows.
fn owns(job: &Job, node: &Node, variable: &Variable) -> bool {
    let starts =
        |key: &str, name: &str, sign: char| key.strip_prefix(name).is_some_and(|rest| rest.starts_with(sign));
    match variable {
        Variable::Key(key) => {
            let is_current_row = |link: &Link| node.kind == "tFlowToIterate" && starts(key, &link.name, '.');
            starts(key, &node.name, '_') || job.links_to(&node.name).any(is_current_row)
        }
        Variable::Context(_) => false,
        Variable::Of(owner) => *owner == node.name,
    }
}

/// Whether a component's code or its table sets a variable.
fn sets(node: &Node, variable: &Variable) -> bool {
    let has_code = |is_write: &dyn Fn(&Code, usize) -> bool| {
        let mut codes = java_of(node).filter(|java| java.contains('.')).map(Code::new);
        codes.any(|code| (0..code.len()).any(|at| code.starts_name(at) && is_write(&code, at)))
    };
    match variable {
        Variable::Key(key) => {
            let key = java::quote(key);
            let mut rows = node.parameters.values().flat_map(|parameter| &parameter.rows);
            is_among(&node.kind, "tSetGlobalVar tFlowToIterate")
                && rows.any(|row| row.0.get("KEY") == Some(&key))
                || has_code(&|code, at| code.reads(at, &["globalMap", ".", "put", "(", &key]))
        }
        Variable::Context(name) => {
            node.kind == "tContextLoad"
                || has_code(&|code, at| {
                    code.reads(at, &["context", ".", name]) && code.is_assigned(&(at..at + 3))
                })
        }
        Variable::Of(_) => false,
    }
}
