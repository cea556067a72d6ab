//! Which columns a step needs, so that the steps above it can skip the others.

use super::{Plan, Port};
use crate::{Lookup, Result, Run, protocol::Carried};

impl Plan {
    /// Declares that, of its first main input, the work reads no columns but these and those that it
    /// [carries](Plan::carries) to a step that reads them. The others may then hold any values. A second
    /// call adds to the first.
    ///
    /// Without it, and while the port for bad rows is read, the work gets all of them.
    pub fn reads_only(&self, columns: impl IntoIterator<Item = usize>) {
        self.lookup_reads_only(Lookup(0), columns);
    }

    /// As [`Plan::reads_only`], for a lookup.
    pub fn lookup_reads_only(&self, Lookup(input): Lookup, columns: impl IntoIterator<Item = usize>) {
        self.planned.borrow_mut().reads_only.entry(input).or_default().extend(columns);
    }

    /// Declares that some columns of `port` are copies of columns of its first main input. Each pair has
    /// the position in the port, then that in the input.
    pub fn carries(&self, port: Port, columns: impl IntoIterator<Item = (usize, usize)>) {
        let carried = columns.into_iter().map(|(to, from)| Carried { port: port.position, to, from });
        self.planned.borrow_mut().carried.extend(carried);
    }

    /// Declares that `port` starts with the columns of its first main input, as they came.
    pub fn carries_all(&self, port: Port) {
        self.carries(port, (0..self.input().len()).map(|column| (column, column)));
    }
}

impl Run {
    /// For each column of `port`, whether any step below reads it. One that none reads may be sent with any
    /// values, such as nulls, but a value that would make a bad row must still do so.
    pub fn wanted(&self, port: Port) -> Result<Vec<bool>> {
        self.wanted_columns(port.position)
    }
}
