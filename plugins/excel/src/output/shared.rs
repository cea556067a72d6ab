//! One workbook, which several components may write sheets of.

use std::{
    collections::VecDeque,
    fs::File,
    path::PathBuf,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use rowmill_sdk::{Lifetime, prelude::*};
use rowmill_sdk_files::{Assembly, Destination, OutputFile, undo_rows_on_abort};

use super::{Format, NewSheet, growing::Written, legacy::LegacyBook, package::Package, rewrites::Rewrites};

/// The workbooks that the run has written last, the latest at the end.
type Recent = Mutex<VecDeque<(PathBuf, Written)>>;

/// A loop that writes a workbook for each item must not keep something of them all.
const REMEMBERED: usize = 256;

/// The sheets that a subjob writes to one workbook.
type Sheets = Mutex<Vec<Arc<NewSheet>>>;

/// What the components that write one workbook have in common.
#[derive(Default)]
pub struct Shared {
    sheets: Arc<Sheets>,
    file: OnceLock<OutputFile>,
    ended: AtomicUsize,
}

impl Shared {
    /// Notes that a sheet has all its rows. If none of the sheets is wanted, neither is the file.
    pub fn end_sheet(&self) -> Result<()> {
        let sheets = self.sheets.lock()?;
        let is_last = self.ended.fetch_add(1, Relaxed) + 1 == sheets.len();
        let Some(file) = self.file.get().filter(|_| is_last) else { return Ok(()) };
        if sheets.iter().all(|sheet| sheet.count.load(Relaxed) == 0) {
            file.note_no_rows();
        }
        if sheets.iter().any(|sheet| sheet.is_wanted()) { Ok(()) } else { file.discard() }
    }
}

struct Workbook {
    format: Format,
    sheets: Arc<Sheets>,
    recent: Arc<Recent>,
    rewrites: Arc<Rewrites>,
}

/// Adds `sheet` to the subjob's workbook, which the first of its sheets opens.
pub fn join(sheet: Arc<NewSheet>, destination: &Destination, run: &Run) -> Result<Arc<Shared>> {
    let (path, plan) = (destination.real_path()?, sheet.plan.clone());
    let shared = run.shared::<Shared>(Lifetime::Subjob, &format!("the sheets of {}", path.display()))?;
    let sheets = shared.sheets.clone();
    let mut others = sheets.lock()?;
    if others.iter().any(|other| other.plan.name.to_lowercase() == plan.name.to_lowercase()) {
        return Err(
            error!("another component of the subjob writes the sheet `{}` too", plan.name).at(["sheet"])
        );
    }
    if others.iter().any(|other| (other.plan.append, other.plan.format) != (plan.append, plan.format)) {
        return Err(error!(
            "the components of a subjob that write one workbook must agree on `append` and `format`"
        )
        .at(["append"]));
    }
    others.push(sheet);
    if others.len() > 1 {
        return undo_rows_on_abort(run).map(|()| shared);
    }
    let recent = run.shared(Lifetime::RootJob, "the recent workbooks")?;
    let rewrites = run.shared(Lifetime::RootJob, "the rewritten workbooks")?;
    let book = Workbook { format: plan.format, sheets: sheets.clone(), recent, rewrites };
    let file = destination.clone().assembled(move |parts| book.assemble(parts)).open(run)?;
    shared.file.get_or_init(|| file);
    Ok(shared)
}

impl Workbook {
    fn assemble(&self, parts: Assembly) -> Result<File> {
        let old = parts.old.as_ref();
        let sheets = self.sheets.lock()?;
        let mut wanted = sheets.iter().filter(|sheet| sheet.is_wanted()).cloned();
        let count_rewrite =
            || old.map_or(Ok(()), |old| self.rewrites.count(&parts.path, old.metadata()?.len()));
        if self.format == Format::Xls {
            count_rewrite()?;
            let mut book = LegacyBook::open(old, &parts.path)?;
            wanted.try_for_each(|sheet| book.add(sheet))?;
            return book.write(parts.scratch()?);
        }
        let wanted: Vec<_> = wanted.collect();
        let known = self.recall(&parts)?;
        if let Some(known) = known.as_ref().filter(|_| parts.was_read) {
            wanted.iter().try_for_each(|sheet| known.check_not_written_back(&sheet.plan))?;
        }
        let growth = known.as_ref().map(|known| known.growth(&wanted)).transpose()?.flatten();
        let (file, written) = match (growth, known) {
            (Some(growth), Some(known)) => known.grow(growth, &parts)?,
            (_, known) => {
                count_rewrite()?;
                let mut package = Package::open(old, &parts.path)?;
                wanted.into_iter().try_for_each(|sheet| package.add(sheet))?;
                package.write(parts.scratch()?, known)?
            }
        };
        let mut recent = self.recent.lock()?;
        if recent.len() == REMEMBERED {
            recent.pop_front();
        }
        recent.push_back((parts.path, written));
        Ok(file)
    }

    /// What is known of the old workbook. It may have been changed since, or its commit may have failed.
    fn recall(&self, parts: &Assembly) -> Result<Option<Written>> {
        let mut recent = self.recent.lock()?;
        let position = recent.iter().rposition(|(path, _)| *path == parts.path);
        match (position.and_then(|position| recent.remove(position)), &parts.old) {
            (Some((_, written)), Some(old)) if written.directory.is_of(old)? => Ok(Some(written)),
            _ => Ok(None),
        }
    }
}
