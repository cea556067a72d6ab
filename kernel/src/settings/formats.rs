//! The settings whose types the SDK defines, each known by the `format` in its schema.

use std::path::PathBuf;

use rowmill_sdk::{FilePath, Part, Period, Reach, Template, Type, Value, error, protocol::Json};
use rowmill_sdk_text::check_native_path;
use serde::Serialize;

use super::{Resolver, template::Filled};
use crate::{
    document::{Content, Item},
    job::PortName,
    problem::Problem,
    source::scoped,
};

const WILDCARDS: [char; 3] = ['*', '?', '['];

impl Resolver<'_> {
    pub(super) fn formatted(&mut self, item: &Item, format: &str) -> Result<Option<Json>, Problem> {
        Ok(match format {
            "schema" => self.schema(item)?.and_then(json),
            "path" => self.file_path(item)?.and_then(json),
            "code" => json(self.expression(item)?),
            "row-template" => json(self.template(item)?),
            "value" => {
                if matches!(&item.content, Content::Text(text) if text.contains("{{")) {
                    let template = self.template(item)?;
                    self.found.templates.push((self.path.clone(), template));
                }
                json(self.value(item)?.unwrap_or_default())
            }
            "expression" => {
                let expression = self.expression(item)?;
                self.found.expressions.push(expression.clone());
                json(expression)
            }
            "template" => {
                let template = self.fill(item)?.template;
                self.secrets.hide_passwords(&template.to_url());
                json(template)
            }
            "port" | "reloaded-port" => {
                self.found.lookups.push(PortName { reloaded: format != "port", ..PortName::read(item)? });
                json(self.first_lookup + self.found.lookups.len() - 1)
            }
            _ => self.checked_text(item, format)?.map(Json::from),
        })
    }

    /// The type that the component's pack is given for `kind`.
    pub(super) fn known(&self, kind: Type) -> Type {
        if kind == Type::Instant && self.clocks.is_some() { Type::DateTime } else { kind }
    }

    fn checked_text(&mut self, item: &Item, format: &str) -> Result<Option<String>, Problem> {
        let text = match (self.value(item)?, format) {
            (Some(Value::Null), _) => return Ok(None),
            (Some(value), "type") if let Ok(kind) = value.to_string().parse() => self.known(kind).to_string(),
            (Some(value), _) => value.to_string(),
            (None, "period") => return Ok(Some("0s".into())),
            (None, _) => return Ok(Some(Type::String.to_string())),
        };
        if format == "component" {
            let scope = item.at.scope();
            let full_name = scoped(scope, &text);
            let unknown =
                || error!("there is no component named `{text}`").suggest(&text, self.job.names_in(scope));
            return match self.job.composites.get(&full_name) {
                Some(composite) => {
                    Err(item.problem(error!("`{text}` is a {}, which no setting can name", composite.kind)))
                }
                None if self.job.components.contains_key(&full_name) => Ok(Some(full_name)),
                None => Err(item.problem(unknown())),
            };
        }
        match format {
            "period" => text.parse::<Period>().map(drop),
            "type" => text.parse::<Type>().map(drop),
            "secret" => {
                self.secrets.hide(&text);
                Ok(())
            }
            _ => Ok(()),
        }
        .map_err(|error| item.problem(error))?;
        Ok(Some(text))
    }

    /// The path in a component's setting `key`, unless that has a mistake or no value.
    pub fn path_setting(&mut self, key: &str, item: &Item) -> Option<FilePath> {
        let path = self.under(key, |resolver| resolver.file_path(item)).ok()?;
        path.filter(|_| self.found.mistakes.is_empty() && self.found.unknown.is_empty())
    }

    pub(super) fn file_path(&mut self, item: &Item) -> Result<Option<FilePath>, Problem> {
        let Filled { mut template, known, path_variables } = self.fill(item)?;
        if !known {
            // Each unknown path is a different one, or two writers would seem to share a file.
            return Ok(Some(FilePath::new(format!("unknown-{}{}", item.at.scope(), item.at.range.start))));
        }
        respell_drive(&mut template);
        let text = template.to_text();
        // Windows would put a device such as `/dev/null` on the folder's drive.
        if FilePath::new(&text).scheme().is_some() || text.starts_with("/dev/") {
            template.folder.clear();
        }
        match &template.parts[..] {
            [Part::Value(Value::Null)] => Ok(None),
            // With a part left out, the path would be some other file's.
            _ if template.holes().any(Value::is_null) => {
                Err(item.problem(error!("a part of this path is null")))
            }
            _ if text.is_empty() => Err(item.problem(error!("this path is empty"))),
            _ if text == "-" => Ok(Some(FilePath::new(text))),
            _ => {
                check_values(&template, &path_variables).map_err(|error| item.problem(error))?;
                if let Err(fault) = check_native_path(&text) {
                    self.evaluator.refuse_in_run(fault).map_err(|error| item.problem(error))?;
                }
                let mut path = FilePath::new(template.folder.join(&text));
                path.glob = glob(&template);
                path.lacks_name = is_widened(&template);
                self.found.paths.extend(path.scheme().is_none().then(|| path.clone()));
                self.in_sandbox(path).map(Some).map_err(|error| item.problem(error))
            }
        }
    }

    fn in_sandbox(&self, path: FilePath) -> rowmill_sdk::Result<FilePath> {
        match (&self.info.sandbox, self.path_reach) {
            (Some(sandbox), Reach::Reads) => sandbox.for_reading(path),
            (Some(sandbox), Reach::Writes) => sandbox.for_changing(path),
            _ => Ok(path),
        }
    }
}

/// On Windows, turns `\\?\C:\in`, and `/C:/in` as Java writes it, into the usual spelling.
fn respell_drive(path: &mut Template) {
    let is_after_slash = cfg!(windows) && matches!(path.to_text().as_bytes(), [b'/', _, b':', ..]);
    let Some(Part::Text(start)) = path.parts.first_mut() else { return };
    if let Some(usual) = rowmill_sdk::without_verbatim_prefix(start) {
        *start = usual;
    } else if is_after_slash && start.starts_with('/') {
        start.remove(0);
    }
}

/// Refuses a value that would name another place, unless it is that of one of `path_variables`.
fn check_values(path: &Template, path_variables: &[Value]) -> rowmill_sdk::Result<()> {
    let parts = path.parts.iter().map(|part| match part {
        Part::Value(value) if path_variables.contains(value) => Part::Raw(value.clone()),
        other => other.clone(),
    });
    Template { parts: parts.collect(), folder: PathBuf::new() }.to_path().map(drop)
}

/// Whether an empty value stands in a name that has a wildcard, which then matches more than was meant.
fn is_widened(path: &Template) -> bool {
    let marked =
        path.render(|_, value| if value.is_empty() { "\0".into() } else { value.replace(WILDCARDS, "_") });
    marked.split(std::path::is_separator).any(|name| name.contains('\0') && name.contains(WILDCARDS))
}

/// The path as a glob, in which only the author's own wildcards are live.
fn glob(path: &Template) -> Option<String> {
    let literal = |text: &str| -> String {
        let escape = |letter| if WILDCARDS.contains(&letter) { format!("[{letter}]") } else { letter.into() };
        text.chars().map(escape).collect()
    };
    let has_wildcard = |part: &Part| match part {
        Part::Text(text) => text.contains(WILDCARDS),
        Part::Raw(value) => value.to_string().contains(WILDCARDS),
        _ => false,
    };
    path.parts.iter().any(has_wildcard).then(|| {
        let folder = PathBuf::from(literal(&path.folder.to_string_lossy()));
        folder.join(path.render(|_, value| literal(&value))).to_string_lossy().into_owned()
    })
}

fn json(value: impl Serialize) -> Option<Json> {
    serde_json::to_value(value).ok()
}
