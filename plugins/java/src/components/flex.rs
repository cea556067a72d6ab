//! tJavaFlex.

use std::sync::{Arc, Mutex};

use rowmill_sdk::{Code, Inputs, prelude::*};

use super::row::{Ports, RowStep};
use crate::{
    check::Checker,
    run::{Env, Program, SendRow, State},
    syntax::Parser,
    value::Val,
};

/// Runs Java statements before the first row, for each row, and after the last, with shared locals.
///
/// With an `input`, `main` is like the code of a tJavaRow, and the locals that `start` declares keep
/// their values from row to row. If `main` opens a loop, which the `}` at the start of `end` closes,
/// each round sends a row. With no input, the three parts are one piece of code, which sends
/// `output_row` each time that it gets to the end of `main`. So `start` may open a loop that `end` closes.
///
/// ```toml
/// [components.squares]
/// type = "tJavaFlex"
/// schema = { n = "int" }
/// start = "for (int i = 1; i <= 3; i++) {"
/// main = "output_row.n = i * i;"
/// end = "}"
///
/// [components.sum]
/// type = "tJavaFlex"
/// input = "squares"
/// start = "int total = 0;"
/// main = "total += input_row.n;"
/// end = 'System.out.println("total " + total);'
/// ```
///
/// ```text
/// total 14
/// ```
#[settings]
pub struct JavaFlex {
    /// The statements that run first.
    #[default]
    start: Code,
    /// The statements that run for each row.
    #[default]
    main: Code,
    /// The statements that run last.
    #[default]
    end: Code,
    /// The columns of `output_row`. By default, those of the input.
    schema: Option<Schema>,
    /// Whether each column of `output_row` starts as the input's column of that name and sort of
    /// type. Any other starts as its `default` or null.
    #[default(true)]
    pass: bool,
    /// Has a column that is not passed start as the row before left it, unless that is null, as in Talend.
    #[default]
    carry_over: bool,
}

impl Component for JavaFlex {
    fn describe() -> Descriptor {
        super::descriptor(Inputs::Optional).rejects()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let ports = Ports::declare(plan, self.schema.as_ref(), self.carry_over);
        let (compiler, names) = super::compiler(plan)?;
        let mut checker = Checker::new(&compiler, Some(&names));
        let [start, main, end] = [&self.start, &self.main, &self.end].map(super::source);
        if plan.input_port().is_none() {
            let program = checker.making_rows(&[start, main, end], &ports.row(plan, false))?;
            super::declare_once(plan, &program);
            let maker = Arc::new(Maker { program, ports, has_input: false });
            return Ok(Work::transform(move |_| Ok(Making(maker.clone()))));
        }

        let parses = |code: Result<Parser>| code.and_then(|mut code| code.whole_code()).is_ok();
        if !parses(Parser::new(&start)) && parses(Parser::joining(&start, &main, &end)) {
            let error =
                start.error("a tJavaFlex with an input can't open a block in `start` and close it later");
            return Err(error.help("put the whole block in `main`"));
        }
        checker.reserve_input(&plan.input_table());
        // Each part's error also has the mistakes of the parts before it.
        let (start, [closing, end]) = (checker.once(&start, true), end.split_closing());
        let main = match closing.text() {
            "" => ports.compile(plan, &mut checker, &self.main, self.pass).map(Main::OneForOne),
            _ => checker
                .multiplying_rows(&[main, closing], &plan.input_table(), &ports.row(plan, self.pass))
                .inspect(|program| plan.effects(|effects| effects.merge(&program.effects)))
                .map(|program| Main::Multiplying(Box::new(Maker { program, ports, has_input: true }))),
        };
        let parts = Arc::new(Parts { end: checker.once(&end, false)?, main: main?, start: start? });
        super::declare_once(plan, &parts.start);
        super::declare_once(plan, &parts.end);
        Ok(Work::transform(move |run| {
            let state = match &parts.main {
                Main::OneForOne(main) => main.program.state(&run.component()?, run)?,
                Main::Multiplying(_) => Arc::default(),
            };
            parts.start.run(Some(run), &mut *state.lock()?, None)?;
            Ok(OnFlow { parts: parts.clone(), state })
        }))
    }
}

struct Parts {
    start: Program,
    main: Main,
    end: Program,
}

enum Main {
    OneForOne(RowStep),
    Multiplying(Box<Maker>),
}

struct OnFlow {
    parts: Arc<Parts>,
    state: Arc<Mutex<State>>,
}

impl Transform for OnFlow {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        match &self.parts.main {
            Main::OneForOne(main) if main.program.effects.ordered => {
                main.process(rows, &mut *self.state.lock()?, out)
            }
            Main::OneForOne(main) => main.process(rows, &mut State::default(), out),
            Main::Multiplying(maker) => {
                let (stops, state) = (out.stops_at_bad_row(), &mut *self.state.lock()?);
                let bad =
                    maker.make(out, |run, send| maker.program.run_sending(&rows, stops, run, state, send))?;
                out.reject(rows, bad).map(drop)
            }
        }
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        self.parts.end.run(Some(run), &mut *self.state.lock()?, None).map(|_| None)
    }
}

/// Code that sends rows as it goes.
struct Maker {
    program: Program,
    ports: Ports,
    has_input: bool,
}

struct Making(Arc<Maker>);

impl Transform for Making {
    fn process(&self, _rows: Batch, _out: &mut Out) -> Result<()> {
        bail!("it takes no rows")
    }

    fn finish(&self, _run: &Run) -> Result<Option<Rest>> {
        let maker = self.0.clone();
        Ok(Some(Rest::once(move |out| {
            maker.make(out, |run, send| {
                maker.program.run(Some(run), &mut State::default(), Some(send)).map(drop)
            })
        })))
    }
}

impl Maker {
    fn make<T>(&self, out: &mut Out, code: impl FnOnce(&Run, SendRow) -> Result<T>) -> Result<T> {
        // Steps downstream may share what the code touches, and must then have each row at once.
        let effects = &self.program.effects;
        let is_shared = effects.irreversible
            || effects.writes.iter().any(|name| !name.starts_with("sequence."))
            || effects.reads.iter().any(|name| name.starts_with("global.") || name.starts_with("static."));
        let (run, mut count) = (Run::clone(out), 0);
        let mut columns: Vec<_> =
            self.ports.schema.iter().map(|field| ColumnBuilder::new(field.kind)).collect();
        let mut add = |row: &[Val], env: &Env| {
            for ((column, value), field) in columns.iter_mut().zip(row).zip(self.ports.schema.iter()) {
                column.push(&value.to_value(field.kind)?)?;
            }
            count += 1;
            if is_shared || count == Batch::USUAL_ROWS {
                env.flush()?;
                env.out_of_turn(|| self.send(std::mem::take(&mut count), &mut columns, out))?;
            }
            Ok(())
        };
        let outcome = code(&run, &mut add);
        self.send(count, &mut columns, out).and(outcome)
    }

    fn send(&self, count: usize, columns: &mut [ColumnBuilder], out: &mut Out) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let rows = Batch::new(count, columns.iter_mut().map(ColumnBuilder::finish).collect())?;
        let missing: Vec<BadRow> = self.ports.missing_values(&rows).collect();
        // The reject port has the input's columns, which these rows lack.
        if let Some(first) = missing.first().filter(|_| self.has_input) {
            return Err(first.error.clone());
        }
        let rows = out.reject(rows, missing)?;
        out.deliver(self.ports.main, rows)?;
        out.flush()
    }
}
