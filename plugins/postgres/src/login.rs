//! Starting a session, and stopping its query from outside.

use postgres_protocol::{
    authentication::{
        md5_hash,
        sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256},
    },
    message::{backend::Message, frontend},
};
use rowmill_sdk::{jiff::tz::TimeZone, prelude::*};
use rowmill_sdk_sql::{Address, zone_name, zone_rule};

use crate::{
    socket,
    wire::{Wire, server_error},
};

/// Gives the session, and the key that cancels its queries.
pub fn log_in(address: &Address, zone: &TimeZone) -> Result<(Wire, (i32, i32))> {
    let Some(user) = &address.username else {
        return Err(
            error!("no user is given").help("set `username`, or write `postgres://user@host/database`")
        );
    };
    let mut parameters = vec![("user", user.as_str()), ("application_name", "rowmill")];
    parameters.extend(address.database.as_deref().map(|database| ("database", database)));
    // The server takes any other option as a setting, and refuses those that it doesn't know.
    parameters.extend(address.options.iter().map(|(name, value)| match name.as_str() {
        "currentSchema" => ("search_path", value.as_str()),
        name => (name, value.as_str()),
    }));
    parameters.extend([
        ("client_encoding", "UTF8"),
        ("DateStyle", "ISO"),
        ("standard_conforming_strings", "on"),
    ]);
    // Left in its own zone, the server would take each time with no offset for another moment.
    let zone = zone_name(zone).or_else(|| zone_rule(zone)).ok_or_else(|| {
        error!("this machine's time zone has no name or rule that the server would know")
            .help("set `timezone` in the job, or `TZ`, to one such as \"Europe/Paris\"")
    })?;
    parameters.push(("TimeZone", &zone));

    let (stream, tcp) = socket::open(address)?;
    let mut wire = Wire::new(stream);
    frontend::startup_message(parameters, &mut wire.outgoing)?;
    let password = || {
        let password = address.password.as_deref().map(str::as_bytes);
        password.ok_or_else(|| error!("the server asks for a password").help("set `password`"))
    };
    let (mut scram, mut cancel_key) = (None, (0, 0));
    loop {
        wire.flush()?;
        match (wire.receive()?, &mut scram) {
            (Message::AuthenticationCleartextPassword, _) => {
                frontend::password_message(password()?, &mut wire.outgoing)?
            }
            (Message::AuthenticationMd5Password(challenge), _) => {
                let hash = md5_hash(user.as_bytes(), password()?, challenge.salt());
                frontend::password_message(hash.as_bytes(), &mut wire.outgoing)?;
            }
            (Message::AuthenticationSasl(_), scram) => {
                let scram = scram.insert(ScramSha256::new(password()?, ChannelBinding::unsupported()));
                frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), &mut wire.outgoing)?;
            }
            (Message::AuthenticationSaslContinue(challenge), Some(scram)) => {
                scram.update(challenge.data())?;
                frontend::sasl_response(scram.message(), &mut wire.outgoing)?;
            }
            (Message::AuthenticationSaslFinal(proof), scram @ Some(_)) => {
                scram.take().map(|mut scram| scram.finish(proof.data())).transpose()?;
            }
            (Message::ErrorResponse(error), _) => return Err(server_error(&error)),
            (Message::BackendKeyData(key), _) => cancel_key = (key.process_id(), key.secret_key()),
            (Message::AuthenticationOk | Message::ParameterStatus(_) | Message::NoticeResponse(_), None) => {}
            (Message::ReadyForQuery(_), None) => break,
            _ => bail!("the server asks for a way of logging in other than a password"),
        }
    }
    tcp.set_read_timeout(None)?;
    Ok((wire, cancel_key))
}

pub fn cancel(address: &Address, (process, secret): (i32, i32)) -> Result<()> {
    let mut wire = Wire::new(socket::open(address)?.0);
    frontend::cancel_request(process, secret, &mut wire.outgoing);
    wire.flush()?;
    // The server hangs up when it has acted, so the request can't hit a later query.
    let _ = wire.receive();
    Ok(())
}
