//! A reader's session between two runs of its query, since logging in costs far more than a lookup.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use rowmill_sdk::{Lifetime, prelude::*};

use super::{Endpoint, Session};

/// After this long, a server may have hung up on an idle client.
const FRESH: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Spare(Mutex<Option<(Instant, Arc<Session>)>>);

impl Spare {
    pub fn of(run: &Run, endpoint: &Endpoint) -> Result<Arc<Self>> {
        run.shared(Lifetime::RootJob, &format!("{} spare of {}", endpoint.key, run.component()?))
    }

    pub fn keep(&self, session: &Arc<Session>) -> Result<()> {
        *self.0.lock()? = Some((Instant::now(), session.clone()));
        Ok(())
    }

    pub fn take(&self) -> Result<Option<Arc<Session>>> {
        Ok(self.0.lock()?.take().filter(|(since, _)| since.elapsed() < FRESH).map(|(_, session)| session))
    }
}
