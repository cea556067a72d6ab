//! The packs that come with Rowmill: files beside the binary or, after `cargo install`, inside it.

use std::{env, fs, path::PathBuf};

use rowmill_sdk::{Context, RealPath, Result};

use super::find::home;

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// The folder that holds them. Embedded ones are unpacked the first time that they are needed.
pub fn folder() -> Result<PathBuf> {
    if LIBRARIES.is_empty() {
        let binary = env::current_exe()?.real_path()?;
        return Ok(binary.parent().unwrap_or(&binary).into());
    }
    let parent = home()?.join("bundled");
    let folder = parent.join(ID);
    let unpack = || -> std::io::Result<()> {
        fs::create_dir_all(&folder)?;
        for (name, bytes) in LIBRARIES {
            let path = folder.join(name);
            let is_whole = || fs::metadata(&path).is_ok_and(|file| file.len() == bytes.len() as u64);
            if !is_whole() {
                // Another process may be doing the same, and none may load half a file.
                let staged = folder.join(format!("{:x}.part", fastrand::u64(..)));
                fs::write(&staged, bytes)?;
                fs::rename(&staged, &path).or_else(|error| if is_whole() { Ok(()) } else { Err(error) })?;
            }
        }
        Ok(())
    };
    unpack().context(|| {
        format!("{} can't be written, so set ROWMILL_HOME to a folder that can", parent.display())
    })?;
    Ok(folder)
}
