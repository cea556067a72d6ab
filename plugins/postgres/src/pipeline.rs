//! Many statements in one request, each behind a savepoint. The server passes over all that follows a failure.

use bytes::BytesMut;
use postgres_protocol::message::{backend::Message, frontend};
use rowmill_sdk::{Handle, prelude::*};
use rowmill_sdk_sql::{ConnectionRef, Executed, Pipeline, PipelineRef, Statement};

use crate::{
    Open, State, bound,
    wire::{execute, rows_in},
};

/// The names of the prepared statements. They are closed inside the transaction, so a pooler never sees one left.
const SET: &str = "rowmill_set";
const ITEM: &str = "rowmill_item";
const RELEASE: &str = "rowmill_release";

/// Nothing is read while a request is written. So one of several statements must fit the sockets' buffers, or the
/// server could wait to send its answers while we wait to send the rest.
const MOST_BYTES: usize = 8 << 10;

pub fn pipeline() -> Handle {
    PipelineRef::new(Sender).0
}

struct Sender;

impl Pipeline for Sender {
    fn execute_each(
        &self,
        connection: ConnectionRef,
        statements: Vec<Statement>,
        savepoint: String,
    ) -> Result<Executed> {
        let Some(open) = connection.0.open::<Open>() else { return Ok(Executed::default()) };
        let state = &mut *open.state.lock()?;
        let mut rows = Vec::new();
        let sent = send_all(state, &statements, &savepoint, &mut rows);
        let mut closing = BytesMut::new();
        [SET, ITEM, RELEASE].iter().try_for_each(|name| frontend::close(b'S', name, &mut closing))?;
        let closed = state.wire.request(&closing, |_| Ok(()));
        Ok(Executed { rows, failure: sent.and(closed).err() })
    }
}

/// Adds to `rows` the count of each statement that has succeeded.
fn send_all(state: &mut State, statements: &[Statement], savepoint: &str, rows: &mut Vec<u64>) -> Result<()> {
    let mut request = BytesMut::new();
    frontend::parse(SET, &format!("SAVEPOINT {savepoint}"), [], &mut request)?;
    frontend::parse(RELEASE, &format!("RELEASE SAVEPOINT {savepoint}"), [], &mut request)?;
    let mut prepared = String::new();
    for statement in statements {
        // A statement that can't be sent like this runs by itself, and fails there if it must.
        let Some(messages) = messages_of(state, statement, &mut prepared) else { break };
        if request.len() + messages.len() > MOST_BYTES {
            send(state, &request.split(), rows)?;
        }
        request.extend_from_slice(&messages);
    }
    send(state, &request, rows)
}

/// `prepared` is the SQL that [`ITEM`] stands for. A value's cast may change it.
fn messages_of(state: &mut State, statement: &Statement, prepared: &mut String) -> Option<BytesMut> {
    // Asking the server for types here could fail the transaction outside any savepoint.
    if bound::needs_types(statement) && !state.inferred.contains_key(&bound::text(statement, &[])) {
        return None;
    }
    let (sql, values) = state.bind(statement).ok()?;
    let mut messages = BytesMut::with_capacity(256);
    execute(SET, &[], &[], &mut messages).ok()?;
    if sql != *prepared {
        frontend::close(b'S', ITEM, &mut messages).ok()?;
        frontend::parse(ITEM, &sql, [], &mut messages).ok()?;
        *prepared = sql;
    }
    execute(ITEM, &values, &[], &mut messages).ok()?;
    execute(RELEASE, &[], &[], &mut messages).ok()?;
    Some(messages)
}

fn send(state: &mut State, request: &[u8], rows: &mut Vec<u64>) -> Result<()> {
    // Each statement's count comes between those of its savepoint and of the release.
    let mut counts = Vec::new();
    let outcome = state.wire.request(request, |message| {
        if let Message::CommandComplete(done) = message {
            counts.push(rows_in(&done)?);
        }
        Ok(())
    });
    rows.extend(counts.chunks_exact(3).map(|of_item| of_item[1]));
    outcome
}
