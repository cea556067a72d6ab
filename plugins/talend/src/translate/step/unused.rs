//! Nothing that a Talend job says may be passed over in silence.
//!
//! After a component is translated, each of these that it has left unused becomes a blocker: a cell of one of
//! its tables, a property of one of its columns, an attribute of its map, and a setting of one of its links.

use indexmap::IndexSet;

use super::Step;
use crate::{
    components::{Trait, is_among},
    java,
    project::{Column, Element},
    translate::Topic,
};

/// The attributes of a map that its translator honours.
const MAP_ATTRIBUTES: &str = "name type nullable expression expressionFilter activateExpressionFilter reject \
    rejectInnerJoin isErrorRejectTable isJoinTableOf innerJoin matchingMode lookupMode persistent";
/// Those that only lay out its editor, or name the repository's copy of a schema.
const MAP_LAYOUT: &str = "sizeState minimized activateCondensedTool activateColumnNameFilter columnNameFilter \
    activateGlobalMap shellMaximized id";

/// The further attributes of a tXMLMap that are honoured, and those that only draw its lines.
const XML_MAP_ATTRIBUTES: &str = "lookup errorReject allInOne enableEmptyElement nodeType loop optional group \
    aggregate pattern defaultValue inputloopnodes inputLoopNodesTable xpath main key multiLoops source target outgoingConnections \
    incomingConnections lookupOutgoingConnections lookupIncomingConnections filterOutGoingConnections \
    filterIncomingConnections";

/// The settings of a link that are honoured.
const LINK_SETTINGS: &str = "ACTIVATE CONDITION ENABLE_PARALLEL NUMBER_PARALLEL MONITOR_CONNECTION USEROWLABEL \
    METTERLABEL ABSOLUTE CONNECTIONS THRESHLODS";
/// Those that only Studio's debugger and Talend's scheduler read.
const LINK_TOOLS: &str = "TRACES_CONNECTION_ENABLE TRACES_CONNECTION_FILTER ACTIVEBREAKPOINT CONDITIONS LOGICAL_OP \
    USE_ADVANCED ADVANCED_COND RESUMING_CHECKPOINT RESUMLABEL FAILURE_INSTRUCTIONS";
/// Those that spread a link's rows over threads, and gather them again. Each subjob uses every core already.
const LINK_PARTITIONS: &str = "NONE PARTITIONER DEPARTITIONER REPARTITION NUM_PARTITIONS QUEUE_SIZE PART_QUEUE_SIZE \
    DEPART_QUEUE_SIZE IS_SORTING HASH_PARTITION HASH_KEYS";

/// What a column may say besides its name and type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Property {
    Length,
    Precision,
    Pattern,
    Default,
}

impl Step<'_> {
    /// Says that the translation does what a property of a column asks. A schema that is written with the
    /// property says so by itself.
    pub fn honours(&self, column: &Column, property: Property) {
        self.honoured.borrow_mut().insert((column.name.clone(), property));
    }

    pub(super) fn block_unused(&self) {
        self.block_unread();
        if self.settings.borrow()["type"] == "tBlocker" {
            return;
        }
        self.block_cells();
        self.block_properties();
        if is_among(&self.node.kind, "tMap tXMLMap") {
            let mut unknown = IndexSet::new();
            self.node.data.children.iter().for_each(|table| unknown_attributes(table, &mut unknown));
            unknown.retain(|(name, _)| self.node.kind == "tMap" || !is_among(name, XML_MAP_ATTRIBUTES));
            unknown.iter().for_each(|(name, value)| self.block(&format!("the attribute {name}"), value));
        }
        for link in self.scope.job.links_from(&self.node.name) {
            if link.settings.is_on("PARTITIONER") {
                self.notice(Topic::Differs, "a partitioned flow runs as one partition");
            }
            let is_known = |name: &&str| {
                [LINK_SETTINGS, LINK_TOOLS, LINK_PARTITIONS].iter().any(|known| is_among(name, known))
            };
            for name in super::blockers::in_use(&link.settings).filter(|name| !is_known(name)) {
                self.block(&format!("the setting {name} of a link"), link.settings.value(name));
            }
        }
    }

    /// A cell counts as used if it was read in any row, or if it or its table was ignored.
    fn block_cells(&self) {
        let is_ignored = |name: &str| self.ignored.borrow().contains(name);
        for table in super::blockers::in_use(self.node).filter(|table| !is_ignored(table)) {
            let rows = &self.node.parameters[table].rows;
            let cells = rows.iter().flat_map(|row| &row.0).filter(|(_, value)| says_something(value));
            let names: IndexSet<&str> = cells.map(|(name, _)| name.as_str()).collect();
            // These only name a row, or give its place, which a single row need not be asked for.
            for cell in names.into_iter().filter(|cell| !is_among(cell, "SCHEMA_COLUMN COMMENT ORDER")) {
                let setting = format!("{table}.{cell}");
                if !is_ignored(&setting) && !rows.iter().any(|row| row.was_read(cell)) {
                    self.block(&format!("the setting {setting}"), &super::blockers::quoted(self.node, table));
                }
            }
        }
    }

    fn block_properties(&self) {
        for column in self.node.columns() {
            for property in self.properties_in_use(column) {
                if !self.honoured.borrow().contains(&(column.name.clone(), property)) {
                    self.block(
                        &format!("a column's {}", format!("{property:?}").to_lowercase()),
                        &column.name,
                    );
                }
            }
        }
    }

    /// The properties of a column that make a difference to the code that Talend generates for this component.
    fn properties_in_use(&self, column: &Column) -> Vec<Property> {
        // Every field is named, so that a new one can't be added without a decision here. Each schema has
        // `key` and `nullable`, and each table that is written or created has the other two.
        let Column {
            name,
            kind,
            length,
            precision,
            default,
            pattern: _,
            key: _,
            nullable: _,
            database_name: _,
            database_type: _,
        } = column;
        let is_made = self.input().is_none_or(|input| input.column(name).is_none());
        let parses = self.node.is(Trait::ParsesText) && is_made;
        let prints = self.node.is(Trait::PrintsText);
        let checks = self.node.is(Trait::ChecksColumns) && self.node.is_on("CHECK_ALL") && !is_made;
        let is_decimal = kind == "BigDecimal" && precision.is_some();
        let properties = [
            (Property::Default, parses && !java::is_blank(default) && default != "null"),
            (Property::Pattern, (parses || prints) && column.date_pattern().is_some()),
            (Property::Precision, (prints || checks) && is_decimal),
            (
                Property::Length,
                checks && length.is_some() && (is_decimal || is_among(kind, "String Integer")),
            ),
        ];
        properties.into_iter().filter(|(_, is_in_use)| *is_in_use).map(|(property, _)| property).collect()
    }
}

pub(super) fn says_something(value: &str) -> bool {
    !matches!(value.trim(), "" | "\"\"" | "false")
}

fn unknown_attributes<'a>(element: &'a Element, unknown: &mut IndexSet<(&'a str, &'a str)>) {
    for (name, value) in element.attributes.iter().filter(|(_, value)| says_something(value)) {
        let is_equality = name == "operator" && value.trim() == "=";
        if !is_equality
            && !is_among(name, MAP_ATTRIBUTES)
            && !is_among(name, MAP_LAYOUT)
            && !name.contains(':')
        {
            unknown.insert((name, value));
        }
    }
    element.children.iter().for_each(|child| unknown_attributes(child, unknown));
}
