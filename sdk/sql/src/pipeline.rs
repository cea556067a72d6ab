//! Sending many statements without waiting for the answer to each.

use rowmill_sdk::Error;
use serde::{Deserialize, Serialize};

use crate::{ConnectionRef, Statement};

rowmill_sdk::interface! {
    /// Runs statements in a transaction, with few round trips. Offer it beside the driver `sql/shop`, as the
    /// service `sql-pipeline/shop`.
    pub trait Pipeline => PipelineRef {
        /// Runs `statements` in order, each between the setting and the release of `savepoint`. It stops at the
        /// first that fails, and leaves it to the caller to go back to the savepoint. It may also stop ahead of
        /// any statement, such as one that it can't send in this way.
        fn execute_each(connection: ConnectionRef, statements: Vec<Statement>, savepoint: String) -> Executed;
    }
}

/// How far a [`Pipeline`] has come.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Executed {
    /// The number of rows that each successful statement has matched.
    pub rows: Vec<u64>,
    /// Why the next has failed, if it was sent.
    pub failure: Option<Error>,
}
