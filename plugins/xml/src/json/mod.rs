//! JSON as XML, and XML as JSON.

mod convert;
mod json_lib;
mod named;
mod to_xml;
mod value;

pub use convert::{JsonToXml, XmlToJson};
pub use named::nodes_as_json;
pub use to_xml::for_xpath;
