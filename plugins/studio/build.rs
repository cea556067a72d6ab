//! Builds the page with Node, and writes `assets.rs`, which lists its files.
//!
//! Without Node or the npm registry the pack is built without its page, and `rowmill studio` says how to get it.
//! `ROWMILL_STUDIO=required` makes that an error, as a release needs.

use std::{
    env,
    error::Error,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SOURCES: [&str; 4] = ["package.json", "package-lock.json", "build.js", "src"];

fn main() -> Result<()> {
    println!("cargo::rerun-if-env-changed=ROWMILL_STUDIO");
    for source in SOURCES {
        println!("cargo::rerun-if-changed=page/{source}");
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let files = match build_page(&out.join("page")) {
        Ok(files) => files,
        Err(error) if env::var("ROWMILL_STUDIO").as_deref() == Ok("required") => return Err(error),
        Err(error) => {
            let cause = error.to_string().lines().take(3).collect::<Vec<_>>().join(" ");
            println!("cargo::warning=Studio is left out, since its page can't be built: {cause}");
            println!(
                "cargo::warning=to get it, install Node 20.19 or later, and build with ROWMILL_STUDIO=required"
            );
            Vec::new()
        }
    };
    let entry =
        |path: &PathBuf| format!("({:?}, include_bytes!({path:?})),", path.file_name().unwrap_or_default());
    Ok(fs::write(out.join("assets.rs"), format!("&[{}]", files.iter().map(entry).collect::<String>()))?)
}

/// Builds a copy of the page in `folder`, since a build may not write to its source. Gives the files to serve.
fn build_page(folder: &Path) -> Result<Vec<PathBuf>> {
    // Nothing is left of an earlier build but its packages.
    for stale in ["src", "dist"].map(|name| folder.join(name)).iter().filter(|stale| stale.exists()) {
        fs::remove_dir_all(stale)?;
    }
    for source in SOURCES {
        copy(&Path::new("page").join(source), &folder.join(source))?;
    }
    let (lock, installed) = (fs::read("page/package-lock.json")?, folder.join("node_modules/installed.json"));
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        let npm = if cfg!(windows) { "npm.cmd" } else { "npm" };
        let options = "--omit=dev --ignore-scripts --no-audit --no-fund --prefer-offline --fetch-retries=0";
        run(Command::new(npm).arg("ci").args(options.split(' ')).current_dir(folder))?;
        fs::write(installed, lock)?;
    }
    run(Command::new("node").arg("build.js").current_dir(folder))?;
    fs::read_dir(folder.join("dist"))?.map(|entry| Ok(entry?.path())).collect()
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    if from.is_file() {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        return Ok(fs::write(to, fs::read(from)?)?);
    }
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(&name))
    })
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|error| format!("can't run {program}: {error}"))?;
    match output.status.success() {
        true => Ok(()),
        false => Err(format!("{program} failed: {}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}
