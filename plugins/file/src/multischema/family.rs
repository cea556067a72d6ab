//! Parents and their children: who belongs to whom, and whether they are good rows.

use std::sync::{Arc, OnceLock};

use rowmill_sdk::prelude::*;
use rowmill_sdk_text::quoted;

use super::{
    keys::{Key, SeenKeys},
    kind::Kind,
};

/// One parent record, as its children see it.
pub struct Family {
    pub key: Vec<Value>,
    line: u64,
    parent: Option<Arc<Family>>,
    /// Set as soon as no later record can change it.
    verdict: OnceLock<Result<()>>,
}

impl Family {
    pub fn is_settled(&self) -> bool {
        self.verdict.get().is_some()
    }

    fn settle(&self, verdict: impl FnOnce() -> Result<()>) {
        self.verdict.get_or_init(verdict);
    }

    /// Why the parent itself is a bad row.
    pub fn own_fault(&self) -> Option<&Error> {
        self.verdict.get()?.as_ref().err()
    }

    /// Why its children are bad rows.
    pub fn fault_of_children(&self) -> Option<Error> {
        let mut ancestors = std::iter::successors(Some(self), |family| family.parent.as_deref());
        let (line, cause) = ancestors.find_map(|family| Some((family.line, family.own_fault()?)))?;
        Some(
            error!("it belongs to the parent on line {line}, which is a bad row: {cause}")
                .with_code("bad_parent"),
        )
    }
}

/// The latest parent of each type, and the keys so far.
pub struct Families {
    latest: Vec<Option<Arc<Family>>>,
    /// For each type, how many its latest parent has had.
    counts: Vec<u64>,
    /// For each type.
    keys: Vec<SeenKeys>,
}

impl Families {
    pub fn new(kinds: usize, run: &Run) -> Result<Self> {
        let keys = (0..kinds).map(|_| SeenKeys::new(run)).collect::<Result<_>>()?;
        Ok(Self { latest: vec![None; kinds], counts: vec![0; kinds], keys })
    }

    pub fn stay_in_budget(&mut self, run: &Run) -> Result<()> {
        self.keys.iter_mut().try_for_each(|keys| keys.stay_in_budget(run))
    }

    /// Counts a record of the type `child`, and gives the family that it joins.
    pub fn adopt(&mut self, kinds: &[Kind], child: usize, parent: usize) -> Result<Arc<Family>> {
        let Some(family) = self.latest[parent].clone() else {
            return Err(error!(
                "the `{}` record has no parent: no `{}` comes before it",
                kinds[child].name, kinds[parent].name
            )
            .with_code("no_parent"));
        };
        self.counts[child] += 1;
        let most = *kinds[child].cardinality.end();
        if self.counts[child] > most {
            family.settle(|| Err(miscount(&kinds[parent], &kinds[child], format!("more than {most}"))));
        }
        self.settle_if_safe(kinds, parent, &family);
        Ok(family)
    }

    /// Starts the family of a parent record, which has `fault` if it is a bad row already.
    pub fn begin(&mut self, kinds: &[Kind], kind: usize, record: Parent) -> Result<Arc<Family>> {
        self.close(kinds, kind);
        let Parent { key, line, parent, fault } = record;
        let fault = if fault.is_some() || key.is_empty() { fault } else { self.repeated(kind, &key, line)? };
        let verdict = fault.map_or_else(OnceLock::new, |fault| Err(fault).into());
        let family = Arc::new(Family { key, line, parent, verdict });
        self.settle_if_safe(kinds, kind, &family);
        Ok(self.latest[kind].insert(family).clone())
    }

    /// Ends the latest family of a type, and those within it.
    pub fn close(&mut self, kinds: &[Kind], kind: usize) {
        let Some(family) = self.latest[kind].take() else { return };
        for &child in &kinds[kind].children {
            let count = std::mem::take(&mut self.counts[child]);
            if count < *kinds[child].cardinality.start() {
                family.settle(|| Err(miscount(&kinds[kind], &kinds[child], count.to_string())));
            }
            self.close(kinds, child);
        }
        family.settle(|| Ok(()));
    }

    /// The families whose verdict waits for later records.
    pub fn unsettled(&self) -> Vec<Arc<Family>> {
        self.latest.iter().flatten().filter(|family| !family.is_settled()).cloned().collect()
    }

    fn settle_if_safe(&self, kinds: &[Kind], kind: usize, family: &Family) {
        let is_safe = |&child: &usize| {
            let allowed = &kinds[child].cardinality;
            self.counts[child] >= *allowed.start() && *allowed.end() == u64::MAX
        };
        if !family.is_settled() && kinds[kind].children.iter().all(is_safe) {
            family.settle(|| Ok(()));
        }
    }

    fn repeated(&mut self, kind: usize, key: &[Value], line: u64) -> Result<Option<Error>> {
        Ok(self.keys[kind].note(Key::new(key), line)?.map(|first| {
            let shown: Vec<_> = key.iter().map(|value| quoted(&value.to_string())).collect();
            error!("the key {} repeats that of line {first}", shown.join(", ")).with_code("duplicate_key")
        }))
    }
}

/// A record that may have children.
pub struct Parent {
    pub key: Vec<Value>,
    pub line: u64,
    pub parent: Option<Arc<Family>>,
    pub fault: Option<Error>,
}

fn miscount(parent: &Kind, child: &Kind, count: String) -> Error {
    let (parent, cardinality, child) = (&parent.name, child.cardinality_text(), &child.name);
    error!("the `{parent}` record has {count} of `{child}`, whose `cardinality` is \"{cardinality}\"")
        .with_code("cardinality")
}
