//! The sandbox in which `rowmill verify` lets a job write, so that no real file or table changes.
//!
//! A writer runs there only if it is [confined](crate::Descriptor::confined). Any other is left out, and
//! is named as not compared.

use std::path::PathBuf;

use indexmap::IndexMap;

use crate::{Batch, Blob, FilePath, interface};

interface! {
    /// Holds copies of the files that a job changes. [`JobInfo::sandbox`](crate::JobInfo::sandbox) gives it.
    ///
    /// The kernel leads each [`FilePath`] setting there, so most components never call it.
    pub trait Sandbox => SandboxRef {
        /// Where to read a file or a folder, so that the job's own changes are seen.
        fn for_reading(path: FilePath) -> FilePath;
        /// Where to change a file or a folder. What the real one holds has been copied there.
        fn for_changing(path: FilePath) -> FilePath;
        /// `text` with the real path in place of each path in the sandbox.
        fn with_real_paths(text: String) -> String;
        /// A folder for temporary files, which are not compared.
        fn scratch_folder() -> PathBuf;
        /// Takes what the job prints.
        fn print(text: Blob) -> ();
        /// Tells of something that a real run would do, and that can't be done here.
        fn note_skipped(subject: String, reason: String) -> ();
        /// Takes a database that the job has connected to, and holds it until the comparison is over.
        fn add_database(database: SandboxedDatabaseRef) -> ();
    }
}

interface! {
    /// A database on a server, with changes that only the job in the sandbox sees.
    pub trait SandboxedDatabase => SandboxedDatabaseRef {
        /// Its name for people, with no password.
        fn name() -> String;
        /// The tables that the job has written, created or dropped.
        fn written_tables() -> Vec<String>;
        /// Hands over a table's rows, with the job's changes until those are discarded. It gives `false`
        /// if there is no such table.
        fn read_table(table: String, receiver: TableReceiverRef) -> bool;
        /// Undoes the job's changes.
        fn discard_changes() -> ();
        /// For each real table, a text that changes when the table is written.
        fn table_stamps() -> IndexMap<String, String>;
    }
}

interface! {
    /// Takes the contents of a table.
    pub trait TableReceiver => TableReceiverRef {
        /// Takes the names of its columns and of its primary key's, ahead of its rows.
        fn columns(names: Vec<String>, key: Vec<String>) -> ();
        /// Takes some of its rows.
        fn rows(rows: Batch) -> ();
    }
}
