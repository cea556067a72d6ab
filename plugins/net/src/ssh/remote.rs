//! A command that is running on an SSH server.

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use rowmill_sdk::{Period, prelude::*};
use russh::{
    Channel, ChannelMsg, Sig,
    client::{Handle, Msg},
};
use tokio::{io::AsyncWriteExt, runtime::Runtime, time::timeout};

use super::{
    login::{self, Trusted},
    script::Request,
};
use crate::{
    ftp::Site,
    system::{
        lines::{LineBuffer, Lines, Stream},
        watch::{Exit, Running},
    },
};

/// How long a wait goes on before it looks for a stop.
const PATIENCE: Duration = Duration::from_millis(50);
/// How long a server has to confirm that it has killed a command.
const KILLING: Duration = Duration::from_millis(500);

pub struct Remote {
    channel: Channel<Msg>,
    ssh: Handle<Trusted>,
    output: LineBuffer,
    errors: LineBuffer,
    started: Instant,
    limit: Option<Period>,
    exit: Option<Exit>,
    is_closed: bool,
    // Declared last, since the others need it while they are dropped.
    runtime: Runtime,
}

/// Drives `work` to its end, unless `check` fails first.
fn patiently<T>(
    runtime: &Runtime,
    work: impl Future<Output = T>,
    check: impl Fn() -> Result<()>,
) -> Result<T> {
    let mut work = pin!(work);
    loop {
        check()?;
        if let Ok(outcome) = runtime.block_on(async { timeout(PATIENCE, &mut work).await }) {
            return Ok(outcome);
        }
    }
}

impl Remote {
    pub fn start(site: &Site, request: &Request, limit: Option<Period>, run: &Run) -> Result<Self> {
        let runtime = login::runtime()?;
        let Period(connect_timeout) = site.login.timeout;
        let connecting = Instant::now();
        let check = || match connecting.elapsed() < connect_timeout {
            true => run.check_stopped(),
            false => Err(error!("the server gave no answer in {connect_timeout:?}")),
        };
        let open = async {
            let ssh = login::connect(site).await?;
            let channel = ssh.channel_open_session().await?;
            channel.exec(true, request.code.as_str()).await?;
            let mut input = Box::pin(channel.make_writer());
            let text = request.stdin.clone();
            // A command need not read all its input, and may print before it has.
            tokio::spawn(async move {
                input.write_all(text.as_bytes()).await?;
                input.shutdown().await
            });
            Ok::<_, Error>((channel, ssh))
        };
        let (channel, ssh) = patiently(&runtime, open, check)??;
        Ok(Self {
            channel,
            ssh,
            output: LineBuffer::default(),
            errors: LineBuffer::default(),
            started: Instant::now(),
            limit,
            exit: None,
            is_closed: false,
            runtime,
        })
    }

    /// Takes in the server's next message, and gives the lines that it completes.
    fn receive(&mut self, run: &Run) -> Result<Option<Lines>> {
        let check = || match self.limit {
            Some(Period(limit)) if self.started.elapsed() > limit => {
                Err(error!("it was still running after {limit:?}").help("raise `timeout`"))
            }
            _ => run.check_stopped(),
        };
        match patiently(&self.runtime, self.channel.wait(), check)? {
            Some(ChannelMsg::Data { data }) => {
                return Ok(self.output.push(&data)?.map(|lines| (Stream::Output, lines)));
            }
            Some(ChannelMsg::ExtendedData { data, .. }) => {
                return Ok(self.errors.push(&data)?.map(|lines| (Stream::Errors, lines)));
            }
            Some(ChannelMsg::ExitStatus { exit_status }) => {
                let code = exit_status.cast_signed();
                self.exit = Some(Exit { code: Some(code), description: format!("exit status: {code}") });
            }
            Some(ChannelMsg::ExitSignal { signal_name, .. }) => {
                self.exit = Some(Exit { code: None, description: format!("the signal {signal_name:?}") });
            }
            Some(ChannelMsg::Failure) => bail!("the server refuses to run commands for this user"),
            Some(ChannelMsg::Close) => self.is_closed = true,
            // The exit status may come ahead of the last output, so only the channel's end shows that all has come.
            None => bail!("the connection was lost before the command ended"),
            Some(_) => {}
        }
        Ok(None)
    }
}

impl Running for Remote {
    fn next_lines(&mut self, run: &Run) -> Result<Option<Lines>> {
        while !self.is_closed {
            if let Some(lines) = self.receive(run)? {
                return Ok(Some(lines));
            }
        }
        let output = self.output.finish().map(|line| (Stream::Output, line));
        Ok(output.or_else(|| Some((Stream::Errors, self.errors.finish()?))))
    }

    fn wait(&mut self, _run: &Run) -> Result<Exit> {
        self.exit.clone().ok_or_else(|| error!("the server did not say how the command ended"))
    }

    /// A command whose end is not known may still be at work.
    fn has_failed(&self) -> bool {
        self.exit.as_ref().is_some_and(|exit| exit.code != Some(0))
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        if !self.is_closed && self.exit.is_none() {
            let kill = async {
                self.channel.signal(Sig::KILL).await?;
                while self.channel.wait().await.is_some() {}
                Ok::<_, russh::Error>(())
            };
            // Nothing more can be done if the server doesn't hear this.
            let _ = self.runtime.block_on(async { timeout(KILLING, kill).await });
        }
        login::disconnect(&self.ssh, &self.runtime);
    }
}
