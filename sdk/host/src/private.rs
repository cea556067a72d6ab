//! Files that only their owner can read, since they tell of a job's data.

use std::{
    fs::{DirBuilder, File, OpenOptions},
    io,
    path::Path,
};

use rowmill_sdk_os as os;

/// Options under which a new file is private. On Windows it must be in a private folder too.
pub fn options() -> OpenOptions {
    #[cfg_attr(not(unix), allow(unused_mut))]
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Creates a folder, unless it is there. The folders above it get the usual permissions.
pub fn create_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    // A share with no permissions of its own refuses this, and is still a good place for the folder.
    let _ = os::make_private(path);
    Ok(())
}

/// Creates or empties a file. One that was there with wider permissions loses them.
pub fn create(path: &Path) -> io::Result<File> {
    let file = options().write(true).create(true).truncate(true).open(path)?;
    if file.metadata().is_ok_and(|facts| facts.is_file()) {
        // As for a folder.
        let _ = os::make_private(path);
    }
    Ok(file)
}
