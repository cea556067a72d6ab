//! What each Talend component becomes: a function for each, and a file for each family.

mod choose;
mod code;
mod control;
mod convert;
mod cut;
pub mod database;
mod delimited;
mod excel;
mod filesystem;
mod group;
mod join;
mod json;
mod lines;
mod logs;
mod loops;
mod map;
mod multi_schema;
mod net;
mod queries;
mod rows;
mod text;
mod xml;

pub use logs::caught_columns;

use crate::translate::Step;

/// Reads a component's settings from its [`Step`], and sets Rowmill's there.
pub type Translator = fn(&Step);

const FAMILIES: &[fn(&str) -> Option<Translator>] = &[
    choose::find,
    code::find,
    control::find,
    convert::find,
    cut::find,
    database::find,
    delimited::find,
    excel::find,
    filesystem::find,
    group::find,
    join::find,
    json::find,
    lines::find,
    logs::find,
    loops::find,
    map::find,
    multi_schema::find,
    net::find,
    rows::find,
    xml::find,
];

pub fn find(kind: &str) -> Option<Translator> {
    FAMILIES.iter().find_map(|family| family(kind))
}

/// Whether a component can't start a subjob, so that Talend never runs one that has no input.
pub fn needs_input(kind: &str) -> bool {
    let kinds = "tMap tXMLMap tJoin tLogRow tFilterRow tFilterColumns tSortRow tAggregateRow tUniqRow \
        tJavaRow tReplace tConvertType tNormalize tDenormalize tUnite tDummyRow tReplicate tFlowToIterate \
        tIterateToFlow tContextLoad tSchemaComplianceCheck";
    let is_output = kind.contains("Output") && !kind.starts_with("tELT");
    is_among(kind, kinds) || kind.starts_with("tExtract") || is_output
}

/// Whether a component with no input makes rows.
pub fn gives_rows(kind: &str) -> bool {
    kind.contains("Input")
        || matches!(kind, "tRowGenerator" | "tJavaFlex" | "tIterateToFlow" | "tFileProperties")
        || matches!(kind, "tFTPFileProperties" | "tFileCompare" | "tREST" | "tRESTClient" | "tHttpRequest")
}

/// Whether each row that leaves a component is the row that has just come in.
pub fn passes_rows(kind: &str) -> bool {
    let kinds = "tLogRow tFilterRow tFilterColumns tDummyRow tReplicate tUniqRow tFlowMeter tSetGlobalVar";
    is_among(kind, kinds) || matches!(kind, "tWarn" | "tSampleRow" | "tFileOutputDelimited")
}

/// Whether `name` is one of some words.
pub fn is_among(name: &str, words: &str) -> bool {
    words.split(' ').any(|word| word == name)
}
