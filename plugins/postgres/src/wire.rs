//! Requests and their answers.

use std::{collections::HashMap, io::ErrorKind};

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::{
    IsNull, Oid,
    message::{
        backend::{CommandCompleteBody, ErrorResponseBody, Message},
        frontend,
    },
};
use rowmill_sdk::prelude::*;
use rowmill_sdk_sql::lost;

use crate::{socket::Stream, types};

pub struct Wire {
    stream: Box<dyn Stream>,
    pub outgoing: BytesMut,
    incoming: BytesMut,
    chunk: Vec<u8>,
    /// Whether the end of an answer is still to come, as when a query's reader has left.
    unanswered: bool,
    /// The transaction's status at the end of the last answer.
    status: u8,
    deferred: Deferred,
}

/// The savepoint commands that go ahead of the next request.
#[derive(Default)]
struct Deferred {
    messages: BytesMut,
    count: usize,
    /// Whether one has failed. Going back to its savepoint might then reach an earlier one of the same name.
    has_failed: bool,
}

/// A column, as the server describes it.
pub struct Described {
    pub name: String,
    pub oid: Oid,
    pub modifier: i32,
}

impl Wire {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        let (outgoing, incoming, deferred) = Default::default();
        Self {
            stream,
            outgoing,
            incoming,
            chunk: vec![0; 1 << 16],
            unanswered: false,
            status: b'I',
            deferred,
        }
    }

    pub fn describe(&mut self, sql: &str) -> Result<Vec<Described>> {
        self.describe_with(sql, &[])
    }

    /// The columns of a statement whose values have these types.
    fn describe_with(&mut self, sql: &str, types: &[Oid]) -> Result<Vec<Described>> {
        let mut columns = Vec::new();
        self.parse(sql, types, |message| {
            if let Message::RowDescription(row) = message {
                let described = row.fields().map(|field| {
                    Ok(Described {
                        name: field.name().into(),
                        oid: field.type_oid(),
                        modifier: field.type_modifier(),
                    })
                });
                columns = described.collect()?;
            }
            Ok(())
        })?;
        Ok(columns)
    }

    /// The types that the server infers for a statement's values. A domain is given as the type beneath it.
    pub fn parameter_types(&mut self, sql: &str) -> Result<Vec<Oid>> {
        let mut types = Vec::new();
        self.parse(sql, &[], |message| {
            if let Message::ParameterDescription(described) = message {
                types = described.parameters().collect()?;
            }
            Ok(())
        })?;
        // The server names a domain for a value, but the type beneath it for a column.
        let mut beneath = HashMap::new();
        for oid in types.iter_mut().filter(|oid| **oid >= types::FIRST_DEFINED) {
            if !beneath.contains_key(oid) {
                let columns = self.describe_with("SELECT $1", &[*oid])?;
                beneath.insert(*oid, columns.first().map_or(*oid, |column| column.oid));
            }
            *oid = beneath[oid];
        }
        Ok(types)
    }

    fn parse(&mut self, sql: &str, types: &[Oid], receive: impl FnMut(Message) -> Result<()>) -> Result<()> {
        self.start()?;
        frontend::parse("", sql, types.iter().copied(), &mut self.outgoing)?;
        frontend::describe(b'S', "", &mut self.outgoing)?;
        frontend::sync(&mut self.outgoing);
        self.answer(receive)
    }

    /// Runs a statement, and gives its number of rows. Values go as text, so that the server infers
    /// their types. `formats` has 1 for each column that is wanted in binary.
    pub fn run(
        &mut self,
        sql: &str,
        values: &[Value],
        formats: &[i16],
        mut receive: impl FnMut(Message) -> Result<()>,
    ) -> Result<u64> {
        self.start()?;
        frontend::parse("", sql, [], &mut self.outgoing)?;
        execute("", values, formats, &mut self.outgoing)?;
        // If the job's own SQL is a COPY FROM STDIN, the server waits for rows. Otherwise it ignores this.
        frontend::copy_fail("a job's SQL has no standard input; use a tDBOutput", &mut self.outgoing)?;
        frontend::sync(&mut self.outgoing);
        let mut rows = 0;
        self.answer(|message| match message {
            Message::CommandComplete(done) => {
                rows = rows_in(&done)?;
                Ok(())
            }
            other => receive(other),
        })?;
        Ok(rows)
    }

    /// Sends `messages` as one request, and hands each message of the answer to `receive`.
    pub fn request(&mut self, messages: &[u8], receive: impl FnMut(Message) -> Result<()>) -> Result<()> {
        self.start()?;
        self.outgoing.extend_from_slice(messages);
        frontend::sync(&mut self.outgoing);
        self.answer(receive)
    }

    /// Keeps a command back for the next request, and tells whether it did. Only in a sound transaction can
    /// its success be taken for granted.
    pub fn defer(&mut self, sql: &str) -> Result<bool> {
        self.start()?;
        if self.status != b'T' {
            return Ok(false);
        }
        let messages = &mut self.deferred.messages;
        frontend::parse("", sql, [], messages)?;
        execute("", &[], &[], messages)?;
        self.deferred.count += 1;
        Ok(true)
    }

    /// Comes ahead of a rollback, after which no savepoint matters.
    pub fn forget_deferred(&mut self) {
        self.deferred = Deferred::default();
    }

    /// As [`Wire::start`], with the deferred commands in a request of their own.
    fn start_alone(&mut self) -> Result<()> {
        self.start()?;
        if self.deferred.count == 0 {
            return Ok(());
        }
        frontend::sync(&mut self.outgoing);
        self.answer(|_| Ok(()))
    }

    /// Runs a `COPY FROM STDIN`. The server works on each piece while `encode` makes the next.
    pub fn copy(
        &mut self,
        sql: &str,
        encode: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        self.start_alone()?;
        frontend::query(sql, &mut self.outgoing)?;
        let encoded = encode(&mut |piece| {
            frontend::CopyData::new(piece)?.write(&mut self.outgoing);
            self.flush()
        });
        match encoded {
            Ok(()) => frontend::copy_done(&mut self.outgoing),
            Err(_) => frontend::copy_fail("a value doesn't fit", &mut self.outgoing)?,
        }
        let answer = self.answer(|_| Ok(()));
        encoded.and(answer)
    }

    pub fn transaction_failed(&mut self) -> Result<bool> {
        self.start_alone().map(|()| self.status == b'E')
    }

    /// Begins a request, with the deferred commands.
    fn start(&mut self) -> Result<()> {
        if self.deferred.has_failed {
            return Err(error!("a savepoint of the transaction has failed").with_code("25P02"));
        }
        self.outgoing.clear();
        self.outgoing.extend_from_slice(&self.deferred.messages);
        while self.unanswered {
            if let Message::ReadyForQuery(ready) = self.receive()? {
                (self.unanswered, self.status) = (false, ready.status());
            }
        }
        Ok(())
    }

    /// Sends the request, and hands each message of its answer to `receive`.
    fn answer(&mut self, mut receive: impl FnMut(Message) -> Result<()>) -> Result<()> {
        self.deferred.messages.clear();
        let mut deferred = std::mem::take(&mut self.deferred.count);
        self.flush()?;
        self.unanswered = true;
        let mut outcome = Ok(());
        loop {
            match self.receive() {
                Ok(Message::ReadyForQuery(ready)) => {
                    (self.unanswered, self.status) = (false, ready.status());
                    return outcome;
                }
                Ok(Message::ErrorResponse(error)) => {
                    self.deferred.has_failed |= deferred > 0;
                    outcome = outcome.and(Err(server_error(&error)));
                }
                Ok(Message::CommandComplete(_)) if deferred > 0 => deferred -= 1,
                Ok(message) => receive(message)?,
                // A server that shuts down says why before it hangs up.
                Err(error) => return outcome.map_err(lost).and(Err(error)),
            }
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        let sent = self.stream.write_all(&self.outgoing).and_then(|()| self.stream.flush());
        self.outgoing.clear();
        sent.map_err(lost)
    }

    #[inline]
    pub fn receive(&mut self) -> Result<Message> {
        loop {
            if let Some(message) = Message::parse(&mut self.incoming).map_err(lost)? {
                return Ok(message);
            }
            match self.stream.read(&mut self.chunk) {
                Ok(0) => return Err(lost(error!("the server closed it"))),
                Ok(count) => self.incoming.extend_from_slice(&self.chunk[..count]),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => bail!("the server doesn't answer"),
                Err(error) => return Err(lost(error)),
            }
        }
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        if !self.unanswered {
            self.outgoing.clear();
            frontend::terminate(&mut self.outgoing);
            // This only spares the server's log a line.
            let _ = self.flush();
        }
    }
}

/// Adds the messages that run the prepared statement `name`.
pub fn execute(name: &str, values: &[Value], formats: &[i16], messages: &mut BytesMut) -> Result<()> {
    let spell = |value: &Value, out: &mut BytesMut| {
        out.extend_from_slice(types::spell(value).as_bytes());
        Ok(if value.is_null() { IsNull::Yes } else { IsNull::No })
    };
    frontend::bind("", name, [], values, spell, formats.iter().copied(), messages)
        .map_err(|_| error!("the statement has too many values, or too large a one"))?;
    Ok(frontend::execute("", 0, messages)?)
}

/// The number of rows that a statement has matched or given.
pub fn rows_in(done: &CommandCompleteBody) -> Result<u64> {
    Ok(done.tag()?.rsplit(' ').next().and_then(|count| count.parse().ok()).unwrap_or(0))
}

pub fn server_error(body: &ErrorResponseBody) -> Error {
    let field = |wanted| {
        let found = body.fields().find(|field| Ok(field.type_() == wanted)).ok().flatten();
        found.map(|field| String::from_utf8_lossy(field.value_bytes()).into_owned())
    };
    let mut error =
        Error::new([field(b'M'), field(b'D')].into_iter().flatten().collect::<Vec<_>>().join(": "));
    (error.code, error.help) = (field(b'C'), field(b'H'));
    error
}
