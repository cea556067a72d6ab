//! tFileProperties.

use std::{fs::File, io::Read, path::Path};

use md5::{Digest, Md5};
use rowmill_sdk::{DateTime, Splits, jiff, prelude::*};
use rowmill_sdk_files::Missing;

use crate::paths::{self, Stoppable};

/// Gives a row for each file, with its path, size and time of change.
///
/// Its columns are `abs_path`, `dirname`, `basename`, `mode_string` (`r` or `rw`), `size`, `mtime` (in
/// milliseconds since 1970), `mtime_string` (a datetime in the job's zone), and `md5` if asked for.
///
/// `note.txt`:
///
/// ```text
/// hello
/// ```
///
/// ```toml
/// [components.facts]
/// type = "tFileProperties"
/// file = "note.txt"
/// md5 = true
///
/// [components.write]
/// type = "tFileOutputDelimited"
/// input = "facts"
/// file = "-"
/// schema = { basename = "string", size = "long", md5 = "string" }
/// ```
///
/// ```text
/// basename,size,md5
/// note.txt,6,b1946ac92492d2347c6235b4d2611184
/// ```
#[settings]
pub struct Properties {
    /// A file, or a glob.
    file: FilePath,
    /// Whether to read each file for its MD5 sum.
    #[default]
    md5: bool,
    /// What to do if there is no file.
    #[default]
    missing: Missing,
}

const COLUMNS: [(&str, Type); 8] = [
    ("abs_path", Type::String),
    ("dirname", Type::String),
    ("basename", Type::String),
    ("mode_string", Type::String),
    ("size", Type::Long),
    ("mtime", Type::Long),
    ("mtime_string", Type::DateTime),
    ("md5", Type::String),
];

impl Component for Properties {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Reads)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        paths::probe_source(plan, "file", &self.file, self.missing);
        let columns = COLUMNS.into_iter().filter(|(name, _)| self.md5 || *name != "md5");
        let schema: Schema = columns.map(|(name, kind)| Field::new(name, kind)).collect();
        let (main, zone) = (plan.output("main", &schema), plan.job().zone()?);
        Ok(Work::source(move |_| {
            let (schema, zone, with_sum) = (schema.clone(), zone.clone(), self.md5);
            Ok(Splits::new(paths::named(&self.file, self.missing)?.into_iter().map(Ok), move |path, out| {
                let row = facts(&path, &zone, with_sum, out)
                    .context(|| format!("can't read {}", path.display()))?;
                out.send(main, Batch::from_rows(&schema, [row])?)
            }))
        }))
    }
}

fn facts(path: &Path, zone: &jiff::tz::TimeZone, with_sum: bool, run: &Run) -> Result<[Value; 8]> {
    let facts = path.metadata()?;
    let changed = jiff::Timestamp::try_from(facts.modified()?)?;
    let local =
        changed.as_millisecond() * 1000 + i64::from(zone.to_offset(changed).seconds()) * DateTime::SECOND;
    let named = match run.job()?.sandbox {
        Some(sandbox) => sandbox.with_real_paths(paths::text(path).to_string())?.into(),
        None => path.to_owned(),
    };
    Ok([
        paths::text(&named).into(),
        paths::text(paths::folder(&std::path::absolute(&named)?)).into(),
        paths::name(path).into(),
        if facts.permissions().readonly() { "r" } else { "rw" }.into(),
        (facts.len() as i64).into(),
        changed.as_millisecond().into(),
        DateTime::from_micros(local).into(),
        (with_sum && facts.is_file()).then(|| md5(path, run)).transpose()?.into(),
    ])
}

fn md5(path: &Path, run: &Run) -> Result<String> {
    let (mut file, mut sum, mut block) = (Stoppable(File::open(path)?, run), Md5::new(), vec![0; 1 << 18]);
    while let read @ 1.. = file.read(&mut block)? {
        sum.update(&block[..read]);
    }
    Ok(sum.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
