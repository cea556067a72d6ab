//! The calls to a connection's Java side, which is `Session.java`.

use rowmill_sdk::prelude::*;
use rowmill_sdk_sql::{Address, Product};

use super::{faults, product, url::Target};
use crate::{
    jars::Loader,
    machine::Machine,
    wire::{Reply, Request, Service},
};

/// Statements that stand for JDBC's own savepoint calls, which work whatever the product's SQL is.
pub const SET_SAVEPOINT: &str = "{savepoint NAME}";
pub const BACK_TO_SAVEPOINT: &str = "{rollback NAME}";
pub const RELEASE_SAVEPOINT: &str = "{release NAME}";

/// In the order of the constants in `Session.java`.
#[derive(Clone, Copy)]
pub enum Action {
    Connect,
    Configure,
    Describe,
    Execute,
    Insert,
    OpenQuery,
    Fetch,
    CloseQuery,
    Call,
    Begin,
    Commit,
    Rollback,
    SetSavepoint,
    BackToSavepoint,
    ReleaseSavepoint,
    Cancel,
    Close,
    FindIntegers,
}

/// What a driver says of its database.
pub struct Facts {
    pub product_name: String,
    /// What a name is quoted with, or a space.
    pub quote: String,
    pub has_savepoints: bool,
    pub commits_definitions: bool,
}

pub struct Session {
    machine: &'static Machine,
    /// What Java knows it by.
    number: i32,
    pub product: Product,
}

impl Session {
    pub fn connect(address: &Address) -> Result<(Self, Facts)> {
        let Target { urls, properties } = Target::of(address)?;
        let Loader { machine, number } = Loader::of(&address.jars, &address.zone()?)?;
        let mut request = Request::to(Service::Jdbc);
        request.byte(Action::Connect as u8).int(number);
        request.text(address.driver_class.as_deref().unwrap_or_default()).texts(urls.iter());
        request
            .texts(properties.iter().map(|(name, _)| name))
            .texts(properties.iter().map(|(_, value)| value));
        let reply = request.send(machine)?.map_err(|failure| faults::explain(failure, Product::Other))?;
        let mut reply = reply.reader();
        if !reply.boolean()? {
            return Err(error!(
                "no driver in `jars` takes a URL that starts with `jdbc:{}:`",
                address.scheme
            )
            .help(
                "check the URL, and add the driver's JAR to `jars`. An old driver needs `driver_class` too",
            ));
        }
        let product_name = reply.text()?.to_owned();
        let driver_class = reply.text()?;
        let facts = Facts {
            quote: reply.text()?.into(),
            has_savepoints: reply.boolean()?,
            commits_definitions: reply.boolean()?,
            product_name,
        };
        let product = Product::of(&facts.product_name);
        let session = Self { machine, number: reply.int()?, product };
        let mut request = session.request(Action::Configure);
        request.int(product::fetch_size(driver_class)).boolean(product::batches_exactly(product));
        // Microsoft's driver knows `java.time`, and jTDS is older than that.
        request.boolean(product::knows_java_time(product) && !driver_class.contains(".jtds."));
        session.send(request.boolean(product::needs_typed_nulls(product)))?;
        Ok((session, facts))
    }

    pub fn request(&self, action: Action) -> Request {
        let mut request = Request::to(Service::Jdbc);
        request.byte(action as u8).int(self.number);
        request
    }

    pub fn send(&self, request: &Request) -> Result<Reply> {
        request.send(self.machine)?.map_err(|failure| faults::explain(failure, self.product))
    }

    /// Does something that takes and gives nothing.
    pub fn perform(&self, action: Action) -> Result<()> {
        self.send(&self.request(action)).map(drop)
    }

    /// The request that `sql` stands for, if it is one of the savepoint statements above.
    pub fn savepoint_request(&self, sql: &str) -> Option<Request> {
        let actions = [
            (SET_SAVEPOINT, Action::SetSavepoint),
            (BACK_TO_SAVEPOINT, Action::BackToSavepoint),
            (RELEASE_SAVEPOINT, Action::ReleaseSavepoint),
        ];
        actions.into_iter().find_map(|(form, action)| {
            let (start, end) = form.split_once("NAME")?;
            let name = sql.strip_prefix(start)?.strip_suffix(end)?;
            let mut request = self.request(action);
            request.text(name);
            Some(request)
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // The database undoes the work of a connection that is lost, so there is nothing to add.
        self.perform(Action::Close).unwrap_or_else(|error| rowmill_sdk::tracing::debug!("{error}"));
    }
}
