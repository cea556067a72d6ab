//! A file that is split into numbered parts.
//!
//! The parts wait, closed, in a scratch folder, and get their numbers when the subjob prepares. So any
//! count of them needs few open files and one lock, and a failed attempt uses up no number.

mod leftovers;

use std::{
    fs::{self, File},
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Context as _, Result, Run, TransactionRef, error};

use super::{
    Assembly, Destination, OutputFile, Scratch,
    body::{Body, Outlet},
    ledger::LedgerEntry,
    lock::Lock,
    target::{
        beside, check_removable, give_name, if_exists, inherit, nearest_folder, open_old, replace, resolve,
    },
    transaction::{Context, Locked, Steps},
};

/// The parts of a [`Destination`]: `out.csv` becomes `out0.csv`, `out1.csv` and so on. Written again in
/// one run, it goes on with the next number, unless `append` is set. The commit removes the parts that an
/// earlier, longer run has left after these.
pub struct Parts {
    /// The part that is being written.
    pub file: OutputFile,
    set: Arc<Locked<PartSet>>,
    rows_in_each: usize,
    rows_in_file: usize,
}

impl Destination {
    /// Fails, at the setting `split_every`, if it can't be written as [`Parts`].
    pub fn check_splits(&self) -> Result<()> {
        if self.append == Some(true) || self.is_stream() {
            return Err(error!("a stream, or a file that is added to, can't be split").at(["split_every"]));
        }
        Ok(())
    }
}

impl Parts {
    /// Opens the first.
    pub fn open(whole: &Destination, rows_in_each: NonZeroUsize, run: &Run) -> Result<Self> {
        let open = || -> Result<_> {
            whole.check_local()?;
            let context = Context::of(run)?;
            let first = resolve(&numbered(&whole.path, 0))?;
            let set = PartSet::new(whole.clone(), first.clone(), context.clone())?;
            let set = Arc::new(Locked(Mutex::new(set)));
            context.enlist(&first, TransactionRef::sharing(set.clone()))?;
            Ok(set)
        };
        let set = open().map_err(|error| whole.failed(error))?;
        let file = set.apply(PartSet::begin_part)?;
        Ok(Self { file, set, rows_in_each: rows_in_each.into(), rows_in_file: 0 })
    }

    /// Whether the next row starts a new part.
    pub fn is_full(&self) -> bool {
        self.rows_in_file == self.rows_in_each
    }

    /// How many of `wanted` rows go into the file, which is a new one if the last is full.
    pub fn make_room(&mut self, wanted: usize) -> Result<usize> {
        if self.is_full() {
            self.file = self.set.apply(PartSet::begin_part)?;
            self.rows_in_file = 0;
        }
        let count = wanted.min(self.rows_in_each - self.rows_in_file);
        self.rows_in_file += count;
        Ok(count)
    }
}

/// The parts that one run of the subjob writes.
struct PartSet {
    whole: Destination,
    /// The real path of the part with the number 0, whose lock stands for them all.
    first: PathBuf,
    context: Context,
    scratch: Option<Scratch>,
    /// Where each part waits.
    waiting: Vec<PathBuf>,
    last: Option<Arc<Body>>,
    lock: Option<Lock>,
    /// Where each part goes, once the subjob has prepared.
    places: Vec<PathBuf>,
    leftovers: Vec<PathBuf>,
    /// The number after those of this commit, unless it leaves the old parts as they are.
    next_number: Option<usize>,
}

impl PartSet {
    fn new(whole: Destination, first: PathBuf, context: Context) -> Result<Self> {
        if first.exists() {
            let earlier = context.ledger.entry(entry_name(&first))?;
            whole.adds(earlier.as_ref())?;
            whole.check_loses_nothing(earlier.as_ref(), None, &context.run)?;
        }
        Ok(Self {
            scratch: Some(Scratch::new(nearest_folder(&first)?, &context.run)?),
            whole,
            first,
            context,
            waiting: Vec::new(),
            last: None,
            lock: None,
            places: Vec::new(),
            leftovers: Vec::new(),
            next_number: None,
        })
    }

    fn new_path(&self) -> Result<PathBuf> {
        self.scratch.as_ref().map(Scratch::new_path).ok_or_else(|| error!("its subjob has ended"))
    }

    fn begin_part(&mut self) -> Result<OutputFile> {
        self.last.take().map_or(Ok(()), |full| full.end())?;
        let path = self.new_path()?;
        let body = Body::new(&self.whole, Outlet::File(File::create_new(&path)?));
        body.send(&self.whole.framing.opening)?;
        self.waiting.push(path);
        Ok(OutputFile::new(self.last.insert(body).clone()))
    }

    fn has_rows(&self) -> bool {
        !self.last.as_ref().is_some_and(|last| last.has_no_rows())
    }

    /// The number of the first of these parts.
    fn first_number(&self) -> Result<usize> {
        let earlier = self.context.ledger.entry(entry_name(&self.first))?;
        let Some(earlier) = earlier.filter(|_| self.whole.append.is_none()) else { return Ok(0) };
        // The job may have sent the earlier parts on and deleted them, and their names are still used up.
        if self.first.exists() {
            self.whole.adds(Some(&earlier))?;
        }
        Ok(earlier.next_part)
    }

    /// Fails unless the part may take the place of the file at `place`.
    fn check_replaces(&self, place: &Path) -> Result<()> {
        match self.context.ledger.entry_of(place)? {
            Some(LedgerEntry { component, .. }) if self.whole.append.is_none() => {
                Err(error!("{component} has written it in this run")
                    .help("write to another file, or set `append = false` to replace it"))
            }
            earlier => {
                self.whole.adds(earlier.as_ref())?;
                self.whole.check_loses_nothing(earlier.as_ref(), None, &self.context.run)
            }
        }
    }

    /// Makes the part at `index` ready to be renamed to the file `named`.
    fn stage(&mut self, index: usize, named: &Path) -> Result<()> {
        let place = resolve(named)?;
        if place != self.first {
            self.context.claim(&place)?;
        }
        let old = open_old(&place)?.map(|old| old.metadata()).transpose()?;
        if old.is_some() {
            self.check_replaces(&place)?;
        }
        let mut file = File::options().read(true).write(true).open(&self.waiting[index])?;
        // A link may lead to another drive, which no rename reaches.
        let is_elsewhere = place.parent() != self.first.parent();
        if self.whole.assemble.is_some() || is_elsewhere {
            self.context.syncs.create_folders(&place)?;
            if let Some(assemble) = &self.whole.assemble {
                file = assemble(Assembly::new(
                    &place,
                    None,
                    &file,
                    nearest_folder(&place)?,
                    &self.context.run,
                )?)?;
            }
            let path = if is_elsewhere { beside(&place, "part") } else { self.new_path()? };
            if_exists(fs::remove_file(&path))?;
            file = give_name(&file, &path, None)?;
            fs::remove_file(std::mem::replace(&mut self.waiting[index], path))?;
        }
        leftovers::mark(&file, named, &self.whole.path)?;
        inherit(&file, old.as_ref())?;
        match old.is_some() && self.context.syncs.affords_sync(file.metadata()?.len()) {
            true => file.sync_all()?,
            false => self.context.syncs.sync_later(&place)?,
        }
        self.places.push(place);
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        self.scratch = None;
        self.lock.take().map_or(Ok(()), Lock::release)
    }
}

impl Steps for PartSet {
    fn destination(&self) -> &Destination {
        &self.whole
    }

    fn prepare(&mut self) -> Result<()> {
        self.last.iter().try_for_each(|last| last.end())?;
        if self.last.as_ref().is_some_and(|last| last.is_discarded()) {
            self.waiting.pop();
        }
        if self.waiting.is_empty() && Some(nearest_folder(&self.first)?) != self.first.parent() {
            return Ok(());
        }
        self.context.syncs.create_folders(&self.first)?;
        self.lock = Some(Lock::take(&self.first, &self.context)?);
        if !self.has_rows() && self.whole.leaves_old(&self.first, &self.context)? {
            return Ok(());
        }
        let start = self.first_number()?;
        for index in 0..self.waiting.len() {
            self.context.run.check_stopped()?;
            let named = numbered(&self.whole.path, start + index);
            self.stage(index, &named).context(|| named.display())?;
        }
        let mut next_number = start + self.waiting.len();
        self.next_number = Some(next_number);
        if next_number == 0 && self.first.exists() {
            // The file that an empty part would have replaced goes, whoever wrote it.
            self.check_replaces(&self.first)?;
            self.leftovers.push(self.first.clone());
            next_number = 1;
        }
        if start == 0 {
            self.leftovers.extend(leftovers::find(&self.whole, next_number, &self.context)?);
        }
        let mut going = self.places.iter().chain(&self.leftovers);
        going.try_for_each(|part| check_removable(part).context(|| part.display()))
    }

    fn commit(&mut self) -> Result<()> {
        let Some(next_part) = self.next_number else { return self.end() };
        let ledger = &self.context.ledger;
        if ledger.entry(entry_name(&self.first))?.is_none() {
            self.whole.note_first_commit(&self.context.run)?;
        }
        if self.has_rows() {
            self.whole.note_lasting(&self.context.run)?;
        }
        for (waiting, place) in self.waiting.iter().zip(&self.places) {
            replace(waiting, place)?;
            ledger.note_file(place, self.whole.entry())?;
        }
        self.leftovers.iter().try_for_each(|leftover| if_exists(fs::remove_file(leftover)).map(drop))?;
        ledger.note(entry_name(&self.first), LedgerEntry { next_part, ..self.whole.entry() })?;
        self.end()
    }

    fn abort(&mut self) -> Result<()> {
        self.waiting.iter().try_for_each(|waiting| if_exists(fs::remove_file(waiting)).map(drop))?;
        self.end()?;
        self.context.run.undo_rows(None)
    }
}

/// What the ledger calls all the parts together.
fn entry_name(first: &Path) -> String {
    format!("the parts from {}", first.display())
}

/// What stands ahead of the number in a part's name, and after it: `out` and `.csv.gz` for `out.csv.gz`.
fn around_number(file: &Path) -> (String, String) {
    let is_packed = file
        .extension()
        .is_some_and(|last| ["gz", "zst", "zip"].iter().any(|packed| last.eq_ignore_ascii_case(packed)));
    let inner = if is_packed { file.with_extension("") } else { file.into() };
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let stem = inner.file_stem().unwrap_or_default().to_string_lossy();
    let extensions = name.strip_prefix(&*stem).unwrap_or_default();
    (stem.into(), extensions.into())
}

/// `out.csv.gz` as `out7.csv.gz`.
fn numbered(file: &Path, number: usize) -> PathBuf {
    let (stem, extensions) = around_number(file);
    file.with_file_name(format!("{stem}{number}{extensions}"))
}
