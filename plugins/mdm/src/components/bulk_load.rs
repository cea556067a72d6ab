//! tMDMBulkLoad.

use rowmill_sdk::prelude::*;

use super::{
    access::Target,
    writing::{Putting, Shape},
};
use crate::store::{Journal, Method, Put, Report};

/// Loads many records into a Talend MDM server, through its bulk service, or into a hub.
///
/// A record replaces the one with its key. Records of several entities may come in one flow. Bad rows and
/// commits are as for tMDMOutput.
#[doc = include_str!("example_hub.md")]
/// ```toml
/// [components.records]
/// type = "tFixedFlowInput"
/// schema = { xml = "string" }
/// rows = [["<Product><Name>Mug</Name><Id>1</Id></Product>"]]
///
/// [components.load]
/// type = "tMDMBulkLoad"
/// input = "records"
/// url = "hub:shop.hub"
/// container = "Shop"
/// xml_field = "xml"
///
/// [components.stored]
/// type = "tMDMInput"
/// url = "hub:shop.hub"
/// container = "Shop"
///
/// [components.show]
/// type = "tLogRow"
/// input = "stored"
/// ```
///
/// ```text
/// <Product><Id>1</Id><Name>Mug</Name></Product>
/// ```
#[settings]
pub struct BulkLoad {
    #[serde(flatten)]
    target: Target,
    #[serde(flatten)]
    shape: Shape,
    /// Whether mandatory fields, facets and foreign keys are checked. A hub always checks keys and types.
    #[default(true)]
    validate: bool,
    /// Whether a server generates AUTO_INCREMENT and UUID keys. A hub always fills those that are blank.
    #[default]
    generate_ids: bool,
    /// Whether every record must be new.
    #[default]
    insert_only: bool,
    /// The most records in one request to a server.
    #[default(500)]
    #[schemars(range(min = 1))]
    batch_size: usize,
    /// Whether each record in master gets an entry in the journal, and each in staging its `source`. By default
    /// only a hub's journal gets entries.
    report: Option<bool>,
    /// What is named as the origin of the records.
    #[default("Rowmill")]
    source: String,
}

impl Component for BulkLoad {
    fn describe() -> Descriptor {
        Descriptor::transform().rejects()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let (output, main) = (plan.input().clone(), plan.output("main", plan.input()));
        plan.reject_output(plan.input());
        let (recipe, route) = (self.shape.recipe(plan.input())?, self.target.route_to_write(plan)?);
        let put = Put {
            container: route.container.clone(),
            method: Method::Load {
                validate: self.validate,
                generate_keys: self.generate_ids,
                insert_only: self.insert_only,
            },
            journal: Journal::new(self.report, Report { source: self.source, run_process: false }),
            batch: self.batch_size,
        };
        Ok(Putting { route, recipe, put, id_columns: Vec::new(), task_column: None, output, main }.work())
    }
}
