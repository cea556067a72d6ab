//! Runs the shell scripts in `cases/` around the real binary. `cases/README.md` has their format.

use std::{
    env, fs,
    path::PathBuf,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use rowmill_tests::{binary, isolate, repository, write_files};

/// A case that runs this long has hung.
const LIMIT: Duration = Duration::from_secs(300);
const SKIPPED: i32 = 77;
const PRELUDE: &str = include_str!("../cases/prelude.sh");

struct Case {
    script: String,
    files: Vec<(String, String)>,
}

/// The checkout whose cases are run: the one that `ROWMILL_CHECKOUT` names, or else this one.
fn checkout() -> PathBuf {
    env::var_os("ROWMILL_CHECKOUT").map_or_else(|| repository().into(), PathBuf::from)
}

fn main() {
    let entries = fs::read_dir(checkout().join("tests/cases")).expect("the cases are there");
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "cases"));
    paths.sort();

    let mut trials = Vec::new();
    for path in paths {
        let (topic, text) =
            (path.file_stem().unwrap().display(), fs::read_to_string(&path).expect("it is text"));
        let (head, cases) = sections("=== ", &text);
        let common = parse(&head).files;
        for (name, body) in cases {
            let mut case = parse(&body);
            case.files.splice(..0, common.clone());
            trials.push(Trial::ignorable_test(format!("{topic}: {name}"), move || run(&case)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

/// The text before the first line that starts with `marker`, then each such line's title with the
/// text under it.
fn sections(marker: &str, text: &str) -> (String, Vec<(String, String)>) {
    let (mut head, mut sections) = (String::new(), Vec::<(String, String)>::new());
    for line in text.split_inclusive('\n') {
        match line.strip_prefix(marker) {
            Some(title) => sections.push((title.trim_end().into(), String::new())),
            None => sections.last_mut().map_or(&mut head, |(_, body)| body).push_str(line),
        }
    }
    (head, sections)
}

fn parse(text: &str) -> Case {
    let (script, files) = sections("--- ", text);
    let with_one_line_break =
        |(name, text): (String, String)| (name, format!("{}\n", text.trim_end_matches('\n')));
    Case { script, files: files.into_iter().map(with_one_line_break).collect() }
}

fn run(case: &Case) -> Result<Completion, Failed> {
    let scratch = tempfile::tempdir()?;
    let (folder, log_path) = (scratch.path().join("case"), scratch.path().join("log"));
    fs::create_dir(&folder)?;
    write_files(&folder, case.files.iter().map(|(name, text)| (name.as_str(), text.as_str())))?;

    let search_path = env::var_os("PATH").unwrap_or_default();
    let search_path =
        env::join_paths(binary().parent().map(Into::into).into_iter().chain(env::split_paths(&search_path)))?;
    let log = fs::File::create(&log_path)?;
    let mut shell = Command::new("bash");
    shell.arg("-c").arg(format!("{PRELUDE}{}", case.script)).current_dir(&folder);
    isolate(&mut shell, scratch.path()).env("PATH", search_path).env("ROWMILL_REPO", checkout());
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut shell, 0);
    let mut shell = shell.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?;

    let started = Instant::now();
    while shell.try_wait()?.is_none() && started.elapsed() < LIMIT {
        std::thread::sleep(Duration::from_millis(5));
    }
    // This also ends the servers that the case has left running.
    Command::new("bash")
        .arg("-c")
        .arg(format!("kill -KILL -- -{}", shell.id()))
        .stderr(Stdio::null())
        .status()?;

    let log = String::from_utf8_lossy(&fs::read(log_path)?).into_owned();
    match shell.wait()?.code() {
        Some(0) => Ok(Completion::Completed),
        Some(SKIPPED) => Ok(Completion::ignored_with(log.lines().next().unwrap_or("skipped"))),
        status => Err(format!("{log}exit status {status:?}").into()),
    }
}
