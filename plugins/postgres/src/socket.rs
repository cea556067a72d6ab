//! The bytes to and from the server.

use std::{
    collections::VecDeque,
    io::{self, ErrorKind, Read, Write},
    net::TcpStream,
    thread,
    time::Duration,
};

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use rowmill_sdk::prelude::*;
use rowmill_sdk_net::tls;
use rowmill_sdk_sql::{Address, CONNECT_TIMEOUT};

pub trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

/// A connection on which nothing has been said yet.
pub struct Opened {
    pub stream: Box<dyn Stream>,
    /// The socket under the stream. Reads time out until that is turned off here.
    pub tcp: TcpStream,
    /// With TLS, the hash of the server's certificate, to which a login can be bound.
    pub end_point: Option<Vec<u8>>,
}

/// Connects, over TLS if the address asks for it.
pub fn open(address: &Address) -> Result<Opened> {
    let tcp = address.open_socket(5432)?;
    tcp.set_read_timeout(Some(CONNECT_TIMEOUT))?;
    tcp.set_write_timeout(Some(Duration::from_millis(20)))?;
    let mut socket = Socket { tcp: tcp.try_clone()?, early: VecDeque::new() };
    if !address.tls {
        return Ok(Opened { stream: Box::new(socket), tcp, end_point: None });
    }

    let (mut request, mut answer) = (BytesMut::new(), [0]);
    frontend::ssl_request(&mut request);
    socket.write_all(&request)?;
    socket.read_exact(&mut answer)?;
    if answer != *b"S" {
        return Err(
            error!("the server doesn't offer TLS").help("on a network that you trust, set `tls = false`")
        );
    }
    let mut session = address.tls_session(tls::DEFAULT_VERSIONS)?;
    session.complete_io(&mut socket).map_err(|error| tls::explained(error.into(), "tls_ca"))?;
    let end_point = session.peer_certificates().and_then(|chain| tls::end_point_hash(chain.first()?));
    Ok(Opened { stream: Box::new(rustls::StreamOwned::new(session, socket)), tcp, end_point })
}

/// Keeps listening while it writes. A server that can't get rid of a trigger's notices stops
/// reading, and each side would wait for the other.
struct Socket {
    tcp: TcpStream,
    early: VecDeque<u8>,
}

impl Socket {
    /// Fails with `WouldBlock` if the server takes nothing for a moment. On Windows a write that times out may have
    /// sent some of its bytes, which must not be sent again. So there the write itself never waits.
    fn try_write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !cfg!(windows) {
            return self.tcp.write(bytes);
        }
        self.tcp.set_nonblocking(true)?;
        let written = self.tcp.write(bytes);
        self.tcp.set_nonblocking(false)?;
        written.inspect_err(|_| thread::sleep(Duration::from_millis(1)))
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.early.is_empty() { self.tcp.read(buffer) } else { self.early.read(buffer) }
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.try_write(bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                outcome => return outcome,
            }
            self.tcp.set_nonblocking(true)?;
            let heard = io::copy(&mut self.tcp, &mut self.early);
            self.tcp.set_nonblocking(false)?;
            match heard {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
                Ok(_) => return Err(ErrorKind::ConnectionAborted.into()),
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
