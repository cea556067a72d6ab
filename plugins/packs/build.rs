//! Lists the SDK's source for `pack new`, so that a new pack builds wherever this binary is installed.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut entries = String::new();
    for name in ["sdk", "LICENSE-APACHE", "LICENSE-MIT"] {
        println!("cargo::rerun-if-changed=../../{name}");
        list(&root, name, &mut entries)?;
    }
    let out = env::var_os("OUT_DIR").unwrap_or_default();
    fs::write(Path::new(&out).join("sdk.rs"), format!("&[{entries}]"))
}

fn list(root: &Path, name: &str, entries: &mut String) -> io::Result<()> {
    // No pack is built from the Python package.
    if name == "sdk/python" {
        return Ok(());
    }
    let path = root.join(name);
    if path.is_file() {
        *entries += &format!("({name:?}, include_bytes!({path:?})),\n");
        return Ok(());
    }
    let mut inside = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
    inside.sort_by_key(fs::DirEntry::file_name);
    inside
        .iter()
        .try_for_each(|entry| list(root, &format!("{name}/{}", entry.file_name().display()), entries))
}
