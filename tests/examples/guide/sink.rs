use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::PathBuf,
};

use rowmill_sdk::prelude::*;

/// Writes each value of one column on a line of its own.
///
/// ```toml
/// [components]
/// rows = { type = "tFixedFlowInput", schema = { name = "string" }, rows = [["Ada"], ["Grace"]] }
/// write = { type = "tLines", input = "rows", column = "name", file = "names.txt" }
/// ```
///
/// `names.txt`:
///
/// ```text
/// Ada
/// Grace
/// ```
#[settings]
pub struct Lines {
    /// The column to write.
    column: String,
    /// The file to replace.
    file: FilePath,
}

impl Component for Lines {
    fn plan(self, plan: &Plan) -> Result<Work> {
        plan.claim_file(&self.file);
        let column = plan.input().find(&self.column).map_err(|error| error.at(["column"]))?;
        Ok(Work::sink(plan, move |run| {
            let staged = self.file.with_added_extension(run.job()?.pid);
            let writer = BufWriter::new(File::create_new(&staged).context(|| staged.display())?);
            Ok(Staging { column, writer, staged, file: self.file.to_path_buf() })
        }))
    }
}

struct Staging {
    column: usize,
    writer: BufWriter<File>,
    staged: PathBuf,
    file: PathBuf,
}

impl Sink for Staging {
    fn write(&mut self, rows: &Batch) -> Result<()> {
        Ok(rows.column(self.column).values().try_for_each(|value| writeln!(self.writer, "{value}"))?)
    }

    fn prepare(&mut self) -> Result<()> {
        self.writer.flush()?;
        Ok(self.writer.get_ref().sync_all()?)
    }

    fn commit(&mut self) -> Result<()> {
        Ok(fs::rename(&self.staged, &self.file)?)
    }

    fn abort(&mut self) {
        let _ = fs::remove_file(&self.staged);
    }
}
