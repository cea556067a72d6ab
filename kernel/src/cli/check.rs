//! `rowmill check`.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use rowmill::{
    job::JobFile,
    plan::Probed,
    problem::{Checked, Problem},
    run::{self, Drive, Frame, Options},
};
use rowmill_sdk::{Context, RealPath, Result, error};

use super::{Cli, ContextArguments, LogArguments};

#[derive(clap::Args)]
pub struct Arguments {
    /// The jobs' TOML files, or folders of them
    #[arg(required = true)]
    jobs: Vec<PathBuf>,
    /// Also test each file, login, table and column type, and change nothing
    #[arg(long)]
    connect: bool,
    #[command(flatten)]
    context: ContextArguments,
    #[command(flatten)]
    pub(super) log: LogArguments,
}

impl Cli {
    pub fn check(&self, arguments: &Arguments) -> u8 {
        let mut jobs = Vec::new();
        let mut status = 0;
        for path in &arguments.jobs {
            match jobs_at(path) {
                Ok(found) => jobs.extend(found),
                Err(error) => status = self.invalid(&[error.into()]),
            }
        }
        let has_folder = arguments.jobs.iter().any(|path| path.is_dir());
        // A child job gets its paths and connections from its parent, so on its own it would fail for no fault.
        let probed_by_parents: HashSet<_> = match has_folder && arguments.connect {
            true => jobs.iter().flat_map(|job| self.children(job, arguments).unwrap_or_default()).collect(),
            false => HashSet::new(),
        };
        let mut invalid = Vec::new();
        for job in &jobs {
            let is_child = job.real_path().is_ok_and(|real| probed_by_parents.contains(&real));
            if let Err(mistakes) = self.check_job(job, arguments, arguments.connect && !is_child) {
                status = self.invalid(&mistakes);
                invalid.push(job.display().to_string());
            }
        }
        if has_folder {
            invalid.iter().for_each(|job| tracing::info!("{job} has mistakes"));
            tracing::info!("{} of {} jobs have no mistakes", jobs.len() - invalid.len(), jobs.len());
        }
        status
    }

    fn open(&self, path: &Path, arguments: &Arguments) -> Checked<Frame> {
        let session =
            self.session(Options { drive: Drive::Check { opens_data: false }, ..Options::default() });
        run::open(&session, session.read(path)?, &arguments.context.given()?, None)
    }

    /// The real paths of the jobs that a valid job runs.
    fn children(&self, path: &Path, arguments: &Arguments) -> Checked<Vec<PathBuf>> {
        let frame = self.open(path, arguments)?;
        frame.planner().check()?;
        let checked = frame.session().checked_jobs();
        let children = checked.iter().filter(|job| job.file.path != path);
        Ok(children.filter_map(|job| job.file.path.real_path().ok()).collect())
    }

    fn check_job(&self, path: &Path, arguments: &Arguments, connects: bool) -> Checked<()> {
        let frame = self.open(path, arguments)?;
        let job = path.display();
        if !connects {
            frame.planner().check()?;
            tracing::info!("{job} has no mistakes");
            return Ok(());
        }
        let Probed { passed, mistakes, untested, warnings, .. } = run::probe(&frame)?;
        warnings.iter().for_each(|warning| tracing::warn!("{job}: {warning}"));
        untested.iter().for_each(|test| tracing::warn!("{job}: not tested: {test}"));
        if !mistakes.is_empty() {
            return Err(Problem::in_file_order(mistakes));
        }
        tracing::info!("{job} has no mistakes: {passed} tested, {} not tested", untested.len());
        Ok(())
    }
}

/// The file at `path`, or the jobs under that folder.
fn jobs_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut jobs = Vec::new();
    find_jobs(path, &mut jobs)?;
    match jobs.is_empty() {
        true => {
            Err(error!("{} holds no job", path.display()).help("a job is a `.toml` file with `[components]`"))
        }
        false => Ok(jobs),
    }
}

fn find_jobs(folder: &Path, jobs: &mut Vec<PathBuf>) -> Result<()> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.context(|| format!("can't read {}", folder.display()))?;
    entries.retain(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            find_jobs(&path, jobs)?;
        } else if path.extension().is_some_and(|extension| extension == "toml") && JobFile::may_be_at(&path) {
            jobs.push(path.strip_prefix(".").unwrap_or(&path).into());
        }
    }
    Ok(())
}
