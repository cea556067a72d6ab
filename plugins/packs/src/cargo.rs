//! Compiling a pack's crate.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use rowmill_sdk::{RealPath, Result, bail, error, serde_json};
use serde::Deserialize;

use crate::cc;

/// The part of Cargo's messages that says what was made.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
}

/// Whether it is named like a library, on any system.
pub fn is_library(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["so", "dylib", "dll"].iter().any(|known| extension == *known))
}

/// The library that the crate in the folder `path` compiles to, or `path` itself if it is a file.
pub fn library(path: &Path, debug: bool, target: Option<&str>) -> Result<PathBuf> {
    if path.is_file() && target.is_none() {
        return Ok(path.into());
    }
    if !path.join("Cargo.toml").exists() && !cc::sources(path).is_empty() {
        return cc::library(path, debug, target);
    }
    let Ok(manifest) = path.join("Cargo.toml").real_path() else {
        return Err(error!("there is no crate, pack.toml or src/*.c in {}", path.display())
            .help("`rowmill pack new NAME` makes one"));
    };
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(path).args(["build", "--lib", "--message-format=json-render-diagnostics"]);
    cargo.args((!debug).then_some("--release")).args(target.map(|target| format!("--target={target}")));
    let built = cargo.stderr(Stdio::inherit()).output().map_err(|error| {
        error!("can't run cargo: {error}")
            .help("a pack is compiled with Rust, which https://rustup.rs installs")
    })?;
    if !built.status.success() {
        bail!("the crate doesn't compile");
    }
    let lines = built.stdout.split(|&byte| byte == b'\n');
    let artifacts = lines.filter_map(|line| serde_json::from_slice::<Artifact>(line).ok());
    let of_pack = artifacts.filter(|made| made.manifest_path.real_path().is_ok_and(|path| path == manifest));
    of_pack.flat_map(|made| made.filenames).find(|file| is_library(file)).ok_or_else(|| {
        error!("the crate makes no dynamic library").help("write `crate-type = [\"cdylib\"]` under `[lib]`")
    })
}
