//! A job's context variables, as they are declared.

use std::{path::Path, sync::Arc};

use rowmill_sdk::{Error, Field, JobInfo, Result, Type, Value, error, secrets::is_secret_name};
use rowmill_sdk_text::Convert;

use super::JobFile;
use crate::{
    document::{self, Content, Item, Table},
    problem::{Checked, Problem, unless_any},
    secrets::{SecretOrigin, Secrets},
    source::Span,
};

#[derive(Clone)]
pub struct Declaration {
    /// Its name, its type and a date's pattern.
    pub field: Field,
    pub flavour: Flavour,
    pub value: Option<Item>,
    pub env: Option<String>,
    /// The file or the command that gives a secret its value, if nothing else does.
    pub origin: Option<Arc<SecretOrigin>>,
    pub at: Span,
}

/// What a string variable holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Flavour {
    Plain,
    Path,
    Secret,
    /// Any value, or an object of a pack's, which is kept as it is given.
    Object,
}

impl Declaration {
    /// Reads `name = item`. A bare value keeps the type that an `earlier` file gave the name.
    pub fn read(name: &str, item: &Item, earlier: Option<&Self>, secrets: &Secrets) -> Checked<Self> {
        let mut problems = Vec::new();
        let declaration = match (&item.content, earlier) {
            (Content::Table(table), _) => {
                problems.extend(document::unknown_keys(
                    table,
                    &["type", "value", "env", "file", "command", "pattern", "description"],
                    "key",
                ));
                Self::from_table(name, item).and_then(|declaration| declaration.with_origin(table))
            }
            (_, Some(earlier)) => Ok(Self { value: Some(item.clone()), ..earlier.clone() }),
            (_, None) => Self::from_value(name, Some(item), &item.key_at),
        };
        let declaration = declaration.map_err(|problem| vec![problem])?;
        declaration.value.iter().for_each(|item| declaration.hide_written(item, secrets));
        unless_any(problems, declaration)
    }

    /// A variable in a task, which lacks the file that declared it.
    pub fn unwritten(field: Field, is_secret: bool) -> Self {
        let at = Span::unwritten(&field.name, String::new());
        Self {
            field,
            flavour: if is_secret { Flavour::Secret } else { Flavour::Plain },
            value: None,
            env: None,
            origin: None,
            at,
        }
    }

    fn from_value(name: &str, value: Option<&Item>, at: &Span) -> Result<Self, Problem> {
        let kind = match value.map(Item::value).transpose()?.and_then(|value| value.kind()) {
            Some(Type::BigDecimal) => Type::Double,
            kind => kind.unwrap_or(Type::String),
        };
        // Whatever its declared type, nobody wants a password in a log.
        let is_password = kind == Type::String && is_secret_name(name);
        let flavour = if is_password { Flavour::Secret } else { Flavour::Plain };
        Ok(Self {
            field: Field::new(name, kind),
            flavour,
            value: value.cloned(),
            env: None,
            origin: None,
            at: at.clone(),
        })
    }

    fn from_table(name: &str, item: &Item) -> Result<Self, Problem> {
        let table = item.table()?;
        let text = |key| table.get(key).map(|item| item.text().map(String::from)).transpose();
        let mut declaration =
            Self { env: text("env")?, ..Self::from_value(name, table.get("value"), &item.key_at)? };
        declaration.field.pattern = text("pattern")?;
        (declaration.field.kind, declaration.flavour) = match text("type")?.as_deref() {
            None => return Ok(declaration),
            Some("path") => (Type::String, Flavour::Path),
            Some("object") => (Type::String, Flavour::Object),
            Some("secret") => (Type::String, Flavour::Secret),
            Some(kind) => {
                let kind = kind.parse().map_err(|error| table["type"].problem(error))?;
                let is_secret = kind == Type::String && is_secret_name(name);
                (kind, if is_secret { Flavour::Secret } else { Flavour::Plain })
            }
        };
        Ok(declaration)
    }

    /// Reads `file` or `command`, either of which makes the variable a secret.
    fn with_origin(self, table: &Table) -> Result<Self, Problem> {
        let (item, origin) = match (table.get("file"), table.get("command")) {
            (None, None) => return Ok(self),
            (Some(_), Some(command)) => {
                return Err(command.problem(error!("a secret takes a `file` or a `command`, and not both")));
            }
            (Some(file), None) => (file, SecretOrigin::File(file.at.file.folder().join(file.text()?))),
            (None, Some(command)) => (command, read_command(command)?),
        };
        if table.contains_key("type") && self.flavour != Flavour::Secret {
            let error = error!("only a secret can come from a `file` or a `command`");
            return Err(item.problem(error.help("write `type = \"secret\"`")));
        }
        if self.value.is_some() {
            return Err(item.problem(error!("this would never be used, since the variable has a `value`")));
        }
        Ok(Self { flavour: Flavour::Secret, origin: Some(Arc::new(origin)), ..self })
    }

    /// Hides a secret both as its value and as the file spells it.
    fn hide_written(&self, item: &Item, secrets: &Secrets) {
        if let (Flavour::Secret, Ok(value)) = (self.flavour, item.value()) {
            secrets.hide(&value.to_string());
            secrets.hide(item.at.text().trim_matches(['"', '\'']));
        }
    }

    /// `value` as this variable holds it. A relative path starts at `folder`.
    pub fn accept(&self, value: Value, folder: &Path, job: &JobInfo, secrets: &Secrets) -> Result<Value> {
        let text = value.to_string();
        match self.flavour {
            Flavour::Secret => secrets.hide(&text),
            Flavour::Object if is_secret_name(&self.field.name) && value.as_str().is_some() => {
                secrets.hide(&text)
            }
            _ => secrets.hide_passwords(&text),
        }
        if self.flavour == Flavour::Object {
            return Ok(value);
        }
        let named = |error: Error| error.context(format_args!("the context variable `{}`", self.field.name));
        // A date that is spelled year first can't be misread, so it is taken whatever the pattern.
        let mut plain = self.field.clone();
        plain.pattern = None;
        let plainly = |error| value.clone().convert(&plain, job).or(Err(error));
        let value = value.clone().convert(&self.field, job).or_else(plainly).map_err(named)?;
        // A path of another system stays as it is, for the setting that reads it to refuse. So does a device such as
        // `/dev/null`, which Windows would put on a drive.
        if self.flavour != Flavour::Path
            || text.starts_with("/dev/")
            || ["", "-"].contains(&text.as_str())
            || rowmill_sdk_text::check_native_path(&text).is_err()
        {
            return Ok(value);
        }
        Ok(std::path::absolute(folder.join(text))?.to_string_lossy().as_ref().into())
    }
}

/// The command runs in the folder of its file, and with no shell.
fn read_command(command: &Item) -> Result<SecretOrigin, Problem> {
    let words = match &command.content {
        Content::List(words) if !words.is_empty() => words,
        _ => {
            let error = error!("this should be a list of a program and its arguments");
            return Err(command.problem(error.help("write it like [\"pass\", \"show\", \"shop\"]")));
        }
    };
    let mut arguments =
        words.iter().map(|word| word.text().map(String::from)).collect::<Result<Vec<_>, _>>()?;
    let folder = std::path::absolute(Path::new(".").join(command.at.file.folder()));
    let folder = folder.map_err(|error| command.problem(error.into()))?;
    let name = arguments.remove(0);
    let program = if name.contains(std::path::is_separator) { folder.join(name) } else { name.into() };
    Ok(SecretOrigin::Command { program, arguments, folder, answer: Default::default() })
}

pub fn unknown_variable(job: &JobFile, name: &str) -> Error {
    error!("the job has no context variable named `{name}`")
        .help("declare it under `[context]`")
        .suggest(name, job.context.keys())
}

/// The mistakes in every `[contexts.NAME]`, chosen or not.
pub fn check_named(job: &JobFile, secrets: &Secrets) -> Vec<Problem> {
    let check = |(name, item): (&String, &Item)| {
        let declaration = job.context.get(name);
        let declaration =
            declaration.ok_or_else(|| Problem::new(unknown_variable(job, name), &item.key_at))?;
        declaration.hide_written(item, secrets);
        declaration
            .accept(item.value()?, Path::new(""), &JobInfo::default(), secrets)
            .map_err(|error| item.problem(error))
    };
    job.named_contexts.values().flatten().filter_map(|entry| check(entry).err()).collect()
}
