//! Finding the JVM's library on this machine.

use std::{
    env::{self, consts::EXE_SUFFIX},
    path::{Path, PathBuf},
    process::Command,
};

use rowmill_sdk::prelude::*;

pub const HOW_TO_GET_JAVA: &str = "install Java 11 or later, and put `java` on the PATH or set JAVA_HOME";

/// The library of the Java that `JAVA_HOME` names, or else of the one on the `PATH`.
pub fn find_library() -> Result<PathBuf> {
    if let Some(home) = env::var_os("JAVA_HOME").filter(|home| !home.is_empty()) {
        return library_in(home.as_ref()).ok_or_else(|| {
            error!("JAVA_HOME is {}, which holds no Java 11 or later", home.display()).help(HOW_TO_GET_JAVA)
        });
    }
    let folders = env::var_os("PATH").unwrap_or_default();
    let mut programs = env::split_paths(&folders).map(|folder| folder.join(format!("java{EXE_SUFFIX}")));
    let Some(program) = programs.find(|program| program.is_file()) else {
        return Err(error!("this needs Java, and none was found").help(HOW_TO_GET_JAVA));
    };
    let beside_program = program.real_path().ok().and_then(|real| library_in(real.parent()?.parent()?));
    beside_program
        .or_else(|| library_in(&reported_home(&program)?))
        .ok_or_else(|| error!("{} is not Java 11 or later", program.display()).help(HOW_TO_GET_JAVA))
}

/// Java 8 and earlier keep theirs in other folders, and so are not found.
fn library_in(home: &Path) -> Option<PathBuf> {
    let folder = home.join(if cfg!(windows) { "bin" } else { "lib" });
    Some(folder.join("server").join(libloading::library_filename("jvm"))).filter(|library| library.is_file())
}

/// The libraries to load ahead of the JVM's `library`. On Windows they are beside `java.exe`, where the system
/// doesn't look for another program.
pub fn c_runtime(library: &Path) -> impl Iterator<Item = PathBuf> {
    let folder = library.ancestors().nth(2).unwrap_or(library);
    let names = ["vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll"];
    names.into_iter().map(|name| folder.join(name)).filter(|path| cfg!(windows) && path.is_file())
}

/// Asks the program itself, which may be a version manager's stand-in. That costs a JVM's start.
fn reported_home(program: &Path) -> Option<PathBuf> {
    let report = Command::new(program).args(["-XshowSettings:properties", "-version"]).output().ok()?.stderr;
    let report = String::from_utf8_lossy(&report);
    report.lines().find_map(|line| line.trim().strip_prefix("java.home = ")).map(PathBuf::from)
}
