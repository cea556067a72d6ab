//! A job's context variables, and their values in each environment.

use indexmap::{IndexMap, IndexSet};
use rowmill_sdk::secrets::is_secret_name;
use serde_json::{Value, json};

use super::{Scope, Topic, groups::group_of, passwords::typed_passwords};
use crate::{
    document::{Document, Table},
    java,
    project::{Column, Job, Node, Variable},
};

/// The context that a job has without naming it.
pub const DEFAULT: &str = "Default";

/// Some variables: a `[context]`, and what differs in each `[contexts.NAME]`.
#[derive(Clone, Default)]
pub struct Variables {
    declared: Table,
    named: IndexMap<String, Table>,
}

impl Variables {
    pub fn write(&self, document: &mut Document) {
        if !self.declared.is_empty() {
            document.listing(&["context"], &self.declared);
        }
        self.named.iter().for_each(|(name, values)| document.listing(&["contexts", name], values));
    }

    pub fn declare(&mut self, variable: &Variable) {
        self.declared.insert(variable.name.clone(), declaration(variable));
    }

    /// Gives a declared variable its value in a named context.
    pub fn set(&mut self, context: &str, variable: &Variable) {
        let differs =
            !is_secret(variable) && self.value(context, &variable.name) != Some(&value_of(variable));
        let values = self.named.entry(context.into()).or_default();
        values.extend(differs.then(|| (variable.name.clone(), value_of(variable))));
    }

    pub fn sort_contexts(&mut self) {
        self.named.sort_keys();
    }

    fn value(&self, context: &str, name: &str) -> Option<&Value> {
        let declared = self.declared.get(name).map(|declared| declared.get("value").unwrap_or(declared));
        self.named.get(context).and_then(|values| values.get(name)).or(declared)
    }

    /// Lays a later file's variables over these.
    fn include(&mut self, later: &Self) {
        self.declared.extend(later.declared.clone());
        for (context, values) in &later.named {
            self.named.entry(context.clone()).or_default().extend(values.clone());
        }
    }

    fn only(&self, is_kept: impl Fn(&str) -> bool) -> Self {
        let mut kept = self.clone();
        kept.named
            .values_mut()
            .chain([&mut kept.declared])
            .for_each(|table| table.retain(|name, _| is_kept(name)));
        kept
    }
}

/// A declaration without its value.
fn shape(declaration: &Value) -> Value {
    match declaration {
        Value::Object(table) if table.get("type") == Some(&json!("secret")) => declaration.clone(),
        Value::Object(table) => table
            .iter()
            .filter(|(key, _)| *key != "value")
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect(),
        Value::Number(_) => json!({ "type": "int" }),
        Value::Bool(_) => json!({ "type": "boolean" }),
        _ => json!({ "type": "string" }),
    }
}

impl Scope<'_> {
    fn variables(&self) -> &[Variable] {
        self.job.contexts.first().map_or(&[], |context| &context.variables)
    }

    /// Includes the job's groups, and gives its own variables with each value in which it differs from a group.
    pub(super) fn own_context(&self) -> Variables {
        let mut all = self.include_groups();
        let mut own = Variables::default();
        let mut contexts: IndexSet<String> =
            self.job.contexts.iter().map(|context| context.name.clone()).collect();
        // A child takes its parent's context if it has one of that name. In Talend it lacked those of its groups.
        let is_child = self.import.children.contains(&self.item.path);
        let gained: Vec<_> = all.named.keys().filter(|name| !contexts.contains(*name)).cloned().collect();
        contexts.extend(gained.iter().cloned());
        let is_implied =
            |context: &str| context == DEFAULT && contexts.first().is_some_and(|first| first == DEFAULT);

        for variable in self.variables() {
            let (name, wanted) = (&variable.name, declaration(variable));
            let is_reshaped = all.declared.get(name).is_some_and(|shared| shape(shared) != shape(&wanted));
            let is_own = group_of(variable).is_none();
            if is_reshaped || is_own || is_implied(DEFAULT) && all.declared.get(name) != Some(&wanted) {
                // A bare value would keep the type that the group has given the name.
                let mut typed = shape(&wanted);
                typed["value"] = wanted.clone();
                own.declared.insert(
                    name.clone(),
                    if is_reshaped && !wanted.is_object() { typed } else { wanted.clone() },
                );
                all.declared.insert(name.clone(), wanted);
            }
            for context in contexts.iter().filter(|context| !is_implied(context) && !is_secret(variable)) {
                let stored = self.job.contexts.iter().find(|stored| stored.name == *context);
                let copy = stored.and_then(|stored| stored.variables.iter().find(|copy| copy.name == *name));
                let value =
                    value_of(&Variable { value: copy.unwrap_or(variable).value.clone(), ..variable.clone() });
                let follows_group = stored.is_none() && !(is_child || is_reshaped || is_own);
                if !follows_group && all.value(context, name) != Some(&value) {
                    own.named.entry(context.clone()).or_default().insert(name.clone(), value);
                }
            }
        }
        for context in gained.iter().filter(|context| is_child && own.named.contains_key(*context)) {
            self.notice(
                Topic::Differs,
                format!("a child job had no context {context}, so it has its default values there"),
            );
        }
        for context in
            contexts.iter().filter(|context| !is_implied(context) && !all.named.contains_key(*context))
        {
            own.named.entry(context.clone()).or_default();
        }
        for variable in self.awaited(self.variables()) {
            if !is_child {
                self.notice(
                    Topic::Differs,
                    format!("context.{} was empty, so a run asks for it", variable.name),
                );
            }
            own.declared.insert(variable.name.clone(), shape(&declaration(variable)));
        }
        self.declare_secrets(&all, &mut own);
        own
    }

    fn declare_secrets(&self, all: &Variables, own: &mut Variables) {
        let from_environment = all.declared.iter().filter(|(name, declared)| **declared == secret(name));
        for (name, _) in from_environment {
            match self.variables().iter().any(|variable| variable.name == *name) && self.needs(name) {
                true => self.notice(Topic::Secret, environment_name(name)),
                false if self.is_passed_to_a_taker(name) => {
                    self.notice(Topic::Secret, environment_name(name))
                }
                false => _ = own.declared.insert(name.clone(), json!({ "type": "secret", "value": "" })),
            }
        }
        for name in self.draft.borrow().secrets.clone() {
            own.declared.insert(name.clone(), secret(&name));
        }
    }

    /// Includes each group whole, unless a variable that the job's copy lacked would change what the job does.
    fn include_groups(&self) -> Variables {
        let mut all = Variables::default();
        for id in self.variables().iter().filter_map(group_of).collect::<IndexSet<_>>() {
            let Some(whole) = self.import.groups.get(&(self.item.project.clone(), id.into())) else {
                continue;
            };
            let had = |name: &str| self.variables().iter().any(|variable| variable.name == name);
            let would_show = |name: &String| {
                !had(name) && (self.lists_context() || self.would_mislead_a_child(whole, name))
            };
            let name = self.import.workspace.name_of(self.item, id).unwrap_or("context");
            let (name, group) = match whole.declared.keys().any(would_show) {
                true => (format!("{name}_part"), whole.only(had)),
                false => (name.into(), whole.clone()),
            };
            self.share("contexts", &name, |_, document| group.write(document));
            all.include(&group);
        }
        all
    }

    /// Whether the job does something with every variable that it has.
    pub(super) fn lists_context(&self) -> bool {
        let insists_on_all =
            |node: &Node| node.value("NOT_LOAD_OLD_VARIABLE") == "Error" && node.is_on("DIEONERROR");
        let names = &self.draft.borrow().names;
        self.job.has("tContextDump")
            || self.job.nodes.iter().any(insists_on_all)
            || ["propertyNames", "stringPropertyNames"].iter().any(|name| names.contains(*name))
    }

    /// Whether passing on the whole context would give a job below another value than its own.
    fn would_mislead_a_child(&self, group: &Variables, name: &str) -> bool {
        let default = self.job.contexts.first().map(|context| &context.name);
        self.import.heirs(self.item, self.job).into_iter().any(|heir| {
            heir.contexts.iter().enumerate().any(|(position, context)| {
                let copy = context.variables.iter().find(|copy| copy.name == name && !is_secret(copy));
                let is_in_step = position > 0 || Some(&context.name) == default;
                copy.is_some_and(|copy| {
                    !is_in_step || group.value(&context.name, name) != Some(&value_of(copy))
                })
            })
        })
    }

    fn is_passed_to_a_taker(&self, name: &str) -> bool {
        let heirs = self.import.heirs(self.item, self.job);
        heirs
            .iter()
            .flat_map(|heir| &heir.contexts)
            .flat_map(|context| &context.variables)
            .any(|copy| copy.name == name)
    }

    /// Whether a run may read a variable. One that it doesn't need not be asked of the user.
    fn needs(&self, name: &str) -> bool {
        let names = &self.draft.borrow().names;
        let passes_it_on = self.job.nodes.iter().any(|node| node.is_on("TRANSMIT_WHOLE_CONTEXT"));
        names.contains(name) || names.contains("getProperty") || passes_it_on || self.job.has("tContextDump")
    }
}

fn declaration(variable: &Variable) -> Value {
    if is_secret(variable) {
        let mut declaration = secret(&variable.name);
        if is_empty(variable) {
            declaration["value"] = json!("");
        }
        return declaration;
    }
    let kind = match &*variable.kind {
        "Object" | "List" => "object",
        kind => Column::new("", kind).rowmill_type().unwrap_or("string"),
    };
    match (kind, value_of(variable)) {
        ("string", value) | ("int", value @ Value::Number(_)) | ("boolean", value @ Value::Bool(_)) => value,
        ("datetime", value) if let Some((pattern, _)) = unquoted(&variable.value).split_once(';') => {
            json!({ "type": kind, "value": value, "pattern": pattern })
        }
        (_, value) => json!({ "type": kind, "value": value }),
    }
}

/// A stored value. Talend takes one that it can't read as null, which is written `""`.
pub fn value_of(variable: &Variable) -> Value {
    let (kind, stored) = (&*variable.kind, &*variable.value);
    let text = &*decoded(stored);
    let is_number = text.trim().parse::<f64>().is_ok();
    match kind {
        "Integer" | "Long" | "Short" | "Byte" => text.parse::<i64>().map_or(json!(""), Value::from),
        "Float" | "Double" | "BigDecimal" => json!(if is_number { text.trim() } else { "" }),
        "Boolean" | "Date" | "Character" if matches!(text.trim(), "" | "null") => json!(""),
        "Boolean" => json!(text.eq_ignore_ascii_case("true") || text == "1"),
        "Date" if !text.contains(|letter: char| letter.is_ascii_digit()) => json!(""),
        "Date" => json!(text.split_once(';').map_or(text, |(_, value)| value)),
        "Character" => json!(text.trim_matches('\'').chars().next()),
        "List Of Value" => json!(decoded(stored.split(';').next().unwrap_or(stored))),
        _ => json!(text),
    }
}

fn unquoted(value: &str) -> &str {
    value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(value)
}

/// A stored value as Talend's job gets it. Escapes count only between quotes. A backslash that
/// starts none of them stays.
pub fn decoded(stored: &str) -> String {
    let between = |quote: char| stored.strip_prefix(quote)?.strip_suffix(quote);
    let Some(quoted) = between('"').or_else(|| between('\'')) else {
        // A quote at one end goes too, unless it is the whole value.
        let rest = stored.strip_prefix('"').unwrap_or(stored);
        return if stored == "\"" { stored } else { rest.strip_suffix('"').unwrap_or(rest) }.into();
    };
    let (mut text, mut rest) = (String::new(), quoted);
    while let Some(at) = rest.find('\\') {
        let length = match rest.as_bytes()[at + 1..] {
            [b'n' | b'b' | b'f' | b'r' | b't' | b'"' | b'\\', ..] => 2,
            [b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => 6,
            _ => 1,
        };
        let escape = &rest[at..at + length];
        text += &rest[..at];
        text += &if length == 1 { escape.into() } else { java::unquote(&format!("\"{escape}\"")) };
        rest = &rest[at + length..];
    }
    text + rest
}

fn is_empty(variable: &Variable) -> bool {
    matches!(unquoted(&variable.value), "" | "null")
}

fn secret(name: &str) -> Value {
    json!({ "type": "secret", "env": environment_name(name) })
}

/// A shell keeps its working directory in `PWD`.
fn environment_name(name: &str) -> String {
    if name.eq_ignore_ascii_case("pwd") { "CONTEXT_PWD".into() } else { name.to_uppercase() }
}

pub fn is_secret(variable: &Variable) -> bool {
    variable.kind == "Password" || variable.kind == "String" && is_secret_name(&variable.name)
}

/// Makes a secret, in all contexts, of each variable that holds a password in any, or is used as one.
pub fn mark_secrets(job: &mut Job) {
    let parameters = job.nodes.iter().flat_map(|node| &node.parameters);
    let passwords: Vec<_> =
        parameters.filter(|(name, own)| own.field == "PASSWORD" || is_secret_name(name)).collect();
    let is_used_as_one = |variable: &Variable| {
        passwords.iter().any(|(_, own)| own.value.trim().strip_prefix("context.") == Some(&variable.name))
    };
    let holds_one = |variable: &Variable| !typed_passwords(unquoted(&variable.value)).is_empty();
    let all = job.contexts.iter().flat_map(|context| &context.variables).filter(|own| !is_empty(own));
    let secrets: Vec<_> =
        all.filter(|own| is_secret(own) || holds_one(own) || is_used_as_one(own)).cloned().collect();
    for variable in job.contexts.iter_mut().flat_map(|context| &mut context.variables) {
        if secrets.iter().any(|secret| secret.name == variable.name) {
            (variable.kind, variable.value) = ("Password".into(), "stored".into());
        }
    }
}
