//! tWaitForFile.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    time::{Duration, Instant, SystemTime},
};

use glob::Pattern;
use rowmill_sdk::{Period, Variable, prelude::*};

use crate::paths;

/// Watches a folder, and iterates over the files that arrive, change or go.
///
/// A file counts as arrived only when it has not changed between two polls, so a file that is still being
/// written is left alone. Hidden folders are passed over, and so are hidden files unless a mask starts with
/// a dot.
///
/// `inbox/orders.csv`:
///
/// ```csv
/// id
/// ```
///
/// ```toml
/// [components.watch]
/// type = "tWaitForFile"
/// directory = "inbox"
/// masks = ["*.csv"]
/// every = "50ms"
///
/// [components.say]
/// type = "tJava"
/// iterate = "watch"
/// code = 'System.out.println(watch.EVENT + " " + watch.FILENAME);'
/// ```
///
/// ```text
/// created orders.csv
/// ```
#[settings]
pub struct WaitForFile {
    /// The folder.
    directory: FilePath,
    /// Globs for the files' names. With none, every file is watched.
    #[default]
    masks: Vec<String>,
    /// Whether its folders are watched too.
    #[default]
    recursive: bool,
    /// What to wait for.
    #[default(vec![Change::Created])]
    on: Vec<Change>,
    /// Whether the files that are there at the start count as created.
    #[default(true)]
    existing: bool,
    /// How often it looks.
    #[default(Period(Duration::from_secs(1)))]
    every: Period,
    /// How many items it ends after. With 0, it goes on until `timeout` or a signal.
    #[default(1)]
    times: u32,
    /// How long it waits in all. If that passes before `times` items have come, the job fails.
    timeout: Option<Period>,
    /// Whether a `timeout` fails the job.
    #[default(true)]
    die_on_timeout: bool,
}

#[settings]
enum Change {
    Created,
    Changed,
    Deleted,
}

/// Each file's size and time of change.
type Look = BTreeMap<PathBuf, (u64, SystemTime)>;

impl Component for WaitForFile {
    fn describe() -> Descriptor {
        Descriptor::source()
            .reach(Reach::Reads)
            .iterates()
            .sets("CURRENT_FILEPATH", Type::String, "The file's path.")
            .sets("FILENAME", Type::String, "Its name.")
            .sets("CREATED_FILE", Type::String, "Its path, if it was created.")
            .sets("PRESENT_FILE", Type::String, "Its path, if it was there at the start.")
            .sets("UPDATED_FILE", Type::String, "Its path, if it was changed.")
            .sets("DELETED_FILE", Type::String, "Its path, if it was deleted.")
            .sets("EVENT", Type::String, "`created`, `changed` or `deleted`.")
            .sets(
                "CURRENT_ITERATION",
                Type::Int,
                "The item's number, from 1. At the end, how many there were.",
            )
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        // The files that it waits for need not be there yet.
        plan.probe().inspect(|probe| probe.makes([probe.file_in("directory", &self.directory.join("*"))]));
        let mask = |(at, mask): (usize, &String)| {
            Pattern::new(mask).map_err(|error| Error::from(error).at(["masks".into(), at.to_string()]))
        };
        let mut masks = self.masks.iter().enumerate().map(mask).collect::<Result<Vec<_>>>()?;
        if masks.is_empty() {
            masks.push(Pattern::new("*")?);
        }
        Ok(Work::action(move |run| self.watch(&masks, run)))
    }
}

impl WaitForFile {
    fn watch(&self, masks: &[Pattern], run: &Run) -> Result<()> {
        let (started, mut items) = (Instant::now(), 0);
        run.set_own("CURRENT_ITERATION", 0)?;
        let mut before = self.look(masks)?;
        let mut present = if self.existing { before.clone() } else { Look::new() };
        let mut known = if self.existing { Look::new() } else { before.clone() };
        loop {
            run.sleep(self.every.0)?;
            let now = self.look(masks)?;
            for (path, change) in
                changes(&mut known, &before, &now).into_iter().filter(|(_, own)| self.on.contains(own))
            {
                items += 1;
                let path_if = |holds: bool| holds.then(|| paths::text(&path)).into();
                let variables: [(&str, Value); 8] = [
                    ("CREATED_FILE", path_if(change == Change::Created)),
                    ("PRESENT_FILE", path_if(change == Change::Created && present.remove(&path).is_some())),
                    ("UPDATED_FILE", path_if(change == Change::Changed)),
                    ("DELETED_FILE", path_if(change == Change::Deleted)),
                    ("CURRENT_FILEPATH", paths::text(&path).into()),
                    ("FILENAME", paths::name(&path).into()),
                    ("EVENT", format!("{change:?}").to_lowercase().into()),
                    ("CURRENT_ITERATION", Value::integer(items.into())),
                ];
                let own = run.component()?;
                run.iterate(variables.map(|(name, value)| (Variable::of(&own, name), value)).into())?;
                if items == self.times {
                    return Ok(());
                }
            }
            before = now;
            match self.timeout.filter(|timeout| started.elapsed() >= timeout.0) {
                Some(timeout) if self.die_on_timeout && self.times > 0 => {
                    bail!(
                        "after {:?}, {items} of {} files have come in {}",
                        timeout.0,
                        self.times,
                        self.directory.display()
                    )
                }
                Some(_) => return Ok(()),
                None => {}
            }
        }
    }

    fn look(&self, masks: &[Pattern]) -> Result<Look> {
        self.directory.read_dir().context(|| format!("can't watch {}", self.directory.display()))?;
        let entries = walkdir::WalkDir::new(&*self.directory).min_depth(1).max_depth(if self.recursive {
            usize::MAX
        } else {
            1
        });
        // Copies that are still being made wait in hidden folders.
        let entries = entries.into_iter().filter_entry(|entry| {
            !(entry.file_type().is_dir() && entry.file_name().to_string_lossy().starts_with('.'))
        });
        // A file may go between being listed and being looked at.
        let files = entries.flatten().filter_map(|entry| {
            masks.iter().find(|mask| {
                mask.matches_with(&entry.file_name().to_string_lossy(), rowmill_sdk_files::GLOB_OPTIONS)
            })?;
            let facts = entry.path().metadata().ok().filter(|facts| facts.is_file())?;
            Some((entry.into_path(), (facts.len(), facts.modified().ok()?)))
        });
        Ok(files.collect())
    }
}

/// What has settled into another state than the `known` one, which is brought up to date.
fn changes(known: &mut Look, before: &Look, now: &Look) -> Vec<(PathBuf, Change)> {
    let gone = known.extract_if(.., |path, _| !now.contains_key(path));
    let mut changes: Vec<_> = gone.map(|(path, _)| (path, Change::Deleted)).collect();
    for (path, state) in now.iter().filter(|(path, state)| before.get(*path) == Some(state)) {
        match known.insert(path.clone(), *state) {
            None => changes.push((path.clone(), Change::Created)),
            Some(earlier) if earlier != *state => changes.push((path.clone(), Change::Changed)),
            Some(_) => {}
        }
    }
    changes
}
