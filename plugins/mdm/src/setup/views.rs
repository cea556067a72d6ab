//! Files of views: Rowmill's TOML, and what Talend's Studio saves.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use rowmill_sdk::{Context, Result, bail};
use serde::Deserialize;

use super::{read_text, read_toml};
use crate::{
    filter::{Condition, Function, Order, Predicate},
    soap::messages,
    view::View,
    xml::{Element, local},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(default)]
    description: String,
    viewable: Vec<String>,
    searchable: Option<Vec<String>>,
    #[serde(default)]
    joins: Vec<Join>,
    #[serde(default)]
    conditions: Vec<WrittenCondition>,
    order: Option<Order>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Join {
    from: String,
    to: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenCondition {
    xpath: String,
    function: Function,
    value: Option<toml::Value>,
    #[serde(default)]
    predicate: Predicate,
}

/// The views in a file, or in the `.item` files under a folder.
pub fn read(path: &Path) -> Result<Vec<View>> {
    let views = if path.is_dir() {
        in_folder(path, 0)?
    } else if read_text(path)?.trim_start().starts_with('<') {
        from_studio(path)?
    } else {
        let written: BTreeMap<String, Written> = read_toml(path)?;
        written.into_iter().map(|(name, view)| view.named(name)).collect::<Result<_>>()?
    };
    if views.is_empty() {
        bail!("{} holds no view", path.display());
    }
    Ok(views)
}

impl Written {
    fn named(self, name: String) -> Result<View> {
        let join = |Join { from, to }| Condition {
            path: from,
            function: Function::JoinsWith,
            value: to,
            predicate: Predicate::None,
        };
        let mut conditions: Vec<_> = self.joins.into_iter().map(join).collect();
        for WrittenCondition { xpath, function, value, predicate } in self.conditions {
            let value = match value {
                Some(toml::Value::String(text)) => text,
                Some(toml::Value::Integer(number)) => number.to_string(),
                Some(toml::Value::Float(number)) => number.to_string(),
                Some(toml::Value::Boolean(truth)) => truth.to_string(),
                Some(toml::Value::Datetime(moment)) => moment.to_string(),
                None if function == Function::EmptyOrNull => String::new(),
                _ => bail!("view `{name}`: the condition on `{xpath}` needs one value"),
            };
            conditions.push(Condition { path: xpath, function, value, predicate });
        }
        let searchable = self.searchable.unwrap_or_else(|| self.viewable.clone());
        Ok(View {
            name,
            description: self.description,
            viewable: self.viewable,
            searchable,
            conditions,
            order: self.order,
        })
    }
}

/// Studio keeps each version of a view as `NAME_1.0.item`, and only the latest counts.
fn in_folder(folder: &Path, depth: usize) -> Result<Vec<View>> {
    const MAX_DEPTH: usize = 16;
    let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.context(|| folder.display())?;
    paths.sort_by_cached_key(|path| {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let (name, version) = stem.rsplit_once('_').unwrap_or((&stem, ""));
        (name.to_owned(), version.split('.').map(|part| part.parse::<u32>().ok()).collect::<Vec<_>>())
    });
    let mut views = Vec::new();
    for path in paths {
        if path.is_dir() && depth < MAX_DEPTH {
            views.extend(in_folder(&path, depth + 1)?);
        } else if path.extension().is_some_and(|extension| extension == "item") {
            views.extend(from_studio(&path)?);
        }
    }
    let latest: BTreeMap<_, _> = views.into_iter().map(|view| (view.name.clone(), view)).collect();
    Ok(latest.into_values().collect())
}

fn from_studio(path: &Path) -> Result<Vec<View>> {
    let root = Element::parse(&read_text(path)?).context(|| path.display())?;
    let saved = [&root].into_iter().chain(&root.children).filter(|element| element.local_name() == "WSViewE");
    saved.map(|view| messages::read_view(&as_message(view)).context(|| path.display())).collect()
}

/// Studio's XMI has the fields of the SOAP message, but holds most single values in attributes.
fn as_message(saved: &Element) -> Element {
    let mut message = Element::new(saved.local_name()).with_all(saved.children.iter().map(as_message));
    message.text = saved.attribute("value").unwrap_or(&saved.text).into();
    saved.attributes.iter().fold(message, |message, (name, value)| message.field(local(name), value))
}
