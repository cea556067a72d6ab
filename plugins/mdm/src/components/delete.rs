//! tMDMDelete.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering},
};

use rowmill_sdk::{Inputs, prelude::*};

use super::{
    access::{Route, Target},
    reading::Operation,
    session::Written,
    writing::{Reporting, Sender},
    xml_text,
};
use crate::store::{Key, Removal, Store};

const DELETED: &str = "NB_DELETED";

/// Deletes records from a Talend MDM server or a hub: one for each row of its input, or with no input
/// those that its operations find.
///
/// Deleting every record takes `all = true`. An operation that can't be applied, or whose value is
/// blank or only a wildcard, is an error before anything is deleted. On a flow, a key that doesn't exist
/// or that another record points at is a bad row.
#[doc = include_str!("example_hub.md")]
#[doc = include_str!("example_records.md")]
/// ```toml
/// [components.clear]
/// type = "tMDMDelete"
/// url = "hub:shop.hub"
/// container = "Shop"
/// entity = "Product"
/// operations = [{ xpath = "Product/Id", function = "lower", value = 3 }]
///
/// [components.left]
/// type = "tMDMInput"
/// url = "hub:shop.hub"
/// container = "Shop"
///
/// [components.show]
/// type = "tLogRow"
/// input = "left"
/// ```
///
/// ```text
/// <Product><Id>3</Id><Name>Blue shirt</Name></Product>
/// ```
#[settings]
pub struct Delete {
    #[serde(flatten)]
    target: Target,
    /// The entity of the records.
    entity: String,
    /// The input's columns that hold the key, in the key's order. By default, those marked `key`.
    key: Option<Vec<String>>,
    /// With no input, what a record must satisfy to be deleted.
    #[default]
    operations: Vec<Operation>,
    /// With no input and no active operation, whether every record of the entity is deleted.
    #[default]
    all: bool,
    /// On a flow, whether the records go to the recycle bin.
    #[default]
    recycle: bool,
    #[serde(flatten)]
    reporting: Reporting,
}

impl Component for Delete {
    fn describe() -> Descriptor {
        Descriptor::with_inputs(Inputs::Optional).rejects().sets(
            DELETED,
            Type::Int,
            "How many records it has deleted.",
        )
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let main = plan.input_port().map(|_| plan.output("main", plan.input()));
        main.inspect(|_| _ = plan.reject_output(plan.input()));
        let (route, entity) = (self.target.route_to_write(plan)?, self.entity);
        let removal = Removal {
            container: route.container.clone(),
            recycle: self.recycle,
            force: false,
            journal: self.reporting.journal()?,
        };
        if let Some(main) = main {
            if self.all || !self.operations.is_empty() {
                bail!("with an input it deletes by key, so it takes neither `operations` nor `all`");
            }
            let plan = Arc::new(ByKey {
                route,
                removal,
                entity,
                columns: key_columns(self.key, plan.input())?,
                main,
            });
            return Ok(Work::transform(move |run| {
                Ok(Deleter { sender: Sender::open(&plan.route, run)?, plan: plan.clone(), count: 0.into() })
            }));
        }

        if self.key.is_some() || removal.recycle || removal.journal.report().is_some() {
            return Err(error!("`key`, `recycle` and `report` need an input")
                .help("read the records with a tMDMInput, and delete those"));
        }
        let filter = Operation::filter(self.operations)?;
        if filter.conditions().is_empty() && !self.all && plan.is_known("operations") && plan.is_known("all")
        {
            return Err(error!("it has no active operation, so it would delete every `{entity}`")
                .help("if that is meant, set `all = true`"));
        }
        Ok(Work::action(move |run| {
            let count = route.open_to_write(run)?.write(run, true, |store| {
                Ok(Written { outcome: store.delete_where(&removal, &entity, &filter)?, rows: 0 })
            })?;
            run.set_own(DELETED, Value::integer(count as i64))
        }))
    }
}

fn key_columns(names: Option<Vec<String>>, input: &Schema) -> Result<Vec<usize>> {
    let columns: Vec<_> = match names {
        Some(names) => names
            .iter()
            .map(|name| input.find(name).map_err(|error| error.at(["key"])))
            .collect::<Result<_>>()?,
        None => (0..input.len()).filter(|&column| input[column].key).collect(),
    };
    if columns.is_empty() {
        return Err(error!("it can't tell which columns hold the key").help("list them in `key`"));
    }
    Ok(columns)
}

struct ByKey {
    route: Route,
    removal: Removal,
    entity: String,
    columns: Vec<usize>,
    main: Port,
}

struct Deleter {
    plan: Arc<ByKey>,
    sender: Sender,
    count: AtomicI64,
}

impl Transform for Deleter {
    fn process(&self, rows: Batch, out: &mut Out) -> Result<()> {
        let plan = &*self.plan;
        let key = |row| {
            let ids: Option<_> =
                plan.columns.iter().map(|&column| xml_text(rows.column(column).value(row))).collect();
            Ok(Key { entity: plan.entity.clone(), ids: ids.ok_or_else(|| error!("the key is null"))? })
        };
        // A key that is deleted again makes a bad row.
        let is_repeatable = |_: &mut dyn Store, _: &[Key]| false;
        let (deleted, bad) =
            self.sender.send(&rows, out, key, is_repeatable, |store, keys, on_refusal| {
                store.delete(&plan.removal, keys, on_refusal)
            })?;
        self.count.fetch_add(deleted.len() as i64, Ordering::Relaxed);
        let good = out.reject(rows, bad)?;
        out.deliver(plan.main, good)
    }

    fn finish(&self, run: &Run) -> Result<Option<Rest>> {
        run.set_own(DELETED, Value::integer(self.count.load(Ordering::Relaxed))).map(|()| None)
    }
}
