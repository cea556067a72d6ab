//! How a component comes by a connection: its own, or one that another component has opened.

use std::sync::{Arc, Mutex};

use rowmill_sdk::{ComponentName, Handle, Lifetime, prelude::*};

/// All that it takes to log in somewhere.
pub trait Server: Send + Sync + 'static {
    type Session: Send;

    /// The type of the component that shares a connection.
    const OPENED_BY: &str;
    /// The settings that logging in depends on.
    const LOGIN: &[&str];

    /// What tells its files from those of other servers.
    fn place(&self) -> String;

    fn open(&self) -> Result<Self::Session>;

    /// Whether a session that has been idle still works.
    fn answers(session: &mut Self::Session) -> bool;
}

/// The open sessions with a server. Parallel iterations each get one of their own.
pub struct Sessions<S: Server> {
    server: Arc<S>,
    idle: Mutex<Vec<S::Session>>,
}

impl<S: Server> Sessions<S> {
    pub fn new(server: Arc<S>) -> Self {
        Self { server, idle: Mutex::default() }
    }

    /// A session that the server has dropped is opened anew, and so is one in which anything has failed.
    pub fn with<T>(&self, work: impl FnOnce(&mut S::Session) -> Result<T>) -> Result<T> {
        let mut idle = self.idle.lock()?.pop();
        let mut session = idle.take_if(S::answers).map_or_else(|| self.server.open(), Ok)?;
        let outcome = work(&mut session)?;
        self.idle.lock()?.push(session);
        Ok(outcome)
    }
}

pub enum Link<S> {
    Own(Arc<S>),
    Shared(ComponentName),
}

impl<S: Server> Link<S> {
    pub fn with<T>(&self, run: &Run, work: impl FnOnce(&mut S::Session) -> Result<T>) -> Result<T> {
        match self {
            Self::Own(server) => work(&mut server.open()?),
            Self::Shared(name) => shared::<S>(&name.0, run)?.with(work),
        }
    }

    /// The login, for a component that opens another kind of session with it.
    pub fn server(&self, run: &Run) -> Result<Arc<S>> {
        match self {
            Self::Own(server) => Ok(server.clone()),
            Self::Shared(name) => Ok(shared::<S>(&name.0, run)?.server.clone()),
        }
    }
}

fn shared<S: Server>(name: &str, run: &Run) -> Result<Arc<Sessions<S>>> {
    run.find_shared(key(name))?.and_then(|shared| shared.open()).ok_or_else(|| {
        error!("the connection `{name}` is not open")
            .help(format!("it must be a {} that has run, and that nothing has closed", S::OPENED_BY))
    })
}

fn key(name: &str) -> String {
    format!("net/connection/{name}")
}

/// Shares `sessions` under the running component's name, in place of those from an earlier turn of a loop.
pub fn share<S: Server>(sessions: Sessions<S>, run: &Run) -> Result<()> {
    let (key, own) = (key(&run.component()?), Handle::new(sessions));
    let shared = run.share(Lifetime::Job, key.clone(), own.clone())?;
    let both = shared.open::<Sessions<S>>().zip(own.open());
    if both.is_none_or(|(shared, own)| !Arc::ptr_eq(&shared, &own)) {
        run.unshare(key.clone())?;
        run.share(Lifetime::Job, key, own)?;
    }
    Ok(())
}

pub fn is_open(name: &str, run: &Run) -> Result<bool> {
    Ok(run.find_shared(key(name))?.is_some())
}

pub fn close(plan: &Plan, connection: ComponentName) -> Work {
    plan.nothing_to_probe();
    Work::action(move |run| run.unshare(key(&connection.0)))
}
