//! `rowmill check`.

use std::path::{Path, PathBuf};

use rowmill::{
    problem::Checked,
    run::{self, Drive, Options},
};

use super::{Cli, ContextArguments, LogArguments};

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
    pub(super) log: LogArguments,
}

impl Cli {
    pub fn check(&self, arguments: &Arguments) -> u8 {
        let check = |path: &Path| -> Checked<_> {
            let drive = Drive::Check { opens_data: arguments.connect };
            let session = self.session(Options { drive, ..Options::default() });
            run::open(&session, session.read(path)?, &arguments.context.given()?, None)?.planner().check()
        };
        let statuses = arguments.jobs.iter().map(|path| match check(path) {
            Ok(_) => {
                tracing::info!("{} has no mistakes", path.display());
                0
            }
            Err(mistakes) => self.invalid(&mistakes),
        });
        statuses.max().unwrap_or(0)
    }
}
