//! What `check --connect` tests of a server.

use std::sync::Arc;

use rowmill_sdk::{ErrorKind, prelude::*};
use rowmill_sdk_files::{Missing, probe_input};

use super::{Link, Server, Sessions, is_open, share};

/// Any file on any server, as a resource. Relative paths and links give one file too many names to tell them apart.
const REMOTE_FILES: &str = "remote file *";

impl<S: Server> Link<S> {
    /// Logs in, and then makes `test` of what the `settings` name on the server.
    pub fn probe(
        &self,
        plan: &Plan,
        settings: &[&str],
        test: impl FnOnce(&mut S::Session, &Run) -> Result<()>,
    ) {
        let Some(probe) = plan.probe() else { return };
        let mut session = None;
        if let Self::Own(server) = self {
            probe.test("its login", S::LOGIN, &[], |_| server.open().map(|opened| session = Some(opened)));
        }
        probe.makes([]);
        let Some(named) = settings.first() else { return };
        probe.test(&format!("its `{named}`"), settings, &[REMOTE_FILES.into()], |run| {
            match (self, &mut session) {
                (_, Some(session)) => test(session, run),
                (Self::Shared(name), _) if is_open(&name.0, run)? => {
                    self.with(run, |session| test(session, run))
                }
                _ => Err(error!("its server is not connected").of_kind(ErrorKind::NeedsData)),
            }
        });
    }
}

/// Tests the login of a component that shares a connection, and shares it with the later probes.
pub fn probe_connection<S: Server>(plan: &Plan, server: &Arc<S>) {
    plan.probe().inspect(|probe| {
        probe.test("its login", S::LOGIN, &[], |run| {
            let sessions = Sessions::new(server.clone());
            sessions.with(|_| Ok(()))?;
            share(sessions, run)
        });
    });
}

/// Declares that a component puts files on a server.
pub fn probe_upload(plan: &Plan) {
    plan.probe().inspect(|probe| probe.makes([REMOTE_FILES.into(), "s3://*".into()]));
}

/// Tests the local files that `setting` names.
pub fn probe_local(plan: &Plan, setting: &str, files: &[FilePath], missing: Missing) {
    if let Some(probe) = plan.probe() {
        files.iter().for_each(|file| _ = probe_input(&probe, setting, file, missing));
    }
}

/// A file or a folder that is not there is no mistake for a component that goes on without it.
pub fn unless_skipped(absent: Error, missing: Missing) -> Error {
    if missing == Missing::Skip { absent.of_kind(ErrorKind::NeedsData) } else { absent }
}
