//! What components share, and the transactions that end, with a subjob or a job.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use rowmill_sdk::{Error, Handle, TransactionRef};

use super::resume::Connection;
use crate::{problem::Problem, threads::lock};

#[derive(Default)]
pub struct Resources {
    pub shared: Mutex<HashMap<String, Handle>>,
    /// The shared values whose work is done only when they commit, if the run may be resumed.
    pub(super) connections: Mutex<Vec<(Handle, Arc<Connection>)>>,
    /// Each transaction, after the name of the component that enlisted it.
    transactions: Mutex<Vec<(String, TransactionRef)>>,
    /// Those that have been asked to prepare, and have yet to commit or abort.
    prepared: Mutex<Option<Vec<(String, TransactionRef)>>>,
}

fn failure(component: &str, error: Error) -> Problem {
    Problem::from(error).in_component(component)
}

impl Resources {
    pub fn enlist(&self, component: &str, transaction: TransactionRef) {
        lock(&self.transactions).push((component.into(), transaction));
    }

    /// Settles the transactions, and lets go of what was shared.
    pub fn end(&self, outcome: Result<(), Problem>) -> Result<(), Problem> {
        // What is enlisted while the others prepare comes after all of them.
        let outcome = self.settle(self.settle(outcome));
        self.release();
        outcome
    }

    /// As [`Resources::end`], after [`Resources::prepare`].
    pub fn end_prepared(&self, outcome: Result<(), Problem>) -> Result<(), Problem> {
        let outcome = self.commit(outcome);
        self.release();
        outcome
    }

    /// Commits every transaction if `outcome` is a success and all can prepare, and otherwise aborts them.
    pub fn settle(&self, outcome: Result<(), Problem>) -> Result<(), Problem> {
        self.commit(outcome.and_then(|()| self.prepare()))
    }

    pub fn prepare(&self) -> Result<(), Problem> {
        // A transaction may enlist another as it prepares, which is left for the next settling.
        let transactions = std::mem::take(&mut *lock(&self.transactions));
        let prepared = transactions
            .iter()
            .try_for_each(|(name, transaction)| transaction.prepare().map_err(|error| failure(name, error)));
        lock(&self.prepared).get_or_insert_default().extend(transactions);
        prepared
    }

    fn commit(&self, outcome: Result<(), Problem>) -> Result<(), Problem> {
        let prepared = lock(&self.prepared).take();
        let transactions = prepared.unwrap_or_else(|| std::mem::take(&mut *lock(&self.transactions)));
        let mut committed = 0;
        let outcome = outcome.and_then(|()| {
            transactions.iter().try_for_each(|(name, transaction)| {
                transaction.commit().map(|()| committed += 1).map_err(|error| failure(name, error))
            })
        });
        for (name, transaction) in transactions[committed..].iter().rev() {
            if let Err(error) = transaction.abort() {
                tracing::warn!("`{name}` could not undo its work: {error}");
            }
        }
        outcome
    }

    pub fn release(&self) {
        // Dropping a value may call back here, so it happens outside the lock.
        let shared = std::mem::take(&mut *lock(&self.shared));
        let connections = std::mem::take(&mut *lock(&self.connections));
        drop((shared, connections));
    }
}
