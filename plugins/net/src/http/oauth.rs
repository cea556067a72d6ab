//! Getting and renewing OAuth2 access tokens (RFC 6749).

use std::{
    collections::HashMap,
    io::Write,
    path::Path,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use reqwest::{
    Method,
    header::{ACCEPT, CONTENT_TYPE},
};
use rowmill_sdk::{Lifetime, Secret, Template, prelude::*, serde_json, tracing};
use tempfile::NamedTempFile;

use super::{Client, Content, body::FORM, client::describe, reply::Reply, request::parse_url};

/// The `errorCode` of a request for which there is no token.
pub const NO_TOKEN: &str = "no_token";
/// A token is renewed this long before it expires, or a tenth of its life if that is less.
const MARGIN: Duration = Duration::from_secs(60);

#[settings]
pub struct OAuth {
    /// The address that gives out tokens.
    token_url: Template,
    /// The client's id.
    client_id: String,
    /// The client's secret. A public client has none, and needs a refresh token.
    client_secret: Option<Secret>,
    /// Where the id and the secret go.
    #[default(ClientAuth::Basic)]
    client_auth: ClientAuth,
    /// The scopes to ask for, with spaces between them.
    scope: Option<String>,
    /// A refresh token, to use in place of the client credentials grant.
    refresh_token: Option<Secret>,
    /// In place of `refresh_token`, a file that holds it. When the server replaces the token, so is the file.
    refresh_token_file: Option<FilePath>,
    /// More fields for the request, such as `audience`.
    #[default]
    parameters: IndexMap<String, String>,
}

#[settings]
enum ClientAuth {
    /// In the `Authorization` header.
    Basic,
    /// Among the form's fields.
    Body,
}

/// What the server has granted to one login. All the components of a run that have that login share it.
#[derive(Default)]
struct Grant {
    access_token: Option<String>,
    renew_at: Option<Instant>,
    /// The refresh token that has replaced the job's.
    refresh_token: Option<String>,
}

type Grants = Mutex<HashMap<String, Arc<Mutex<Grant>>>>;

impl OAuth {
    pub fn check(&self) -> Result<()> {
        parse_url(&self.token_url.to_url()).map_err(|error| error.at(["oauth2", "token_url"]))?;
        let mistake = match (&self.client_secret, &self.refresh_token, &self.refresh_token_file) {
            (_, Some(_), Some(_)) => "it can use only one of `refresh_token` and `refresh_token_file`",
            (None, None, None) => "it needs a `client_secret`, a `refresh_token` or a `refresh_token_file`",
            _ => return Ok(()),
        };
        Err(Error::new(mistake).at(["oauth2"]))
    }

    pub fn writes_file(&self) -> bool {
        self.refresh_token_file.is_some()
    }

    /// A token that is good for now, and is not the one that a service has just `refused`.
    pub fn token(&self, refused: Option<&str>, client: &Client, run: &Run) -> Result<String> {
        let grants = run.shared::<Grants>(Lifetime::RootJob, "net/OAuth2 grants")?;
        let grant = grants.lock()?.entry(self.login()).or_default().clone();
        // The lock is held while the server is asked, since a refresh token may work only once.
        let mut grant = grant.lock()?;
        let is_fresh = grant.renew_at.is_none_or(|time| Instant::now() < time);
        match &grant.access_token {
            Some(token) if is_fresh && refused != Some(token) => Ok(token.clone()),
            _ => self
                .renew(&mut grant, client, run)
                .map_err(|error| error.context("can't get an OAuth2 token").with_code(NO_TOKEN)),
        }
    }

    /// All that tells one login from another.
    fn login(&self) -> String {
        let secrets =
            [&self.client_secret, &self.refresh_token].map(|secret| secret.as_ref().map(|secret| &secret.0));
        let file = self.refresh_token_file.as_deref();
        format!(
            "{:?}",
            (self.token_url.to_url(), &self.client_id, secrets, file, &self.scope, &self.parameters)
        )
    }

    fn renew(&self, grant: &mut Grant, client: &Client, run: &Run) -> Result<String> {
        let file = self.refresh_token_file.as_deref().map(TokenFile::open).transpose()?;
        let given = self.refresh_token.as_ref().map(|token| token.0.clone());
        let refresh_token =
            file.as_ref().map(|file| file.token.clone()).or(grant.refresh_token.clone()).or(given);
        refresh_token.iter().try_for_each(|token| run.hide(token.clone()))?;

        let asked_at = Instant::now();
        let answer = self.ask(refresh_token.as_deref(), client, run)?;
        let token = |name: &str| answer[name].as_str().filter(|token| !token.is_empty()).map(String::from);
        let replacement =
            token("refresh_token").filter(|new| refresh_token.as_ref().is_some_and(|old| old != new));
        if let Some(replacement) = replacement {
            run.hide(replacement.clone())?;
            match file {
                Some(file) => file.replace(&replacement)?,
                None if grant.refresh_token.is_none() => tracing::warn!(
                    "the server has replaced the `refresh_token`, so the next run may be refused; \
                     keep the token in a `refresh_token_file`"
                ),
                None => {}
            }
            grant.refresh_token = Some(replacement);
        }
        let access_token = token("access_token").ok_or_else(|| match token("error") {
            Some(cause) => error!("the server answered {cause:?}"),
            None => error!("the answer has no `access_token`").help("check `token_url`"),
        })?;
        run.hide(access_token.clone())?;
        // Some servers give the number as a string.
        let seconds = answer["expires_in"].as_u64().or_else(|| token("expires_in")?.parse().ok());
        let life = seconds.map(Duration::from_secs);
        grant.renew_at = life.and_then(|life| asked_at.checked_add(life - MARGIN.min(life / 10)));
        Ok(grant.access_token.insert(access_token).clone())
    }

    /// No redirect is followed, since the request holds the client's secrets.
    fn ask(&self, refresh_token: Option<&str>, client: &Client, run: &Run) -> Result<serde_json::Value> {
        let secret = self.client_secret.as_ref().map(|secret| secret.0.as_str());
        let basic_secret = secret.filter(|_| self.client_auth == ClientAuth::Basic);
        let mut fields = IndexMap::<&str, &str>::default();
        fields.insert(
            "grant_type",
            if refresh_token.is_some() { "refresh_token" } else { "client_credentials" },
        );
        fields.extend(refresh_token.map(|token| ("refresh_token", token)));
        fields.extend(self.scope.as_deref().map(|scope| ("scope", scope)));
        if basic_secret.is_none() {
            fields.insert("client_id", &self.client_id);
            fields.extend(secret.map(|secret| ("client_secret", secret)));
        }
        fields.extend(self.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();

        let url = parse_url(&self.token_url.to_url())?;
        let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let request = || {
            let mut request = client.request(Method::POST, url.clone());
            if let Some(secret) = basic_secret {
                request = request.basic_auth(encoded(&self.client_id), Some(encoded(secret)));
            }
            let request = request.header(CONTENT_TYPE, FORM).header(ACCEPT, "application/json");
            Ok(request.build().map_err(reqwest::Error::without_url)?)
        };
        let response = client.send(request, &Content::Bytes(form.into_bytes().into()), true, run)?;
        let is_refusal = !response.status.is_success();
        let request = describe(&Method::POST, &url);
        let mut reply = Reply { request, url, response, is_refusal, encoding: None, is_secret: false };
        if is_refusal {
            let advice = "check `oauth2`. Some servers want `client_auth = \"body\"`";
            return Err(reply.refusal(run)?.0.help(advice));
        }
        serde_json::from_str(&reply.text(run)?)
            .map_err(|_| error!("the answer is not JSON").help("check `token_url`"))
    }
}

/// The file of a refresh token. Its successor is made first, so that no token is spent that could not be replaced.
struct TokenFile {
    path: std::path::PathBuf,
    token: String,
    successor: NamedTempFile,
}

impl TokenFile {
    fn open(path: &Path) -> Result<Self> {
        let cannot_read = || format!("can't read {}", path.display());
        // A link stays a link.
        let real = path.real_path().context(cannot_read)?;
        let text = std::fs::read_to_string(&real).context(cannot_read)?;
        let token = text.trim_start_matches('\u{feff}').trim().to_owned();
        if token.is_empty() {
            bail!("{} holds no refresh token", path.display());
        }
        let successor = NamedTempFile::new_in(real.parent().unwrap_or(&real));
        let successor = successor.context(|| format!("can't write beside {}", path.display()))?;
        Ok(Self { path: real, token, successor })
    }

    /// This is done at once, whatever becomes of the job, since the old token no longer works.
    fn replace(mut self, token: &str) -> Result<()> {
        let written = writeln!(self.successor, "{token}").and_then(|()| self.successor.as_file().sync_all());
        let replaced = written.and_then(|()| Ok(self.successor.persist(&self.path).map(drop)?));
        replaced.context(|| format!("can't keep the new refresh token in {}", self.path.display()))
    }
}
