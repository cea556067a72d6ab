//! The XML pack.

mod document;
mod extract_field;
mod file_input;
mod json;
mod map;
mod mapping;
mod merge;
mod service;
mod stream;
mod survey;
mod write;
mod xpath;

rowmill_sdk::pack! {
    name: "xml",
    needs: ["instant"],
    components: {
        tAdvancedFileOutputXML: write::NestedOutput,
        tConvertJSONToXML: json::JsonToXml,
        tConvertXMLToJSON: json::XmlToJson,
        tExtractXMLField: extract_field::ExtractXmlField,
        tFileInputXML: file_input::FileInputXml,
        tFileOutputXML: write::FlatOutput,
        tMergeXML: merge::MergeXml,
        tWriteXMLField: write::WriteField,
        tXMLMap: map::XmlMap,
    },
    services: { "documents/xml": service::format },
}
