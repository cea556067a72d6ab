//! `Properties`, which is a map here, and those of `System`.

use std::path::MAIN_SEPARATOR_STR;

use rowmill_sdk::Result;
use rowmill_sdk_files::Encoding;

use super::{
    Collection,
    hashed::Order,
    job::line_separator,
    map::{self, Map},
};
use crate::{
    files::{InputStream, Reader, list_separator},
    run::{Key, Space},
    table::{
        Mut,
        access::{Machine, ReadProperty, WriteProperty},
        plain_functions,
    },
    value::Val,
};

/// The text up to an unescaped character that `ends` it, with its escapes undone, and the rest.
fn unescape(line: &str, ends: impl Fn(char) -> bool) -> (String, &str) {
    let (mut units, mut rest) = (Vec::new(), line);
    while let Some(letter) = rest.chars().next().filter(|letter| !ends(*letter)) {
        let escaped = rest.strip_prefix('\\').and_then(|after| after.chars().next());
        let unit = rest.strip_prefix("\\u").and_then(|after| u16::from_str_radix(after.get(..4)?, 16).ok());
        let meant = match escaped {
            Some('t') => '\t',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('f') => '\x0c',
            _ => escaped.unwrap_or(letter),
        };
        match unit {
            Some(unit) => units.push(unit),
            None => units.extend_from_slice(meant.encode_utf16(&mut [0; 2])),
        }
        rest =
            &rest[if unit.is_some() { 6 } else { letter.len_utf8() + escaped.map_or(0, char::len_utf8) }..];
    }
    (String::from_utf16_lossy(&units), rest)
}

fn load_lines(properties: Mut<Map>, reader: &Reader) -> Result<()> {
    let mut line = String::new();
    for part in reader.lines()?.to_vec().iter().filter_map(Val::as_str).chain([""]) {
        let part = part.trim_ascii_start();
        if line.is_empty() && (part.is_empty() || part.starts_with(['#', '!'])) {
            continue;
        }
        line.push_str(part);
        if (part.len() - part.trim_end_matches('\\').len()) % 2 == 1 {
            line.pop();
            continue;
        }
        let (key, rest) =
            unescape(&line, |letter| matches!(letter, '=' | ':') || letter.is_ascii_whitespace());
        let rest = rest.trim_ascii_start();
        let (value, _) =
            unescape(rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_ascii_start(), |_| false);
        map::put(properties, &key.into(), &value.into())?;
        line.clear();
    }
    Ok(())
}

const USUAL: [&str; 10] = [
    "file.encoding",
    "file.separator",
    "java.io.tmpdir",
    "line.separator",
    "os.name",
    "path.separator",
    "user.dir",
    "user.home",
    "user.name",
    "user.timezone",
];

fn system_key(name: &str) -> Key {
    Key(Space::Static, format!("System.{name}").into())
}

fn usual_property(name: &str, run: ReadProperty) -> Option<String> {
    let variable = |names: [&str; 2]| names.into_iter().find_map(|name| std::env::var(name).ok());
    let shown = |path: std::path::PathBuf| path.display().to_string();
    Some(match name {
        "line.separator" => line_separator().into(),
        "file.separator" => MAIN_SEPARATOR_STR.into(),
        "path.separator" => list_separator().into(),
        "file.encoding" => "UTF-8".into(),
        "java.io.tmpdir" => shown(std::env::temp_dir()),
        "user.dir" => {
            shown(std::path::absolute(std::path::Path::new(".").join(&run.zone().job.folder)).ok()?)
        }
        "user.home" => variable(["HOME", "USERPROFILE"])?,
        "user.name" => variable(["USER", "USERNAME"])?,
        "user.timezone" => run.zone().get().ok()?.iana_name()?.into(),
        "os.name" if cfg!(windows) => "Windows".into(),
        "os.name" if cfg!(target_os = "macos") => "Mac OS X".into(),
        "os.name" => "Linux".into(),
        _ => return None,
    })
}

plain_functions!(
    #[java("new Properties")]
    fn empty() -> Map {
        Map::new(Order::Hashed)
    }

    #[java("Map.load")]
    fn load(properties: Mut<Map>, reader: Mut<Reader>) -> Result<()> {
        load_lines(properties, reader.0)
    }

    #[java("Map.load")]
    fn load_stream(properties: Mut<Map>, stream: Mut<InputStream>) -> Result<()> {
        load_lines(properties, &Reader::new(stream.0.clone(), "ISO-8859-1".parse::<Encoding>()?))
    }

    #[java("Map.getProperty")]
    fn get_or(properties: &Map, name: &str, default: Option<&str>) -> Option<String> {
        map::get(properties, &name.into()).as_str().or(default).map(String::from)
    }

    #[java("Map.getProperty")]
    fn get(properties: &Map, name: &str) -> Option<String> {
        get_or(properties, name, None)
    }

    #[java("Map.setProperty")]
    fn set(properties: Mut<Map>, name: &str, value: &str) -> Result<Val> {
        map::put(properties, &name.into(), &value.into())
    }

    #[java("Map.stringPropertyNames -> Set<String>")]
    fn names(properties: &Map) -> Result<Collection> {
        Collection::set(super::hashed::Order::Inserted, &map::keys(properties).to_vec())
            .map(Collection::frozen)
    }

    /// One that code has set, or `line.separator`, `file.separator`, `path.separator`, `file.encoding`,
    /// `java.io.tmpdir`, `os.name`, `user.home`, `user.name`, `user.timezone` or `user.dir`, the job's folder.
    #[java("static System.getProperty")]
    fn system_property(name: &str, run: ReadProperty) -> Result<Option<String>> {
        Ok(run.get(&system_key(name))?.as_str().map(String::from).or_else(|| usual_property(name, run)))
    }

    #[java("static System.getProperty")]
    fn system_property_or(name: &str, default: Option<&str>, run: ReadProperty) -> Result<Option<String>> {
        Ok(system_property(name, run)?.or(default.map(String::from)))
    }

    /// Only `System.getProperty` sees it.
    #[java("static System.setProperty")]
    fn set_system_property(name: &str, value: &str, run: WriteProperty) -> Result<Option<String>> {
        system_property(name, ReadProperty(run.0)).inspect(|_| run.set(&system_key(name), value.into()))
    }

    /// A copy, with those that are there from the start.
    #[java("static System.getProperties")]
    fn system_properties(run: ReadProperty) -> Result<Map> {
        let named = USUAL
            .into_iter()
            .filter_map(|name| Some([name.into(), system_property(name, run).ok()??.into()]));
        map::map_of(&named.flatten().collect::<Vec<Val>>())
    }

    #[java("static System.getenv -> Map<String,String>")]
    fn environment(_machine: Machine) -> Result<Map> {
        let texts = std::env::vars_os().flat_map(<[_; 2]>::from);
        map::map_of(&texts.map(|text| Val::from(&*text.to_string_lossy())).collect::<Vec<_>>())
    }
);
