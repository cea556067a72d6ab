//! The parts of messages that both the client and the server write or read.

use std::str::FromStr;

use rowmill_sdk::{Result, bail, error};

use super::Dialect;
use crate::{
    filter::{Condition, Direction, Filter, Function, Order, Predicate},
    store::{Area, Container, Key},
    view::View,
    xml::Element,
};

const STAGING: &str = "#STAGING";

/// Of two names for one thing, the first is written.
const FUNCTIONS: [(Function, &str); 13] = [
    (Function::Contains, "CONTAINS"),
    (Function::Contains, "STRICTCONTAINS"),
    (Function::ContainsSentence, "CONTAINS_SENTENCE"),
    (Function::StartsWith, "STARTSWITH"),
    (Function::Equal, "EQUALS"),
    (Function::NotEqual, "NOT_EQUALS"),
    (Function::Greater, "GREATER_THAN"),
    (Function::GreaterOrEqual, "GREATER_THAN_OR_EQUAL"),
    (Function::Lower, "LOWER_THAN"),
    (Function::LowerOrEqual, "LOWER_THAN_OR_EQUAL"),
    (Function::WholeContentContains, "FULLTEXTSEARCH"),
    (Function::EmptyOrNull, "EMPTY_NULL"),
    (Function::JoinsWith, "JOIN"),
];
const PREDICATES: [(Predicate, &str); 6] = [
    (Predicate::None, "NONE"),
    (Predicate::None, "EXACTLY"),
    (Predicate::And, "AND"),
    (Predicate::And, "STRICTAND"),
    (Predicate::Or, "OR"),
    (Predicate::Not, "NOT"),
];

fn name_of<T: PartialEq>(names: &[(T, &'static str)], wanted: T) -> &'static str {
    names.iter().find(|(item, _)| *item == wanted).map_or("", |(_, name)| name)
}

fn named<T: Copy>(names: &[(T, &str)], sort: &str, name: &str) -> Result<T> {
    let found = names.iter().find(|(_, own)| *own == name.trim());
    found
        .map(|(item, _)| *item)
        .ok_or_else(|| error!("there is no {sort} {name:?}").suggest(name, names.iter().map(|(_, own)| own)))
}

pub fn nil(name: &str) -> Element {
    Element::new(name).with_attribute("xsi:nil", "true")
}

pub fn boolean(name: &str, truth: bool) -> Element {
    Element::new(name).field("true", truth)
}

pub fn read_boolean(element: &Element) -> bool {
    flag(element, "true") || flag(element, "_true")
}

pub fn flag(parent: &Element, name: &str) -> bool {
    matches!(parent.value(name).map(str::trim), Some("true" | "1"))
}

pub fn number<T: FromStr>(parent: &Element, name: &str) -> Result<Option<T>> {
    let read = |text: &str| {
        text.trim().parse().map_err(|_| error!("<{name}> holds {text:?}, which is not a number for it"))
    };
    parent.value(name).map(read).transpose()
}

pub fn pk(name: &str, value: &str) -> Element {
    Element::new(name).field("pk", value)
}

pub fn read_pk<'a>(parent: &'a Element, name: &str) -> Result<&'a str> {
    Ok(&parent.need(name)?.need("pk")?.text)
}

pub fn cluster_name(container: &Container) -> String {
    format!("{}{}", container.name, if container.area == Area::Staging { STAGING } else { "" })
}

pub fn container_named(name: &str) -> Container {
    match name.strip_suffix(STAGING) {
        Some(name) => Container { area: Area::Staging, ..Container::master(name) },
        None => Container::master(name),
    }
}

pub fn cluster(container: &Container) -> Element {
    pk("wsDataClusterPK", &cluster_name(container))
}

pub fn read_cluster(parent: &Element) -> Result<Container> {
    read_pk(parent, "wsDataClusterPK").map(container_named)
}

pub fn item_pk(name: &str, container: &Container, key: &Key) -> Element {
    Element::new(name).with(cluster(container)).field("conceptName", &key.entity).fields("ids", &key.ids)
}

pub fn read_key(item_pk: &Element) -> Result<Key> {
    Ok(Key { entity: item_pk.need("conceptName")?.text.clone(), ids: item_pk.texts("ids") })
}

pub fn direction(direction: Direction) -> &'static str {
    if direction == Direction::Asc { "ascending" } else { "descending" }
}

/// As on Talend's server, a direction that is absent or unknown is descending.
pub fn read_order(parent: &Element, path: &str, direction: &str) -> Option<Order> {
    let ascending = matches!(parent.value(direction), Some("ascending" | "ASC" | "NUMBER:ascending"));
    Some(Order {
        xpath: parent.value(path)?.into(),
        direction: if ascending { Direction::Asc } else { Direction::Desc },
    })
}

fn condition(name: &str, condition: &Condition, dialect: Dialect) -> Result<Element> {
    if dialect == Dialect::Five && condition.function == Function::ContainsSentence {
        bail!("Talend MDM 5.6 has no `contains_sentence`");
    }
    Ok(Element::new(name)
        .field("leftPath", &condition.path)
        .field("operator", name_of(&FUNCTIONS, condition.function))
        .fields("rightValueOrPath", (condition.function != Function::EmptyOrNull).then_some(&condition.value))
        .field("stringPredicate", name_of(&PREDICATES, condition.predicate))
        .field("spellCheck", false))
}

fn read_condition(condition: &Element) -> Result<Condition> {
    let text = |name| condition.value(name).unwrap_or_default();
    Ok(Condition {
        path: text("leftPath").into(),
        function: named(&FUNCTIONS, "operator", text("operator"))?,
        value: text("rightValueOrPath").into(),
        predicate: named(&PREDICATES, "predicate", condition.value("stringPredicate").unwrap_or("NONE"))?,
    })
}

pub fn where_item(name: &str, filter: &Filter, dialect: Dialect) -> Result<Element> {
    let group = |sort: &str, group: &[Filter]| {
        let items = group.iter().map(|filter| where_item("whereItems", filter, dialect));
        items.collect::<Result<Vec<_>>>().map(|items| Element::new(sort).with_all(items))
    };
    Ok(Element::new(name).with(match filter {
        Filter::All(items) | Filter::Any(items) if items.is_empty() => return Ok(nil(name)),
        Filter::One(one) => condition("whereCondition", one, dialect)?,
        Filter::All(items) => group("whereAnd", items)?,
        Filter::Any(items) => group("whereOr", items)?,
    }))
}

/// The filter under `parent`. One that is there but says nothing is an error, not a match for all.
pub fn read_filter(parent: &Element, name: &str) -> Result<Filter> {
    fn read(item: &Element) -> Result<Filter> {
        let mut given = item.children.iter().filter(|child| !child.is_nil());
        let (Some(only), None) = (given.next(), given.next()) else {
            bail!("<{}> must hold one condition or one group", item.name);
        };
        let group = only.all("whereItems").map(read).collect::<Result<Vec<_>>>()?;
        Ok(match only.local_name() {
            "whereCondition" => Filter::One(read_condition(only)?),
            "whereAnd" if !group.is_empty() => Filter::All(group),
            "whereOr" if !group.is_empty() => Filter::Any(group),
            other => bail!("<{other}> holds no condition"),
        })
    }
    // Under another name, a filter would be taken for none.
    if let Some(stray) = parent
        .children
        .iter()
        .find(|child| child.local_name() != name && child.name.to_lowercase().contains("where"))
    {
        bail!("the filter belongs in <{name}>, not in <{}>", stray.name);
    }
    parent.child(name).map_or(Ok(Filter::NONE), read)
}

pub fn view(view: &View, dialect: Dialect) -> Result<Element> {
    let conditions = view.conditions.iter().map(|one| condition("whereConditions", one, dialect));
    let message = Element::new("WSView")
        .field("name", &view.name)
        .field("description", &view.description)
        .fields("viewableBusinessElements", &view.viewable)
        .with_all(conditions.collect::<Result<Vec<_>>>()?)
        .fields(
            "searchableBusinessElements",
            if view.searchable.is_empty() { &view.viewable } else { &view.searchable },
        )
        .with(boolean("isTransformerActive", false));
    Ok(match &view.order {
        Some(order) if dialect == Dialect::Six => {
            message.field("sortField", &order.xpath).with(boolean("isAsc", order.direction == Direction::Asc))
        }
        _ => message,
    })
}

pub fn read_view(view: &Element) -> Result<View> {
    let name = view.value("name").ok_or_else(|| error!("the view has no name"))?;
    if view.child("isTransformerActive").is_some_and(read_boolean) {
        bail!("the view `{name}` passes its rows through a process, which a hub can't run");
    }
    // Talend's server passes over a view's conditions that have no value.
    let counts = |one: &&Element| {
        one.value("rightValueOrPath").is_some() || one.value("operator") == Some("EMPTY_NULL")
    };
    let descending = view.child("isAsc").is_some_and(|ascending| !read_boolean(ascending));
    let direction = if descending { Direction::Desc } else { Direction::Asc };
    Ok(View {
        name: name.into(),
        description: view.value("description").unwrap_or_default().into(),
        viewable: view.texts("viewableBusinessElements"),
        searchable: view.texts("searchableBusinessElements"),
        conditions: view.all("whereConditions").filter(counts).map(read_condition).collect::<Result<_>>()?,
        order: view
            .value("sortField")
            .filter(|path| path.contains('/'))
            .map(|path| Order { xpath: path.into(), direction }),
    })
}
