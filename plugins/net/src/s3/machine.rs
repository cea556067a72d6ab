//! How the library that looks for keys reaches this machine's variables, files, programs and network.

use std::{
    env,
    io::Read,
    process::Stdio,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, Result, StaticEnv};
use reqsign_crypto_rustcrypto::RustCryptoProvider;
use reqwest::{blocking, redirect::Policy};
use rowmill_sdk_net::tls::{self, Trust};

use crate::{http::Client, text::gist};

/// Outside a cloud nothing answers at the metadata address, and a job with no keys waits this long to learn that.
const METADATA_CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER: u64 = 1 << 20;

/// The latest failure of a program or a request, which the library does not always pass on.
pub type Trouble = Arc<Mutex<Option<String>>>;

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn variables() -> StaticEnv {
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let envs = names.filter_map(|name| variable(&name).map(|value| (name, value))).collect();
    StaticEnv { home_dir: env::home_dir(), envs }
}

/// Variables and files alone.
pub fn files() -> Context {
    Context::new().with_env(variables()).with_file_read(Files)
}

/// Programs and servers too. A role is assumed in `region`, unless `AWS_REGION` names another.
pub fn everything(region: &str, client: &Client) -> rowmill_sdk::Result<(Context, Trouble)> {
    let mut variables = variables();
    variables.envs.entry("AWS_REGION".into()).or_insert(region.into());
    // A proxy would answer with the keys of its own machine.
    let direct = blocking::Client::builder()
        .tls_backend_preconfigured(tls::Client::new(Trust::Nobody).config()?)
        .no_proxy()
        .redirect(Policy::none())
        .connect_timeout(METADATA_CONNECT_TIMEOUT)
        .timeout(METADATA_TIMEOUT);
    let outside =
        Outside { secure: client.library().clone(), direct: direct.build()?, trouble: Trouble::default() };
    let context = files().with_env(variables).with_crypto(RustCryptoProvider);
    Ok((context.with_http_send(outside.clone()).with_command_execute(outside.clone()), outside.trouble))
}

#[derive(Debug)]
struct Files;

impl FileRead for Files {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        Ok(std::fs::read(path)?)
    }
}

#[derive(Clone, Debug)]
struct Outside {
    /// For Amazon's token services, with the job's proxy and trust.
    secure: blocking::Client,
    /// For the metadata services of an instance or a container, which speak plain HTTP.
    direct: blocking::Client,
    trouble: Trouble,
}

impl Outside {
    fn note(&self, trouble: String) -> Error {
        if let Ok(mut latest) = self.trouble.lock() {
            *latest = Some(trouble.clone());
        }
        Error::unexpected(trouble)
    }

    fn send(&self, request: http::Request<Bytes>) -> rowmill_sdk::Result<http::Response<Bytes>> {
        let client = if request.uri().scheme_str() == Some("https") { &self.secure } else { &self.direct };
        let request = request.try_into().map_err(reqwest::Error::without_url)?;
        let mut answer = client.execute(request).map_err(reqwest::Error::without_url)?;
        let mut body = Vec::new();
        answer.by_ref().take(MAX_ANSWER).read_to_end(&mut body)?;
        let mut response = http::Response::new(body.into());
        *response.status_mut() = answer.status();
        *response.headers_mut() = std::mem::take(answer.headers_mut());
        Ok(response)
    }
}

impl HttpSend for Outside {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let host = request.uri().host().unwrap_or_default().to_owned();
        let response = self.send(request).map_err(|cause| self.note(format!("{host}: {}", cause.message)))?;
        if !response.status().is_success() {
            self.note(format!("{host} answered {}", response.status()));
        }
        Ok(response)
    }
}

impl CommandExecute for Outside {
    async fn command_execute(&self, program: &str, arguments: &[&str]) -> Result<CommandOutput> {
        let output = rowmill_sdk_os::command(program).args(arguments).stdin(Stdio::null()).output();
        let output = output.map_err(|cause| self.note(format!("can't run {program}: {cause}")))?;
        if !output.status.success() {
            let said = gist(&String::from_utf8_lossy(&output.stderr));
            return Err(self.note(format!("{program} failed with {}: {said}", output.status)));
        }
        Ok(CommandOutput { status: 0, stdout: output.stdout, stderr: output.stderr })
    }
}
