//! Writing the files, and sparing those that the user has edited.

use std::{
    collections::BTreeMap,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use rowmill_sdk::{Context, Result, error};
use rowmill_sdk_host::manage::checksum;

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
    let mut kept = Vec::new();
    for (name, text) in files {
        let (path, wanted) = (folder.join(name), checksum(text.as_bytes()));
        match read(&path)?.map(|bytes| checksum(&bytes)) {
            Some(found) if found == wanted => {}
            Some(found) if ledger.get(name) != Some(&found) => {
                kept.push(path);
                continue;
            }
            _ => replace(&path, text)?,
        }
        ledger.insert(name.clone(), wanted);
    }
    replace(&ledger_path, &serde_json::to_string_pretty(&ledger)?)?;
    Ok(kept)
}

/// Refuses to change a shared file under the jobs of an earlier import, which may need it as it is.
fn spare_other_jobs(
    folder: &Path,
    files: &BTreeMap<PathBuf, String>,
    ledger: &BTreeMap<PathBuf, String>,
) -> Result<()> {
    let is_shared = |name: &Path| name.iter().any(|part| part == "shared");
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
