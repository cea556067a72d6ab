//! Which columns a step needs, so that the steps above it can skip the others.

use super::{Plan, Port};
use crate::{Lookup, Result, Run, protocol::Carried};

impl Plan {
    /// Declares which columns of the first main input the work reads, so that earlier steps can skip the others.
    /// A second call adds to the first.
    ///
    /// The work also gets the columns that it [carries](Plan::carries) to a step that reads them. Any other
    /// column may hold any values. While the `reject` port is read, the work gets every column.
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
    /// For each column of `port`, whether any later step reads it. An unread column may be sent with any values,
    /// such as nulls. A value that would make its row a bad one must still be reported.
    pub fn wanted(&self, port: Port) -> Result<Vec<bool>> {
        self.wanted_columns(port.position)
    }
}
