//! `rowmill components`.

use rowmill_sdk::Result;

use super::{invalid, reference, status};
use crate::{console, job::Common, packs::Packs, settings, workbench};

#[derive(clap::Args)]
pub struct Arguments {
    /// The component or function to show, as a page of Markdown
    #[arg(value_name = "TYPE")]
    component: Option<String>,
    /// List them as Markdown, with a link to each one's page
    #[arg(long, conflicts_with = "component")]
    index: bool,
    /// Print the JSON Schema of a job, with which an editor completes and checks it
    #[arg(long, conflicts_with_all = ["component", "index"])]
    json_schema: bool,
}

pub fn main(arguments: &Arguments, packs: &Packs) -> u8 {
    let text = match &arguments.component {
        Some(name) => page(packs, name),
        None if arguments.json_schema => job_schema(packs),
        None => Ok(list(packs, arguments.index)),
    };
    match text {
        Ok(text) => status(console::print(text.as_bytes()).map(|()| 0)),
        Err(error) => invalid(&[error.into()]),
    }
}

fn page(packs: &Packs, name: &str) -> Result<String> {
    packs.component(name).map(|kind| reference::page(&kind)).or_else(|error| {
        let function = packs.function(name)?.ok_or(error)?;
        Ok(format!("# {}\n\n`{}`\n\n{}\n", function.name, function.signature(), function.about))
    })
}

fn job_schema(packs: &Packs) -> Result<String> {
    let names = packs.iter().flat_map(|pack| {
        pack.manifest.components.iter().map(|name| format!("{}:{name}", pack.manifest.name))
    });
    let kinds = names.filter_map(|name| {
        let kind = packs.component(&name).inspect_err(|error| tracing::warn!("{error}")).ok()?;
        Some((name, kind.descriptor.clone()))
    });
    let presenter = workbench::presenter(packs, "--json-schema")?;
    presenter.job_schema(kinds.collect(), Common::schema().clone(), settings::COLUMN.clone())
}

fn list(packs: &Packs, as_index: bool) -> String {
    let mut text = String::from(if as_index {
        "# Components\n\n`rowmill components TYPE` prints each page.\n"
    } else {
        ""
    });
    for manifest in packs.iter().map(|pack| &pack.manifest) {
        if manifest.components.is_empty() && manifest.functions.is_empty() {
            continue;
        }
        let kinds =
            manifest.components.iter().map(|name| packs.component(&format!("{}:{name}", manifest.name)));
        let Ok(kinds) = kinds.collect::<Result<Vec<_>>>().inspect_err(|error| tracing::warn!("{error}"))
        else {
            continue;
        };
        let width = kinds.iter().map(|kind| kind.name.len()).max().unwrap_or(0);
        text += &match as_index {
            true => format!("\n## The {} pack\n\n| Component | Purpose |\n|---|---|\n", manifest.name),
            false => format!("{} {}\n", manifest.name, manifest.version),
        };
        for kind in kinds {
            let (name, purpose) = (&kind.name, reference::purpose(&kind));
            text += &match as_index {
                true => format!("| [{name}]({name}.md) | {purpose} |\n"),
                false => format!("  {name:width$}  {purpose}\n"),
            };
        }
        for name in manifest.functions.iter().filter(|_| !as_index) {
            if let Ok(Some(function)) = packs.function(&format!("{}:{name}", manifest.name)) {
                text += &format!(
                    "  {}  {}\n",
                    function.signature(),
                    function.about.lines().next().unwrap_or_default()
                );
            }
        }
    }
    text
}
