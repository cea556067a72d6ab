//! tFileCopy.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use rowmill_sdk::prelude::*;
use rowmill_sdk_files as files;
use rowmill_sdk_files::Missing;

use crate::{
    paths::{self, Entry},
    staging::{IfExists, Staging},
};

/// So many bytes are copied between two looks at whether the job has been told to stop.
const PIECE: u64 = 16 << 20;

/// Copies or moves files and folders into a folder.
///
/// The copies appear together, when all have been made. A move deletes its sources only after that.
/// Permissions are kept, and links are followed.
///
/// `inbox/orders.csv`:
///
/// ```csv
/// id
/// 1
/// ```
///
/// ```toml
/// [components.put_away]
/// type = "tFileCopy"
/// file = "inbox/orders.csv"
/// to = "done"
/// rename = "orders-may.csv"
/// move = true
/// ```
///
/// `done/orders-may.csv`:
///
/// ```csv
/// id
/// 1
/// ```
#[settings]
pub struct FileCopy {
    /// A file, a folder, or a glob.
    file: FilePath,
    /// The folder to put it in, which is made if need be.
    to: FilePath,
    /// Its name there. With `"."`, a folder's contents go straight into `to`.
    rename: Option<String>,
    /// Whether the source is deleted.
    #[default]
    r#move: bool,
    /// Whether a copy keeps its source's time of change, as a moved file does.
    #[default]
    keep_time: bool,
    /// What to do about a file that is already there. By default a move fails. A copy replaces a file from
    /// before this run, and fails at one that this run has written. A file with the same bytes fails neither.
    if_exists: Option<IfExists>,
    /// What to do if there is no source.
    #[default]
    missing: Missing,
}

impl Component for FileCopy {
    fn describe() -> Descriptor {
        Descriptor::source()
            .confined()
            .sets("NB_FILE", Type::Int, "The files that were copied.")
            .sets("SOURCE_DIRECTORY", Type::String, "The last source's folder.")
            .sets("DESTINATION_DIRECTORY", Type::String, "The folder `to`.")
            .sets("DESTINATION_FILEPATH", Type::String, "The last copy's path.")
            .sets("DESTINATION_FILENAME", Type::String, "The last copy's name.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        paths::probe_source(plan, "file", &self.file, self.missing);
        plan.probe().inspect(|probe| rowmill_sdk_files::probe_output_folder(probe, "to", &self.to));
        paths::check_name(self.rename.as_deref().unwrap_or_default(), "rename")?;
        Ok(Work::action(move |run| self.run(run)))
    }
}

impl FileCopy {
    fn run(&self, run: &Run) -> Result<()> {
        let find = if self.r#move { paths::named_to_take } else { paths::named_as_input };
        let sources = find(&self.file, self.missing, run)?;
        let mut staging = Staging::new(&self.to, self.if_exists, self.r#move, run)?;
        for source in &sources {
            let real = source.real_path().context(|| source.display())?;
            let name = match self.rename.as_deref() {
                Some(".") if real.is_dir() => PathBuf::new(),
                Some(name) if !["", "."].contains(&name) => name.into(),
                _ => source.file_name().or(real.file_name()).unwrap_or_default().into(),
            };
            let place = staging.target().join(&name);
            if place.real_path().as_ref().unwrap_or(&place).starts_with(&real) {
                bail!("{} can't be copied onto or into itself", source.display());
            }
            for entry in paths::tree(source, &name) {
                run.check_stopped()?;
                self.add(entry?, source, &mut staging, run)?;
            }
            run.set_own("SOURCE_DIRECTORY", paths::text(paths::folder(source)))?;
            run.set_own("DESTINATION_FILEPATH", paths::text(&self.to.join(&name)))?;
            run.set_own("DESTINATION_FILENAME", paths::name(&name))?;
        }
        run.set_own("DESTINATION_DIRECTORY", paths::text(&self.to))?;
        run.set_own("NB_FILE", Value::integer(staging.file_count() as i64))?;
        staging.enlist()
    }

    fn add(
        &self,
        Entry { path, inner, is_folder }: Entry,
        root: &Path,
        staging: &mut Staging,
        run: &Run,
    ) -> Result<()> {
        // What a link leads to is copied, but it is not ours to delete.
        let is_behind_link =
            path.ancestors().skip(1).take_while(|own| own.starts_with(root)).any(Path::is_symlink);
        let is_ours = self.r#move && !is_behind_link;
        let is_taken = match is_folder {
            true => staging.add_folder(&inner).map(|()| true)?,
            false => staging.add_file(&inner, &path, |copy| self.copy(&path, copy, is_ours, run))?,
        };
        if is_taken && is_ours {
            staging.add_moved(path, &inner);
        }
        Ok(())
    }

    fn copy(&self, source: &Path, copy: &Path, is_moved: bool, run: &Run) -> Result<()> {
        files::repair(source, run)?;
        // On Windows, a link to a file that is held could not be deleted again.
        if is_moved {
            files::check_removable(source)?;
        }
        // Within one file system, a move need not touch the bytes.
        if is_moved && !source.is_symlink() && fs::hard_link(source, copy).is_ok() {
            return Ok(());
        }
        let (mut original, mut file) = (File::open(source)?, File::create(copy)?);
        let facts = original.metadata()?;
        file.set_permissions(facts.permissions())?;
        while io::copy(&mut (&mut original).take(PIECE), &mut file)? > 0 {
            run.check_stopped()?;
        }
        if self.keep_time || self.r#move {
            file.set_modified(facts.modified()?)?;
        }
        // The source is about to go, so a power cut must not take the copy too.
        Ok(if is_moved { file.sync_all() } else { Ok(()) }?)
    }
}
