//! tMDMHubInit.

use rowmill_sdk::{Lifetime, prelude::*};

use super::{access::claim_file, session::watch_over_write};
use crate::{hub, setup::Setup};

/// Makes a hub from inside a job, as `rowmill hub init` does.
///
/// A hub that exists keeps its records, so the job can run again.
#[doc = include_str!("example_hub.md")]
/// ```toml
/// [components.init]
/// type = "tMDMHubInit"
/// file = "archive.hub"
/// container = "Archive"
/// model = "shop.xsd"
///
/// [components.products]
/// type = "tFixedFlowInput"
/// schema = { Id = "int", Name = "string" }
/// rows = [[1, "Mug"]]
///
/// [components.put]
/// type = "tMDMOutput"
/// input = "products"
/// url = "hub:archive.hub"
/// container = "Archive"
/// entity = "Product"
///
/// [components.written]
/// type = "tLogRow"
/// input = "put"
/// ```
///
/// ```text
/// 1|Mug
/// ```
#[settings]
pub struct HubInit {
    /// The hub's file.
    file: FilePath,
    /// The container to make, or to give a new data model.
    container: String,
    /// The XSD of its data model.
    model: FilePath,
    /// A TOML file of views, a view that Talend's Studio saved, or a folder of those.
    views: Option<FilePath>,
    /// A TOML file of users.
    users: Option<FilePath>,
}

impl Component for HubInit {
    fn describe() -> Descriptor {
        Descriptor::source()
    }

    fn plan(self, _plan: &Plan) -> Result<Work> {
        let views = self.views.map(|views| views.path);
        Ok(Work::action(move |run| {
            claim_file(&self.file, Lifetime::Subjob, run)?;
            let setup =
                Setup::read(Some((&self.container, &self.model)), views.as_slice(), self.users.as_deref())?;
            setup.apply(&self.file, Some(watch_over_write(run, Some(hub::lock_name(&self.file))))).map(drop)
        }))
    }
}
