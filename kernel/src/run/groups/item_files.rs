//! A source that reads the files of many items, by starting the loop's reader for one after another.

use std::sync::{Arc, Mutex};

use rowmill_sdk::{
    Column, FilePath, Handle, Position, Result, Run, Type, Value, error,
    protocol::{CallRef, Cut, Emitted, Planned, Splits, SplitsRef, Starter, StarterRef, StepRef},
    spread::Role,
};

use super::source::SourceStep;
use crate::{plan::Blueprint, run::host::ComponentHost, threads::lock};

/// A blueprint that stands in for `reader`, and reads `files`. If it `numbers_rows`, each row's serial number is
/// that of its file.
pub fn reading(reader: &Blueprint, files: Vec<FilePath>, numbers_rows: bool) -> Result<Arc<Blueprint>> {
    let work = reader.planned.work.clone().ok_or_else(|| error!("it could not be planned"))?;
    let work = Some(StarterRef::new(PlannedFiles { work, files, numbers_rows }));
    let planned = Planned { ports: reader.planned.ports.clone(), work, ..Planned::default() };
    Ok(Arc::new(Blueprint::single_use(reader.id, planned, reader.common.clone())))
}

#[derive(Clone)]
struct PlannedFiles {
    work: StarterRef,
    files: Vec<FilePath>,
    numbers_rows: bool,
}

impl Starter for PlannedFiles {
    fn start(&self, run: Run) -> Result<StepRef> {
        let host = run.0.open::<ComponentHost>().ok_or_else(|| error!("only the kernel can start it"))?;
        let files = ItemFiles { planned: self.clone(), host, cursor: Mutex::default() };
        Ok(StepRef::new(SourceStep(SplitsRef::new(files))))
    }
}

struct ItemFiles {
    planned: PlannedFiles,
    host: Arc<ComponentHost>,
    cursor: Mutex<Cursor>,
}

#[derive(Default)]
struct Cursor {
    /// The number of the next file.
    next: usize,
    open: Option<Arc<OpenFile>>,
}

/// One run of the reader. It ends when its last split has been read.
struct OpenFile {
    number: usize,
    splits: SplitsRef,
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        // It has only read, so nothing is lost if it can't close.
        let _ = self.splits.close();
    }
}

impl Splits for ItemFiles {
    fn cut(&self) -> Result<Option<Cut>> {
        let cursor = &mut *lock(&self.cursor);
        loop {
            if let Some(open) = &cursor.open
                && let Some(Cut { split, .. }) = open.splits.cut()?
            {
                return Ok(Some(Cut { split: Handle::new((open.clone(), split)), progress: None }));
            }
            cursor.open = None;
            let number = cursor.next;
            let Some(file) = self.planned.files.get(number) else { return Ok(None) };
            cursor.next += 1;
            *lock(&self.host.role) = Role::ItemFile(file.clone());
            let splits = self.planned.work.start(Run::sharing(self.host.clone()))?.finish()?;
            cursor.open = splits.map(|splits| Arc::new(OpenFile { number, splits }));
        }
    }

    fn read(&self, split: Handle, position: Position, call: CallRef) -> Result<Emitted> {
        let split =
            split.open::<(Arc<OpenFile>, Handle)>().ok_or_else(|| error!("it has cut no such split"))?;
        let (file, split) = &*split;
        let mut emitted = file.splits.read(split.clone(), position, call)?;
        for (_, rows) in emitted.batches.iter_mut().filter(|_| self.planned.numbers_rows) {
            let serials = Column::repeat(Type::Long, &Value::Long(file.number as i64), rows.len())?;
            *rows = rows.clone().with_serials(Some(serials))?;
        }
        Ok(emitted)
    }

    fn close(&self) -> Result<()> {
        lock(&self.cursor).open = None;
        Ok(())
    }
}
