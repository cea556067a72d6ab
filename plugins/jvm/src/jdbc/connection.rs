//! An open JDBC connection, as the database components use one.

use std::sync::Mutex;

use rowmill_sdk::{jiff::tz::TimeZone, prelude::*};
use rowmill_sdk_sql::{
    Collector, Connection, Gives, Insert, Product, ReceiverRef, SessionZone, SqlColumn, Statement, mysql,
};

use super::{
    fractions::Fractions,
    product,
    session::{Action, Session},
    types::{self, Described},
};
use crate::wire::{Reader, Request, tag};

/// The most rows in one JDBC batch, which the driver holds as objects.
const BATCH_ROWS: usize = 8192;

pub struct Open {
    session: Session,
    product_name: String,
    zone: TimeZone,
    /// For MySQL, whose moments cross as times on the session's clocks. Other products take an offset.
    clocks: Option<SessionZone>,
    /// Whether a transaction is open. The lock makes each call wait for the one before.
    in_transaction: Mutex<bool>,
    fractions: Mutex<Fractions>,
}

impl Open {
    pub fn new(session: Session, product_name: String, zone: TimeZone) -> Result<Self> {
        let (in_transaction, fractions) = Default::default();
        let mut open = Self { session, product_name, zone, clocks: None, in_transaction, fractions };
        let clocks = SessionZone::set(&open.product_name, open.zone.clone(), |sql| open.run(sql));
        if open.session.product == Product::MySql {
            open.clocks = clocks;
            let note_rows = |found: &mut bool, rows, _: &mut [Reader]| {
                *found |= rows > 0;
                Ok(())
            };
            // A server that only speaks this protocol may lack the variables.
            let logs_statements =
                open.open_query(&mysql::LOGS_STATEMENTS.into(), None, |_| Ok(false), note_rows);
            mysql::session_setup(logs_statements.unwrap_or(false))
                .into_iter()
                .try_for_each(|sql| open.run(sql))?;
        }
        Ok(open)
    }

    fn run(&self, sql: &str) -> Result<()> {
        self.session.send(self.session.request(Action::Execute).text(sql).count(0)).map(drop)
    }

    fn offset_for(&self, statement: &Statement, gives: Gives) -> Result<Option<i32>> {
        self.clocks.as_ref().map_or(Ok(None), |clocks| clocks.clock.offset_for(statement, gives))
    }

    /// Does `work` with the session at `offset`, if there is one.
    fn at<T>(&self, offset: Option<i32>, work: impl FnOnce() -> Result<T>) -> Result<T> {
        match &self.clocks {
            Some(clocks) => clocks.at(offset, |sql| self.run(sql), work),
            None => work(),
        }
    }

    fn bind(&self, request: &mut Request, value: &Value, offset: Option<i32>) -> Result<()> {
        product::check(self.session.product, value)?;
        match (value, &self.clocks) {
            // Its driver would move a time that the JVM's zone skips in spring.
            (Value::DateTime(_), _) if self.session.product == Product::Postgres => {
                request.byte(tag::TEXT).text(&value.to_string())
            }
            (Value::Instant(_), Some(clocks)) => {
                request.value(&clocks.clock.bound(value.clone(), offset)?)?
            }
            (Value::Instant(moment), None) if !product::takes_offsets(self.session.product) => {
                request.value(&moment.clock_in(&self.zone)?.into())?
            }
            // Some databases refuse an offset with seconds, as zones had before 1900.
            (Value::Instant(moment), None) => request.value(value)?.int(moment.offset(&self.zone) / 60 * 60),
            _ => request.value(value)?,
        };
        Ok(())
    }

    fn statement_request(
        &self,
        action: Action,
        statement: &Statement,
        offset: Option<i32>,
    ) -> Result<Request> {
        let marker = |number: usize| match statement.is_fitted {
            true => "?".into(),
            false => product::marker(self.session.product, &statement.values()[number - 1]),
        };
        let mut request = self.session.request(action);
        request.text(&statement.text(marker)).count(statement.values().len());
        statement.values().iter().try_for_each(|value| self.bind(&mut request, value, offset))?;
        Ok(request)
    }

    /// Fails if PostgreSQL would round one of the statement's values to store it.
    fn check_fractions(&self, statement: &Statement) -> Result<()> {
        if self.session.product != Product::Postgres {
            return Ok(());
        }
        let mut fractions = self.fractions.lock()?;
        if statement.values().is_empty()
            && ["create", "alter"].iter().any(|verb| starts_with(statement, verb))
        {
            fractions.forget();
        }
        fractions.check(statement, |positions| {
            let mut request = self.statement_request(Action::FindIntegers, statement, None)?;
            request.count(positions.len());
            positions.iter().for_each(|position| _ = request.count(position + 1));
            let reply = self.session.send(&request)?;
            let mut reply = reply.reader();
            for &position in positions {
                if !reply.is_empty() && reply.boolean()? {
                    return Ok(Some(position));
                }
            }
            Ok(None)
        })
    }

    fn described(
        &self,
        action: Action,
        statement: &Statement,
        offset: Option<i32>,
    ) -> Result<Vec<Described>> {
        let reply = self.session.send(&self.statement_request(action, statement, offset)?)?;
        let mut reply = reply.reader();
        (0..reply.int()?).map(|_| Described::read(&mut reply, self.session.product)).collect()
    }

    /// Runs a query. `start` gets its columns, and `take` the number of rows and the columns of each fetch.
    fn open_query<S>(
        &self,
        statement: &Statement,
        offset: Option<i32>,
        start: impl FnOnce(&[Described]) -> Result<S>,
        mut take: impl FnMut(&mut S, usize, &mut [Reader]) -> Result<()>,
    ) -> Result<S> {
        let read = || {
            let columns = self.described(Action::OpenQuery, statement, offset)?;
            let mut state = start(&columns)?;
            let mut fetch = self.session.request(Action::Fetch);
            fetch.bytes(&columns.iter().map(|described| described.getter).collect::<Vec<_>>());
            loop {
                let reply = self.session.send(&fetch)?;
                let mut reply = reply.reader();
                let rows = reply.int()? as usize;
                let has_more = reply.boolean()?;
                take(
                    &mut state,
                    rows,
                    &mut columns.iter().map(|_| reply.part()).collect::<Result<Vec<_>>>()?,
                )?;
                if !has_more {
                    return Ok(state);
                }
            }
        };
        let outcome: Result<S> = read();
        let closed = self.session.send(self.session.request(Action::CloseQuery).boolean(outcome.is_ok()));
        outcome.and_then(|state| closed.map(|_| state))
    }

    fn stream(&self, statement: &Statement, offset: Option<i32>, receiver: ReceiverRef) -> Result<Collector> {
        let start = |columns: &[Described]| {
            let receiver = receiver.named(columns.iter().map(|described| &described.column.name));
            let kinds = columns.iter().map(|described| described.column.kind);
            Ok((Collector::new(kinds, receiver), columns.to_vec()))
        };
        let take =
            |(collector, described): &mut (Collector, Vec<Described>), rows, columns: &mut [Reader]| {
                (0..rows).try_for_each(|_| {
                    for (position, (cells, Described { column, getter })) in
                        columns.iter_mut().zip(&*described).enumerate()
                    {
                        let tag = cells.byte()?;
                        if tag != tag::TEXT {
                            collector
                                .push(position, &self.received(cells.value_after(tag)?, column.kind, offset));
                            continue;
                        }
                        let text = cells.bytes()?;
                        let sent_for =
                            getter.checked_sub(types::OR_AS_SENT).filter(|getter| *getter != tag::TEXT);
                        match sent_for.and_then(|getter| types::parse_sent(text, getter)) {
                            Some(value) => collector.push(position, &value),
                            None => collector.push_text(position, text),
                        }
                    }
                    collector.end_row()
                })
            };
        Ok(self.open_query(statement, offset, start, take)?.0)
    }

    #[inline]
    fn received(&self, value: Value, kind: Option<Type>, offset: Option<i32>) -> Value {
        match (value, &self.clocks) {
            (Value::DateTime(time), Some(clocks)) if kind == Some(Type::Instant) => {
                clocks.clock.read(time, offset)
            }
            (value, _) => value,
        }
    }

    /// Calls a procedure, and gives the values that come out as one row.
    fn call(&self, statement: &Statement, receiver: ReceiverRef) -> Result<Collector> {
        let mut request = self.session.request(Action::Call);
        request.text(&statement.with_question_marks()).count(statement.values().len());
        for (position, value) in statement.values().iter().enumerate() {
            let output = statement.outputs().iter().find(|output| output.position == position);
            let goes_in = output.is_none_or(|output| output.goes_in);
            request.int(types::sql_type(output.map(|output| output.kind).or(value.kind()))).boolean(goes_in);
            if goes_in {
                self.bind(&mut request, value, None)?;
            }
            request.byte(output.map_or(tag::NULL, |output| types::getter(output.kind)));
        }
        let reply = self.session.send(&request)?;
        let mut reply = reply.reader();
        let mut collector = Collector::new(vec![None; statement.outputs().len()], receiver);
        for position in 0..statement.outputs().len() {
            let tag = reply.byte()?;
            collector.push(position, &reply.value_after(tag)?);
        }
        collector.end_row().map(|()| collector)
    }

    fn end_transaction(&self, action: Action) -> Result<()> {
        let mut in_transaction = self.in_transaction.lock()?;
        self.session.perform(action).map(|()| *in_transaction = false)
    }
}

fn starts_with(statement: &Statement, word: &str) -> bool {
    statement
        .with_question_marks()
        .trim_start()
        .get(..word.len())
        .is_some_and(|start| start.eq_ignore_ascii_case(word))
}

impl Connection for Open {
    fn product(&self) -> Result<String> {
        Ok(self.product_name.clone())
    }

    fn describe(&self, statement: Statement) -> Result<Vec<SqlColumn>> {
        let _turn = self.in_transaction.lock()?;
        let columns = self.described(Action::Describe, &statement, None)?;
        let plain =
            |columns: &[Described]| Ok(columns.iter().map(|described| described.column.clone()).collect());
        if !columns.is_empty() || !starts_with(&statement, "select") {
            return plain(&columns);
        }
        // Some drivers can't describe a query that has not run, and MariaDB's keeps quiet about a mistake in one.
        self.open_query(
            &statement.between("SELECT * FROM (", "\n) described WHERE 1 = 0"),
            None,
            plain,
            |_, _, _| Ok(()),
        )
    }

    fn query(&self, statement: Statement, receiver: ReceiverRef) -> Result<()> {
        // Describing costs a round trip, and can only matter in a zone whose offset changes.
        let may_matter = self.clocks.as_ref().is_some_and(|clocks| clocks.clock.has_changes());
        let described = if may_matter { self.describe(statement.clone())? } else { Vec::new() };
        let has_moments = described.iter().any(|column| column.kind == Some(Type::Instant));
        let offset = self.offset_for(&statement, if has_moments { Gives::Moments } else { Gives::Rows })?;

        let in_transaction = self.in_transaction.lock()?;
        if !statement.outputs().is_empty() {
            return self.call(&statement, receiver)?.finish();
        }
        self.check_fractions(&statement)?;
        // PostgreSQL's driver streams only inside a transaction, but a procedure may want to end its own.
        let is_call = starts_with(&statement, "call");
        if self.session.product != Product::Postgres || *in_transaction || is_call {
            return self.at(offset, || self.stream(&statement, offset, receiver))?.finish();
        }
        self.session.perform(Action::Begin)?;
        let outcome = self.stream(&statement, offset, receiver);
        let outcome = outcome.and_then(|collector| self.session.perform(Action::Commit).map(|()| collector));
        outcome.inspect_err(|_| _ = self.session.perform(Action::Rollback))?.finish()
    }

    fn execute(&self, statement: Statement) -> Result<u64> {
        let _turn = self.in_transaction.lock()?;
        if let Some(request) = self.session.savepoint_request(&statement.with_question_marks()) {
            return self.session.send(&request).map(|_| 0);
        }
        self.check_fractions(&statement)?;
        let offset = self.offset_for(&statement, Gives::Nothing)?;
        let request = self.statement_request(Action::Execute, &statement, offset)?;
        let count = self.at(offset, || self.session.send(&request))?.reader().long()?;
        Ok(count.try_into().unwrap_or(0))
    }

    fn insert(&self, insert: Insert, rows: Batch) -> Result<()> {
        let sql = insert.text(1, |_| "?".into());
        let offset = self.clocks.as_ref().and_then(|clocks| clocks.clock.offset_for_rows(&rows));
        let _turn = self.in_transaction.lock()?;
        rows.slices(BATCH_ROWS).try_for_each(|rows| {
            let mut request = self.session.request(Action::Insert);
            request.text(&sql).count(rows.len()).count(rows.columns().len());
            for column in rows.columns() {
                let mut cells = Request::default();
                if column.kind() == Type::String {
                    column.texts().iter().for_each(|text| match text {
                        Some(text) => _ = cells.byte(tag::TEXT).text(text),
                        None => _ = cells.byte(tag::NULL),
                    });
                } else {
                    column.values().try_for_each(|value| self.bind(&mut cells, &value, offset))?;
                }
                request.int(types::sql_type(Some(column.kind()))).part(&cells);
            }
            self.at(offset, || self.session.send(&request)).map(drop)
        })
    }

    fn begin(&self) -> Result<()> {
        let mut in_transaction = self.in_transaction.lock()?;
        self.session.perform(Action::Begin).map(|()| *in_transaction = true)
    }

    fn commit(&self) -> Result<()> {
        self.end_transaction(Action::Commit)
    }

    fn rollback(&self) -> Result<()> {
        self.end_transaction(Action::Rollback)
    }

    fn cancel(&self) -> Result<()> {
        self.session.perform(Action::Cancel)
    }
}
