//! Finding a named instance, through the SQL Server Browser service.

use std::{
    net::{ToSocketAddrs, UdpSocket},
    time::Duration,
};

use rowmill_sdk::prelude::*;

const PORT: u16 = 1434;
const TIMEOUT: Duration = Duration::from_secs(2);

/// The first byte of a request for one instance, and of an answer, which goes on with its length.
const ONE_INSTANCE: u8 = 4;
const ANSWER: u8 = 5;

/// The TCP port of `instance` on `host`.
pub fn port_of(host: &str, instance: &str) -> Result<u16> {
    let mut outcome = Err(error!("the host has no address"));
    for place in (host, PORT).to_socket_addrs()? {
        outcome = outcome.or_else(|_| {
            let socket = UdpSocket::bind(if place.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
            socket.set_read_timeout(Some(TIMEOUT))?;
            socket.connect(place)?;
            socket.send(&[&[ONE_INSTANCE], instance.as_bytes(), &[0]].concat())?;
            let mut answer = [0; 4096];
            let length = socket.recv(&mut answer)?;
            tcp_port(&answer[..length]).ok_or_else(|| error!("it names no TCP port"))
        });
    }
    outcome.map_err(|error| {
        error
            .context(format!("the SQL Server Browser doesn't tell where the instance `{instance}` is"))
            .help("give that instance's own `port` in place of its name")
    })
}

/// An answer's text is names and values, with `;` after each.
fn tcp_port(answer: &[u8]) -> Option<u16> {
    let [ANSWER, _, _, text @ ..] = answer else { return None };
    let text = String::from_utf8_lossy(text);
    let parts: Vec<&str> = text.split(';').collect();
    parts.chunks_exact(2).find(|pair| pair[0].eq_ignore_ascii_case("tcp"))?[1].parse().ok()
}

#[test]
fn the_port_is_read_from_an_answer() {
    let answer =
        b"\x05\x58\x00ServerName;tcp;InstanceName;SHOP;IsClustered;No;Version;16.0.1000.6;tcp;57137;;";
    assert_eq!(tcp_port(answer), Some(57137));
    assert_eq!(tcp_port(b"\x05\x00\x00ServerName;A;np;pipe;;"), None);
    assert_eq!(tcp_port(b"\x05"), None);
}
