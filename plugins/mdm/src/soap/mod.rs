//! Talend MDM's SOAP protocol, in both its dialects.
//!
//! A message is built once, as 5.6 has it: under the name of its type, with its fields in 5.6's order
//! and nil for those that it lacks. [`Dialect`] turns that into 6.x, which wraps it, sorts its fields by
//! name and leaves out the nil ones. Reading goes by name, so it needs no dialect.

mod client;
mod http;
pub mod messages;

pub use client::Client;
pub use http::Server;
use rowmill_sdk::{Result, bail};

use crate::xml::Element;

const ENVELOPE: &str = "http://schemas.xmlsoap.org/soap/envelope/";
const MDM: &str = "http://www.talend.com/mdm";
const XTENTIS: &str = "urn-com-amalto-xtentis-webservice";
/// The one message whose type is not named after its operation.
const ODD_ONE: (&str, &str) = ("updateItemMetadata", "WSUpdateMetadataItem");

pub const XML: &str = "text/xml; charset=utf-8";
/// The name of the SOAP or HTTP header that joins a transaction.
pub const TRANSACTION: &str = "transaction-id";
/// An HTTP header with which a hub tells a refused record's code, or [`FAILURE`].
pub const ERROR_CODE: &str = "rowmill-error-code";
pub const FAILURE: &str = "failure";
/// What a hub gives as its HTTP header `Server`.
pub const HUB: &str = "rowmill-hub";

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Five,
    Six,
}

/// Where a dialect's services are.
pub struct Paths {
    pub soap: &'static str,
    pub transactions: &'static str,
    pub bulk: &'static str,
}

/// A request, as a server reads it.
pub struct Call {
    pub operation: String,
    pub arguments: Element,
    pub transaction: Option<String>,
}

impl Dialect {
    pub const ALL: [Self; 2] = [Self::Five, Self::Six];

    pub fn paths(self) -> Paths {
        match self {
            Self::Five => Paths {
                soap: "/talend/TalendPort",
                transactions: "/datamanager/services/transactions",
                bulk: "/datamanager/loadServlet",
            },
            Self::Six => Paths {
                soap: "/talendmdm/services/soap",
                transactions: "/talendmdm/services/rest/transactions",
                bulk: "/talendmdm/services/bulkload",
            },
        }
    }

    pub fn request(self, message: Element, transaction: Option<&str>) -> String {
        let header = transaction.map(|id| Element::new("soap:Header").field(&format!("m:{TRANSACTION}"), id));
        let operation = operation_of(&message.name);
        envelope(header, self.body(message, &operation, "arg0"))
    }

    pub fn response(self, operation: &str, message: Element) -> String {
        envelope(None, self.body(message, &format!("{operation}Response"), "return"))
    }

    fn body(self, mut message: Element, wrapper: &str, name: &str) -> Element {
        if self == Self::Five {
            return Element { name: format!("x:{}", message.name), ..message }
                .with_attribute("xmlns:x", XTENTIS);
        }
        arrange_for_six(&mut message);
        Element::new(format!("m:{wrapper}")).with(Element { name: name.into(), ..message })
    }

    pub fn read_request(self, text: &str) -> Result<Call> {
        let envelope = Element::parse(text)?;
        let transaction =
            envelope.child("Header").and_then(|header| header.value(TRANSACTION)).map(|id| id.trim().into());
        let body = open(envelope)?;
        let operation =
            if self == Self::Five { operation_of(body.local_name()) } else { body.local_name().into() };
        Ok(Call { operation, arguments: self.message_in(body), transaction })
    }

    fn message_in(self, body: Element) -> Element {
        if self == Self::Six { only_child(body) } else { body }
    }
}

/// `WSPutItem` is the message of `putItem`.
fn operation_of(message: &str) -> String {
    if message == ODD_ONE.1 {
        return ODD_ONE.0.into();
    }
    let mut letters = message.trim_start_matches("WS").chars();
    letters.next().map(|first| first.to_ascii_lowercase()).into_iter().chain(letters).collect()
}

fn arrange_for_six(message: &mut Element) {
    if message.name == "true" {
        message.name.insert(0, '_');
    }
    message.children.retain(|child| !child.is_nil());
    message.children.sort_by(|one, other| one.name.cmp(&other.name));
    message.children.iter_mut().for_each(arrange_for_six);
}

fn envelope(header: Option<Element>, body: Element) -> String {
    Element::new("soap:Envelope")
        .with_attribute("xmlns:soap", ENVELOPE)
        .with_attribute("xmlns:m", MDM)
        .with_attribute("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance")
        .with_all(header)
        .with(Element::new("soap:Body").with(body))
        .to_xml()
}

pub fn fault(text: &str) -> String {
    envelope(None, Element::new("soap:Fault").field("faultcode", "soap:Server").field("faultstring", text))
}

fn only_child(parent: Element) -> Element {
    parent.children.into_iter().next().unwrap_or_else(|| Element::new(parent.name))
}

/// What the body of an envelope holds.
fn open(envelope: Element) -> Result<Element> {
    let is_envelope = envelope.local_name() == "Envelope";
    match envelope.children.into_iter().find(|child| is_envelope && child.local_name() == "Body") {
        Some(body) if !body.children.is_empty() => Ok(only_child(body)),
        _ => bail!("it is not a SOAP message"),
    }
}
