//! What components share, and the transactions that end, with a subjob or a job.

use std::{collections::HashMap, sync::Mutex};

use rowmill_sdk::{Handle, TransactionRef};

use crate::{problem::Problem, threads::lock};

#[derive(Default)]
pub struct Resources {
    pub shared: Mutex<HashMap<String, Handle>>,
    /// Each transaction, after the name of the component that enlisted it.
    transactions: Mutex<Vec<(String, TransactionRef)>>,
}

impl Resources {
    pub fn enlist(&self, component: &str, transaction: TransactionRef) {
        lock(&self.transactions).push((component.into(), transaction));
    }

    /// Settles the transactions, and lets go of what was shared.
    pub fn end(&self, outcome: Result<(), Problem>) -> Result<(), Problem> {
        let outcome = self.settle(outcome);
        self.release();
        outcome
    }

    /// Commits every transaction if `outcome` is a success and all can prepare, and otherwise aborts them.
    pub fn settle(&self, outcome: Result<(), Problem>) -> Result<(), Problem> {
        let transactions = std::mem::take(&mut *lock(&self.transactions));
        let failure = |component: &str, error| Problem::from(error).in_component(component);
        let mut committed = 0;
        let outcome = outcome.and_then(|()| {
            transactions.iter().try_for_each(|(name, transaction)| {
                transaction.prepare().map_err(|error| failure(name, error))
            })?;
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
        drop(shared);
    }
}
