//! Keeping a reader's plan while a loop gives it one file after another.

use std::sync::Arc;

use rowmill_sdk::FilePath;

use super::{Blueprint, JobPlanner, Mode, values::Values};

impl JobPlanner {
    /// The file that a reader's setting names now, if `plan` can read it in place of its own.
    pub fn item_file(&self, plan: &Blueprint) -> Option<FilePath> {
        self.resolve_item_file(plan, &mut Values::new(self, plan.id, Mode::Run))
    }

    fn resolve_item_file(&self, plan: &Blueprint, values: &mut Values) -> Option<FilePath> {
        let setting = plan.planned.item_file.as_ref()?;
        let item = self.job.component(plan.id).settings.table().ok()?.get(setting)?;
        let file = self.resolver(values).path_setting(setting, item)?;
        let is_local = file.glob.is_none() && file.scheme().is_none() && !file.is_standard_stream();
        Some(file).filter(|_| is_local && !values.is_incomplete)
    }

    /// `last` with another file, if that is all that has changed. Any mistake is left for planning to report.
    pub(super) fn with_item_file(&self, last: &Blueprint, values: &mut Values) -> Option<Arc<Blueprint>> {
        let setting = last.planned.item_file.as_ref()?;
        // Kept settings and a rehearsal's parts would go by the first file.
        if values.mode != Mode::Run || self.options.keeps_settings || self.options.rehearsal.is_some() {
            return None;
        }
        let now = values.changed_only_in(setting, &last.values)?;
        let file = self.resolve_item_file(last, values)?;
        let mut paths = last.paths.clone();
        let [path] = &mut paths[..] else { return None };
        path.clone_from(&file);
        Some(Arc::new(Blueprint { paths, item_file: Some(file), values: now, ..last.clone() }))
    }
}
