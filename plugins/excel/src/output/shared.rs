//! One workbook, which several components may write sheets of.

use std::{
    collections::HashSet,
    fs::File,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use rowmill_sdk::{
    Lifetime, Transaction, TransactionRef,
    files::{Assembly, Destination},
    prelude::*,
};

use super::{NewSheet, package::Package};

/// The workbooks that the run has written, whichever components did.
type Written = Mutex<HashSet<PathBuf>>;

/// The sheets that a subjob writes to one workbook.
type Sheets = Mutex<Vec<Arc<NewSheet>>>;

struct Workbook {
    path: PathBuf,
    append: Option<bool>,
    sheets: Arc<Sheets>,
    written: Arc<Written>,
    is_first_of_run: Mutex<bool>,
}

/// Adds `sheet` to the subjob's workbook, which the first of its sheets opens.
pub fn join(sheet: Arc<NewSheet>, destination: &Destination, run: &Run) -> Result<()> {
    let (path, plan) = (destination.real_path()?, sheet.plan.clone());
    let sheets = run.shared::<Sheets>(Lifetime::Subjob, &format!("the sheets of {}", path.display()))?;
    let mut others = sheets.lock()?;
    if others.iter().any(|other| other.plan.name.to_lowercase() == plan.name.to_lowercase()) {
        return Err(
            error!("another component of the subjob writes the sheet `{}` too", plan.name).at(["sheet"])
        );
    }
    if others.iter().any(|other| other.plan.append != plan.append) {
        return Err(error!("the components of a subjob that write one workbook must agree on `append`")
            .at(["append"]));
    }
    others.push(sheet);
    if others.len() > 1 {
        return Ok(());
    }
    let written = run.shared(Lifetime::RootJob, "the workbooks written")?;
    let book = Arc::new(Workbook {
        path,
        append: plan.append,
        sheets: sheets.clone(),
        written,
        is_first_of_run: false.into(),
    });
    run.enlist(Lifetime::Subjob, TransactionRef::sharing(book.clone()))?;
    destination.clone().assembled(move |parts| book.assemble(parts)).open(run).map(drop)
}

impl Workbook {
    fn assemble(&self, parts: Assembly) -> Result<File> {
        let is_first = self.written.lock()?.insert(self.path.clone());
        *self.is_first_of_run.lock()? = is_first;
        let old = parts.old.as_ref().filter(|_| self.append.unwrap_or(!is_first));
        let mut package = Package::open(old, &parts.path)?;
        self.sheets.lock()?.iter().try_for_each(|sheet| package.add(sheet.clone()))?;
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
