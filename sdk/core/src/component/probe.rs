//! The tests that `rowmill check --connect` makes of a component's files, logins and tables.

use std::path::{Component, Path, PathBuf};

use super::Plan;
use crate::{
    Error, ErrorKind, RealPath, Result, Run,
    control::ChildJob,
    protocol::{Finding, PlannerRef},
};

/// Tests what a component needs outside the process. [`Plan::probe`] gives one during `check --connect`.
///
/// A test must change nothing: it makes no file, folder or table, and holds no lock.
///
/// Files, tables and the like are *resources*, which are known by name. `*` in a name stands for any text.
/// A test that fails is no mistake if a component that runs earlier [makes](Probe::makes) a resource that the
/// test needs. A component that [writes](crate::Reach::Writes) and never uses its probe may make anything.
///
/// # Threads
/// The kernel probes one component at a time, in the order that they run.
///
/// # Example
/// ```
/// use std::path::Path;
///
/// use rowmill_sdk::{Probe, prelude::*};
///
/// fn probe_template(plan: &Plan, template: &Path) {
///     if let Some(probe) = plan.probe() {
///         probe.test("its template", &["template"], &[Probe::file(template)], |_| {
///             std::fs::File::open(template).map(drop).context(|| format!("can't read {}", template.display()))
///         });
///     }
/// }
/// ```
pub struct Probe<'a> {
    pub(super) plan: &'a Plan,
}

impl Probe<'_> {
    /// Runs `test` if `settings` have their real values, and gives whether it passed. `what` names the thing
    /// that is tested, as in "its login". An error of the kind [`ErrorKind::NeedsData`] says why the test can't
    /// be made.
    pub fn test(
        &self,
        what: &str,
        settings: &[&str],
        needs: &[String],
        test: impl FnOnce(&Run) -> Result<()>,
    ) -> bool {
        let unknown = settings.iter().find(|setting| !self.plan.is_known(setting));
        let failure = match unknown {
            Some(_) => None,
            None => self.plan.run().and_then(|run| test(&run)).err(),
        };
        let passed = unknown.is_none() && failure.is_none();
        let finding = Finding {
            what: what.into(),
            needs: needs.to_vec(),
            unknown_setting: unknown.map(|setting| (*setting).into()),
            failure,
        };
        if self.plan.report(self.kernel().probed(finding)) != Some(true) {
            self.plan.lacks_data.set(true);
        }
        passed
    }

    /// Says that `what` can't be tested, and why.
    pub fn skip(&self, what: &str, reason: &str) {
        self.test(what, &[], &[], |_| Err(Error::new(reason).of_kind(ErrorKind::NeedsData)));
    }

    /// Declares the resources that the component's work makes or replaces.
    pub fn makes(&self, resources: impl IntoIterator<Item = String>) {
        self.plan.report(self.kernel().probe_makes(resources.into_iter().collect()));
    }

    /// Has the kernel read the first rows of this source, to test its columns. Reading must change nothing.
    pub fn read_first_rows(&self) {
        self.plan.report(self.kernel().probe_rows());
    }

    /// Probes a job that this component runs. The `unknown` context variables get their values during the run.
    pub fn job(&self, child: ChildJob, unknown: Vec<String>) {
        self.plan.report(self.kernel().probe_job(child, unknown));
    }

    /// As [`Plan::is_known`], for a setting inside a table or a list, such as `["context", "region"]`.
    pub fn is_known(&self, keys: &[&str]) -> bool {
        let overlaps = |unknown: &Vec<String>| unknown.iter().zip(keys).all(|(one, other)| one == other);
        !self.plan.request.unknown_keys.iter().any(overlaps)
    }

    /// The name of a file as a resource, which is the same for all of its paths. `folder/*` stands for a folder.
    pub fn file(path: &Path) -> String {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        let mut real = PathBuf::new();
        for part in path.components() {
            match part {
                Component::ParentDir => drop(real.pop()),
                name => real.push(name),
            }
            real = real.real_path().unwrap_or(real);
        }
        format!("file {}", real.display())
    }

    /// The file that `setting` names as a resource, which is any file if only the run can tell.
    pub fn file_in(&self, setting: &str, path: &Path) -> String {
        if self.plan.is_known(setting) { Self::file(path) } else { "file *".into() }
    }

    fn kernel(&self) -> &PlannerRef {
        &self.plan.request.planner
    }
}
