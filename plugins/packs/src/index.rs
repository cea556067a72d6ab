//! Indexes: static files that list archives. A copy of each one in use is kept under `indexes`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use rowmill_sdk::{
    Context, Result, bail, error,
    tracing::{info, warn},
};
use rowmill_sdk_host::{
    manage,
    manage::{Catalog, Format, checksum},
};
use serde::{Deserialize, Serialize};

use crate::{
    archive::{Archive, EXTENSION, Offer},
    command::print,
    install,
    location::{Location, without_credentials},
    names::{self, Wanted},
    stored,
};

const FILE: &str = "index.toml";

#[derive(Serialize, Deserialize)]
struct Index {
    format: Format,
    /// Where a kept copy came from.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    location: String,
    #[serde(default, rename = "pack")]
    packs: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    offer: Offer,
    /// The archive, which may be relative to the index.
    url: String,
    sha256: String,
}

/// One spelling for each index: that of its file, in full.
fn spell(location: &str) -> Result<String> {
    Ok(match Location::parse(location)? {
        Location::Url(url) if url.path().ends_with('/') => url.join(FILE)?.into(),
        Location::Url(url) => url.into(),
        Location::Path(path) => {
            let file = if path.is_dir() { path.join(FILE) } else { path };
            std::path::absolute(file)?.display().to_string()
        }
    })
}

fn fetch(location: &str) -> Result<Index> {
    let fetch = || -> Result<_> {
        let location = spell(location)?;
        let index: Index = stored::parse(&Location::parse(&location)?.read()?)?;
        index.packs.iter().try_for_each(|entry| names::check(&entry.offer.name))?;
        Ok(Index { location, ..index })
    };
    fetch().context(|| format!("can't read the index {}", without_credentials(location)))
}

fn folder() -> Result<PathBuf> {
    Ok(manage::home()?.join("indexes"))
}

fn copy_of(location: &str) -> Result<PathBuf> {
    Ok(folder()?.join(format!("{}.toml", &checksum(without_credentials(location).as_bytes())[..16])))
}

fn files_in(folder: &Path, ending: &str) -> std::io::Result<Vec<PathBuf>> {
    let entries =
        folder.read_dir()?.flatten().filter(|own| own.file_name().to_string_lossy().ends_with(ending));
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}

fn kept() -> Result<Vec<Index>> {
    files_in(&folder()?, ".toml").unwrap_or_default().iter().map(|path| stored::read(path)).collect()
}

fn keep(location: &str) -> Result<Index> {
    let index = fetch(location)?;
    let folder = folder()?;
    fs::create_dir_all(&folder).context(|| format!("can't make {}", folder.display()))?;
    // An index's URL may hold a password.
    rowmill_sdk_os::make_private(&folder)?;
    stored::write(&copy_of(&index.location)?, &index).map(|()| index)
}

pub fn add(location: &str) -> Result<()> {
    let index = keep(location)?;
    info!("using {}, which lists {} archives", without_credentials(&index.location), index.packs.len());
    Ok(())
}

pub fn remove(location: &str) -> Result<()> {
    fs::remove_file(copy_of(&spell(location)?)?).map_err(|_| {
        error!("the index {} is not in use", without_credentials(location))
            .help("`rowmill pack index list` shows those that are")
    })
}

pub fn list() -> Result<()> {
    for index in kept()? {
        print(&without_credentials(&index.location))?;
        for Entry { offer, .. } in &index.packs {
            let names: Vec<_> = offer.names().map(|name| name.escape_debug().to_string()).collect();
            print(&format!("  {} {}  {}", offer.name, offer.version, names.join(", ")))?;
        }
    }
    Ok(())
}

pub fn write(folder: &Path) -> Result<()> {
    let entry = |path: &PathBuf| {
        let url = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Entry { offer: Archive::read_file(path)?.offer, url, sha256: checksum(&fs::read(path)?) })
    };
    let packs =
        files_in(folder, EXTENSION).context(|| folder.display())?.iter().map(entry).collect::<Result<_>>()?;
    let index = Index { format: Format, location: String::new(), packs };
    stored::write(&folder.join(FILE), &index)?;
    info!("wrote {}, which lists {} archives", folder.join(FILE).display(), index.packs.len());
    Ok(())
}

pub fn install(wanted: &Wanted, only: Option<&str>) -> Result<()> {
    let refresh = |old: Index| {
        keep(&old.location).inspect_err(|error| warn!("{error}; using the last copy")).unwrap_or(old)
    };
    let indexes = match only {
        Some(location) => vec![fetch(location)?],
        None => kept()?.into_iter().map(refresh).collect(),
    };
    let is_named = |entry: &&Entry| entry.offer.name == wanted.name;
    // Whoever runs one index must not be able to replace a pack from another by offering a higher version.
    let index =
        match indexes.iter().filter(|index| index.packs.iter().any(|own| is_named(&own))).collect::<Vec<_>>()
            [..]
        {
            [index] => index,
            [] => {
                let help = match Path::new(&wanted.name).is_dir() {
                    true => format!("for the folder, write `./{}`", wanted.name),
                    false => "`rowmill pack index add URL` adds an index".into(),
                };
                return Err(error!("no index lists it").help(help));
            }
            [first, second, ..] => {
                let [first, second] = [first, second].map(|index| without_credentials(&index.location));
                return Err(error!("both {first} and {second} list it").help("choose one with `--index`"));
            }
        };
    let listed = || index.packs.iter().filter(is_named);
    let Some(entry) = wanted.best(listed(), |entry| &entry.offer.version) else {
        let versions: Vec<_> = listed().map(|entry| entry.offer.version.to_string()).collect();
        bail!("the index lists only {}", versions.join(" and "));
    };
    let location = Location::parse(&index.location)?.join(&entry.url)?;
    let vet = |archive: &Archive| match (&archive.offer.name, &archive.offer.version)
        == (&entry.offer.name, &entry.offer.version)
    {
        true => Ok(()),
        false => bail!("it is not the pack that the index describes"),
    };
    install::from_archive(&location, Some(&entry.sha256), vet).context(|| &location)
}

/// Answers from the kept copies, so that a job's mistake never causes a request.
pub struct Known;

impl Catalog for Known {
    fn offering(&self, name: String) -> Result<Option<String>> {
        let mut entries = kept()?.into_iter().flat_map(|index| index.packs);
        Ok(entries.find(|entry| entry.offer.names().any(|own| *own == name)).map(|entry| entry.offer.name))
    }
}
