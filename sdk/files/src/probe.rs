//! What `check --connect` tests of the files that a job reads and writes.

use std::path::Path;

use rowmill_sdk::{Context, ErrorKind, FilePath, Plan, Probe, Result, bail, error};

use crate::{InputFiles, Missing, output::nearest_folder};

/// For a source: tests that the files of its setting `file` are there, and that their first rows fit its columns.
/// Call it ahead of [`Plan::may_read_data`].
pub fn probe_rows(plan: &Plan, file: &FilePath, missing: Missing) {
    if let Some(probe) = plan.probe()
        && probe_input(&probe, "file", file, missing)
    {
        probe.read_first_rows();
    }
}

/// Tests that the files which `setting` names are there, and that the first can be opened. Gives whether it passed.
pub fn probe_input(probe: &Probe, setting: &str, file: &FilePath, missing: Missing) -> bool {
    probe.test(&format!("its `{setting}`"), &[setting], &[files_resource(file)], |run| {
        let is_pipe = file.metadata().is_ok_and(|facts| !facts.is_file() && !facts.is_dir());
        if file.is_standard_stream() || is_pipe {
            return Err(error!("a stream can be read only once").of_kind(ErrorKind::NeedsData));
        }
        let found = match missing {
            Missing::Fail => InputFiles::find(file, missing, run),
            Missing::Skip => InputFiles::find_any(file, run),
        };
        match found.map_err(|error| error.at([setting]))?.unpacking(false).next() {
            Some(opened) => opened.map(drop).map_err(|error| error.at([setting])),
            None => {
                let absent = error!("there is no {}, which `missing = \"skip\"` lets pass", file.display());
                Err(absent.of_kind(ErrorKind::NeedsData))
            }
        }
    })
}

/// The files that a path or a glob stands for, as a [`Probe`]'s resource.
pub fn files_resource(file: &FilePath) -> String {
    const WILDCARDS: [char; 6] = ['*', '?', '[', ']', '{', '}'];
    let name = if file.scheme().is_some() { file.display().to_string() } else { Probe::file(file) };
    match (&file.glob, name.find(WILDCARDS), name.rfind(WILDCARDS)) {
        (Some(_), Some(first), Some(last)) => format!("{}*{}", &name[..first], &name[last + 1..]),
        _ => name,
    }
}

/// For a component that writes the file which `setting` names: tests that it may, and declares the file.
pub fn probe_output(probe: &Probe, setting: &str, file: &Path) {
    probe.test(&format!("its `{setting}`"), &[setting], &[], |_| {
        may_write(file)
            .context(|| format!("can't write {}", file.display()))
            .map_err(|error| error.at([setting]))
    });
    probe.makes([probe.file_in(setting, file)]);
}

/// As [`probe_output`], for a component that writes any files into a folder.
pub fn probe_output_folder(probe: &Probe, setting: &str, folder: &Path) {
    let files = folder.join("*");
    probe.test(&format!("its `{setting}`"), &[setting], &[], |_| {
        let written = may_write(&files).context(|| format!("can't write to {}", folder.display()));
        written.map_err(|error| error.at([setting]))
    });
    probe.makes([probe.file_in(setting, &files)]);
}

/// A file is written beside its place and then renamed, so its folder must allow that too.
fn may_write(file: &Path) -> Result<()> {
    let file = std::path::absolute(file)?;
    if file.is_dir() {
        bail!("it is a folder, and not a file");
    }
    if file.exists() {
        check_permission(&file)?;
    }
    let folder = nearest_folder(&file)?;
    check_permission(folder).context(|| folder.display())
}

#[cfg(unix)]
fn check_permission(path: &Path) -> Result<()> {
    Ok(rustix::fs::access(path, rustix::fs::Access::WRITE_OK).map_err(std::io::Error::from)?)
}

#[cfg(not(unix))]
fn check_permission(path: &Path) -> Result<()> {
    if path.is_file() && path.metadata()?.permissions().readonly() {
        bail!("it is read-only");
    }
    Ok(())
}
