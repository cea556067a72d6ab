//! Files that only their owner can read, since they tell of a job's data.

use std::{fs::File, io, path::Path};

/// Creates or empties a file. One that was there with wider permissions loses them.
pub fn create(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.write(true).create(true).truncate(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.open(path)?;
    #[cfg(unix)]
    if file.metadata()?.is_file() {
        // A share with no permissions of its own refuses this, and is still a good place for the file.
        let _ = file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600));
    }
    Ok(file)
}
