//! A pack whose examples pass, but each of whose components fails one part of the conformance check.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use rowmill_sdk::{Splits, prelude::*};

rowmill_sdk::pack! {
    name: "flawed",
    components: { tInvalid: Invalid, tEmpty: Empty, tNulls: Nulls, tTiny: Tiny, tRacy: Racy, tHasty: Hasty },
    functions: { initial: initial },
}

macro_rules! component {
    ($name:ident, $result:literal, $plan:expr) => {
        #[doc = concat!(
                    "Has a flaw.\n\n```toml\n[components]\n",
                    "rows = { type = 'tFixedFlowInput', schema = { id = 'int' }, rows = [[1], [2]] }\n",
                    "flaw = { type = 't", stringify!($name), "', input = 'rows' }\n",
                    "show = { type = 'tLogRow', input = 'flaw' }\n```\n\n", $result
                )]
        #[settings]
        pub struct $name {}

        impl Component for $name {
            fn plan(self, plan: &Plan) -> Result<Work> {
                let make: fn(&Plan, Port) -> Work = $plan;
                Ok(make(plan, plan.output("main", plan.input())))
            }
        }
    };
}

fn ids(ids: impl Iterator<Item = i32>) -> Result<Batch> {
    let column = Column::from_values(Type::Int, ids)?;
    Batch::new(column.len(), vec![column])
}

/// Sends null in a column that it declares has none.
///
/// ```toml
/// [components]
/// flaw = { type = "tInvalid" }
/// show = { type = "tLogRow", input = "flaw" }
/// ```
///
/// ```text
/// 1|
/// ```
#[settings]
pub struct Invalid {}

impl Component for Invalid {
    fn describe() -> Descriptor {
        Descriptor::source()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let mut schema = Schema::from_iter(["id", "age"].map(|name| Field::new(name, Type::Int)));
        schema[1].nullable = false;
        let main = plan.output("main", &schema);
        let rows = Batch::from_rows(&schema, [[Value::Int(1), Value::Null]])?;
        let send = move |rows, out: &mut Out| out.send(main, rows);
        Ok(Work::source(move |_| Ok(Splits::new([Ok(rows.clone())], send))))
    }
}

struct Averaging(Port, AtomicUsize);

impl Transform for Averaging {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        self.1.fetch_add(rows.len(), Relaxed);
        out.send(self.0, rows)
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        run.set_own("NB_LINE", (100 / self.1.load(Relaxed)) as i32).map(|()| None)
    }
}

component!(Empty, "```\n1\n2\n```", |_, main| Work::transform(move |_| Ok(Averaging(main, 0.into()))));

component!(Nulls, "```\n1\n2\n```", |_, main| Work::each_batch(move |rows, out| {
    out.send(main, ids(rows.column(0).values().map(|id| id.as_long().unwrap() as i32))?)
}));

component!(Tiny, "```\n1\n2\n```", |_, main| Work::each_batch(move |rows, out| {
    out.send(main, ids((1..).take(rows.len()))?)
}));

component!(Racy, "```\n1\n2\n```", |_, main| {
    let next = AtomicUsize::new(1);
    Work::each_batch(move |rows, out| {
        out.sleep(Duration::from_millis(if out.position().0 % 50 == 5 { 50 } else { 0 }))?;
        out.send(main, ids(rows.column(0).values().map(|_| next.fetch_add(1, Relaxed) as i32))?)
    })
});

component!(Hasty, "`done.txt`:\n\n```\ndone\n```", |_, main| Work::each_batch(move |rows, out| {
    std::fs::write("done.txt", "done")?;
    out.send(main, rows)
}));

/// The first letter.
///
/// initial("Ada") => "A"
/// initial("Ada") => "B"
#[function]
fn initial(text: &str) -> &str {
    &text[..1]
}
