//! Writing the files, and sparing those that the user has edited.

use std::{
    collections::BTreeMap,
    fs,
    io::ErrorKind,
    path::{Component, Path, PathBuf},
};

use rowmill_sdk::{Context, Result, error, tracing};
use rowmill_sdk_host::manage::checksum;
use walkdir::WalkDir;

/// Holds the checksum of each file as it was last imported.
const LEDGER: &str = ".rowmill-import.json";

/// Writes each text under `folder`, and gives the files that were left as the user has them.
pub fn write(folder: &Path, files: &BTreeMap<PathBuf, String>) -> Result<Vec<PathBuf>> {
    let ledger_path = folder.join(LEDGER);
    let mut ledger: BTreeMap<PathBuf, String> = match read(&ledger_path)? {
        Some(bytes) => serde_json::from_slice(&bytes).context(|| format!("{}", ledger_path.display()))?,
        None => BTreeMap::new(),
    };
    spare_other_jobs(folder, files, &ledger)?;
    let (mut kept, mut changed) = (Vec::new(), Vec::new());
    for (name, text) in files {
        let (path, wanted) = (folder.join(name), checksum(text.as_bytes()));
        match read(&path)?.map(|bytes| checksum(&bytes)) {
            Some(found) if found == wanted => {}
            Some(found) if ledger.get(name) != Some(&found) => {
                kept.push(path);
                continue;
            }
            found => {
                changed.extend(found.filter(|_| is_shared(name)).map(|_| name));
                replace(&path, text)?;
            }
        }
        ledger.insert(name.clone(), wanted);
    }
    for job in &kept {
        let text = fs::read_to_string(job).unwrap_or_default();
        for shared in changed.iter().filter(|shared| names(&text, shared)) {
            tracing::warn!("{} was edited, and uses {}, which has changed", job.display(), shared.display());
        }
    }
    remove_unused(folder, files, &mut ledger)?;
    replace(&ledger_path, &serde_json::to_string_pretty(&ledger)?)?;
    Ok(kept)
}

fn is_shared(name: &Path) -> bool {
    name.iter().any(|part| part == "shared")
}

/// Whether a job's text names a shared file.
fn names(text: &str, shared: &Path) -> bool {
    let parts = shared.iter().skip_while(|part| *part != "shared").map(|part| part.to_string_lossy());
    text.contains(&parts.collect::<Vec<_>>().join("/"))
}

/// Deletes the shared files that an earlier import wrote, that nobody has edited, and that no job names any more.
/// One that was left might be edited in vain, as that of a server which has been mapped to another.
fn remove_unused(
    folder: &Path,
    files: &BTreeMap<PathBuf, String>,
    ledger: &mut BTreeMap<PathBuf, String>,
) -> Result<()> {
    let is_inside = |name: &Path| name.components().all(|part| matches!(part, Component::Normal(_)));
    let mut unused: Vec<_> = ledger
        .keys()
        .filter(|name| is_shared(name) && is_inside(name) && !files.contains_key(*name))
        .cloned()
        .collect();
    for entry in WalkDir::new(folder).into_iter().flatten() {
        if !unused.is_empty() && entry.path().extension().is_some_and(|extension| extension == "toml") {
            let text = fs::read_to_string(entry.path()).unwrap_or_default();
            unused.retain(|shared| !names(&text, shared));
        }
    }
    for name in unused {
        let path = folder.join(&name);
        if read(&path)?.is_some_and(|bytes| ledger.get(&name) == Some(&checksum(&bytes))) {
            fs::remove_file(&path).context(|| format!("can't delete {}", path.display()))?;
            ledger.remove(&name);
        }
    }
    Ok(())
}

/// Refuses to change a shared file under the jobs of an earlier import, which may need it as it is.
fn spare_other_jobs(
    folder: &Path,
    files: &BTreeMap<PathBuf, String>,
    ledger: &BTreeMap<PathBuf, String>,
) -> Result<()> {
    let is_other =
        |name: &&PathBuf| !is_shared(name) && !files.contains_key(*name) && folder.join(name).exists();
    let changes = |(name, text): &(&PathBuf, &String)| {
        is_shared(name) && ledger.get(*name).is_some_and(|old| *old != checksum(text.as_bytes()))
    };
    match (files.iter().find(changes), ledger.keys().find(is_other)) {
        (Some((shared, _)), Some(job)) => {
            let error = error!("this would change {}, which {} may use", shared.display(), job.display());
            Err(error.help(
                "import the whole project, delete the jobs that it no longer has, or use another --out",
            ))
        }
        _ => Ok(()),
    }
}

fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some).context(|| format!("can't read {}", path.display())),
    }
}

fn replace(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new(""));
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(path, text));
    written.context(|| format!("can't write {}", path.display()))
}
