//! tFileOutputJSON.

use std::sync::Arc;

use rowmill_sdk::prelude::*;
use rowmill_sdk_files::{Destination, Encoding, Framing, OutputFile};

use super::{Encoder, Layout, key};

/// Writes rows as a JSON array or as JSON Lines, in UTF-8, and passes them on.
///
/// Numbers keep their digits. A date is a string, spelled by its column's `pattern`, and so are NaN and
/// the infinities. The file appears whole, as any output file does.
///
/// ```toml
/// [components.orders]
/// type = "tFixedFlowInput"
/// schema = { id = "int", total = "decimal(6,2)", note = "string" }
/// rows = [[1, 12.5, 'say "hi"'], [2, 7, "{{ null }}"]]
///
/// [components.write]
/// type = "tFileOutputJSON"
/// input = "orders"
/// file = "orders.json"
/// root = "orders"
/// ```
///
/// `orders.json`:
///
/// ```json
/// {"orders":[
/// {"id":1,"total":12.50,"note":"say \"hi\""},
/// {"id":2,"total":7.00,"note":null}
/// ]}
/// ```
#[settings]
pub struct FileOutput {
    /// The file, or `-` for standard output.
    file: FilePath,
    /// Whether to write JSON Lines. By default it does to a `.jsonl` or `.ndjson` file.
    lines: Option<bool>,
    /// Puts the array in an object, under this name.
    root: Option<String>,
    #[serde(flatten)]
    layout: Layout,
    /// Whether to add to the file. By default it does only when [this run has written it](../jobs.md#output-files).
    append: Option<bool>,
}

const BETWEEN: &[u8] = b",";

impl Component for FileOutput {
    fn describe() -> Descriptor {
        Descriptor::transform().confined().rejects().sets(
            "FILE_NAME",
            Type::String,
            "The file's absolute path.",
        )
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.output("main", plan.input());
        plan.reject_output(plan.input());
        let encoder = Arc::new(self.layout.plan(plan)?);
        let lines = self.lines.unwrap_or_else(|| crate::is_named_as_lines(&self.file.to_string_lossy()));
        let framing = match (lines, &self.root) {
            (true, Some(_)) => return Err(error!("JSON Lines have no `root`").at(["root"])),
            (true, None) => Framing::text(Encoding::UTF_8, None, "\n")?,
            (false, None) => Framing::enclosed(b"[".into(), BETWEEN.into(), b"\n]\n".into()),
            (false, Some(root)) => {
                Framing::enclosed([b"{", &key(root)[..], b"["].concat(), BETWEEN.into(), b"\n]}\n".into())
            }
        };
        let destination = Destination::plan(plan, &self.file, self.append)
            .holding(self.layout.places(plan))
            .framed(framing);
        plan.spreads(destination.spread());
        Ok(Work::transform(move |run| {
            run.set_own("FILE_NAME", destination.name())?;
            Ok(Writing {
                encoder: encoder.clone(),
                file: destination.open(run)?,
                lines,
                has_rows: Ordered::default(),
                main,
            })
        }))
    }
}

impl Layout {
    /// The place of each column that is written, and its pattern.
    fn places(&self, plan: &Plan) -> Vec<(String, Option<String>)> {
        let place = |field: &Field| match &self.columns {
            Some(columns) => columns.get(&field.name).cloned(),
            None => Some(field.name.clone()),
        };
        let mut places: Vec<_> =
            plan.input().iter().filter_map(|field| Some((place(field)?, field.pattern.clone()))).collect();
        // The members of an object have no order.
        places.sort();
        places
    }
}

struct Writing {
    encoder: Arc<Encoder>,
    file: OutputFile,
    lines: bool,
    has_rows: Ordered<bool>,
    main: Port,
}

impl Transform for Writing {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let rows = self.encoder.screen(rows, out)?;
        let (before, after): (&[u8], &[u8]) = if self.lines { (b"", b"\n") } else { (b",\n", b"") };
        let mut json = Vec::with_capacity(rows.len() * 32 * rows.columns().len());
        for row in 0..rows.len() {
            json.extend_from_slice(before);
            self.encoder.write(&rows, row, &mut json);
            json.extend_from_slice(after);
        }
        if !json.is_empty() {
            let mut has_rows = out.turn(&self.has_rows)?;
            let is_first_item = !std::mem::replace(&mut *has_rows, true) && !self.lines;
            let pending = self.file.put(&json[if is_first_item { BETWEEN.len() } else { 0 }..])?;
            drop(has_rows);
            pending.write()?;
        }
        out.deliver(self.main, rows)
    }

    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        if !*self.has_rows.lock()? {
            self.file.note_no_rows();
        }
        Ok(None)
    }
}
