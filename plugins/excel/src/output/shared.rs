//! One workbook, which several components may write sheets of.

use std::{
    collections::HashSet,
    fs::File,
    path::PathBuf,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use rowmill_sdk::{
    Lifetime, Transaction, TransactionRef,
    files::{Assembly, Destination, OutputFile},
    prelude::*,
};

use super::{Format, NewSheet, legacy::LegacyBook, package::Package};

/// The workbooks that the run has written, whichever components did.
type Written = Mutex<HashSet<PathBuf>>;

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
        let is_unwanted = is_last && !sheets.iter().any(|sheet| sheet.is_wanted());
        self.file.get().filter(|_| is_unwanted).map_or(Ok(()), OutputFile::discard)
    }
}

struct Workbook {
    path: PathBuf,
    append: Option<bool>,
    format: Format,
    sheets: Arc<Sheets>,
    written: Arc<Written>,
    is_first_of_run: Mutex<bool>,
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
        return Ok(shared);
    }
    let written = run.shared(Lifetime::RootJob, "the workbooks written")?;
    let book = Arc::new(Workbook {
        path,
        append: plan.append,
        format: plan.format,
        sheets: sheets.clone(),
        written,
        is_first_of_run: false.into(),
    });
    run.enlist(Lifetime::Subjob, TransactionRef::sharing(book.clone()))?;
    let file = destination.clone().assembled(move |parts| book.assemble(parts)).open(run)?;
    shared.file.get_or_init(|| file);
    Ok(shared)
}

impl Workbook {
    fn assemble(&self, parts: Assembly) -> Result<File> {
        let is_first = self.written.lock()?.insert(self.path.clone());
        *self.is_first_of_run.lock()? = is_first;
        let old = parts.old.as_ref().filter(|_| self.append.unwrap_or(!is_first));
        let sheets = self.sheets.lock()?;
        let mut wanted = sheets.iter().filter(|sheet| sheet.is_wanted()).cloned();
        if self.format == Format::Xls {
            let mut book = LegacyBook::open(old, &parts.path)?;
            wanted.try_for_each(|sheet| book.add(sheet))?;
            return book.write(parts.scratch()?);
        }
        let mut package = Package::open(old, &parts.path)?;
        wanted.try_for_each(|sheet| package.add(sheet))?;
        package.write(parts.scratch()?)
    }
}

impl Transaction for Workbook {
    fn prepare(&self) -> Result<()> {
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        Ok(())
    }

    /// The file is still an earlier run's, which the next attempt must not add to.
    fn abort(&self) -> Result<()> {
        if *self.is_first_of_run.lock()? {
            self.written.lock()?.remove(&self.path);
        }
        Ok(())
    }
}
