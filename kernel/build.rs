//! Builds the packs into the binary for `cargo install`, which copies nothing but binaries.
//!
//! That compiles the SDK's core and its dependencies a second time, so it is done only for a release build with no
//! pack in it. Any other build leaves the packs beside the binary. `ROWMILL_EMBED` overrides this
//! with a list of packs, which may be empty.

use std::{
    env,
    error::Error,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::Command,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-env-changed=ROWMILL_EMBED");
    println!("cargo::rerun-if-env-changed=ROWMILL_STUDIO");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let names = names()?;
    let libraries = if names.is_empty() { Vec::new() } else { build(&names, &out)? };

    let (mut entries, mut hasher) = (String::new(), DefaultHasher::new());
    for path in &libraries {
        fs::read(path)?.hash(&mut hasher);
        entries += &format!("({:?}, include_bytes!({path:?})),", path.file_name().unwrap_or_default());
    }
    let id = format!("{}-{:016x}", env::var("CARGO_PKG_VERSION")?, hasher.finish());
    let code = format!("const ID: &str = {id:?};\nstatic LIBRARIES: &[(&str, &[u8])] = &[{entries}];\n");
    Ok(fs::write(out.join("embedded.rs"), code)?)
}

fn is_release() -> bool {
    env::var("PROFILE").is_ok_and(|profile| profile == "release")
}

fn names() -> Result<Vec<String>> {
    if let Ok(listed) = env::var("ROWMILL_EMBED") {
        return Ok(listed.split_whitespace().map(String::from).collect());
    }
    if !is_release() || env::var_os("DEP_ROWMILL_SDK_WITH_PACKS").is_some() {
        return Ok(Vec::new());
    }
    let folders =
        fs::read_dir("../plugins")?.flatten().filter(|entry| entry.path().join("Cargo.toml").exists());
    let mut names: Vec<_> = folders.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    Ok(names)
}

fn build(names: &[String], out: &Path) -> Result<Vec<PathBuf>> {
    for source in ["plugins", "sdk", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../{source}");
    }
    // Cargo holds a lock on the folder that this build is in. This one is inside it, and outlasts `out`.
    let folder = out.ancestors().nth(3).unwrap_or(out).join("embedded");
    let target = Some(env::var("TARGET")?).filter(|target| env::var("HOST").as_ref() != Ok(target));
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "--locked", "--lib"]).args(is_release().then_some("--release"));
    cargo.args(names.iter().map(|name| format!("--package=rowmill-{name}")));
    cargo.args(target.iter().map(|target| format!("--target={target}")));
    cargo.env("CARGO_TARGET_DIR", &folder).env("CARGO_BUILD_BUILD_DIR", &folder);
    if !cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").status()?.success() {
        return Err("the packs don't build".into());
    }

    let built = folder.join(target.unwrap_or_default()).join(env::var("PROFILE")?);
    let (prefix, suffix) = match env::var("CARGO_CFG_TARGET_OS")?.as_str() {
        "windows" => ("", "dll"),
        "macos" => ("lib", "dylib"),
        _ => ("lib", "so"),
    };
    let library = |name: &String| built.join(format!("{prefix}rowmill_{}.{suffix}", name.replace('-', "_")));
    Ok(names.iter().map(library).collect())
}
