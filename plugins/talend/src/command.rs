//! The grammar of `rowmill import`, and its steps in order.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use clap::Parser;
use rowmill_sdk::{Context, Error, Result, bail};

use crate::{
    output,
    project::Workspace,
    recipes,
    report::Report,
    translate::{self, Maps},
};

/// Turn a Talend job or project into jobs
#[derive(Parser)]
#[command(name = "import", bin_name = "rowmill import", no_binary_name = true)]
struct Arguments {
    /// An .item file, a project or workspace folder, or an exported zip
    path: PathBuf,
    /// The folder to write the jobs to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    maps: Maps,
    /// A file that says what in-house components become. Installed packs may say so too
    #[arg(long, value_name = "F.toml")]
    recipes: Vec<PathBuf>,
    /// Write a file for each unknown component, to fill in once for all the jobs that use it
    #[arg(long)]
    stubs: bool,
    /// Also write the report as JSON
    #[arg(long, value_name = "F.json")]
    report: Option<PathBuf>,
}

pub fn main(arguments: Vec<String>) -> Result<i32> {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(usage) => return usage.print().map(|()| usage.exit_code()).map_err(Error::from),
    };
    let workspace = Workspace::read(&arguments.path)?;
    if workspace.jobs.is_empty() {
        bail!("{} holds no Talend job", arguments.path.display());
    }
    let recipes = recipes::read(&arguments.recipes, &arguments.out)?;
    let is_supplied = |file: &Path| arguments.out.join(file).exists();
    let translation =
        translate::workspace(&workspace, &arguments.maps, &recipes, arguments.stubs, &is_supplied);
    let kept = output::write(&arguments.out, &translation.files)?;
    let report = Report::new(translation.jobs, &arguments.out, kept, arguments.maps.unused())?;
    if let Some(path) = &arguments.report {
        let json = serde_json::to_string_pretty(&report)? + "\n";
        std::fs::write(path, json).context(|| format!("can't write {}", path.display()))?;
    }
    write!(io::stdout(), "{report}")?;
    Ok(0)
}
