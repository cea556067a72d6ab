//! A job that is killed at any moment leaves each output old or new, and the next run loses no row.
#![cfg(unix)]

use std::{
    fs,
    path::Path,
    process::{Child, Stdio},
    time::{Duration, Instant},
};

use tempfile::TempDir;

const JOB: &str = r#"
[components.read]
type = "tFileInputDelimited"
file = "in.csv"
schema = { id = "long", note = "string" }

[components.copy]
type = "tFileOutputDelimited"
input = "read"
file = "out/copy.csv"

[components.fresh]
type = "tWatermark"
input = "read"
column = "id"
key = ["id"]

[components.history]
type = "tFileOutputDelimited"
input = "fresh"
file = "out/all.csv"
append = true
"#;

const HEADER: &str = "id,note\n";
const ROUNDS: usize = 60;

/// Rows that are long, so that a commit takes a while and a run does not.
fn rows(ids: std::ops::Range<usize>) -> String {
    ids.map(|id| format!("{id},{}\n", "x".repeat(2000))).collect()
}

/// A job that has run once on old rows, and now has new ones to load.
struct Scene {
    folder: TempDir,
    old: String,
    added: String,
}

impl Scene {
    fn new() -> Self {
        let (old, added) = (HEADER.to_owned() + &rows(0..10), rows(10..600));
        let scene = Self { folder: TempDir::new().unwrap(), old, added };
        fs::write(scene.folder.path().join("job.toml"), JOB).unwrap();
        assert!(scene.run_on(&scene.old));
        scene
    }

    fn all_rows(&self) -> String {
        self.old.clone() + &self.added
    }

    fn start_on(&self, input: &str) -> Child {
        fs::write(self.folder.path().join("in.csv"), input).unwrap();
        let mut command = rowmill_tests::rowmill(self.folder.path());
        command.args(["run", "job.toml"]).stderr(Stdio::null()).spawn().unwrap()
    }

    fn run_on(&self, input: &str) -> bool {
        self.start_on(input).wait().unwrap().success()
    }

    fn output(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join("out").join(name)).unwrap()
    }

    /// Kills a run of the new rows once `is_time` says so, and checks all that is promised. Gives
    /// whether the append had begun and was undone.
    fn kill_when(&self, mut is_time: impl FnMut(&Path) -> bool) -> bool {
        let (new, out) = (self.all_rows(), self.folder.path().join("out"));
        let mut job = self.start_on(&new);
        while job.try_wait().unwrap().is_none() && !is_time(&out) {
            std::thread::yield_now();
        }
        job.kill().unwrap();
        job.wait().unwrap();
        assert!([&self.old, &new].contains(&&self.output("copy.csv")), "the copy is neither old nor new");
        let had_begun = self.output("all.csv") != self.old;

        // This run starts its writers and then fails, so it commits nothing of its own.
        assert!(!self.run_on(&format!("{HEADER}not a number,x\n")));
        let history = self.output("all.csv");
        assert!([&self.old, &new].contains(&&history), "the history is neither old nor new");
        let mut names: Vec<_> = out.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
        names.sort();
        assert_eq!(names, ["all.csv", "copy.csv"]);

        // Had the mark run ahead of the history, this run would add nothing to the old one. Rows come
        // twice only if the kill fell after the outputs and before the mark.
        assert!(self.run_on(&new));
        let last = self.output("all.csv");
        assert!(
            last == new || (history == new && last == new.clone() + &self.added),
            "rows are lost or repeated"
        );
        assert!(self.output("copy.csv") == new);
        had_begun && history == self.old
    }
}

#[test]
fn a_kill_at_any_moment_loses_no_row() {
    let (scene, start) = (Scene::new(), Instant::now());
    assert!(scene.run_on(&scene.all_rows()));
    let whole_run = start.elapsed();

    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..ROUNDS {
        let (wait, mut start) = (whole_run.mul_f64(1.1 * rng.f64()), None);
        Scene::new().kill_when(|_| start.get_or_insert_with(Instant::now).elapsed() >= wait);
    }
}

#[test]
fn a_kill_during_the_commit_is_undone_by_the_next_run() {
    let mut rng = fastrand::Rng::with_seed(2);
    let undone = (0..ROUNDS).filter(|round| {
        // The wait begins when the append does.
        let wait = Duration::from_micros(if round % 2 == 0 { 0 } else { rng.u64(..5000) });
        let (scene, mut grown) = (Scene::new(), None);
        scene.kill_when(|out| {
            let has_grown = out.join("all.csv").metadata().unwrap().len() > scene.old.len() as u64;
            has_grown && grown.get_or_insert_with(Instant::now).elapsed() >= wait
        })
    });
    assert!(undone.count() > 0, "no kill fell inside an append, so nothing was shown");
}
