//! tFileUnarchive.

use std::{
    fs::File,
    io::{self, BufReader, Read},
    path::{Component as Part, Path, PathBuf},
};

use flate2::bufread::MultiGzDecoder;
use rowmill_sdk::prelude::*;
use rowmill_sdk_files::Missing;

use super::Format;
use crate::{
    paths::{self, Stoppable},
    staging::{IfExists, Staging},
};

/// Ordinary data shrinks tenfold or so, and a file made to fill the disk a thousandfold.
const USUAL_RATIO: u64 = 200;
const USUAL_MIB: u64 = 256;

/// Unpacks an archive into a folder.
///
/// The files appear together, when the whole archive has been read. An archive is refused if it holds a
/// link, a device, or an entry that would land outside the folder. It is also refused if it unpacks to more
/// than `max_mib` or `max_entries`.
///
/// `in/a.txt`:
///
/// ```text
/// hello
/// ```
///
/// ```toml
/// [components.pack]
/// type = "tFileArchive"
/// source = "in"
/// file = "in.tar.gz"
///
/// [components.unpack]
/// type = "tFileUnarchive"
/// on_subjob_ok = "pack"
/// file = "in.tar.gz"
/// to = "out"
/// ```
///
/// `out/a.txt`:
///
/// ```text
/// hello
/// ```
#[settings]
pub struct Unarchive {
    /// The archive, or a glob of archives.
    file: FilePath,
    /// The folder to unpack it in, which is made if need be.
    to: FilePath,
    /// Its kind, if its name doesn't say.
    format: Option<Format>,
    /// Unpacks each archive into a folder of its name, less the extension, inside `to`.
    #[default]
    own_folder: bool,
    /// Whether the entries keep their folders.
    #[default(true)]
    keep_folders: bool,
    /// How many MiB it may unpack to. By default, 200 times its own size, and 256 at least.
    max_mib: Option<u64>,
    /// How many entries it may have.
    #[default(100_000)]
    max_entries: u64,
    /// What to do about a file that is already there. By default one from before this run is replaced, and
    /// one that this run has written with other bytes fails the job.
    if_exists: Option<IfExists>,
    /// What to do if there is no archive.
    #[default]
    missing: Missing,
}

impl Component for Unarchive {
    fn describe() -> Descriptor {
        Descriptor::source().confined().sets("NB_FILE", Type::Int, "The files that were unpacked.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        paths::probe_source(plan, "file", &self.file, self.missing);
        plan.probe().inspect(|probe| rowmill_sdk_files::probe_output_folder(probe, "to", &self.to));
        Ok(Work::action(move |run| {
            let archives = paths::named_as_input(&self.file, self.missing, run)?;
            let mut staging = Staging::new(&self.to, self.if_exists, false, run)?;
            for archive in archives {
                let format = Format::of(self.format, &archive)?;
                self.unpack(&archive, format, &mut staging, run)
                    .context(|| format!("can't unpack {}", archive.display()))?;
            }
            run.set_own("NB_FILE", Value::integer(staging.file_count() as i64))?;
            staging.enlist()
        }))
    }
}

impl Unarchive {
    fn unpack(&self, archive: &Path, format: Format, staging: &mut Staging, run: &Run) -> Result<()> {
        let max_mib = self.max_mib.unwrap_or(USUAL_MIB.max((archive.metadata()?.len() * USUAL_RATIO) >> 20));
        let name = paths::name(archive);
        let stem =
            name.strip_suffix(".tar.gz").or(name.rsplit_once('.').map(|(stem, _)| stem)).unwrap_or(&name);
        let folder = if self.own_folder { stem.trim_start_matches('.').into() } else { PathBuf::new() };
        let mut unpacking =
            Unpacking { settings: self, archive, folder, staging, run, max_mib, bytes: 0, entries: 0 };
        let stream = || paths::open(archive, run).map(|file| BufReader::with_capacity(1 << 18, file));
        match format {
            // Its index is at its end, and opening a pipe might wait for ever.
            Format::Zip if !archive.is_file() => bail!("a zip archive must be a file"),
            Format::Zip => unpacking.zip(BufReader::with_capacity(1 << 18, File::open(archive)?)),
            Format::Tar => unpacking.tar(stream()?),
            Format::TarGz => unpacking.tar(MultiGzDecoder::new(stream()?)),
            Format::Gz => {
                let name = archive.file_stem().unwrap_or_default().to_string_lossy();
                unpacking.entry(&name, Kind::File(None), &mut MultiGzDecoder::new(stream()?))
            }
        }
    }
}

enum Kind {
    /// With its permissions, if the archive has them.
    File(Option<u32>),
    Folder,
    Other,
}

struct Unpacking<'a> {
    settings: &'a Unarchive,
    archive: &'a Path,
    /// Where the entries go, inside `to`.
    folder: PathBuf,
    staging: &'a mut Staging,
    run: &'a Run,
    max_mib: u64,
    bytes: u64,
    entries: u64,
}

impl Unpacking<'_> {
    fn zip(&mut self, file: BufReader<File>) -> Result<()> {
        let mut zip = zip::ZipArchive::new(file)?;
        if zip.has_duplicate_names() {
            return Err(error!("it has several entries of one name, and only one of them could be unpacked")
                .help("unpack it with a tool that renames them, or have it made again"));
        }
        (0..zip.len()).try_for_each(|position| {
            let mut entry = zip.by_index(position)?;
            let kind = match (entry.is_dir(), entry.is_symlink()) {
                (true, _) => Kind::Folder,
                (_, true) => Kind::Other,
                _ => Kind::File(entry.unix_mode()),
            };
            let name = entry.name()?.into_owned();
            self.entry(&name, kind, &mut entry)
        })
    }

    fn tar(&mut self, file: impl Read) -> Result<()> {
        // The library keeps long names in memory, so the limit holds for more than the contents.
        let headers = self.settings.max_entries.saturating_mul(2048);
        let mut tar =
            tar::Archive::new(file.take(self.max_bytes().saturating_add(headers).saturating_add(1 << 20)));
        for entry in tar.entries()? {
            let mut entry = entry?;
            let kind = match entry.header().entry_type() {
                tar::EntryType::XGlobalHeader => continue,
                tar::EntryType::Directory => Kind::Folder,
                tar::EntryType::Regular | tar::EntryType::GNUSparse => Kind::File(entry.header().mode().ok()),
                _ => Kind::Other,
            };
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            self.entry(&name, kind, &mut entry)?;
        }
        // Gzip's checksum comes after the last entry.
        let mut rest = tar.into_inner();
        io::copy(&mut rest, &mut io::sink())?;
        if rest.limit() == 0 { Err(self.too_large()) } else { Ok(()) }
    }

    fn max_bytes(&self) -> u64 {
        self.max_mib.saturating_mul(1 << 20)
    }

    fn too_large(&self) -> Error {
        error!("it unpacks to more than {} MiB", self.max_mib)
            .help("if that is as it should be, raise `max_mib`")
    }

    fn entry(&mut self, name: &str, kind: Kind, content: &mut dyn Read) -> Result<()> {
        self.entries += 1;
        if self.entries > self.settings.max_entries {
            let error = error!("it has more than {} entries", self.settings.max_entries);
            return Err(error.help("if that is as it should be, raise `max_entries`"));
        }
        let path = inside(name).ok_or_else(|| error!("its entry {name:?} leads outside the folder"))?;
        let mode = match kind {
            Kind::Other => bail!("its entry {name:?} is a link or a device"),
            Kind::Folder if self.settings.keep_folders => {
                return self.staging.add_folder(&self.folder.join(path));
            }
            Kind::Folder => return Ok(()),
            Kind::File(mode) => mode,
        };
        let path =
            self.folder.join(if self.settings.keep_folders { path } else { paths::name(&path).into() });
        let mut content =
            Stoppable(content, self.run).take((self.max_bytes() - self.bytes).saturating_add(1));
        let bytes = &mut self.bytes;
        self.staging.add_file(&path, self.archive, |place| {
            *bytes += io::copy(&mut content, &mut create(place, mode)?)?;
            Ok(())
        })?;
        if self.bytes > self.max_bytes() { Err(self.too_large()) } else { Ok(()) }
    }
}

/// An entry's name as a relative path that never climbs, whichever system wrote it.
fn inside(name: &str) -> Option<PathBuf> {
    let name = name.replace('\\', "/");
    let has_drive = name.as_bytes().get(1) == Some(&b':');
    let parts = Path::new(&name).components().filter(|part| *part != Part::CurDir);
    parts.map(|part| Some(part).filter(|_| matches!(part, Part::Normal(_)) && !has_drive)).collect()
}

/// A new file with an entry's plain permissions, as far as the user's own mask allows them.
#[cfg_attr(not(unix), allow(unused_variables))]
fn create(path: &Path, mode: Option<u32>) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode.map_or(0o666, |mode| mode & 0o777 | 0o600));
    options.write(true).create_new(true).open(path)
}
