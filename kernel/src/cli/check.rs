//! `rowmill check`.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{ContextArguments, invalid};
use crate::{
    console::Style,
    packs::Packs,
    plan::check,
    problem::Checked,
    run::{self, Options, Session},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The jobs' TOML files
    #[arg(required = true)]
    jobs: Vec<PathBuf>,
    /// Open files and connections to learn the columns of readers that have no schema
    #[arg(long)]
    connect: bool,
    #[command(flatten)]
    context: ContextArguments,
    #[command(flatten)]
    pub style: Style,
}

pub fn main(arguments: &Arguments, packs: &Arc<Packs>) -> u8 {
    let check = |path: &Path| -> Checked<_> {
        let session = Session::new(
            packs.clone(),
            Options { checks_with_data: arguments.connect, ..Options::default() },
        );
        check::job(&run::open(&session, session.read(path)?, &arguments.context.given()?, None)?)
    };
    let statuses = arguments.jobs.iter().map(|path| match check(path) {
        Ok(_) => {
            tracing::info!("{} has no mistakes", path.display());
            0
        }
        Err(mistakes) => invalid(&mistakes),
    });
    statuses.max().unwrap_or(0)
}
