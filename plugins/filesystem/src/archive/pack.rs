//! tFileArchive.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::Path,
};

use flate2::{Compression, write::GzEncoder};
use glob::{MatchOptions, Pattern};
use rowmill_sdk::{Template, jiff, prelude::*};
use rowmill_sdk_files as files;
use rowmill_sdk_files::{Destination, Missing};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::Format;
use crate::paths::{self, Entry, Stoppable};

/// Packs files or a folder into an archive.
///
/// A folder's contents go in without the folder's own name, and the matches of a glob with theirs. The
/// archive appears whole, as any output file does. Under `--now`, each entry of a zip has that time.
///
/// `reports/may.csv`:
///
/// ```csv
/// total
/// 12
/// ```
///
/// ```toml
/// [components.pack]
/// type = "tFileArchive"
/// source = "reports"
/// file = "reports.zip"
///
/// [components.read]
/// type = "tFileInputDelimited"
/// on_subjob_ok = "pack"
/// file = "reports.zip"
///
/// [components.show]
/// type = "tLogRow"
/// input = "read"
/// ```
///
/// ```text
/// 12
/// ```
#[settings]
pub struct Archive {
    /// A file, a folder, or a glob.
    source: FilePath,
    /// The archive.
    file: FilePath,
    /// Globs for the names of the files to pack. With none, all are packed.
    #[default]
    masks: Vec<Template>,
    /// Whether the folders inside a folder are packed too.
    #[default(true)]
    recursive: bool,
    /// Whether an archive that exists may be replaced. If false, that fails the job. If it is not set, one
    /// from before this run is replaced, and one that this run has written fails the job.
    replace: Option<bool>,
    /// Its kind, if its name doesn't say. A `gz` holds one file.
    format: Option<Format>,
    /// How hard to compress, from 1 to 9.
    #[default(6)]
    #[schemars(range(min = 1, max = 9))]
    level: u8,
    /// What to do if there is no source. With `skip`, no archive is written.
    #[default]
    missing: Missing,
}

impl Component for Archive {
    fn describe() -> Descriptor {
        Descriptor::source()
            .confined()
            .sets("NB_FILE", Type::Int, "The files that were packed.")
            .sets("ARCHIVE_FILEPATH", Type::String, "The archive's path.")
            .sets("ARCHIVE_FILENAME", Type::String, "Its name.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        paths::probe_source(plan, "source", &self.source, self.missing);
        let format = Format::of(self.format, &self.file)?;
        let append = (self.replace == Some(true)).then_some(false);
        let destination = Destination::plan(plan, &self.file, append)
            .may_replace(self.replace != Some(false))
            .written_once("give each archive a name of its own; `replace = true` would lose the first");
        let zone = plan.job().zone()?;
        let masks = self.masks.iter().map(|mask| mask.render(|_, value| Pattern::escape(&value)).parse());
        let masks: Vec<Pattern> =
            masks.collect::<Result<_, _>>().map_err(|error| Error::from(error).at(["masks"]))?;
        let options = MatchOptions { require_literal_leading_dot: false, ..rowmill_sdk_files::GLOB_OPTIONS };
        Ok(Work::action(move |run| {
            let sources = paths::named_as_input(&self.source, self.missing, run)?;
            let mut entries = self.entries(&sources)?;
            entries.retain(|entry| {
                let is_named =
                    || masks.iter().any(|mask| mask.matches_with(&paths::name(&entry.inner), options));
                let is_on_top = !entry.is_folder && entry.inner.iter().count() == 1;
                (self.recursive || is_on_top) && (masks.is_empty() || !entry.is_folder && is_named())
            });
            run.set_own(
                "NB_FILE",
                Value::integer(entries.iter().filter(|entry| !entry.is_folder).count() as i64),
            )?;
            run.set_own("ARCHIVE_FILEPATH", destination.name())?;
            run.set_own("ARCHIVE_FILENAME", paths::name(&self.file))?;
            if sources.is_empty() {
                return Ok(());
            }
            entries
                .iter()
                .try_for_each(|entry| files::repair(&entry.path, run).context(|| entry.path.display()))?;
            let mut file = BufWriter::with_capacity(1 << 18, destination.open(run)?);
            let gzip = |file| GzEncoder::new(file, Compression::new(self.level.into()));
            match (format, &entries[..]) {
                (Format::Zip, _) => self.write_zip(&entries, &mut file, &zone, run)?,
                (Format::Tar, _) => drop(write_tar(&entries, &mut file, run)?),
                (Format::TarGz, _) => drop(write_tar(&entries, gzip(&mut file), run)?.finish()?),
                (Format::Gz, [only @ Entry { is_folder: false, .. }]) => {
                    let mut encoder = gzip(&mut file);
                    io::copy(&mut open(only, run)?, &mut encoder)?;
                    encoder.finish()?;
                }
                (Format::Gz, _) => {
                    return Err(error!("a `gz` holds exactly one file").help("write a `.tar.gz` or a `.zip`"));
                }
            }
            Ok(file.flush()?)
        }))
    }
}

impl Archive {
    fn entries(&self, sources: &[std::path::PathBuf]) -> Result<Vec<Entry>> {
        let archive = self.file.real_path().ok();
        let mut entries = IndexMap::new();
        for source in sources {
            let is_whole_folder = source.is_dir() && *source == *self.source;
            let name = if is_whole_folder { String::new() } else { paths::name(source) };
            for entry in paths::tree(source, Path::new(&name)).skip(usize::from(is_whole_folder)) {
                let entry = entry?;
                // Last night's archive may lie in the folder that is packed.
                if archive.is_some() && entry.path.real_path().ok() == archive {
                    continue;
                }
                if let Some(other) = entries.insert(entry.inner.clone(), entry) {
                    bail!("two files would both be {} in the archive", other.inner.display());
                }
            }
        }
        Ok(entries.into_values().collect())
    }

    fn write_zip(
        &self,
        entries: &[Entry],
        file: impl Write,
        zone: &jiff::tz::TimeZone,
        run: &Run,
    ) -> Result<()> {
        let mut zip = ZipWriter::new_stream(file);
        let now = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_microsecond(run.now()?.0)?);
        let fixed_time = run.job()?.has_fixed_clock.then_some(now);
        for entry in entries {
            let facts = entry.path.metadata()?;
            let changed = fixed_time
                .unwrap_or(zone.to_datetime(facts.modified()?.try_into()?))
                .try_into()
                .unwrap_or_default();
            let options = SimpleFileOptions::default().compression_method(CompressionMethod::Deflated);
            let options = options.compression_level(Some(self.level.into())).last_modified_time(changed);
            #[cfg(unix)]
            let options = options.unix_permissions(std::os::unix::fs::MetadataExt::mode(&facts));
            let name = entry.inner.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
            if entry.is_folder {
                zip.add_directory(name, options)?;
                continue;
            }
            zip.start_file(name, options.large_file(facts.len() >= 1 << 31))?;
            io::copy(&mut open(entry, run)?, &mut zip)?;
        }
        zip.finish()?;
        Ok(())
    }
}

fn write_tar<W: Write>(entries: &[Entry], file: W, run: &Run) -> Result<W> {
    let mut tar = tar::Builder::new(Stoppable(file, run));
    for entry in entries {
        tar.append_path_with_name(&entry.path, &entry.inner).context(|| entry.path.display())?;
    }
    Ok(tar.into_inner()?.0)
}

fn open<'a>(entry: &Entry, run: &'a Run) -> Result<Stoppable<'a, File>> {
    Ok(Stoppable(File::open(&entry.path).context(|| format!("can't read {}", entry.path.display()))?, run))
}
