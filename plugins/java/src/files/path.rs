//! The names of files, as `File` and `Path` take them apart and put them together.

use std::path::{self, Component, MAIN_SEPARATOR, MAIN_SEPARATOR_STR, PathBuf, is_separator};

use rowmill_sdk::{RealPath, Result};
use rowmill_sdk_text::check_native_path;

use super::{failed, real_place};
use crate::{
    run::Zone,
    table::{
        access::{Clock, ReadFiles},
        plain_functions,
    },
    types::Ty,
    value::{Char, Class, Val},
};

/// A `File`, or with `NEW` a `Path`. Its name has single separators, and none at the end.
pub struct Name<const NEW: bool>(pub String);

pub type File = Name<false>;
pub type Path = Name<true>;

impl<const NEW: bool> Class for Name<NEW> {
    const TYPE: Ty = Ty::Class(if NEW { "Path" } else { "File" }, &[]);

    fn write(&self, out: &mut String, _zone: &Zone) -> Result<()> {
        out.push_str(&self.0);
        Ok(())
    }

    fn equals(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    fn hash_code(&self) -> i32 {
        Val::from(self.0.as_str()).hash_code() ^ 1_234_321
    }

    fn compare(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.0.cmp(&other.0))
    }
}

impl<const NEW: bool> Name<NEW> {
    pub fn new(name: &str) -> Self {
        // On Windows, two separators at the start name a server.
        let root =
            name.chars().take(if cfg!(windows) { 2 } else { 1 }).take_while(|letter| is_separator(*letter));
        let parts: Vec<_> = name.split(is_separator).filter(|part| !part.is_empty()).collect();
        Self(MAIN_SEPARATOR_STR.repeat(root.count()) + &parts.join(MAIN_SEPARATOR_STR))
    }

    fn of(path: &path::Path) -> Self {
        Self::new(&path.to_string_lossy())
    }

    pub fn child(&self, name: &str) -> Self {
        Self::new(&format!("{}{MAIN_SEPARATOR}{name}", self.0))
    }

    fn last(&self) -> &str {
        self.0.rsplit(is_separator).next().unwrap_or_default()
    }

    fn parent(&self) -> Option<Self> {
        let (parent, last) = self.0.rsplit_once(is_separator)?;
        (!last.is_empty()).then(|| Self::new(&format!("{parent}{MAIN_SEPARATOR}")))
    }

    fn absolute(&self, clock: Clock) -> Result<Self> {
        let folder = path::absolute(path::Path::new(".").join(&clock.zone().job.folder))?;
        Ok(Self::of(&folder.join(&self.0)))
    }

    /// The same name with no `.` and no needless `..`.
    fn normal(&self) -> Self {
        let mut normal = PathBuf::new();
        for part in path::Path::new(&self.0).components() {
            match (part, normal.components().next_back()) {
                (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
                (Component::ParentDir, Some(Component::Normal(_))) => drop(normal.pop()),
                _ => normal.push(part),
            }
        }
        Self::of(&normal)
    }
}

plain_functions!(
    /// new File("/data//in/").getPath().length() => 8
    #[java("new File")]
    fn file(name: &str) -> Result<File> {
        check_native_path(name).map(|()| File::new(name))
    }

    #[java("new File")]
    fn file_in(folder: Option<&str>, name: &str) -> Result<File> {
        folder.map_or_else(|| file(name), |folder| Ok(file(folder)?.child(name)))
    }

    #[java("new File")]
    fn file_in_folder(folder: Option<&File>, name: &str) -> Result<File> {
        file_in(folder.map(path_text), name)
    }

    #[java("const File.separator")]
    fn separator() -> &'static str {
        MAIN_SEPARATOR_STR
    }

    #[java("const File.separatorChar")]
    fn separator_char() -> Char {
        Char(MAIN_SEPARATOR.into())
    }

    #[java("const File.pathSeparator")]
    pub fn list_separator() -> &'static str {
        if cfg!(windows) { ";" } else { ":" }
    }

    #[java("File.getPath")]
    fn path_text(file: &File) -> &str {
        &file.0
    }

    /// new File("in/orders.csv").getName() => orders.csv
    #[java("File.getName")]
    fn name(file: &File) -> &str {
        file.last()
    }

    /// new File("orders.csv").getParent() => null
    #[java("File.getParent")]
    fn parent_text(file: &File) -> Option<String> {
        file.parent().map(|parent| parent.0)
    }

    #[java("File.getParentFile")]
    fn parent_file(file: &File) -> Option<File> {
        file.parent()
    }

    #[java("File.isAbsolute")]
    fn is_absolute(file: &File) -> bool {
        path::Path::new(&file.0).is_absolute()
    }

    #[java("File.getAbsoluteFile")]
    fn absolute_file(file: &File, clock: Clock) -> Result<File> {
        file.absolute(clock)
    }

    #[java("File.getAbsolutePath")]
    fn absolute_text(file: &File, clock: Clock) -> Result<String> {
        Ok(file.absolute(clock)?.0)
    }

    #[java("File.getCanonicalFile")]
    fn canonical_file(file: &File, files: ReadFiles) -> Result<File> {
        let real = real_place(&file.0, &files).real_path();
        real.map_or_else(|_| Ok(file.absolute(Clock(files.0))?.normal()), |real| Ok(File::of(&real)))
    }

    #[java("File.getCanonicalPath")]
    fn canonical_text(file: &File, files: ReadFiles) -> Result<String> {
        Ok(canonical_file(file, files)?.0)
    }

    #[java("File.toPath")]
    fn to_path(file: &File) -> Path {
        Name(file.0.clone())
    }

    #[java("Path.toFile")]
    fn to_file(path: &Path) -> File {
        Name(path.0.clone())
    }

    /// Paths.get("in", "", "a.csv").getParent() => in
    #[java("static Paths.get", "static Path.of")]
    fn joined(first: &str, more: &[Val]) -> Result<Path> {
        check_native_path(first)?;
        let parts = [first].into_iter().chain(more.iter().filter_map(Val::as_str));
        Ok(Path::new(&parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/")))
    }

    #[java("Path.resolve")]
    fn resolve(path: &Path, other: &str) -> Path {
        Path::of(&path::Path::new(&path.0).join(other))
    }

    #[java("Path.resolve")]
    fn resolve_path(path: &Path, other: &Path) -> Path {
        resolve(path, &other.0)
    }

    #[java("Path.resolveSibling")]
    fn sibling(path: &Path, other: &str) -> Path {
        resolve(&path.parent().unwrap_or(Path::new("")), other)
    }

    #[java("Path.getFileName")]
    fn last_part(path: &Path) -> Option<Path> {
        (!path.0.ends_with(is_separator)).then(|| Path::new(path.last()))
    }

    #[java("Path.getParent")]
    fn parent_path(path: &Path) -> Option<Path> {
        path.parent()
    }

    #[java("Path.toAbsolutePath")]
    fn absolute_path(path: &Path, clock: Clock) -> Result<Path> {
        path.absolute(clock)
    }

    /// Paths.get("a/./b/../../c").normalize() => c
    #[java("Path.normalize")]
    fn normalize(path: &Path) -> Path {
        path.normal()
    }

    #[java("Path.toRealPath")]
    fn real_path(path: &Path, files: ReadFiles) -> Result<Path> {
        Ok(Path::of(&real_place(&path.0, &files).real_path().map_err(failed(&path.0))?))
    }

    #[java("static FilenameUtils.getName")]
    fn name_in_any_system(name: Option<&str>) -> Option<&str> {
        name?.rsplit(['/', '\\']).next()
    }

    /// FilenameUtils.getBaseName("C:\\in\\a.b.csv") => a.b
    #[java("static FilenameUtils.getBaseName")]
    fn base_name(name: Option<&str>) -> Option<&str> {
        without_extension(name_in_any_system(name))
    }

    #[java("static FilenameUtils.getExtension")]
    fn extension(name: Option<&str>) -> Option<&str> {
        Some(name_in_any_system(name)?.rsplit_once('.').map_or("", |(_, extension)| extension))
    }

    #[java("static FilenameUtils.removeExtension")]
    fn without_extension(name: Option<&str>) -> Option<&str> {
        let split = name?.rsplit_once('.').filter(|(_, extension)| !extension.contains(['/', '\\']));
        split.map(|(stem, _)| stem).or(name)
    }
);
