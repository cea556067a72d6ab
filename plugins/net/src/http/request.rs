//! From settings and a row to a request, in which each value stays text.

use std::sync::OnceLock;

use reqwest::{
    StatusCode, Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use rowmill_sdk::{Handle, Lifetime, Part, RowTemplate, Secret, Template, language::Formula, prelude::*};
use rowmill_sdk_files::{Encoding, HeldRows};

use super::{
    Client, Content, Response, Transport,
    body::{FORM, body, in_form},
    client::{NO_ANSWER, NO_CONNECTION, describe},
    credentials::{self, is_credential},
    exchange::open,
    message::Message,
    oauth::{NO_TOKEN, OAuth},
    rate::Rate,
    redirects::Redirects,
    reply::Reply,
};
use crate::{
    blame::{Blame, Tolerance},
    secrets::hide_named,
    text::{Formatters, lone_value},
};

/// What the HTTP components have in common.
#[settings]
pub struct Request {
    /// The address. A `{{ }}` value is percent-encoded, unless it starts the URL.
    url: RowTemplate,
    /// The method. By default it is `get`, or `post` if there is something to send.
    method: Option<Method>,
    /// Parameters that are added to the URL. One that is null is left out.
    #[default]
    query: IndexMap<String, RowTemplate>,
    /// More headers. One that is null is left out.
    #[default]
    headers: IndexMap<String, RowTemplate>,
    /// The text to send. A `{{ }}` value that is not the whole of it is escaped as the content type needs:
    /// as JSON, as XML, or as in a form.
    body: Option<RowTemplate>,
    /// In place of `body`, a file to send.
    body_file: Option<FilePath>,
    /// In place of `body`, the fields of a form.
    #[default]
    form: IndexMap<String, RowTemplate>,
    /// What is sent. By default a `body` is JSON, and a `body_file` is bytes.
    content_type: Option<String>,
    /// The user, for basic authentication.
    username: Option<String>,
    /// The user's password.
    password: Option<Secret>,
    /// A bearer token, in place of `username` and `password`.
    token: Option<Secret>,
    /// In place of `token`, how to get one by [OAuth2](../network.md#oauth2). It is renewed when it expires.
    oauth2: Option<OAuth>,
    /// The most requests to send in a time, such as `"10/s"` or `"100/15m"`. They are spaced evenly.
    rate: Option<String>,
    /// Which redirects are followed. By default it is `same_server` for a request with `headers`, a
    /// `tls_certificate` or something to send, and otherwise `any`.
    redirects: Option<Redirects>,
    /// Whether a status outside 200 to 299 is a failure. Otherwise it is an answer like any other.
    #[default(true)]
    pub check_status: bool,
    /// The encoding of the answer. By default it is the one that the server or the document names, or else UTF-8.
    encoding: Option<Encoding>,
    /// Whether the answer is a secret. It is then starred out of all that is shown, as is each value in it if
    /// it is JSON or a form. Members with names such as `access_token` always are.
    #[default]
    secret: bool,
    /// Whether the request does no harm if it is sent twice, so that `retries` and `retry` may repeat it. By
    /// default that holds for all but `post` and `patch`. `true` also says that it takes none of the job's input
    /// away, unless it is a `delete`.
    idempotent: Option<bool>,
    #[serde(flatten)]
    tolerance: Tolerance,
    #[serde(flatten)]
    transport: Transport,
}

#[settings]
enum Method {
    Get,
    Head,
    Post,
    Put,
    Patch,
    Delete,
    Options,
}

/// The code of a request that is not sent, since its rows are not yet committed.
const TOO_EARLY: &str = "TOO_EARLY";

/// A planned [`Request`].
pub struct Sender {
    /// Whether its answer is the job's input, which a request that changes something may have taken from a queue.
    pub gives_input: bool,
    /// Whether it may take from a queue, or mark as done what the run has read.
    may_take_input: bool,
    settings: Request,
    pub method: reqwest::Method,
    url: Formatters,
    query: Formatters,
    headers: Formatters,
    body: Formatters,
    form: Formatters,
    /// Whether a column names the server, so that one which can't be reached is that row's fault.
    server_varies: bool,
    rate: Option<Rate>,
    client: OnceLock<Result<Client>>,
    /// For other servers, which are shown no client certificate.
    anonymous_client: OnceLock<Result<Client>>,
}

impl Request {
    pub fn plan(self, plan: &Plan) -> Result<Sender> {
        let contents = [self.body.is_some(), self.body_file.is_some(), !self.form.is_empty()];
        if contents.iter().filter(|&&is_given| is_given).count() > 1 {
            bail!("it can send only one of `body`, `body_file` and `form`");
        }
        let logins = [
            ("username", self.username.is_some()),
            ("token", self.token.is_some()),
            ("oauth2", self.oauth2.is_some()),
        ];
        if let Some((second, _)) = logins.iter().filter(|(_, is_given)| *is_given).nth(1) {
            return Err(error!("it can use only one of `token`, `username` and `oauth2`").at([second]));
        }
        plan.report(self.oauth2.as_ref().map_or(Ok(()), OAuth::check));
        let rate = self
            .rate
            .as_deref()
            .and_then(|rate| plan.report(Rate::parse(rate).map_err(|error| error.at(["rate"]))));
        for (name, value) in &self.headers {
            let mistake = |_| error!("`{name}` can't be the name of a header").at(["headers", name]);
            plan.report(HeaderName::try_from(name).map_err(mistake));
            if let ([Part::Text(text)], true) = (&value.parts[..], is_credential(name)) {
                plan.hide(credentials::in_header(text))?;
            }
        }
        // An error quotes the line of the job that these are written in.
        for secret in credentials::in_url(&self.written_url()) {
            plan.hide(&secret)?;
        }
        if let Some(Part::Text(start)) = self.url.parts.first().filter(|_| self.url.parts.len() == 1) {
            plan.report(parse_url(start).map_err(|error| error.at(["url"])));
        }
        plan.probe().inspect(|probe| probe.skip("its `url`", "a request may change something"));
        crate::remote::probe_local(
            plan,
            "body_file",
            self.body_file.as_slice(),
            rowmill_sdk_files::Missing::Fail,
        );
        let usual = if contents.contains(&true) { Method::Post } else { Method::Get };
        let method: reqwest::Method = format!("{:?}", self.method.unwrap_or(usual)).to_uppercase().parse()?;
        let may_take_input =
            method == reqwest::Method::DELETE || !(method.is_safe() || self.idempotent == Some(true));
        plan.may_use_up_input(may_take_input);
        Ok(Sender {
            method,
            may_take_input,
            url: Formatters::plan([&self.url], plan),
            query: Formatters::plan(self.query.values(), plan),
            headers: Formatters::plan(self.headers.values(), plan),
            body: Formatters::plan(&self.body, plan),
            form: Formatters::plan(self.form.values(), plan),
            server_varies: server_varies(&self.url, plan),
            rate,
            gives_input: false,
            client: OnceLock::new(),
            anonymous_client: OnceLock::new(),
            settings: self,
        })
    }

    /// Whether it asks for what has changed since a tWatermark's `MARK`.
    pub fn uses_mark(&self) -> bool {
        let templates = [&self.url]
            .into_iter()
            .chain(&self.body)
            .chain([&self.query, &self.headers, &self.form].into_iter().flat_map(IndexMap::values));
        templates.flat_map(RowTemplate::holes).any(|value| value.text.contains("MARK"))
    }

    /// The URL and its query as the job has them.
    fn written_url(&self) -> String {
        let written = |template: &RowTemplate| template.fill(|_| Value::from("{{}}")).to_text();
        let query = self.query.iter().map(|(name, value)| format!("&{name}={}", written(value)));
        written(&self.url) + &query.collect::<String>()
    }
}

/// The key under which a subjob tells itself, and those inside it, that it reads `server`.
fn read_by_subjob(server: &str) -> String {
    format!("http/read {server}")
}

fn server_varies(url: &RowTemplate, plan: &Plan) -> bool {
    let starts_path =
        |part: &&Part<_>| matches!(part, Part::Text(text) if text.replace("://", "").contains(['/', '?']));
    let parts = url.parts.iter().take_while(|part| !starts_path(part)).cloned().collect();
    let server = RowTemplate { parts, folder: Default::default() };
    let values: Vec<_> = server.holes().cloned().map(Formula::from).collect();
    // A mistake in them is reported with the whole URL's.
    !values.is_empty() && plan.section(None, values).is_ok_and(|program| !program.reads().is_empty())
}

impl Sender {
    /// Fails on a mistake in the settings, which is no fault of a row's.
    pub fn check(&self) -> Result<()> {
        self.settings.body_file.iter().try_for_each(|file| open(file).map(drop))?;
        self.client().map(drop)
    }

    /// The bad row that the outcome of a request makes, if it makes one. It fails if no row is at fault.
    pub fn judge(&self, failure: Option<Error>, run: &Run) -> Result<Option<BadRow>> {
        let tolerance = self.settings.tolerance;
        let Some(error) = failure else { return tolerance.note_success(run).map(|()| None) };
        let blame = match error.code.as_deref().unwrap_or_default() {
            TOO_EARLY => return Err(error),
            NO_CONNECTION | "401" | "429" | "503" if self.server_varies => Blame::Unsure,
            NO_CONNECTION | NO_TOKEN | "401" | "407" | "429" | "503" | "511" => Blame::Job,
            NO_ANSWER | "402" | "403" | "405" | "406" | "408" | "415" | "421" | "426" => Blame::Unsure,
            status if status.starts_with(['3', '5']) => Blame::Unsure,
            _ => Blame::Row,
        };
        tolerance.bad_row(error, blame, run).map(Some)
    }

    /// Whether a rehearsal may send it, as far as its method tells.
    pub fn only_reads(&self, plan: &Plan) -> bool {
        self.method.is_safe() && self.may_log_in(plan)
    }

    /// Whether it sends a body or a form.
    fn has_content(&self) -> bool {
        let Request { body, body_file, form, .. } = &self.settings;
        body.is_some() || body_file.is_some() || !form.is_empty()
    }

    /// Whether its answer may be the only copy of the job's input, and may be written down.
    pub fn may_empty_queue(&self) -> bool {
        self.gives_input && self.may_take_input && !self.settings.secret
    }

    pub fn uploads_file(&self) -> bool {
        self.settings.body_file.is_some()
    }

    /// Whether it is a search, which takes its question by POST and changes nothing.
    pub fn only_searches(&self, plan: &Plan) -> bool {
        self.method == reqwest::Method::POST
            && self.settings.idempotent == Some(true)
            && self.may_log_in(plan)
    }

    /// In a sandbox, the refresh token that replaces a spent one would be kept in a copy of its file, and lost.
    fn may_log_in(&self, plan: &Plan) -> bool {
        plan.job().sandbox.is_none() || !self.settings.oauth2.as_ref().is_some_and(OAuth::writes_file)
    }

    fn client(&self) -> Result<&Client> {
        self.client.get_or_init(|| self.settings.transport.client()).as_ref().map_err(Error::clone)
    }

    fn redirects(&self) -> Redirects {
        let Request { transport, redirects, headers, .. } = &self.settings;
        let is_private = self.has_content()
            || !headers.is_empty()
            || !self.method.is_safe()
            || transport.certificates.has_identity();
        redirects.unwrap_or(if is_private { Redirects::SameServer } else { Redirects::Any })
    }

    /// The request for one row.
    pub fn message(&self, row: &Batch, run: &Run) -> Result<Message> {
        let settings = &self.settings;
        let filled = self.url.fill(row, run)?.remove(0);
        let mut url = url(&filled)?;
        // Messages show a URL without its query, and a secret that is cut short would not be recognised.
        if let Some(Part::Value(Value::String(start))) = filled.parts.first()
            && !run.mask(start.to_string())?.contains("://")
        {
            let path = Url::parse(start).map(|start| start.path().to_owned()).unwrap_or_default();
            hide_named(&path, run)?;
        }
        let query = named(&settings.query, self.query.fill(row, run)?);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        credentials::in_url(url.as_str()).try_for_each(|secret| hide_named(&secret, run))?;
        let mut headers = self.headers(row, run)?;
        let content = match (self.text(&mut headers, row, run)?, &settings.body_file) {
            (Some(text), _) => Content::Bytes(text.into_bytes().into()),
            (_, Some(file)) => Content::File(file.path.clone()),
            _ if self.method.is_safe() => Content::None,
            _ => Content::Bytes([].into()),
        };
        Ok(Message { url, headers, content, is_foreign: false })
    }

    pub fn send(&self, message: &Message, run: &Run) -> Result<Reply> {
        let settings = &self.settings;
        let oauth = settings.oauth2.as_ref().filter(|_| !message.is_foreign);
        let token = |refused| oauth.map(|oauth| oauth.token(refused, self.client()?, run)).transpose();
        self.check_rows_are_safe(&message.url, run)?;
        let first_token = token(None)?;
        let mut answer = self.send_with(message, first_token.as_deref(), run)?;
        // A token may be revoked before its time. The server has done nothing, so even a write can be sent again.
        if answer.0.status == StatusCode::UNAUTHORIZED
            && oauth.is_some()
            && answer.1.origin() == message.url.origin()
        {
            answer = self.send_with(message, token(first_token.as_deref())?.as_deref(), run)?;
        }
        let (response, answered_at) = answer;
        let url = &message.url;
        let request = describe(&self.method, url);
        if response.status.is_success() {
            self.note_use_of_input(url, run)?;
        }
        let is_refusal = settings.check_status && !response.status.is_success();
        Ok(Reply {
            request,
            url: answered_at,
            response,
            is_refusal,
            encoding: settings.encoding,
            is_secret: settings.secret,
        })
    }

    fn send_with(&self, message: &Message, token: Option<&str>, run: &Run) -> Result<(Response, Url)> {
        let settings = &self.settings;
        let client = if message.is_foreign { self.anonymous_client()? } else { self.client()? };
        let mut outgoing = client.request(self.method.clone(), message.url.clone());
        if let Some(username) = settings.username.as_ref().filter(|_| !message.is_foreign) {
            outgoing = outgoing.basic_auth(username, settings.password.as_ref().map(|password| &password.0));
        }
        if let Some(token) = token {
            outgoing = outgoing.bearer_auth(token);
        }
        let outgoing =
            outgoing.headers(message.headers.clone()).build().map_err(reqwest::Error::without_url)?;
        let is_repeatable = settings.idempotent.unwrap_or(self.method.is_idempotent());
        self.redirects().follow(client, outgoing, message.content.clone(), is_repeatable, self.rate, run)
    }

    fn anonymous_client(&self) -> Result<&Client> {
        let build = || {
            let mut transport = self.settings.transport.clone();
            transport.certificates = transport.certificates.without_identity();
            transport.client()
        };
        self.anonymous_client.get_or_init(build).as_ref().map_err(Error::clone)
    }

    /// Refuses to acknowledge rows that a failure would still roll back.
    fn check_rows_are_safe(&self, url: &Url, run: &Run) -> Result<()> {
        let server = url.origin().ascii_serialization();
        if !self.may_take_input || self.gives_input || !run.has_read_from(&server)? {
            return Ok(());
        }
        let writer =
            run.find_shared(read_by_subjob(&server))?.map_or(Ok(None), |_| run.uncommitted_writer())?;
        let (holder, advice) = match writer {
            Some(writer) => {
                (format!("`{writer}`"), "keep the rows in a tHashOutput too, and send it from a later subjob")
            }
            None if HeldRows::are_uncommitted(run)? => ("a connection".into(), "send it after the tDBCommit"),
            None => return Ok(()),
        };
        let or_harmless = match self.method == reqwest::Method::DELETE {
            true => "",
            false => "; if it takes nothing away, set `idempotent = true`",
        };
        Err(error!("a {} may take rows away from {server} before {holder} has committed them", self.method)
            .help(format!("{advice}{or_harmless}"))
            .with_code(TOO_EARLY))
    }

    fn note_use_of_input(&self, url: &Url, run: &Run) -> Result<()> {
        let server = url.origin().ascii_serialization();
        if !self.may_take_input || self.gives_input {
            run.share(Lifetime::Subjob, read_by_subjob(&server), Handle::new(()))?;
            run.note_source(&server)?;
        }
        if !self.may_take_input || !run.has_read_from(&server)? {
            return Ok(());
        }
        // A second DELETE does no harm, but a second read would lack what the first DELETE took away.
        if self.settings.idempotent != Some(true) && run.find_shared(read_by_subjob(&server))?.is_some() {
            run.note_lasting(format!(
                "{server} has accepted {}, and may not give the same rows again",
                self.method
            ))?;
        }
        run.note_input_used_up(format!("had sent {} to {server}", self.method))
    }

    fn headers(&self, row: &Batch, run: &Run) -> Result<HeaderMap> {
        let settings = &self.settings;
        let token =
            settings.token.iter().map(|token| (AUTHORIZATION.as_str(), format!("Bearer {}", token.0)));
        let kind = settings.content_type.iter().map(|kind| (CONTENT_TYPE.as_str(), kind.clone()));
        let mut headers = HeaderMap::new();
        for (name, text) in token.chain(kind).chain(named(&settings.headers, self.headers.fill(row, run)?)) {
            if is_credential(name) {
                hide_named(credentials::in_header(&text), run)?;
            }
            let value = HeaderValue::from_bytes(text.trim().as_bytes())
                .map_err(|_| error!("the header `{name}` would hold a line break or a control character"))?;
            headers.insert(HeaderName::try_from(name)?, value);
        }
        Ok(headers)
    }

    /// The text to send, if there is any. This also settles the content type.
    fn text(&self, headers: &mut HeaderMap, row: &Batch, run: &Run) -> Result<Option<String>> {
        let usual = match &self.settings {
            Request { body: Some(_), .. } => "application/json",
            Request { body_file: Some(_), .. } => "application/octet-stream",
            Request { form, .. } if !form.is_empty() => FORM,
            _ => return Ok(None),
        };
        let kind = headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(usual));
        let kind = String::from_utf8_lossy(kind.as_bytes()).to_lowercase();
        if usual == FORM {
            let fields = named(&self.settings.form, self.form.fill(row, run)?);
            let fields = fields.iter().map(|(name, value)| format!("{}={}", in_form(name), in_form(value)));
            return Ok(Some(fields.collect::<Vec<_>>().join("&")));
        }
        Ok(self.body.fill(row, run)?.first().map(|template| body(template, &kind)))
    }
}

/// The names in a table of settings, with those of their values that are not null.
fn named(table: &IndexMap<String, RowTemplate>, filled: Vec<Template>) -> Vec<(&str, String)> {
    let given = table.keys().zip(filled).filter(|(_, value)| !lone_value(value).is_some_and(Value::is_null));
    given.map(|(name, value)| (name.as_str(), value.to_text())).collect()
}

fn url(template: &Template) -> Result<Url> {
    if template.holes().any(Value::is_null) {
        bail!("a part of the URL is null");
    }
    // No encoding keeps `..` from being read as a step up the path.
    let is_dots = |value: &str| matches!(value, "." | "..");
    let marked = template.render(|_, value| if is_dots(&value) { "\0".into() } else { "_".into() });
    if marked.split('?').next().is_some_and(|path| path.contains('\0')) {
        bail!("a value in the URL's path is `.` or `..`, which would lead to another address");
    }
    parse_url(&template.to_url())
}

pub fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| error!("this is not a URL that starts with `http://` or `https://`"))
}
