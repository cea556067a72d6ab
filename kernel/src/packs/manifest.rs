//! What a pack says of itself, read from its file without running any of its code.

use std::{fs::File, path::Path};

use object::{Architecture, Object, ObjectSection, ObjectSegment, ReadCache};
use rowmill_sdk::{Result, bail, boundary::abi};

const SECTION: &str = ".rowmill";

/// What this kernel can do for a pack that lists it under `needs`.
const CAPABILITIES: [&str; 7] =
    ["child-jobs", "events", "exchange", "iterate", "services", "state", "transactions"];

#[derive(Default)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub components: Vec<String>,
    /// Each with its line of help.
    pub commands: Vec<(String, String)>,
    pub services: Vec<String>,
    pub language: bool,
    /// Why this kernel won't load it, if it won't.
    pub refusal: Option<String>,
}

impl Manifest {
    pub fn read(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        let cache = ReadCache::new(file);
        let Ok(library) = object::File::parse(&cache) else {
            bail!("it is not a library, or it is cut short")
        };
        // Touching a page past the end of a mapped file ends the process.
        if library
            .segments()
            .map(|segment| segment.file_range())
            .any(|(start, length)| start.saturating_add(length) > size)
        {
            bail!("it is cut short");
        }
        let Some(section) = library.section_by_name(SECTION) else { bail!("it is not a Rowmill pack") };
        let mut manifest = Self::parse(&String::from_utf8_lossy(section.data()?));
        if is_foreign(library.architecture()) {
            manifest.refusal =
                Some(format!("it was built for another processor, {:?}", library.architecture()));
        }
        Ok(manifest)
    }

    fn parse(text: &str) -> Self {
        let mut manifest = Self::default();
        for (key, value) in text.lines().filter_map(|line| line.split_once(' ')) {
            match key {
                "name" => manifest.name = value.into(),
                "version" => manifest.version = value.into(),
                "component" => manifest.components.push(value.into()),
                "service" => manifest.services.push(value.into()),
                "language" => manifest.language = true,
                "command" => {
                    let (name, about) = value.split_once(' ').unwrap_or((value, ""));
                    manifest.commands.push((name.into(), about.into()));
                }
                "abi" if value != abi::VERSION.to_string() => {
                    manifest.refusal =
                        Some(format!("it was built for ABI {value}, and this is ABI {}", abi::VERSION));
                }
                "needs" if !CAPABILITIES.contains(&value) => {
                    manifest.refusal = Some(format!("it needs `{value}`, which takes a newer Rowmill"));
                }
                // A newer pack may offer kinds of things that this kernel has no use for.
                _ => {}
            }
        }
        manifest
    }
}

fn is_foreign(architecture: Architecture) -> bool {
    match std::env::consts::ARCH {
        "x86_64" => architecture != Architecture::X86_64,
        "aarch64" => architecture != Architecture::Aarch64,
        _ => false,
    }
}
