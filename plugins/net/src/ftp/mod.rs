//! The tFTP components, which speak FTP, FTP over TLS, and SFTP.

mod arrivals;
mod change;
mod connection;
mod inspect;
mod listing;
mod names;
mod packets;
mod plain;
mod session;
mod sftp;
mod transfer;

pub use change::{Delete, Rename};
pub use connection::{Access, Close, Connection, Login, Protocol, Site};
pub use inspect::{Exist, FileList, Properties};
pub use transfer::{Get, Put};
