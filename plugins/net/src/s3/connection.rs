//! Where a store is and how requests are signed, and the components that share that.

use std::sync::{Arc, Mutex};

use reqsign_aws_core::Credential;
use reqwest::Url;
use rowmill_sdk::{ComponentName, Lifetime, Secret, Template, prelude::*, serde_json};
use rowmill_sdk_files::Missing;

use super::{
    arrivals::Arrivals,
    bucket::Bucket,
    keys::{Chain, Keys},
    machine::variable,
};
use crate::{
    http::{Client, Transport},
    remote::{self, Link, Server, Sessions},
};

#[settings]
pub struct Login {
    /// The URL of a store other than Amazon's. By default it is `AWS_ENDPOINT_URL`, or the profile's.
    endpoint: Option<Template>,
    /// The region. By default it is `AWS_REGION`, `AWS_DEFAULT_REGION`, the profile's or `us-east-1`.
    region: Option<String>,
    /// The access key. With none, [Amazon's standard chain](../network.md#s3-keys) is searched: the `AWS_`
    /// variables, a profile, and the role of the container or the instance.
    access_key: Option<String>,
    /// Its secret key.
    secret_key: Option<Secret>,
    /// The token of temporary credentials.
    session_token: Option<Secret>,
    /// In place of `access_key`, the profile in `~/.aws/credentials` or `~/.aws/config` that has the keys, or says
    /// how to get them.
    profile: Option<String>,
    /// Sends requests with no keys, and looks for none, as for a public bucket.
    #[default]
    anonymous: bool,
    /// Whether the bucket goes in the path, and not in the host's name. By default it does at an `endpoint`.
    path_style: Option<bool>,
    #[serde(flatten)]
    transport: Transport,
}

/// A planned [`Login`].
pub struct Account {
    pub endpoint: Url,
    pub region: String,
    pub keys: Keys,
    pub path_style: bool,
}

pub struct Service {
    account: Arc<Account>,
    transport: Transport,
}

#[derive(Clone)]
pub struct Session {
    pub account: Arc<Account>,
    pub client: Client,
}

impl Session {
    /// The keys to sign with now, if there are any.
    pub fn keys(&self, run: &Run) -> Result<Option<Credential>> {
        self.account.keys.current(&self.account.region, &self.client, run)
    }
}

impl Login {
    /// `hide` keeps a secret out of all that is shown.
    pub fn service(self, hide: impl Fn(&str) -> Result<()>) -> Result<Arc<Service>> {
        if [self.access_key.is_some(), self.profile.is_some(), self.anonymous]
            .iter()
            .filter(|&&is_set| is_set)
            .count()
            > 1
        {
            bail!("it can use only one of `access_key`, `profile` and `anonymous`");
        }
        let keys = match (self.access_key, self.secret_key, self.session_token) {
            (Some(access_key_id), Some(Secret(secret_access_key)), token) => {
                let session_token = token.map(|token| token.0);
                session_token.iter().chain([&secret_access_key]).try_for_each(|secret| hide(secret))?;
                Keys::Given(Credential { access_key_id, secret_access_key, session_token, expires_in: None })
            }
            (None, None, None) if self.anonymous => Keys::Anonymous,
            (None, None, None) => {
                // `check` and a program's output may show these before any request has been signed.
                ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]
                    .into_iter()
                    .filter_map(variable)
                    .try_for_each(|secret| hide(&secret))?;
                Keys::Chain(Chain::new(self.profile.as_deref())?)
            }
            _ => bail!("`access_key` and `secret_key` go together"),
        };
        let profile = if let Keys::Chain(chain) = &keys { Some(&chain.profile) } else { None };
        let region =
            self.region.or_else(|| variable("AWS_REGION")).or_else(|| variable("AWS_DEFAULT_REGION"));
        let region = region.or_else(|| profile?.region().map(String::from)).unwrap_or("us-east-1".into());
        if region.is_empty()
            || !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        {
            return Err(error!("{region:?} is not the name of a region").at(["region"]));
        }
        let own = self.endpoint.map(|endpoint| endpoint.to_url()).or_else(|| variable("AWS_ENDPOINT_URL"));
        let own = own.or_else(|| profile?.endpoint_url().map(String::from));
        let path_style = self.path_style.unwrap_or(own.is_some());
        let endpoint = Url::parse(&own.unwrap_or(format!("https://s3.{region}.amazonaws.com")));
        let endpoint = endpoint.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let endpoint = endpoint
            .ok_or_else(|| error!("the endpoint is not an `https://` or `http://` URL").at(["endpoint"]))?;

        let account = Arc::new(Account { endpoint, region, keys, path_style });
        Ok(Arc::new(Service { account, transport: self.transport }))
    }
}

impl Server for Service {
    type Session = Session;

    const OPENED_BY: &str = "tS3Connection";
    const LOGIN: &[&str] =
        &["endpoint", "region", "access_key", "secret_key", "session_token", "profile", "anonymous"];

    fn place(&self) -> String {
        self.account.endpoint.to_string()
    }

    fn open(&self) -> Result<Session> {
        Ok(Session { account: self.account.clone(), client: self.transport.client()? })
    }

    fn answers(_session: &mut Session) -> bool {
        true
    }
}

/// How a component reaches its store.
#[settings]
pub struct StoreAccess {
    /// The tS3Connection to use, in place of the settings below.
    connection: Option<ComponentName>,
    #[serde(flatten)]
    login: Login,
}

impl StoreAccess {
    pub fn plan(self, plan: &Plan) -> Result<Link<Service>> {
        let Login { endpoint, region, access_key, profile, anonymous, .. } = &self.login;
        let has_login = *anonymous
            || endpoint.is_some()
            || [region, access_key, profile].iter().any(|text| text.is_some());
        match self.connection {
            Some(_) if has_login => {
                Err(error!("a `connection` brings its own endpoint, region and keys").at(["connection"]))
            }
            Some(name) => Ok(Link::Shared(name)),
            None => self.login.service(|secret| plan.hide(secret)).map(Link::Own),
        }
    }
}

/// How a component reaches its bucket.
#[settings]
pub struct Access {
    /// The bucket.
    bucket: String,
    #[serde(flatten)]
    store: StoreAccess,
}

/// A planned [`Access`].
pub struct Place {
    pub bucket: String,
    pub link: Link<Service>,
}

impl Link<Service> {
    pub fn recheck(&self, plan: &Plan) -> Result<()> {
        remote::recheck(plan, self, |session, name, stamp, run| {
            let (bucket, key) = name.split_once('/').unwrap_or_default();
            remote::fate(&mut Bucket::new(session, bucket, run)?, key, stamp, run)
        })
    }
}

impl Access {
    pub fn plan(self, plan: &Plan) -> Result<Place> {
        Ok(Place { bucket: self.bucket, link: self.store.plan(plan)? })
    }
}

/// The name of the connection that file readers use, which is the latest to have been opened.
fn latest(run: &Run) -> Result<Arc<Mutex<Option<String>>>> {
    run.shared(Lifetime::RootJob, "net/the latest tS3Connection")
}

impl Place {
    /// A bucket as a file reader reaches it, which has no settings for that.
    pub fn for_readers(bucket: &str, run: &Run) -> Result<Self> {
        let link = match latest(run)?.lock()?.clone() {
            Some(name) if remote::is_open(&name, run)? => Link::Shared(ComponentName(name)),
            // No message holds the keys, since none shows a URL's query.
            _ => Link::Own(serde_json::from_str::<Login>("{}")?.service(|_| Ok(()))?),
        };
        Ok(Self { bucket: bucket.into(), link })
    }

    pub fn arrivals(&self, run: &Run) -> Result<Arrivals> {
        self.arrivals_in(&self.bucket, run)
    }

    pub fn uploads_to<'a>(&self, bucket: &str, run: &'a Run) -> Result<remote::Uploads<'a>> {
        remote::Uploads::of(&self.link, &format!("{bucket}/"), run)
    }

    /// Those of any bucket in the same store.
    pub fn arrivals_in(&self, bucket: &str, run: &Run) -> Result<Arrivals> {
        Arrivals::of(self.link.server(run)?.account.endpoint.as_str(), bucket, run)
    }

    /// For `check --connect`, makes `test` of the bucket, and of what the `settings` name in it.
    pub fn probe(&self, plan: &Plan, settings: &[&str], test: impl FnOnce(&mut Bucket) -> Result<()>) {
        self.link.probe(plan, settings, |session, run| test(&mut Bucket::new(session, &self.bucket, run)?));
    }

    /// Tests that the object which the setting `key` names is there.
    pub fn probe_key(&self, plan: &Plan, key: &str, missing: Missing) {
        self.probe(plan, &["key", "bucket"], |bucket| {
            let absent =
                || remote::unless_skipped(error!("the bucket has no key {key}").at(["key"]), missing);
            remote::Store::facts(bucket, key)?.map(drop).ok_or_else(absent)
        });
    }

    pub fn with<T>(&self, run: &Run, work: impl FnOnce(&mut Bucket) -> Result<T>) -> Result<T> {
        self.link.with(run, |session| work(&mut Bucket::new(session, &self.bucket, run)?))
    }
}

/// Holds the endpoint and the keys of an S3 store, for the components that name it as their `connection`.
///
/// File readers use it too, for a `file` such as `s3://bucket/key`. It sends no request itself, since keys
/// may be good for one bucket only.
///
/// ```toml
/// [context]
/// endpoint = { type = "string", env = "EXAMPLE_S3_URL" }
/// key = { type = "secret", env = "EXAMPLE_PASSWORD" }
///
/// [components.store]
/// type = "tS3Connection"
/// endpoint = "{{ context.endpoint }}"
/// access_key = "shop"
/// secret_key = "{{ context.key }}"
///
/// [components.get]
/// type = "tS3Get"
/// connection = "store"
/// bucket = "supplier"
/// key = "outbox/prices.csv"
/// file = "-"
/// ```
///
/// ```csv
/// item,price
/// bolt,0.25
/// ```
#[settings]
pub struct Connection {
    #[serde(flatten)]
    login: Login,
}

impl Component for Connection {
    fn describe() -> Descriptor {
        Descriptor::source().reach(Reach::Reads).rechecks()
    }

    fn recheck(self, plan: &Plan) -> Result<()> {
        Link::Own(self.login.service(|secret| plan.hide(secret))?).recheck(plan)
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let service = self.login.service(|secret| plan.hide(secret))?;
        remote::probe_connection(plan, &service);
        if plan.probe().is_some() {
            *latest(&plan.run()?)?.lock()? = Some(plan.name().into());
        }
        Ok(Work::action(move |run| {
            *latest(run)?.lock()? = Some(run.component()?);
            remote::share(Sessions::new(service.clone()), run)
        }))
    }
}

/// Closes a tS3Connection, if it is open.
///
/// The end of the job does so too.
///
/// ```toml
/// [components.store]
/// type = "tS3Connection"
/// region = "eu-west-1"
///
/// [components.close]
/// type = "tS3Close"
/// connection = "store"
///
/// [components.say]
/// type = "tJava"
/// code = 'System.out.println("closed");'
/// ```
///
/// ```text
/// closed
/// ```
#[settings]
pub struct Close {
    /// The tS3Connection.
    connection: ComponentName,
}

impl Component for Close {
    fn describe() -> Descriptor {
        Connection::describe()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        Ok(remote::close(plan, self.connection))
    }
}
