//! What a job may read, move or send, as far as its file shows. A child with `commit_state` that writes one of
//! these has only handed its rows over.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use glob::Pattern;
use rowmill_sdk::{Reach, RealPath};
use rowmill_sdk_host::workbench::Shape;

use super::{Blueprint, Data, FILE_NAMES, JobPlanner, fixed_part};

#[derive(Clone)]
pub struct Taken {
    /// The child job that takes it, unless the job itself does.
    pub child: Option<PathBuf>,
    what: Source,
}

#[derive(Clone)]
enum Source {
    /// A file or a folder, with a `*` for each part that only the run can tell.
    Files(String),
    Table(String),
    AnyFile,
    AnyTable,
}

impl Taken {
    pub fn is_table(&self, name: &str) -> bool {
        matches!(&self.what, Source::Table(table) if table == name) || matches!(self.what, Source::AnyTable)
    }

    /// The first of `files`, which have their links followed, that this may name.
    pub fn find<'a>(&self, mut files: impl Iterator<Item = &'a PathBuf>) -> Option<&'a PathBuf> {
        let text = match &self.what {
            Source::Files(text) => text,
            Source::AnyFile => return files.next(),
            Source::Table(_) | Source::AnyTable => return None,
        };
        let fixed = fixed_part(text);
        let real = Path::new(".").join(&fixed).real_path().ok()?;
        let rest = Path::new(text).components().filter(|part| part.as_os_str() != ".");
        let rest = rest.skip(fixed.components().count());
        let pattern: PathBuf = Path::new(&Pattern::escape(real.to_str()?)).components().chain(rest).collect();
        let pattern = Pattern::new(pattern.to_str()?).ok();
        files.find(|file| {
            pattern.as_ref().map_or(file.starts_with(&real), |pattern| {
                file.ancestors().any(|path| pattern.matches_path_with(path, FILE_NAMES))
            })
        })
    }
}

impl JobPlanner {
    /// What the component `id` takes, itself or in a child job.
    pub(super) fn taken_by(&self, id: usize, plans: &[Arc<Blueprint>]) -> Vec<Taken> {
        let component = self.job.component(id);
        let plan = plans.iter().find(|plan| plan.id == id);
        let mut sources = Vec::new();
        let takes =
            |reach| reach == Reach::Reads || (reach == Reach::Writes && self.job.graph.main_inputs[id] == 0);
        if let Some(descriptor) = component.descriptor().filter(|descriptor| takes(descriptor.reach)) {
            let known = plan.iter().flat_map(|plan| &plan.paths);
            sources.extend(known.map(|file| Source::Files(file.to_string_lossy().into())));
            for (key, item) in component.settings.table().into_iter().flatten() {
                if Shape::uses_format(&descriptor.settings["properties"][key], &["path"]) {
                    let globs = item.texts().into_iter().filter_map(|(_, text)| with_wildcards(text));
                    let folder = self.job.file.folder();
                    sources.extend(
                        item.texts()
                            .iter()
                            .any(|(_, text)| may_lead_anywhere(text))
                            .then_some(Source::AnyFile),
                    );
                    sources
                        .extend(globs.map(|glob| Source::Files(folder.join(glob).to_string_lossy().into())));
                }
            }
        }
        let data = Data::of(&self.job, [id]);
        sources.extend(data.read_tables().map(|name| Source::Table(name.into())));
        sources.extend(data.may_take_any_table().then_some(Source::AnyTable));
        sources.extend(data.runs_program().then_some(Source::AnyFile));
        let mut taken: Vec<_> = sources.into_iter().map(|what| Taken { child: None, what }).collect();
        for child in plan.iter().flat_map(|plan| &plan.planned.children) {
            let Some((path, checked)) = self.runtime.clone().checked_child(child) else { continue };
            taken.extend(
                checked.taken.iter().map(|inner| Taken { child: Some(path.clone()), ..inner.clone() }),
            );
        }
        taken
    }
}

/// Whether a value starts the path, other than a loop's current file, whose folder the loop names.
fn may_lead_anywhere(path: &str) -> bool {
    path.starts_with("{{") && !path.contains("CURRENT_FILEPATH")
}

/// A path with a `*` for each of its `{{ }}`, if it has some and is not made of those alone.
fn with_wildcards(path: &str) -> Option<String> {
    let (start, holes) = path.split_once("{{")?;
    let ends = holes.split("{{").map(|hole| hole.split_once("}}").map_or("", |(_, end)| end));
    let glob = Vec::from_iter([start].into_iter().chain(ends)).join("*");
    glob.contains(|letter| letter != '*' && letter != '/').then_some(glob)
}
