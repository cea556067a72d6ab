//! The XML pack.

mod document;
mod extract_field;
mod file_input;
mod mapping;
mod stream;
mod survey;
mod xpath;

rowmill_sdk::pack! {
    name: "xml",
    components: {
        tExtractXMLField: extract_field::ExtractXmlField,
        tFileInputXML: file_input::FileInputXml,
    },
}
