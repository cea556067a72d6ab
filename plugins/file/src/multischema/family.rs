//! Parents and their children: who belongs to whom, and whether they are good rows.

use std::{
    collections::hash_map::Entry,
    fmt::Write,
    sync::{Arc, OnceLock},
};

use foldhash::HashMap;
use rowmill_sdk::{prelude::*, text::quoted};

use super::kind::Kind;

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
        Some(error!("it belongs to the parent on line {line}, which is a bad row: {cause}"))
    }
}

/// The latest parent of each type, and the keys so far.
pub struct Families {
    latest: Vec<Option<Arc<Family>>>,
    /// For each type, how many its latest parent has had.
    counts: Vec<u64>,
    /// For each type, the line on which each key was first seen.
    keys: Vec<HashMap<Key, u64>>,
}

impl Families {
    pub fn new(kinds: usize) -> Self {
        Self { latest: vec![None; kinds], counts: vec![0; kinds], keys: vec![HashMap::default(); kinds] }
    }

    /// Counts a record of the type `child`, and gives the family that it joins.
    pub fn adopt(&mut self, kinds: &[Kind], child: usize, parent: usize) -> Result<Arc<Family>> {
        let Some(family) = self.latest[parent].clone() else {
            bail!(
                "the `{}` record has no parent: no `{}` comes before it",
                kinds[child].name,
                kinds[parent].name
            );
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
    pub fn begin(&mut self, kinds: &[Kind], kind: usize, record: Parent) -> Arc<Family> {
        self.close(kinds, kind);
        let Parent { key, line, parent, fault } = record;
        let fault = fault.or_else(|| self.repeated(kind, &key, line));
        let verdict = fault.map_or_else(OnceLock::new, |fault| Err(fault).into());
        let family = Arc::new(Family { key, line, parent, verdict });
        self.settle_if_safe(kinds, kind, &family);
        self.latest[kind].insert(family).clone()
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

    fn repeated(&mut self, kind: usize, key: &[Value], line: u64) -> Option<Error> {
        key.first()?;
        match self.keys[kind].entry(Key::new(key)) {
            Entry::Occupied(first) => {
                let shown: Vec<_> = key.iter().map(|value| quoted(&value.to_string())).collect();
                Some(error!("the key {} repeats that of line {}", shown.join(", "), first.get()))
            }
            Entry::Vacant(entry) => {
                entry.insert(line);
                None
            }
        }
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
}

/// The values of a key, in the little memory that keeping all of them calls for.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Number(i64),
    Text(Box<str>),
}

impl Key {
    fn new(key: &[Value]) -> Self {
        if let [only] = key
            && let Some(number) = only.as_long()
        {
            return Self::Number(number);
        }
        let mut text = String::new();
        for value in key {
            // Each length keeps the parts apart, and equal decimals are one key whatever their scale.
            let start = text.len();
            let _ = match value {
                Value::Decimal(number) => write!(text, "{}", number.to_big().normalized()),
                value => write!(text, "{value}"),
            };
            let length = (!value.is_null()).then_some(text.len() - start + 1);
            let _ = write!(text, ":{}", length.unwrap_or(0));
        }
        Self::Text(text.into())
    }
}
