//! Adding rows to sheets that this run has written, at a cost that doesn't depend on the rows they have.

use std::{
    collections::HashMap,
    fs::File,
    io::{Seek, SeekFrom},
    sync::Arc,
};

use rowmill_sdk::prelude::*;
use rowmill_sdk_files::Assembly;

use super::{
    NewSheet, OldSheet, SheetPlan,
    archive::{Archive, Directory, Seam},
    cells::RowWriter,
    sheet::SheetWriter,
};

/// What is known of a workbook from having written it.
pub struct Written {
    pub directory: Directory,
    /// By the names of their parts.
    pub sheets: HashMap<String, OpenSheet>,
}

/// A sheet that more rows can follow.
pub struct OpenSheet {
    pub plan: Arc<SheetPlan>,
    pub rows: RowWriter,
    pub seam: Seam,
}

impl OpenSheet {
    /// Whether the rows of `new` go under this sheet's, with the same header and the same styles.
    fn takes(&self, new: &SheetPlan) -> bool {
        let look =
            |plan: &SheetPlan| (plan.name.to_lowercase(), plan.header, plan.first_row, plan.first_column);
        new.old_sheet == OldSheet::Extend
            && look(new) == look(&self.plan)
            && new.picker.fields == self.plan.picker.fields
    }
}

impl Written {
    /// For a workbook that has been read: fails if `new` may be another component's rows, written back.
    pub fn check_not_written_back(&self, new: &SheetPlan) -> Result<()> {
        let mut plans = self.sheets.values().map(|open| &open.plan);
        let other = plans
            .find(|old| old.name.to_lowercase() == new.name.to_lowercase() && old.component != new.component);
        match other.filter(|_| new.append.is_none() && new.old_sheet == OldSheet::Extend) {
            Some(other) => Err(error!("{} has written its sheet `{}` in this run, and it has been read since", other.component, new.name)
                .help("set `append = true` to add these rows, or `old_sheet = \"replace\"` to make them the sheet's new version")),
            None => Ok(()),
        }
    }

    /// Each of the `new` sheets by the part that it extends, if they all extend one.
    pub fn parts_for(&self, new: &[Arc<NewSheet>]) -> Option<HashMap<String, Arc<NewSheet>>> {
        let part = |sheet: &Arc<NewSheet>| {
            let (part, _) = self.sheets.iter().find(|(_, open)| open.takes(&sheet.plan))?;
            Some((part.clone(), sheet.clone()))
        };
        new.iter().map(part).collect()
    }

    /// Keeps all of the old file up to the first new row. Any parts after that one are copied, still compressed.
    pub fn extend(
        mut self,
        mut new: HashMap<String, Arc<NewSheet>>,
        parts: &Assembly,
    ) -> Result<(File, Self)> {
        let entries = self.directory.entries;
        let first = entries.iter().position(|placed| new.contains_key(&placed.entry.name));
        let (Some(mut old), Some(first)) = (parts.old.as_ref(), first) else {
            bail!("it has no sheet to extend")
        };
        let kept = entries[first].data_start + self.sheets[&entries[first].entry.name].seam.packed_size;
        let mut archive = Archive::new(parts.keeping(kept)?, kept, entries[..first].into());
        for (position, mut placed) in entries.into_iter().enumerate().skip(first) {
            let name = placed.entry.name.clone();
            old.seek(SeekFrom::Start(placed.data_start))?;
            let Some((sheet, open)) =
                new.remove(&name).and_then(|sheet| Some((sheet, self.sheets.remove(&name)?)))
            else {
                archive.add_packed(placed.entry, old)?;
                continue;
            };
            if position > first {
                placed = archive.begin(placed.entry)?;
                archive.copy(old, open.seam.packed_size)?;
            }
            let mut writer = SheetWriter { sheet, rows: open.rows, keeps_rows: true };
            let seam = archive.resume(placed, &open.seam, |part| writer.write_rows(None, part))?;
            self.sheets.extend(writer.left_open(seam).map(|open| (name, open)));
        }
        let (file, directory) = archive.finish()?;
        Ok((file, Self { directory, sheets: self.sheets }))
    }
}
