//! tUniqRow.

use std::sync::Arc;

use rowmill_sdk::{arrow_buffer::BooleanBuffer, prelude::*};

use crate::{
    columns,
    keys::{Form, KeyColumns, KeyTable, first_rows},
    tally::Tally,
};

/// Keeps the first row of each key, and sends the later ones to `duplicates`.
///
/// Rows keep their order, and go on as they come: only the keys are held in memory. Numbers compare
/// by value, null equals null, and letter case counts.
///
/// ```toml
/// [components.visits]
/// type = "tFixedFlowInput"
/// schema = { email = "string", day = "date" }
/// rows = [["ada@example.org", "2024-03-01"], ["bo@example.org", "2024-03-01"], ["ada@example.org", "2024-03-02"]]
///
/// [components.first]
/// type = "tUniqRow"
/// input = "visits"
/// key = ["email"]
///
/// [components.show]
/// type = "tLogRow"
/// input = "first"
/// ```
///
/// ```text
/// ada@example.org|2024-03-01
/// bo@example.org|2024-03-01
/// ```
#[settings]
pub struct UniqRow {
    /// The columns that make two rows the same. By default, all of them.
    key: Option<Vec<String>>,
    /// The columns of the key in which letter case doesn't count.
    #[default]
    ignore_case: Vec<String>,
    /// Sends only the second row of each key to `duplicates`, and drops the later ones.
    #[default]
    duplicates_once: bool,
}

struct Planned {
    key: KeyColumns,
    duplicates_once: bool,
    main: Port,
    duplicates: Port,
}

impl Component for UniqRow {
    fn describe() -> Descriptor {
        Descriptor::transform()
            .reach(Reach::Nothing)
            .sets("NB_UNIQUES", Type::Int, "The rows that were the first of their key.")
            .sets("NB_DUPLICATES", Type::Int, "The other rows.")
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let input = plan.input();
        let (main, duplicates) = (plan.output("main", input), plan.output("duplicates", input));
        let positions = match &self.key {
            Some(names) if names.is_empty() => {
                return Err(error!("the key has no columns")
                    .help("leave it out to compare whole rows")
                    .at(["key"]));
            }
            Some(names) => columns::find_all(input, names, "key")?,
            None => (0..input.len()).collect(),
        };
        let mut key = KeyColumns::new(input, positions);
        for caseless in columns::find_all(input, &self.ignore_case, "ignore_case")? {
            let Field { name, kind, .. } = &input[caseless];
            let position = key.positions.iter().position(|&position| position == caseless);
            let position =
                position.ok_or_else(|| error!("`{name}` is not in the key").at(["ignore_case"]))?;
            if matches!(kind, Type::String | Type::Char) {
                key.forms[position] = Form::Caseless;
            }
        }
        let planned = Arc::new(Planned { key, duplicates_once: self.duplicates_once, main, duplicates });
        Ok(Work::transform(move |_| {
            let tally = Tally::new(["NB_UNIQUES", "NB_DUPLICATES"]);
            Ok(Sifting { planned: planned.clone(), seen: Ordered::default(), tally })
        }))
    }
}

struct Sifting {
    planned: Arc<Planned>,
    seen: Ordered<Seen>,
    tally: Tally<2>,
}

#[derive(Default)]
struct Seen {
    keys: KeyTable,
    /// Under `duplicates_once`, how often each key has come, up to three.
    times: Vec<u8>,
}

impl Seen {
    /// Marks the rows that are the second of their key.
    fn second_rows(&mut self, numbers: &[u32]) -> BooleanBuffer {
        self.times.resize(self.keys.len(), 0);
        BooleanBuffer::collect_bool(numbers.len(), |row| {
            let times = &mut self.times[numbers[row] as usize];
            *times = (*times + 1).min(3);
            *times == 2
        })
    }
}

impl Transform for Sifting {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let Planned { key, duplicates_once, main, duplicates } = &*self.planned;
        let keys = key.keys(&rows)?;
        let hashes = keys.hashes();

        let mut seen = out.turn(&self.seen)?;
        let known = seen.keys.len();
        let numbers = seen.keys.number_all(&keys, &hashes)?;
        let second = duplicates_once.then(|| seen.second_rows(&numbers));
        drop(seen);

        let first = first_rows(&numbers, known);
        let unique = rows.filter(&first)?;
        let mut others = rows.len() - unique.len();
        self.tally.add([unique.len(), others]);
        out.send(*main, unique)?;
        if duplicates.is_read() {
            let shown = rows.filter(&second.unwrap_or_else(|| !&first))?;
            others -= shown.len();
            out.send(*duplicates, shown)?;
        }
        out.drop_rows(others, "duplicates");
        Ok(())
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        self.tally.publish(run).map(|()| None)
    }
}
