//! `rowmill components`. The kernel gathers what the packs say of themselves, and a pack lays it out.

use rowmill::{
    job::Common,
    packs::Packs,
    problem::Problem,
    settings,
    workbench::{self, describe, offerings},
};
use rowmill_sdk::Result;
use rowmill_sdk_host::workbench::Offering;

use super::Cli;

#[derive(clap::Args)]
pub struct Arguments {
    /// The component or function to show, or a component's TOML file, as a page of Markdown
    #[arg(value_name = "TYPE")]
    component: Option<String>,
    /// List them as Markdown, with a link to each one's page
    #[arg(long, conflicts_with = "component")]
    index: bool,
    /// Print the JSON Schema of a job, with which an editor completes and checks it
    #[arg(long, conflicts_with_all = ["component", "index"])]
    json_schema: bool,
    /// Print what TYPE takes and does as JSON, with the JSON Schema of its settings
    #[arg(long, requires = "component")]
    json: bool,
}

impl Cli {
    pub fn components(&self, arguments: &Arguments) -> u8 {
        match text(arguments, &self.packs) {
            Ok(text) => self.status(self.console.print(text.as_bytes()).map(|()| 0)),
            Err(error) => self.invalid(&error.into_each().into_iter().map(Problem::from).collect::<Vec<_>>()),
        }
    }
}

fn text(arguments: &Arguments, packs: &Packs) -> Result<String> {
    let presenter = workbench::presenter(packs, "components")?;
    let common = Common::schema().clone();
    match &arguments.component {
        Some(name) if arguments.json => Ok(serde_json::to_string_pretty(&describe(packs, name)?.1)? + "\n"),
        Some(name) => presenter.reference_page(one_offering(packs, name)?, common),
        None if arguments.json_schema => {
            let named = offerings(packs).into_iter().flat_map(|Offering { pack, components, .. }| {
                components.into_iter().map(move |(name, descriptor)| (format!("{pack}:{name}"), descriptor))
            });
            presenter.job_schema(named.collect(), common, settings::COLUMN.clone())
        }
        None => presenter.reference_list(offerings(packs), arguments.index),
    }
}

/// The component, or else the function, that a job would mean by `name`.
fn one_offering(packs: &Packs, name: &str) -> Result<Offering> {
    let mut offering = Offering::default();
    match describe(packs, name) {
        Ok(component) => {
            offering.pack = packs.offering_component(name).unwrap_or_default().into();
            offering.components.push(component);
        }
        Err(error) => offering.functions.push(packs.function(name, &Default::default())?.ok_or(error)?),
    }
    Ok(offering)
}
