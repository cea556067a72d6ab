//! Mistakes, completions and hovers, for the page and for other editors alike.

mod cursor;
mod expressions;
mod library;
pub mod offsets;
mod settings;

use std::ops::Range;

use cursor::{Cursor, Place};
use rowmill_sdk::{Result, Schema};
use rowmill_sdk_host::workbench::{self, Account, Message, Outline, OutlinedLink, Setup};
use serde::Serialize;
use settings::Setting;

/// A job, with the text that is being edited.
pub struct Source {
    pub setup: Setup,
    pub text: String,
}

/// What may take the place of the word ahead of the cursor.
#[derive(Serialize)]
pub struct Completion {
    pub label: String,
    pub kind: Kind,
    /// A type or a signature.
    pub detail: String,
    pub about: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Property,
    Constant,
    Class,
    Variable,
    Function,
    Namespace,
}

#[derive(Default, Serialize)]
pub struct Hover {
    pub about: String,
    /// That of the expression, if the cursor is in one.
    #[serde(rename = "type")]
    pub kind: Option<String>,
}

impl Completion {
    fn new(kind: Kind, label: impl Into<String>, detail: impl ToString) -> Self {
        Self { label: label.into(), kind, detail: detail.to_string(), about: String::new() }
    }

    fn about(self, about: impl Into<String>) -> Self {
        Self { about: about.into(), ..self }
    }
}

impl Source {
    /// Checks the job, which runs nothing. Of a file that jobs include or use, only the syntax is checked.
    pub fn check(&self) -> Result<Account> {
        let is_part = |root: toml::Table| !root.contains_key("components") || root.contains_key("component");
        if self.text.parse().is_ok_and(is_part) {
            Ok(Account::default())
        } else {
            let text = Some(self.text.clone());
            workbench::open()?.outline(Setup { text, is_brief: true, ..self.setup.clone() })
        }
    }

    fn outline(&self, text: String) -> Result<Account> {
        workbench::open()?.outline(Setup { text: Some(text), ..self.setup.clone() })
    }

    /// The bytes of this text that a mistake is about, unless it is in another file.
    pub fn range_of(&self, mistake: &Message) -> Option<Range<usize>> {
        mistake.range.clone().filter(|_| mistake.file.as_ref() == Some(&self.setup.path))
    }
}

pub fn columns_of<'a>(job: &'a Outline, link: &OutlinedLink) -> Option<&'a Schema> {
    job.components.iter().find(|step| step.name == link.component)?.ports.get(&link.port)?.as_ref()
}

pub fn complete(source: &Source, offset: usize) -> Result<Vec<Completion>> {
    let Some(cursor) = Cursor::at(&source.text, offset) else { return Ok(Vec::new()) };
    let setting = Setting::at(source, &cursor)?;
    Ok(match &cursor.place {
        Place::Key => setting.sibling_keys(),
        Place::Value { before, .. } if setting.is_code() || is_in_braces(before) => {
            expressions::complete(&setting, before)
        }
        Place::Value { before, .. } => setting.values(before),
    })
}

pub fn hover(source: &Source, offset: usize) -> Result<Option<Hover>> {
    let Some(cursor) = Cursor::at(&source.text, offset) else { return Ok(None) };
    let setting = Setting::at(source, &cursor)?;
    let hover = match &cursor.place {
        Place::Value { whole, .. } if setting.format() == Some("expression") => {
            Hover { about: setting.about(), kind: expressions::type_of(source, &setting, whole)? }
        }
        Place::Value { whole, .. } => Hover { about: setting.about_value(whole), kind: None },
        Place::Key => Hover { about: setting.about(), kind: None },
    };
    Ok(Some(hover).filter(|hover| hover.kind.is_some() || !hover.about.is_empty()))
}

fn is_in_braces(before: &str) -> bool {
    before.rfind("{{") > before.rfind("}}")
}
