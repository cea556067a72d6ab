//! Paths that were written for another system.

use std::path::Path;

use rowmill_sdk::{Result, error};

/// Fails for a path that only Windows can follow. Elsewhere `C:/in` would be a folder named `C:`, in which a job
/// finds no input and leaves its output where nobody looks.
///
/// ```
/// # use rowmill_sdk_text::check_native_path;
/// assert_eq!(check_native_path(r"C:\in\a.csv").is_ok(), cfg!(windows));
/// assert!(check_native_path("./C:/a.csv").is_ok());
/// ```
pub fn check_native_path(path: &str) -> Result<()> {
    let is_of_windows = match path.as_bytes() {
        [drive, b':'] | [drive, b':', b'/' | b'\\', ..] | [b'/', drive, b':', b'/' | b'\\', ..] => {
            drive.is_ascii_alphabetic()
        }
        [b'\\', b'\\', ..] => true,
        // A share with its slashes turned looks like a path from the root, to a folder that isn't there.
        [b'/', b'/', ..] => {
            path[2..].split_once('/').is_some_and(|(host, _)| !Path::new("/").join(host).exists())
        }
        _ => false,
    };
    if is_of_windows && !cfg!(windows) {
        return Err(error!("{path:?} is a Windows path, which leads nowhere on this system")
            .help("write this machine's path, or import the job again with `--map-path FROM=TO`"));
    }
    Ok(())
}
