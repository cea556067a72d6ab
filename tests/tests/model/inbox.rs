//! Jobs that use up their input: each loads the files of an inbox, and puts them away.
//!
//! Runs fail or are killed while files arrive. Where a run is refused, its advice is followed. When one succeeds,
//! each row must be in an output.

use std::{collections::BTreeSet, fs, path::Path};

use fastrand::Rng;
use libtest_mimic::Failed;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::job::pick;

const RUNS_WITH_FAULTS: usize = 3;
const MOST_RUNS: usize = 20;

const WAYS_AWAY: [&str; 5] = [
    r#"type = "tFileDelete", file = "{{ each.CURRENT_FILEPATH }}""#,
    r#"type = "tFileCopy", file = "{{ each.CURRENT_FILEPATH }}", to = "done", move = true"#,
    r#"type = "tSystem", command = ["rm", "{{ each.CURRENT_FILEPATH }}"]"#,
    r#"type = "tSystem", shell = "cd in; mv {{ each.CURRENT_FILEPATH }} ../done""#,
    r#"type = "tJava", code = "new java.io.File(each.CURRENT_FILEPATH).delete();""#,
];

const SINKS: [&str; 3] = [
    r#"save = { type = "tFileOutputDelimited", input = "read", file = "out.csv", header = false }"#,
    r#"before = { type = "tPrejob" }
db = { type = "tDBConnection", on_component_ok = "before", url = "sqlite:out.db" }
save = { type = "tDBOutput", input = "read", connection = "db", table = "loaded" }
commit = { type = "tDBCommit", on_subjob_ok = "each", connection = "db" }"#,
    r#"keep = { type = "tHashOutput", input = "read" }
kept = { type = "tHashInput", on_subjob_ok = "each", from = "keep", missing = "skip", schema = { id = "int" } }
save = { type = "tFileOutputDelimited", input = "kept", file = "out.csv", header = false }"#,
];

fn draw_job(random: &mut Rng) -> String {
    let trap = |name: &str, after: &str, place: &str| {
        format!(
            r#"{name} = {{ type = "tSystem", on_subjob_ok = "{after}", idempotent = true, shell = 'test {place} != "$PLACE" || eval "$FAULT"' }}"#
        )
    };
    let lines = [
        "[components]".into(),
        r#"each = { type = "tFileList", directory = "in" }"#.into(),
        r#"read = { type = "tFileInputDelimited", iterate = "each", file = "{{ each.CURRENT_FILEPATH }}", header = false, schema = { id = "int" } }"#.into(),
        trap("early", "read", "early-{{ each.NB_FILE }}"),
        format!(r#"away = {{ on_subjob_ok = "early", {} }}"#, pick(random, &WAYS_AWAY)),
        trap("late", "away", "late-{{ each.NB_FILE }}"),
        pick(random, &SINKS).into(),
        trap("last", "each", "last"),
    ];
    lines.join("\n")
}

pub fn try_seed(seed: u64) -> Result<(), Failed> {
    let mut random = Rng::with_seed(seed);
    let folder = TempDir::with_prefix("rowmill-model-")?;
    let root = folder.path();
    let mut story = draw_job(&mut random);
    fs::write(root.join("job.toml"), &story)?;
    ["in", "done", "saved"].iter().try_for_each(|name| fs::create_dir(root.join(name)))?;
    let database = Connection::open(root.join("out.db"))?;
    database.execute("create table loaded (id int)", [])?;

    let (mut arrived, mut resumes) = (0, false);
    for run in 0..MOST_RUNS {
        // A run that gets no file would not show whether it replaces the output.
        for _ in 0..if run <= RUNS_WITH_FAULTS { random.usize(1..3) } else { 0 } {
            arrived += 1;
            fs::write(root.join(format!("in/{arrived}.csv")), format!("{arrived}\n"))?;
        }
        let places = ["early-1", "early-2", "late-1", "late-2", "last"];
        let place = if run < RUNS_WITH_FAULTS { pick(&mut random, &places) } else { "none" };
        let fault = pick(&mut random, &["exit 1", "kill -9 $PPID"]);
        let mut command = rowmill_tests::rowmill(root);
        command.args(["run", "job.toml"]).args(resumes.then_some("--resume"));
        let outcome = command.env("PLACE", place).env("FAULT", fault).output()?;
        let log = String::from_utf8_lossy(&outcome.stderr);
        story +=
            &format!("\n--- run {run}, resumed: {resumes}, `{fault}` at {place}: {}\n{log}", outcome.status);
        if outcome.status.success() {
            let mut found = ids_in(&[root.join("out.csv"), root.join("saved"), root.join("in")])?;
            let mut query = database.prepare("select id from loaded")?;
            found.extend(query.query_map([], |row| row.get::<_, i64>(0))?.flatten());
            // A resumed run skips a loop that has ended, and leaves the new files for the next run.
            let may_leave_files = resumes || ids_in(&[root.join("in")])?.is_empty();
            return match (1..=arrived).find(|id| !found.contains(id)) {
                None if may_leave_files => Ok(()),
                None => Err(format!("files are left in the inbox\n{story}").into()),
                Some(id) => Err(format!("the row {id} is lost\n{story}").into()),
            };
        }
        follow_advice(root, &log, run)?;
        resumes = !log.contains("can't be resumed") && random.u8(..3) == 0;
    }
    Err(format!("no run has succeeded\n{story}").into())
}

fn follow_advice(root: &Path, log: &str, run: usize) -> Result<(), Failed> {
    if log.contains("may not come again") {
        fs::rename(root.join("out.csv"), root.join(format!("saved/{run}.csv")))?;
    }
    if log.contains("give each such file its name back") {
        for entry in root.join("in").read_dir()? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if let Some((former, _)) =
                name.strip_prefix('.').and_then(|name| name.split_once(".rowmill-kept"))
            {
                fs::rename(root.join("in").join(&name), root.join("in").join(former))?;
            }
        }
    }
    Ok(())
}

/// Those in some files and folders, less hidden files.
fn ids_in(places: &[impl AsRef<Path>]) -> Result<BTreeSet<i64>, Failed> {
    let mut ids = BTreeSet::new();
    for place in places.iter().map(AsRef::as_ref) {
        let inside = place.read_dir().into_iter().flatten().flatten();
        let visible = inside.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
        for file in visible.map(|entry| entry.path()).chain(place.is_file().then(|| place.into())) {
            ids.extend(
                fs::read_to_string(file)?.lines().map(str::parse::<i64>).collect::<Result<Vec<_>, _>>()?,
            );
        }
    }
    Ok(ids)
}
