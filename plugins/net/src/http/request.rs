//! From settings and a row to a request, in which each value stays text.

use std::{fs::File, sync::OnceLock};

use reqwest::{
    Url,
    blocking::{Body, Response},
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use rowmill_sdk::{Part, RowTemplate, Secret, Template, files::Encoding, prelude::*, serde_json};

use super::{Client, Redirects, Transport, client::describe, reply::Reply};
use crate::text::{Formatters, as_markup, lone_value};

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
    /// In place of those, a bearer token.
    token: Option<Secret>,
    /// Which redirects are followed. By default it is `same_server` for a request with `headers` or
    /// something to send, and otherwise `any`.
    redirects: Option<Redirects>,
    /// Whether a status outside 200 to 299 makes a bad row.
    #[default(true)]
    check_status: bool,
    /// The encoding of the answer. By default it is the one that the server names, or else UTF-8.
    encoding: Option<Encoding>,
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

const FORM: &str = "application/x-www-form-urlencoded";

/// A planned [`Request`].
pub struct Sender {
    settings: Request,
    pub method: reqwest::Method,
    url: Formatters,
    query: Formatters,
    headers: Formatters,
    body: Formatters,
    form: Formatters,
    client: OnceLock<Result<Client>>,
}

impl Request {
    pub fn plan(self, plan: &Plan) -> Result<Sender> {
        let contents = [self.body.is_some(), self.body_file.is_some(), !self.form.is_empty()];
        if contents.iter().filter(|&&is_given| is_given).count() > 1 {
            bail!("it can send only one of `body`, `body_file` and `form`");
        }
        if self.token.is_some() && self.username.is_some() {
            return Err(error!("it can use only one of `token` and `username`").at(["token"]));
        }
        for (name, value) in &self.headers {
            let mistake = |_| error!("`{name}` can't be the name of a header").at(["headers", name]);
            plan.report(HeaderName::try_from(name).map_err(mistake));
            if let ([Part::Text(text)], true) = (&value.parts[..], is_credential(name)) {
                plan.hide(text.rsplit(' ').next().unwrap_or(text))?;
            }
        }
        if let Some(Part::Text(start)) = self.url.parts.first().filter(|_| self.url.parts.len() == 1) {
            plan.report(parse_url(start).map_err(|error| error.at(["url"])));
        }
        let usual = if contents.contains(&true) { Method::Post } else { Method::Get };
        Ok(Sender {
            method: format!("{:?}", self.method.unwrap_or(usual)).to_uppercase().parse()?,
            url: Formatters::plan([&self.url], plan),
            query: Formatters::plan(self.query.values(), plan),
            headers: Formatters::plan(self.headers.values(), plan),
            body: Formatters::plan(&self.body, plan),
            form: Formatters::plan(self.form.values(), plan),
            client: OnceLock::new(),
            settings: self,
        })
    }
}

fn is_credential(header: &str) -> bool {
    let header = header.to_lowercase();
    ["authorization", "cookie", "key", "secret", "token"].iter().any(|word| header.ends_with(word))
}

impl Sender {
    pub fn client(&self) -> Result<&Client> {
        let Request { transport, redirects, headers, body, body_file, form, .. } = &self.settings;
        let sends = body.is_some() || body_file.is_some() || !form.is_empty();
        let is_private = sends || !headers.is_empty() || !self.method.is_safe();
        let redirects = redirects.unwrap_or(if is_private { Redirects::SameServer } else { Redirects::Any });
        self.client.get_or_init(|| transport.client(redirects, &self.method)).as_ref().map_err(Error::clone)
    }

    /// Sends the request for one row.
    pub fn send(&self, row: &Batch, run: &Run) -> Result<Reply> {
        let settings = &self.settings;
        let mut url = url(&self.url.fill(row, run)?[0])?;
        let query = named(&settings.query, self.query.fill(row, run)?);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let mut headers = self.headers(row, run)?;
        let text = self.text(&mut headers, row, run)?;

        let build = |client: &reqwest::blocking::Client| {
            let mut request = client.request(self.method.clone(), url.clone());
            if let Some(username) = &settings.username {
                request =
                    request.basic_auth(username, settings.password.as_ref().map(|password| &password.0));
            }
            request = match (&text, &settings.body_file) {
                (Some(text), _) => request.body(text.clone()),
                (_, Some(file)) => {
                    let opened = File::open(&**file).context(|| format!("can't read {}", file.display()))?;
                    request.body(Body::from(opened))
                }
                // Some servers refuse a write that doesn't state its length.
                _ if !self.method.is_safe() => request.header(reqwest::header::CONTENT_LENGTH, 0),
                _ => request,
            };
            Ok(request.headers(headers.clone()).build().map_err(reqwest::Error::without_url)?)
        };
        let response: Response = self.client()?.send(build, self.method.is_idempotent(), run)?;
        let is_refusal = settings.check_status && !response.status().is_success();
        Ok(Reply { request: describe(&self.method, &url), response, is_refusal, encoding: settings.encoding })
    }

    fn headers(&self, row: &Batch, run: &Run) -> Result<HeaderMap> {
        let settings = &self.settings;
        let token =
            settings.token.iter().map(|token| (AUTHORIZATION.as_str(), format!("Bearer {}", token.0)));
        let kind = settings.content_type.iter().map(|kind| (CONTENT_TYPE.as_str(), kind.clone()));
        let mut headers = HeaderMap::new();
        for (name, text) in token.chain(kind).chain(named(&settings.headers, self.headers.fill(row, run)?)) {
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

fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| error!("this is not a URL that starts with `http://` or `https://`"))
}

fn in_form(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}

fn body(template: &Template, content_type: &str) -> String {
    match content_type {
        _ if lone_value(template).is_some() => template.to_text(),
        kind if kind.contains("json") => json(template),
        kind if kind.contains("xml") || kind.contains("html") => template.render(in_xml),
        kind if kind.starts_with(FORM) => template.render(|_, value| in_form(&value)),
        _ => template.to_text(),
    }
}

/// In a CDATA section nothing is escaped, and only its end needs care.
fn in_xml(before: &str, value: String) -> String {
    match before.rfind("<![CDATA[") > before.rfind("]]>") {
        // Each `>` starts a new section, whatever brackets come before it.
        true => value.replace('>', "]]><![CDATA[>"),
        false => as_markup(&value),
    }
}

/// Inside a string, a value is escaped. Outside one, it is a JSON value of its own.
fn json(template: &Template) -> String {
    let (mut json, mut in_string, mut is_escaped) = (String::new(), false, false);
    for part in &template.parts {
        let text = Template { parts: vec![part.clone()], folder: Default::default() }.to_text();
        let quoted = serde_json::Value::from(text.as_str()).to_string();
        let piece = match part {
            Part::Text(_) | Part::Raw(_) => &text,
            _ if in_string => &quoted[1..quoted.len() - 1],
            Part::Value(Value::Null) => "null",
            Part::Value(Value::Boolean(_)) => &text,
            // JSON has no number for NaN or Infinity.
            Part::Value(value)
                if value.kind().is_some_and(Type::is_number) && !text.ends_with(['N', 'y']) =>
            {
                &text
            }
            _ => &quoted,
        };
        for letter in piece.chars() {
            in_string ^= letter == '"' && !is_escaped;
            is_escaped = letter == '\\' && !is_escaped;
        }
        json.push_str(piece);
    }
    json
}
