//! FTP, with or without TLS.

use std::{
    io::{self, Read, Write},
    net::{SocketAddr, TcpStream, ToSocketAddrs},
    sync::Arc,
    time::Duration,
};

use rowmill_sdk::{jiff::tz::TimeZone, prelude::*};
use suppaftp::{
    FtpError, FtpResult, Mode, RustlsConnector, RustlsFtpStream, Status, list::ListParser, types::FileType,
};

use super::{
    connection::{Protocol, Site},
    session::{Entry, Folders, Kind, join},
};
use crate::{
    remote::{Facts, Store, Take, pour},
    text::gist,
    tls,
};

pub struct Ftp {
    stream: RustlsFtpStream,
    /// Where the user logs in. Listing changes the current folder, so every path is sent whole.
    home: String,
    /// Whether the server lists in the format that is meant for programs.
    has_mlsd: bool,
}

fn connect(address: SocketAddr, timeout: Duration) -> io::Result<TcpStream> {
    let socket = TcpStream::connect_timeout(&address, timeout)?;
    socket.set_read_timeout(Some(timeout))?;
    socket.set_write_timeout(Some(timeout))?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

fn failure(error: FtpError) -> Error {
    match error {
        FtpError::UnexpectedResponse(reply) => {
            error!("the server answered: {}", gist(&String::from_utf8_lossy(&reply.body)))
        }
        FtpError::ConnectionError(cause)
            if matches!(cause.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) =>
        {
            error!("the server gave no answer in time")
                .help("check the scheme and the port in `url`, or raise `timeout`")
        }
        other => tls::explained(other.into(), "ca_file"),
    }
}

/// The result, unless the server says that the file is not available.
fn if_there<T>(result: FtpResult<T>) -> Result<Option<T>> {
    match result {
        Err(FtpError::UnexpectedResponse(reply)) if reply.status == Status::FileUnavailable => Ok(None),
        result => result.map(Some).map_err(failure),
    }
}

impl Ftp {
    pub fn open(site: &Site) -> Result<Self> {
        let timeout = site.login.timeout.0;
        let mut socket = Err(io::Error::other("its name has no address"));
        for address in (site.host.as_str(), site.port).to_socket_addrs()? {
            socket = socket.or_else(|_| connect(address, timeout));
        }
        let socket = socket?;
        let peer = socket.peer_addr()?;
        // Servers demand that each transfer resumes the TLS session. In TLS 1.3 that uses up a ticket, and
        // ProFTPD gives out only two.
        let trust = (site.protocol != Protocol::Ftp).then(|| {
            tls::client(tls::Trust::of_ca_file(site.login.ca_file.as_deref()), &[&rustls::version::TLS12])
        });
        let trust = trust.transpose()?.map(|config| RustlsConnector::from(Arc::new(config)));

        let stream = Self::log_in(site, socket, trust).map_err(failure)?;
        // Data goes to the server itself, whatever address it names: that may be a private one, or another's.
        let mut stream = stream.passive_stream_builder(move |named| {
            connect(SocketAddr::new(peer.ip(), named.port()), timeout).map_err(FtpError::ConnectionError)
        });
        if site.login.active {
            stream = stream.active_mode(timeout);
        } else if peer.is_ipv6() {
            stream.set_mode(Mode::ExtendedPassive);
        }
        // An old server knows neither command, and does without.
        let features = stream.feat().unwrap_or_default();
        if features.contains_key("UTF8") {
            let _ = stream.opts("UTF8", Some("ON"));
        }
        let home = stream.pwd().map_err(failure)?;
        Ok(Self { stream, home, has_mlsd: features.contains_key("MLST") })
    }

    fn log_in(site: &Site, socket: TcpStream, trust: Option<RustlsConnector>) -> FtpResult<RustlsFtpStream> {
        let mut stream = match trust {
            Some(trust) if site.protocol == Protocol::ImplicitTls => {
                RustlsFtpStream::connect_secure_implicit_with_stream(socket, trust, &site.host)?
            }
            Some(trust) => RustlsFtpStream::connect_with_stream(socket)?.into_secure(trust, &site.host)?,
            None => RustlsFtpStream::connect_with_stream(socket)?,
        };
        stream.login(
            site.username.as_deref().unwrap_or("anonymous"),
            site.password.as_deref().unwrap_or_default(),
        )?;
        if site.protocol == Protocol::ImplicitTls {
            stream.custom_command("PBSZ 0", &[Status::CommandOk])?;
            stream.custom_command("PROT P", &[Status::CommandOk])?;
        }
        stream.transfer_type(FileType::Binary)?;
        Ok(stream)
    }

    fn whole(&self, path: &str) -> String {
        if path.starts_with('/') { path.into() } else { join(&self.home, path) }
    }

    fn enter(&mut self, folder: &str) -> Result<bool> {
        Ok(if_there(self.stream.cwd(self.whole(folder)))?.is_some())
    }
}

/// A line of MLSD: facts that each end with `;`, a space, and the name. The library's own parser refuses
/// the links and the modes that servers really list.
fn described_entry(line: &str) -> Option<Entry> {
    let (facts, name) = line.split_once("; ")?;
    let (name, kind) = match facts.to_lowercase().split(';').find_map(|fact| fact.strip_prefix("type="))? {
        "file" => (name, Kind::File),
        "dir" => (name, Kind::Folder),
        // These are the folder itself and the one above, under any name.
        "cdir" | "pdir" => (".", Kind::Folder),
        _ => (name, Kind::Link),
    };
    Some(Entry { name: name.into(), kind })
}

/// A line of LIST, as Unix or Windows prints it.
fn printed_entry(line: &str) -> Option<Entry> {
    let file = ListParser::parse_posix(line).or_else(|_| ListParser::parse_dos(line)).ok()?;
    let kind = match (file.is_directory(), file.is_symlink()) {
        (true, _) => Kind::Folder,
        (_, true) => Kind::Link,
        _ => Kind::File,
    };
    Some(Entry { name: file.name().into(), kind })
}

impl Store for Ftp {
    fn facts(&mut self, path: &str) -> Result<Option<Facts>> {
        if self.enter(path)? {
            return Ok(Some(Facts { is_folder: true, ..Facts::default() }));
        }
        let path = self.whole(path);
        let Some(size) = if_there(self.stream.size(&path))? else { return Ok(None) };
        let time = if_there(self.stream.mdtm(&path))?;
        let modified = time.map(|time| TimeZone::UTC.to_timestamp(time)).transpose()?;
        Ok(Some(Facts { is_folder: false, size: Some(size as u64), modified }))
    }

    fn read(&mut self, path: &str, take: Take) -> Result<()> {
        let mut transfer = self.stream.retr_as_stream(self.whole(path)).map_err(failure)?;
        pour(&mut transfer, take)?;
        // Only the server's last word tells a whole file from a broken connection.
        transfer.finish().map_err(failure)
    }

    fn write(&mut self, path: &str, bytes: &mut dyn Read, _size: u64) -> Result<()> {
        let mut transfer = self.stream.put_with_stream(self.whole(path)).map_err(failure)?;
        pour(bytes, &mut |piece| Ok(transfer.write_all(piece)?))?;
        transfer.flush()?;
        transfer.finish().map_err(failure)
    }

    fn delete(&mut self, path: &str) -> Result<()> {
        self.stream.rm(self.whole(path)).map_err(failure)
    }
}

impl Folders for Ftp {
    fn list(&mut self, folder: &str) -> Result<Option<Vec<Entry>>> {
        // Given as an argument, a path could be read as options or as a glob.
        if !self.enter(folder)? {
            return Ok(None);
        }
        let lines = if self.has_mlsd { self.stream.mlsd(None) } else { self.stream.list(None) };
        let entry = |line: &String| {
            let entry = if self.has_mlsd { described_entry(line) } else { printed_entry(line) };
            entry.ok_or_else(|| error!("this line of the server's listing can't be read: {}", gist(line)))
        };
        let is_entry = |line: &&String| !line.is_empty() && !line.starts_with("total ");
        lines.map_err(failure)?.iter().filter(is_entry).map(entry).collect::<Result<_>>().map(Some)
    }

    fn make_folder(&mut self, path: &str) -> Result<()> {
        self.stream.mkdir(self.whole(path)).map_err(failure)
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        self.stream.rename(self.whole(from), self.whole(to)).map_err(failure)
    }

    fn answers(&mut self) -> bool {
        self.stream.noop().is_ok()
    }
}

impl Drop for Ftp {
    fn drop(&mut self) {
        // All the work is done or has failed, so the server's goodbye is not waited for.
        let _ = self.stream.get_ref().set_nonblocking(true);
        let _ = self.stream.quit();
    }
}
