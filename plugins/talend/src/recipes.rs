//! What packs and files say of the components that the importer doesn't know.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use rowmill_sdk::{Context, RealPath, Result, bail, tracing::warn};
use rowmill_sdk_host::{job_pack::JobPack, manage};
use serde::Deserialize;
use serde_json::Value;

use crate::{components, project::Link, translate::relative};

/// The file in which a pack keeps its recipes.
const PACK_FILE: &str = "talend.toml";

/// How one type of Talend component becomes a Rowmill one.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// Rowmill's type. Once it is read, the path of a file starts at the folder of the import.
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub settings: IndexMap<String, Setting>,
    /// The port for each of Talend's connectors that has none of its own name.
    #[serde(default)]
    pub ports: HashMap<String, String>,
    /// The settings that take its second and later inputs.
    #[serde(default)]
    pub lookups: Vec<String>,
    /// The parameters that make no difference.
    #[serde(default)]
    pub ignore: Vec<String>,
    /// Whether Rowmill's component can start a loop.
    #[serde(default)]
    pub iterates: bool,
    /// Or else the port that gives a row for each item of the loop, with the item's variables as its columns.
    pub items: Option<String>,
}

/// Where one of Rowmill's settings gets its value.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    /// A parameter, a cell of a table, or for a schema a connector.
    pub from: Option<String>,
    #[serde(default, rename = "as")]
    pub reading: Reading,
    /// A constant, or with `from` what stands for a blank.
    pub value: Option<Value>,
    /// Rowmill's value for each of Talend's keywords.
    #[serde(default)]
    pub choices: HashMap<String, Value>,
    /// For a table, the keys that each of its rows gives.
    #[serde(default)]
    pub cells: IndexMap<String, Setting>,
}

/// What a parameter's stored text is taken for.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reading {
    #[default]
    Text,
    Word,
    Flag,
    Number,
    Path,
    Password,
    Expression,
    Code,
    Schema,
}

impl Recipe {
    pub fn port(&self, link: &Link) -> String {
        self.ports.get(&link.connector).cloned().unwrap_or_else(|| usual_port(&link.connector))
    }
}

/// The name of the component that loops over the [`Recipe::items`] of `node`.
pub fn item_loop(node: &str) -> String {
    format!("{node}_items")
}

pub fn usual_port(connector: &str) -> String {
    if matches!(connector, "FLOW" | "MAIN" | "") { "main".into() } else { connector.to_lowercase() }
}

impl Setting {
    fn check(&self, is_cell: bool) -> Result<()> {
        let is_schema = self.reading == Reading::Schema;
        if self.from.is_none() && self.value.is_none() && !is_schema {
            bail!("it needs `from` or `value`");
        }
        if is_cell && (is_schema || !self.cells.is_empty()) {
            bail!("a cell can't be a schema or a table");
        }
        self.cells.iter().try_for_each(|(key, cell)| cell.check(true).context(|| format!("`{key}`")))
    }
}

/// By the name of Talend's component.
pub type Recipes = HashMap<String, Recipe>;

/// The recipes of the packs, and over them those of `files`, for an import into `out`.
pub fn read(files: &[PathBuf], out: &Path) -> Result<Recipes> {
    let mut recipes = Recipes::new();
    let mut packs = manage::packs()?;
    // Of each pack, the version that a job would get is listed first.
    let mut seen = HashSet::new();
    packs.retain(|pack| seen.insert(pack.name.clone()) && JobPack::is_at(&pack.path));
    for pack in packs {
        let taught = of_pack(&pack.path, out).unwrap_or_else(|error| {
            warn!("the importer learns nothing from the pack `{}`: {error}", pack.name);
            Recipes::new()
        });
        for (kind, recipe) in taught {
            if recipes.contains_key(&kind) {
                warn!("two packs say what `{kind}` becomes, and `{}` is passed over", pack.name);
            }
            recipes.entry(kind).or_insert(recipe);
        }
    }
    for file in files {
        recipes.extend(of_file(file, out)?);
    }
    Ok(recipes)
}

fn of_pack(path: &Path, out: &Path) -> Result<Recipes> {
    let pack = JobPack::read(path)?;
    if !pack.files.contains_key(PACK_FILE) {
        return Ok(Recipes::new());
    }
    pack.check_files(path)?;
    let recipes = of_file(&JobPack::beside(path, PACK_FILE), out)?;
    match recipes.values().find(|recipe| is_file(&recipe.kind)) {
        Some(_) => bail!("its {PACK_FILE} must give each `type` by name, and not as a file"),
        None => Ok(recipes),
    }
}

fn of_file(file: &Path, out: &Path) -> Result<Recipes> {
    let read = || -> Result<Recipes> {
        let mut recipes: Recipes = toml::from_str(fs::read_to_string(file)?.trim_start_matches('\u{feff}'))?;
        for (kind, recipe) in &mut recipes {
            for (key, setting) in &recipe.settings {
                setting.check(false).context(|| format!("the setting `{key}` of `{kind}`"))?;
            }
            if is_file(&recipe.kind) {
                let path = file.with_file_name("").join(&recipe.kind);
                let real_path = path.real_path().context(|| format!("can't find {}", path.display()))?;
                fs::create_dir_all(out).context(|| format!("can't make {}", out.display()))?;
                recipe.kind = relative(&out.real_path()?, &real_path);
            }
        }
        for (kind, _) in recipes.extract_if(|kind, _| components::find(kind).is_some()) {
            warn!("the importer knows `{kind}`, so what {} says of it is passed over", file.display());
        }
        Ok(recipes)
    };
    read().context(|| file.display())
}

/// Whether a `type` names a component's file.
pub fn is_file(kind: &str) -> bool {
    kind.to_ascii_lowercase().ends_with(".toml")
}
