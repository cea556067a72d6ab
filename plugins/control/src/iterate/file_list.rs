//! tFileList.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use regex::{Regex, RegexBuilder};
use rowmill_sdk::{ErrorKind, Probe, Template, Variable, prelude::*};
use rowmill_sdk_files::{Missing, note_listing, recover_input};
use walkdir::WalkDir;

/// Runs the subjobs that iterate over it once for each file in a folder.
///
/// The list is fixed before the first iteration, so files that the iterations write don't join it. A
/// mask matches a whole name. A `{{ }}` value in a mask is literal, so write `{{ raw(context.mask) }}`
/// for one that holds wildcards. A link to a file is listed, but a link to a folder is not entered.
///
/// `in/a.csv`:
///
/// ```text
/// n
/// ```
///
/// `in/notes.txt`:
///
/// ```text
/// not data
/// ```
///
/// ```toml
/// [components.files]
/// type = "tFileList"
/// directory = "in"
/// masks = ["*.csv"]
///
/// [components.show]
/// type = "tJava"
/// iterate = "files"
/// code = "System.out.println(files.CURRENT_FILE);"
/// ```
///
/// ```text
/// a.csv
/// ```
#[settings]
pub struct FileList {
    /// The folder to list.
    directory: FilePath,
    /// The names to list, as globs such as `*.csv`. With none, all are listed.
    #[default]
    masks: Vec<Template>,
    /// The names to leave out, written as the masks are.
    #[default]
    exclude: Vec<Template>,
    /// Reads the masks as regular expressions.
    #[default]
    regex: bool,
    /// Whether `*.csv` passes over `ORDERS.CSV`.
    #[default]
    case_sensitive: bool,
    /// Lists names that start with a dot, and enters such folders. If not, such a name is listed only
    /// when a glob starts with a dot too.
    #[default]
    hidden: bool,
    /// Lists the folders below it too.
    #[default]
    recursive: bool,
    /// What to list.
    #[default(Kinds::Files)]
    list: Kinds,
    /// The order of the iterations. Ties go by path.
    #[default(Order::Name)]
    order_by: Order,
    /// Reverses the order.
    #[default]
    descending: bool,
    /// What to do if the folder doesn't exist.
    #[default]
    missing: Missing,
    /// Fails if nothing is listed.
    #[default]
    fail_if_empty: bool,
}

#[settings]
enum Kinds {
    /// All but folders.
    Files,
    /// Only folders.
    Directories,
    /// Files and folders.
    Both,
}

#[settings]
enum Order {
    /// By path.
    Name,
    /// Smallest first.
    Size,
    /// Oldest first.
    Modified,
}

impl Component for FileList {
    fn describe() -> Descriptor {
        super::iterator(Descriptor::source())
            .reach(Reach::Reads)
            .sets("CURRENT_FILE", Type::String, "The file's name.")
            .sets("CURRENT_FILEPATH", Type::String, "Its absolute path.")
            .sets("CURRENT_FILEDIRECTORY", Type::String, "The absolute path of its folder.")
            .sets("CURRENT_FILEEXTENSION", Type::String, "Its extension, with no dot.")
            .sets("NB_FILE", Type::Int, "How many files there have been so far.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        plan.probe().inspect(|probe| {
            probe.test("its `directory`", &["directory"], &[Probe::file(&self.directory.join("*"))], |_| {
                match self.has_folder()? {
                    true => self.directory.read_dir().map(drop).context(|| self.directory.display()),
                    false => Err(error!(
                        "there is no folder {}, which `missing = \"skip\"` lets pass",
                        self.directory.display()
                    )
                    .of_kind(ErrorKind::NeedsData)),
                }
            });
        });
        let masks = self.compile("masks", &self.masks, plan);
        let exclude = self.compile("exclude", &self.exclude, plan);
        let variables =
            Vec::from_iter(VARIABLES.map(|name| Variable::of(plan.name(), name)).into_iter().zip(0..));
        Ok(Work::action(move |run| {
            let paths = self.find(&masks, &exclude, run)?;
            if paths.is_empty() && self.fail_if_empty {
                bail!("there is nothing to list in {}", self.directory.display());
            }
            for (some, done) in paths.chunks(ITEMS_AT_ONCE).zip((0..).step_by(ITEMS_AT_ONCE)) {
                let (_, failure) = run.iterate_rows(variables.clone(), items(some, done)?)?;
                failure.map_or(Ok(()), Err)?;
            }
            run.set_own("NB_FILE", Value::integer(paths.len() as i64))
        }))
    }
}

/// The loop may run the items that it gets together in groups.
const ITEMS_AT_ONCE: usize = 16 << 10;

/// In the order of the columns of [`items`]. A resumed run knows an item by its values in this order.
const VARIABLES: [&str; 6] = [
    "CURRENT_FILE",
    "CURRENT_FILEPATH",
    "CURRENT_FILEDIRECTORY",
    "CURRENT_FILEEXTENSION",
    "NB_FILE",
    super::CURRENT_ITERATION,
];

/// A row for each of `paths`, which come after `done` others.
fn items(paths: &[PathBuf], done: usize) -> Result<Batch> {
    let column = |part: fn(&Path) -> Option<&OsStr>| {
        let texts = Vec::from_iter(paths.iter().map(|path| part(path).unwrap_or_default().to_string_lossy()));
        Column::from_texts(texts.iter().map(|text| Some(&**text)))
    };
    let numbers = super::iteration_numbers(done, paths.len())?;
    let columns = vec![
        column(Path::file_name),
        column(|path| Some(path.as_os_str())),
        column(|path| path.parent().map(Path::as_os_str)),
        column(Path::extension),
        numbers.clone(),
        numbers,
    ];
    Batch::new(paths.len(), columns)
}

enum Mask {
    Glob(glob::Pattern),
    Regex(Regex),
}

impl FileList {
    fn compile(&self, setting: &str, masks: &[Template], plan: &Plan) -> Vec<Mask> {
        let compile = |mask: &Template| -> Result<Mask> {
            if self.regex {
                let whole = format!("^(?:{})$", mask.render(|_, value| regex::escape(&value)));
                return Ok(Mask::Regex(
                    RegexBuilder::new(&whole).case_insensitive(!self.case_sensitive).build()?,
                ));
            }
            let text = mask.render(|_, value| glob::Pattern::escape(&value));
            if let Some(separator) = text.matches(std::path::is_separator).next() {
                return Err(error!("a mask matches a name, so it can't hold a `{separator}`")
                    .help("put the folder in `directory`, or set `recursive = true`"));
            }
            Ok(Mask::Glob(text.parse().context(|| format!("{text:?} is not a glob"))?))
        };
        let placed =
            |(position, mask)| compile(mask).map_err(|error| error.at([setting, &format!("{position}")]));
        masks.iter().enumerate().filter_map(|mask: (usize, _)| plan.report(placed(mask))).collect()
    }

    fn matches(&self, mask: &Mask, name: &str) -> bool {
        let options = glob::MatchOptions {
            case_sensitive: self.case_sensitive,
            require_literal_separator: true,
            require_literal_leading_dot: !self.hidden,
        };
        match mask {
            Mask::Glob(glob) => glob.matches_with(name, options),
            Mask::Regex(regex) => self.is_visible(name) && regex.is_match(name),
        }
    }

    /// Globs that match all the files which it may list.
    fn globs(&self, masks: &[Mask]) -> Vec<String> {
        if self.list == Kinds::Directories {
            return Vec::new();
        }
        let folder = glob::Pattern::escape(&self.directory.to_string_lossy());
        let below = if self.recursive { "**/" } else { "" };
        let names = masks.iter().map(|mask| match mask {
            Mask::Glob(glob) => glob.as_str(),
            Mask::Regex(_) => "*",
        });
        names.chain(masks.is_empty().then_some("*")).map(|name| format!("{folder}/{below}{name}")).collect()
    }

    fn is_visible(&self, name: &str) -> bool {
        self.hidden || !name.starts_with('.')
    }

    fn has_folder(&self) -> Result<bool> {
        let shown = self.directory.display();
        if !self.directory.try_exists().context(|| format!("can't list {shown}"))? {
            return match self.missing {
                Missing::Skip => Ok(false),
                Missing::Fail => Err(error!("there is no folder {shown}")
                    .help("to go on without it, set `missing = \"skip\"`")
                    .at(["directory"])),
            };
        }
        if !self.directory.is_dir() {
            return Err(error!("{shown} is not a folder").at(["directory"]));
        }
        Ok(true)
    }

    /// The absolute paths to iterate over, in order.
    fn find(&self, masks: &[Mask], exclude: &[Mask], run: &Run) -> Result<Vec<PathBuf>> {
        let is_named = |name: &str| {
            let any = |masks: &[Mask]| masks.iter().any(|mask| self.matches(mask, name));
            (if masks.is_empty() { self.is_visible(name) } else { any(masks) }) && !any(exclude)
        };
        recover_input(&self.directory, is_named, run)?;
        if !self.has_folder()? {
            return Ok(Vec::new());
        }
        let shown = self.directory.display();
        let depth = if self.recursive { usize::MAX } else { 1 };
        let mut walk =
            WalkDir::new(std::path::absolute(&*self.directory)?).min_depth(1).max_depth(depth).into_iter();
        // A file that it has seen and passed over has not arrived late.
        let (mut found, mut seen) = (Vec::new(), Vec::new());
        while let Some(entry) = walk.next() {
            run.check_stopped()?;
            let entry = entry.context(|| format!("can't list {shown}"))?;
            let name = entry.file_name().to_string_lossy();
            if entry.file_type().is_dir() && !self.is_visible(&name) {
                walk.skip_current_dir();
            } else if entry.file_type().is_dir() && self.recursive {
                recover_input(entry.path(), is_named, run)?;
            }
            seen.push(entry.path().to_owned());
            let is_folder = entry.file_type().is_dir() || (entry.path_is_symlink() && entry.path().is_dir());
            if is_named(&name) && self.list != if is_folder { Kinds::Files } else { Kinds::Directories } {
                found.push((self.rank(entry.path())?, entry.into_path()));
            }
        }
        note_listing(&self.globs(masks), &seen, run)?;
        found.sort_unstable();
        if self.descending {
            found.reverse();
        }
        Ok(found.into_iter().map(|(_, path)| path).collect())
    }

    /// What a file is sorted by, ahead of its path.
    fn rank(&self, path: &Path) -> Result<u128> {
        let metadata = || path.metadata().context(|| format!("can't look at {}", path.display()));
        Ok(match self.order_by {
            Order::Name => 0,
            Order::Size => metadata()?.len().into(),
            Order::Modified => {
                metadata()?.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos()
            }
        })
    }
}
