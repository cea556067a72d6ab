//! What each SOAP operation does to a hub.

use regex::Regex;
use rowmill_sdk::{Result, bail};

use super::pages::Pages;
use crate::{
    hub::Hub,
    soap::{
        Call, Dialect,
        messages::{
            self, flag, item_pk, nil, number, pk, read_cluster, read_filter, read_key, read_order, read_pk,
        },
    },
    store::{Journal, Method, OnRefusal, Patch, Put, Removal, Report, Search, Store, Subject, refusal},
    xml::Element,
};

/// Gives the message of the response.
pub fn perform(hub: &mut Hub, pages: &Pages, dialect: Dialect, call: &Call) -> Result<Element> {
    let (operation, given) = (call.operation.as_str(), &call.arguments);
    Ok(match operation {
        "ping" => Element::new("WSString").field("value", given.value("echo").unwrap_or_default()),
        "logout" => Element::new("WSString").field("value", "OK"),
        "viewSearch" | "getItems" | "getItemsSort" => search(hub, pages, given, operation == "viewSearch")?,
        "getItem" | "updateItemMetadata" | "deleteItem" | "dropItem" => on_item(hub, operation, given)?,
        "putItem" | "putItemWithReport" | "partialPutItem" => put(hub, [given], "WSItemPK")?.swap_remove(0),
        "putItemArray" | "putItemWithReportArray" => {
            Element::new("WSItemPKArray").with_all(put(hub, given.all("wsPutItem"), "wsItemPK")?)
        }
        "deleteItems" => {
            let removal = Removal {
                container: read_cluster(given)?,
                recycle: false,
                force: flag(given, "override"),
                journal: journal(None),
            };
            let count = hub.delete_where(
                &removal,
                &given.need("conceptName")?.text,
                &read_filter(given, "wsWhereItem")?,
            )?;
            Element::new("WSInt").field("value", count)
        }
        "existsItem" => {
            let item = given.need("wsItemPK")?;
            match hub.item(&read_cluster(item)?, &read_key(item)?) {
                Err(error) if error.code.as_deref() != Some(refusal::UNKNOWN_KEY) => return Err(error),
                found => messages::boolean("WSBoolean", found.is_ok()),
            }
        }
        "existsDataCluster" => {
            messages::boolean("WSBoolean", hub.containers()?.contains(&read_cluster(given)?.name))
        }
        "getDataModel" => {
            let name = read_pk(given, "wsDataModelPK")?;
            Element::new("WSDataModel")
                .field("name", name)
                .with(nil("description"))
                .field("xsdSchema", hub.xsd(name)?)
        }
        "getView" => messages::view(&hub.view(read_pk(given, "wsViewPK")?)?, dialect)?,
        "getViewPKs" => {
            let pattern = given.value("regex").filter(|pattern| *pattern != "*").unwrap_or(".*");
            let pattern = Regex::new(&format!("^(?:{pattern})$"))?;
            let names = hub.view_names()?.into_iter().filter(|name| pattern.is_match(name));
            Element::new("WSViewPKArray").with_all(names.map(|name| pk("wsViewPK", &name)))
        }
        "putView" | "putDataModel" | "putDataCluster" => administer(hub, operation, given)?,
        _ => bail!("a hub does not offer the operation `{operation}`"),
    })
}

fn search(hub: &mut Hub, pages: &Pages, given: &Element, of_view: bool) -> Result<Element> {
    let (subject, order) = match of_view {
        true => {
            (Subject::View(read_pk(given, "wsViewPK")?.into()), read_order(given, "orderBy", "direction"))
        }
        false => (Subject::Entity(given.need("conceptName")?.text.clone()), read_order(given, "sort", "dir")),
    };
    let spell_threshold = number(given, "spellTreshold")?.unwrap_or(-1);
    let search = Search {
        container: read_cluster(given)?,
        subject,
        filter: read_filter(given, "whereItem")?,
        order,
        spell_threshold,
    };
    let positive = |name| {
        number::<i32>(given, name).map(|count| count.filter(|&count| count > 0).map(|count| count as u64))
    };
    let (total, rows) = pages.read(hub, &search, positive("skip")?.unwrap_or(0), positive("maxItems")?)?;

    let wrapped = !of_view && flag(given, "totalCountOnFirstResult");
    let count = (of_view || wrapped).then(|| format!("<totalCount>{total}</totalCount>"));
    let rows = rows.into_iter().map(|row| if wrapped { format!("<result>{row}</result>") } else { row });
    Ok(Element::new("WSStringArray").fields("strings", count.into_iter().chain(rows)))
}

/// A served hub journals every change. `source` is that of a request that asks for a report.
pub fn journal(source: Option<&str>) -> Journal {
    let asked = |source: &str| Journal::Asked(Report { source: source.into(), run_process: false });
    source.map_or_else(|| Journal::Usual("hub serve".into()), asked)
}

fn journal_for(given: &Element, is_asked: bool) -> Journal {
    journal(is_asked.then(|| given.value("source").unwrap_or_default()))
}

fn on_item(hub: &mut Hub, operation: &str, given: &Element) -> Result<Element> {
    let (container, key) = (read_cluster(given.need("wsItemPK")?)?, read_key(given.need("wsItemPK")?)?);
    let recycle = operation == "dropItem";
    match operation {
        "getItem" => {
            let item = hub.item(&container, &key)?;
            return Ok(Element::new("WSItem")
                .with(messages::cluster(&container))
                .field("dataModelName", &container.name)
                .with(nil("dataModelRevision"))
                .field("conceptName", &key.entity)
                .fields("ids", &key.ids)
                .field("insertionTime", item.time)
                .fields("taskId", item.task)
                .field("content", item.xml));
        }
        "updateItemMetadata" => hub.set_task(&container, &key, given.value("taskId").unwrap_or_default())?,
        _ => {
            let journal = journal_for(given, flag(given, "withReport"));
            let removal =
                Removal { container: container.clone(), recycle, force: flag(given, "override"), journal };
            hub.delete(&removal, vec![key.clone()], OnRefusal::Stop)?.into_iter().collect::<Result<()>>()?;
        }
    }
    Ok(match recycle {
        true => Element::new("WSDroppedItemPK")
            .with(item_pk("wsItemPK", &container, &key))
            .field("partPath", "/")
            .with(nil("revisionId")),
        false => item_pk("WSItemPK", &container, &key),
    })
}

/// Writes all the items or none, and gives the key of each under `name`.
fn put<'a>(hub: &mut Hub, items: impl IntoIterator<Item = &'a Element>, name: &str) -> Result<Vec<Element>> {
    let (mut batches, mut containers) = (Vec::<(Put, Vec<Element>)>::new(), Vec::new());
    for item in items {
        let (put, record) = read_put(item)?;
        containers.push(put.container.clone());
        match batches.last_mut() {
            Some((last, records)) if *last == put => records.push(record),
            _ => batches.push((put, vec![record])),
        }
    }
    let keys = hub.put_all(batches)?;
    Ok(keys.iter().zip(&containers).map(|(key, container)| item_pk(name, container, key)).collect())
}

fn read_put(item: &Element) -> Result<(Put, Element)> {
    let record = |xml: &Element| Element::parse(&xml.text).map_err(|error| error.with_code(refusal::INVALID));
    if let Some(xml) = item.child("xml") {
        let position =
            number::<i32>(item, "startingPosition")?.and_then(|position| u32::try_from(position).ok());
        let method = item.value("pivot").map_or(Method::Merge, |pivot| {
            let (key, overwrite, delete) =
                (item.value("keyXPath").map(String::from), flag(item, "overwrite"), flag(item, "delete"));
            Method::Patch(Patch { pivot: pivot.into(), key, overwrite, delete, position })
        });
        let container = messages::container_named(&item.need("datacluster")?.text);
        return Ok((
            Put { container, method, journal: journal_for(item, flag(item, "report")), batch: 1 },
            record(xml)?,
        ));
    }
    let reported = item.child("wsPutItem");
    let plain = reported.unwrap_or(item);
    let method = if flag(plain, "isUpdate") { Method::Merge } else { Method::Create };
    Ok((
        Put {
            container: read_cluster(plain)?,
            method,
            journal: journal_for(item, reported.is_some()),
            batch: 1,
        },
        record(plain.need("xmlString")?)?,
    ))
}

fn administer(hub: &mut Hub, operation: &str, given: &Element) -> Result<Element> {
    if !hub.profile(&hub.user)?.is_some_and(|profile| profile.admin) {
        bail!("only an administrator may call `{operation}`");
    }
    Ok(match operation {
        "putView" => {
            let view = messages::read_view(given.need("wsView")?)?;
            hub.put_view(&view)?;
            pk("WSViewPK", &view.name)
        }
        "putDataModel" => {
            let model = given.need("wsDataModel")?;
            let name = &model.need("name")?.text;
            hub.put_model(name, &model.need("xsdSchema")?.text)?;
            pk("WSDataModelPK", name)
        }
        _ => {
            let name = &given.need("wsDataCluster")?.need("name")?.text;
            hub.put_container(name)?;
            pk("WSDataClusterPK", name)
        }
    })
}
