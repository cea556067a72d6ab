//! What a `File` can tell of the file system and do to it. As in Java, most failures give `false`.

use std::{
    fs::{self, Metadata},
    io::ErrorKind,
    time::UNIX_EPOCH,
};

use rowmill_sdk::Result;

use super::{change, failed, located, path::File, take_away};
use crate::table::{
    access::{ReadFiles, WriteFiles},
    plain_functions,
};

fn about(file: &File, files: ReadFiles) -> Option<Metadata> {
    fs::metadata(located(&file.0, &files)).ok()
}

plain_functions!(
    #[java("File.exists")]
    pub fn exists(file: &File, files: ReadFiles) -> bool {
        about(file, files).is_some()
    }

    #[java("File.isFile")]
    pub fn is_file(file: &File, files: ReadFiles) -> bool {
        about(file, files).is_some_and(|about| about.is_file())
    }

    #[java("File.isDirectory")]
    pub fn is_folder(file: &File, files: ReadFiles) -> bool {
        about(file, files).is_some_and(|about| about.is_dir())
    }

    #[java("File.canRead")]
    fn can_read(file: &File, files: ReadFiles) -> bool {
        is_folder(file, files) || (is_file(file, files) && fs::File::open(located(&file.0, &files)).is_ok())
    }

    #[java("File.canWrite")]
    fn can_write(file: &File, files: ReadFiles) -> bool {
        about(file, files).is_some_and(|about| !about.permissions().readonly())
    }

    #[java("File.length")]
    fn size(file: &File, files: ReadFiles) -> i64 {
        about(file, files).map_or(0, |about| about.len() as i64)
    }

    #[java("File.lastModified")]
    fn modified(file: &File, files: ReadFiles) -> i64 {
        let since = || about(file, files)?.modified().ok()?.duration_since(UNIX_EPOCH).ok();
        since().map_or(0, |since| since.as_millis() as i64)
    }

    /// In name order.
    #[java("File.list")]
    fn names(folder: &File, files: ReadFiles) -> Option<Vec<String>> {
        let entries = fs::read_dir(located(&folder.0, &files)).ok()?;
        let names = entries.map(|entry| Some(entry.ok()?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<Option<Vec<_>>>()?;
        names.sort();
        Some(names)
    }

    #[java("File.listFiles")]
    fn children(folder: &File, files: ReadFiles) -> Option<Vec<File>> {
        Some(names(folder, files)?.iter().map(|name| folder.child(name)).collect())
    }

    #[java("File.mkdir")]
    fn make_folder(folder: &File, files: WriteFiles) -> bool {
        !located(&folder.0, &files).exists() && change(&folder.0, &files, fs::create_dir).is_ok()
    }

    #[java("File.mkdirs")]
    fn make_folders(folder: &File, files: WriteFiles) -> bool {
        !located(&folder.0, &files).exists() && change(&folder.0, &files, fs::create_dir_all).is_ok()
    }

    #[java("File.createNewFile")]
    fn create(file: &File, files: WriteFiles) -> Result<bool> {
        match change(&file.0, &files, |path| fs::File::create_new(path).map(drop)) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(false),
            made => made.map(|()| true).map_err(failed(&file.0)),
        }
    }

    #[java("File.delete")]
    fn delete(file: &File, files: WriteFiles) -> bool {
        super::whole::remove(&file.0, files).is_ok()
    }

    #[java("File.renameTo")]
    fn rename(file: &File, target: &File, files: WriteFiles) -> bool {
        take_away(&file.0, &files, |from| change(&target.0, &files, |to| fs::rename(from, to))).is_ok()
    }
);
