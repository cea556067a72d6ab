//! A job's context variables, and their values in each environment.

use indexmap::IndexMap;
use rowmill_sdk::secrets::is_secret_name;
use serde_json::{Value, json};

use super::{Scope, Topic, passwords::typed_passwords};
use crate::{
    document::{Document, Table},
    java,
    project::{Column, Job, Variable},
};

/// Some variables: a `[context]`, and what differs in each `[contexts.NAME]`.
#[derive(Default)]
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
}

impl Scope<'_> {
    /// The job's own variables. Those from the repository go into shared files.
    pub(super) fn own_context(&self) -> Variables {
        let mut groups: IndexMap<&str, Vec<&Variable>> = IndexMap::new();
        for variable in self.job.contexts.iter().take(1).flat_map(|context| &context.variables) {
            let group = if variable.group == "built-in" { "" } else { &variable.group };
            groups.entry(group).or_default().push(variable);
        }
        let mut own = self.variables(&groups.shift_remove("").unwrap_or_default());
        for (id, members) in &mut groups {
            members.sort_by_key(|variable| &variable.name);
            let (name, variables) = (self.import.workspace.name_of(self.item, id), self.variables(members));
            self.share("contexts", name.unwrap_or("context"), |_, document| variables.write(document));
        }
        if !groups.is_empty() {
            own.named.retain(|_, values| !values.is_empty());
        }
        for variable in self.job.contexts.iter().take(1).flat_map(|context| &context.variables) {
            match is_secret(variable) && !is_empty(variable) {
                true if self.needs(&variable.name) => {
                    self.notice(Topic::Secret, environment_name(&variable.name))
                }
                true => {
                    _ = own.declared.insert(variable.name.clone(), json!({ "type": "secret", "value": "" }))
                }
                false => {}
            }
        }
        for name in self.draft.borrow().secrets.clone() {
            own.declared.insert(name.clone(), secret(&name));
        }
        own
    }

    /// Whether a run may read a variable. One that it doesn't need not be asked of the user.
    fn needs(&self, name: &str) -> bool {
        let names = &self.draft.borrow().names;
        let passes_it_on = self.job.nodes.iter().any(|node| node.is_on("TRANSMIT_WHOLE_CONTEXT"));
        names.contains(name) || names.contains("getProperty") || passes_it_on || self.job.has("tContextDump")
    }

    fn variables(&self, members: &[&Variable]) -> Variables {
        let declare = |variable: &&Variable| (variable.name.clone(), self.declaration(variable));
        let mut variables =
            Variables { declared: members.iter().map(declare).collect(), ..Variables::default() };
        // `Default` needs no table, unless it is not the default.
        let is_implied = |position: usize, name: &str| position == 0 && name == "Default";
        for (position, context) in self.job.contexts.iter().enumerate() {
            let differing = members.iter().filter(|member| !is_secret(member)).filter_map(|member| {
                let here = context.variables.iter().find(|own| own.name == member.name)?;
                let value = self.value(&member.kind, &here.value);
                (value != self.value(&member.kind, &member.value)).then(|| (member.name.clone(), value))
            });
            if !is_implied(position, &context.name) {
                variables.named.insert(context.name.clone(), differing.collect());
            }
        }
        variables
    }

    fn declaration(&self, variable: &Variable) -> Value {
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
        match (kind, self.value(&variable.kind, &variable.value)) {
            ("string", value) | ("int", value @ Value::Number(_)) | ("boolean", value @ Value::Bool(_)) => {
                value
            }
            ("datetime", value) if let Some((pattern, _)) = unquoted(&variable.value).split_once(';') => {
                json!({ "type": kind, "value": value, "pattern": pattern })
            }
            (_, value) => json!({ "type": kind, "value": value }),
        }
    }

    /// A stored value. Talend takes one that it can't read as null, which is written `""`.
    fn value(&self, kind: &str, stored: &str) -> Value {
        let text = &*decoded(stored);
        let is_number = text.trim().parse::<f64>().is_ok();
        match kind {
            "Integer" | "Long" | "Short" | "Byte" => text.parse::<i64>().map_or(json!(""), Value::from),
            "Float" | "Double" | "BigDecimal" => json!(if is_number { text.trim() } else { "" }),
            "Boolean" | "Date" | "Character" if matches!(text.trim(), "" | "null") => json!(""),
            "Boolean" => json!(text.eq_ignore_ascii_case("true") || text == "1"),
            "Date" => json!(text.split_once(';').map_or(text, |(_, value)| value)),
            "Character" => json!(text.trim_matches('\'').chars().next()),
            "List Of Value" => json!(decoded(stored.split(';').next().unwrap_or(stored))),
            _ => json!(self.map_path(text).as_deref().unwrap_or(text)),
        }
    }
}

fn unquoted(value: &str) -> &str {
    value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(value)
}

/// A stored value as Talend's job gets it. Escapes count only between quotes. A backslash that
/// starts none of them stays.
fn decoded(stored: &str) -> String {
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

fn is_secret(variable: &Variable) -> bool {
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
