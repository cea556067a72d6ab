//! The installed packs. `packs/NAME/VERSION` holds the library, the archive that it came in, and a receipt.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use rowmill_sdk::{
    Context, Result, bail, error,
    tracing::{info, warn},
};
use rowmill_sdk_host::{
    job_pack::JobPack,
    manage,
    manage::{Format, Found, Receipt},
};
use rowmill_sdk_os as os;
use semver::Version;

use crate::{
    archive::{Archive, Offer},
    names::Wanted,
    stored,
};

const ARCHIVE: &str = "archive.tar.gz";

/// One version of one pack, which may be damaged.
pub struct Installed {
    pub name: String,
    pub version: Version,
    folder: PathBuf,
}

impl Installed {
    pub fn archive(&self) -> PathBuf {
        self.folder.join(ARCHIVE)
    }

    pub fn library(&self, target: &str) -> PathBuf {
        library_in(&self.folder, &self.name, target)
    }

    pub fn url(&self) -> Result<Option<String>> {
        Ok(stored::read::<Receipt>(&self.folder.join(Receipt::FILE))?.url)
    }
}

fn root() -> Result<PathBuf> {
    Ok(manage::home()?.join("packs"))
}

fn library_in(folder: &Path, name: &str, target: &str) -> PathBuf {
    let extension = if target == JobPack::TARGET { JobPack::EXTENSION } else { env::consts::DLL_EXTENSION };
    folder.join(format!("{name}.{extension}"))
}

pub fn all() -> Result<Vec<Installed>> {
    let inside = |folder: &Path| {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())))
    };
    let installed = inside(&root()?).flat_map(|(name, folder)| {
        inside(&folder).filter_map(move |(version, folder)| {
            Some(Installed { name: name.clone(), version: version.parse().ok()?, folder })
        })
    });
    Ok(installed.collect())
}

/// The installed versions that are `wanted`. There is at least one.
pub fn matching(wanted: &Wanted) -> Result<Vec<Installed>> {
    let mut installed = all()?;
    installed.retain(|own| own.name == wanted.name && wanted.allows(&own.version));
    if installed.is_empty() {
        refuse_bundled(&wanted.name)?;
        return Err(error!("{wanted} is not installed").help("`rowmill pack list` shows what is"));
    }
    Ok(installed)
}

pub fn refuse_bundled(name: &str) -> Result<()> {
    if manage::packs()?.iter().any(|pack| pack.found == Found::Bundled && pack.name == name) {
        bail!("`{name}` is the name of a pack that comes with Rowmill");
    }
    Ok(())
}

/// Vets the archive's library without running it, and then puts it in place by renaming.
pub fn add(archive: &Archive, bytes: &[u8], url: Option<String>) -> Result<()> {
    let (Offer { name, version, .. }, library, root) = (&archive.offer, archive.library()?, root()?);
    refuse_bundled(name)?;
    let writing = || format!("can't write in {}", root.display());
    // Its name starts with a dot, so the kernel doesn't look in it.
    let scratch = fs::create_dir_all(&root).and_then(|()| tempfile::tempdir_in(&root)).context(writing)?;
    let staged = scratch.path().join("new");
    let staged_library = library_in(&staged, name, &archive.target());
    stored::replace(&staged_library, library)?;
    archive.files.iter().try_for_each(|(path, bytes)| stored::replace(&staged.join(path), bytes))?;
    let manifest = manage::inspect(&staged_library).context(|| "its library")?;
    if let Some(refusal) = &manifest.refusal {
        bail!("{refusal}");
    }
    if Offer::of(&manifest)? != archive.offer {
        bail!("its library is not the one that its manifest describes");
    }
    stored::replace(&staged.join(ARCHIVE), bytes)?;
    stored::write(
        &staged.join(Receipt::FILE),
        &Receipt { format: Format, url, sha256: Some(manage::checksum(library)) },
    )?;

    let folder = root.join(name).join(version.to_string());
    fs::create_dir_all(root.join(name)).context(writing)?;
    if folder.exists() {
        discard(&folder, &root).context(writing)?;
    }
    os::rename(&staged, &folder).context(writing)?;
    info!("installed {name} {version}");
    warn_of_clashes(&archive.offer)
}

/// Takes an installed version out of use, and deletes it as soon as no run has its library loaded.
///
/// Windows can't delete such a library, nor rename its folder, but can move the file itself. So the files go to a
/// hidden folder, which each later call tries to delete again.
fn discard(folder: &Path, root: &Path) -> io::Result<()> {
    let discarded = root.join(".discarded");
    fs::create_dir_all(&discarded)?;
    let aside = tempfile::tempdir_in(&discarded)?.keep();
    if fs::rename(folder, aside.join("whole")).is_err() {
        let names: Vec<_> =
            folder.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
        if let Err(error) =
            names.iter().try_for_each(|name| os::rename(&folder.join(name), &aside.join(name)))
        {
            // Those that were moved go back, so that the pack stays whole.
            names.iter().for_each(|name| drop(fs::rename(aside.join(name), folder.join(name))));
            return Err(error);
        }
        fs::remove_dir(folder)?;
    }
    discarded.read_dir()?.flatten().for_each(|entry| drop(fs::remove_dir_all(entry.path())));
    // It stays if a library in it is loaded.
    let _ = fs::remove_dir(discarded);
    Ok(())
}

fn warn_of_clashes(offer: &Offer) -> Result<()> {
    for other in manage::packs()?.iter().filter(|other| other.name != offer.name) {
        for name in
            offer.names().filter(|name| other.components.contains(name) || other.functions.contains(name))
        {
            warn!("the pack `{}` offers `{name}` too, so a job that uses it has to choose", other.name);
        }
    }
    Ok(())
}

pub fn remove(wanted: &Wanted) -> Result<()> {
    if !wanted.is_definite() {
        return Err(error!("{wanted} could mean several versions")
            .help("write all three numbers, as `rowmill pack list` does"));
    }
    for Installed { name, version, folder } in matching(wanted)? {
        discard(&folder, &root()?).context(|| format!("can't remove {}", folder.display()))?;
        info!("removed {name} {version}");
    }
    // It stays if another version is in it.
    let _ = fs::remove_dir(root()?.join(&wanted.name));
    Ok(())
}
