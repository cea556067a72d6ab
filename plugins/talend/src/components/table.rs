//! Every Talend component that is imported: how it is translated, and what the rest of the importer
//! must know of it.

use Trait::*;

use super::*;
use crate::translate::Step;

/// Reads a component's settings from its [`Step`], and sets Rowmill's there.
pub type Translator = fn(&Step);

#[derive(Clone, Copy, PartialEq)]
pub enum Trait {
    /// It can't start a subjob, so Talend never runs one that has no input.
    NeedsInput,
    /// It makes rows though it has no input.
    GivesRows,
    /// Each row that leaves it is the row that has just come in.
    PassesRows,
    /// Java gives the columns of its outputs their values.
    Computes,
    /// It passes on or passes over the columns that its settings don't name, so they may hold objects.
    KeepsObjects,
    /// Talend's code hands on the very object that came in, whatever its own schema says.
    SharesRow,
    /// It reads the columns that it adds from text, by their patterns and with their defaults.
    ParsesText,
    /// It writes its columns as text, by their patterns and precisions.
    PrintsText,
    /// It tests values against their columns' lengths and precisions.
    ChecksColumns,
    /// Events start it, and no trigger does.
    Catches,
    /// Its subjob runs ahead of all others.
    RunsFirst,
    /// Its subjob runs after all others, even if they fail.
    RunsLast,
}

type Entry = (&'static str, Translator, &'static [Trait]);

const TABLE: &[Entry] = &[
    // Choosing rows and columns.
    ("tFilterRow", choose::filter_row, &[NeedsInput, PassesRows, KeepsObjects]),
    ("tFilterColumns", choose::filter_columns, &[NeedsInput, PassesRows, KeepsObjects]),
    ("tSampleRow", choose::sample_row, &[NeedsInput, PassesRows, KeepsObjects]),
    ("tUniqRow", choose::uniq_row, &[NeedsInput, PassesRows, KeepsObjects]),
    ("tSortRow", choose::sort_row, &[NeedsInput, KeepsObjects]),
    ("tExternalSortRow", choose::sort_row, &[NeedsInput, KeepsObjects]),
    // Java.
    ("tJava", code::once, &[Computes, SharesRow]),
    ("tJavaRow", code::row, &[NeedsInput, Computes]),
    ("tJavaFlex", code::flex, &[GivesRows, Computes]),
    ("tLibraryLoad", code::library, &[]),
    ("tMsgBox", code::message_box, &[KeepsObjects]),
    // Components that become Java.
    ("tAddCRCRow", scripted::add_checksum, &[NeedsInput]),
    ("tChangeFileEncoding", scripted::change_encoding, &[]),
    ("tFileOutputProperties", scripted::write_properties, &[NeedsInput]),
    ("tFileOutputRaw", scripted::write_raw, &[NeedsInput, KeepsObjects]),
    ("tJobLog", scripted::job_log, &[PassesRows, KeepsObjects]),
    ("tJobFailure", scripted::job_failure, &[KeepsObjects]),
    ("tServerAlive", scripted::server_alive, &[]),
    ("tXSLT", scripted::xslt, &[]),
    ("tMemorizeRows", memory::memorize_rows, &[NeedsInput, PassesRows]),
    ("tSetEnv", memory::set_env, &[PassesRows]),
    // Control.
    ("tPrejob", control::marker, &[RunsFirst]),
    ("tPostjob", control::marker, &[RunsLast]),
    ("tParallelize", control::parallelize, &[]),
    ("tSleep", control::sleep, &[KeepsObjects, SharesRow]),
    ("tSetGlobalVar", control::set_global_var, &[PassesRows, KeepsObjects, SharesRow]),
    ("tContextLoad", control::context_load, &[NeedsInput, SharesRow]),
    ("tContextDump", control::context_dump, &[]),
    ("tRunJob", control::run_job, &[KeepsObjects]),
    // Types.
    ("tConvertType", convert::convert_type, &[NeedsInput]),
    ("tSchemaComplianceCheck", convert::compliance, &[NeedsInput, ChecksColumns]),
    // Cutting text.
    ("tExtractDelimitedFields", cut::extract_delimited, &[NeedsInput, KeepsObjects]),
    ("tExtractPositionalFields", cut::extract_positional, &[NeedsInput, KeepsObjects]),
    ("tExtractRegexFields", cut::extract_regex, &[NeedsInput, KeepsObjects]),
    ("tExtractDynamicFields", dynamic::extract, &[NeedsInput]),
    ("tNormalize", cut::normalize, &[NeedsInput, KeepsObjects]),
    ("tReplace", cut::replace, &[NeedsInput, KeepsObjects]),
    // Databases. A `*` stands for the name of a vendor.
    ("tCreateTable", database::writing::create_table, &[]),
    ("tDBClose", database::connection::close, &[]),
    ("tDBCommit", database::connection::close, &[]),
    ("tDBRollback", database::connection::close, &[]),
    ("tRedshiftOutputBulk", database::redshift::other_upload, &[NeedsInput]),
    ("tRedshiftBulkExec", database::redshift::copy, &[]),
    ("t*Connection", database::connection::open, &[]),
    ("t*Commit", database::connection::commit, &[SharesRow]),
    ("t*Rollback", database::connection::rollback, &[SharesRow]),
    ("t*Close", database::connection::close, &[]),
    ("t*Input", database::reading::input, &[GivesRows]),
    ("t*Row", database::reading::row, &[KeepsObjects]),
    ("tParseRecordSet", database::record_sets::parse, &[NeedsInput, KeepsObjects]),
    ("t*SP", database::reading::procedure, &[]),
    ("t*Output", database::writing::output, &[NeedsInput]),
    ("t*SCD", database::dimension::scd, &[NeedsInput]),
    ("t*OutputBulkExec", database::bulk::load_rows, &[NeedsInput]),
    ("t*OutputBulk", database::bulk::write_file, &[NeedsInput]),
    ("t*BulkExec", database::bulk::load_file, &[]),
    ("t*TableList", database::catalogue::tables, &[GivesRows]),
    ("t*ColumnList", database::catalogue::table_columns, &[GivesRows]),
    ("t*LastInsertId", database::generated::last_insert_id, &[NeedsInput]),
    // Delimited files.
    ("tFileInputDelimited", delimited::input, &[GivesRows]),
    ("tFileOutputDelimited", delimited::output, &[NeedsInput, PassesRows]),
    // Excel.
    ("tFileInputExcel", excel::input, &[GivesRows]),
    ("tFileOutputExcel", excel::output, &[NeedsInput]),
    // Files as wholes.
    ("tCreateTemporaryFile", filesystem::temporary, &[]),
    ("tFileArchive", filesystem::archive, &[]),
    ("tFileCompare", filesystem::compare, &[GivesRows]),
    ("tFileCopy", filesystem::copy, &[]),
    ("tFileDelete", filesystem::delete, &[]),
    ("tFileExist", filesystem::exist, &[]),
    ("tFileProperties", filesystem::properties, &[GivesRows]),
    ("tFileRowCount", filesystem::row_count, &[]),
    ("tFileTouch", filesystem::touch, &[]),
    ("tFileUnarchive", filesystem::unarchive, &[]),
    ("tWaitForFile", filesystem::wait, &[]),
    // Groups.
    ("tAggregateRow", group::aggregate, &[NeedsInput, KeepsObjects]),
    ("tAggregateSortedRow", group::aggregate, &[NeedsInput, KeepsObjects]),
    ("tDenormalize", group::denormalize, &[NeedsInput]),
    ("tDenormalizeSortedRow", group::denormalize, &[NeedsInput]),
    ("tPivotToColumnsDelimited", group::pivot, &[NeedsInput]),
    ("tUnpivotRow", unpivot::unpivot, &[NeedsInput]),
    // Lookups.
    ("tJoin", join::join, &[NeedsInput, KeepsObjects]),
    ("tIntervalMatch", join::interval_match, &[NeedsInput]),
    ("tFuzzyMatch", fuzzy::fuzzy_match, &[NeedsInput]),
    ("tReplaceList", join::replace_list, &[NeedsInput, SharesRow]),
    // JSON.
    ("tFileInputJSON", json::input, &[GivesRows]),
    ("tExtractJSONFields", json::extract, &[NeedsInput, KeepsObjects]),
    ("tFileOutputJSON", json::output, &[NeedsInput]),
    ("tWriteJSONField", json::write_field, &[NeedsInput]),
    // Other text files.
    ("tFileInputFullRow", lines::full_row, &[GivesRows]),
    ("tFileInputRaw", lines::raw, &[GivesRows]),
    ("tFileInputProperties", lines::properties, &[GivesRows]),
    ("tFileInputRegex", lines::regex, &[GivesRows]),
    ("tFileInputPositional", lines::positional_input, &[GivesRows]),
    ("tFileOutputPositional", lines::positional_output, &[NeedsInput]),
    // Logs and catchers.
    ("tLogRow", logs::log_row, &[NeedsInput, PassesRows, SharesRow, PrintsText]),
    ("tWarn", logs::warn, &[PassesRows, KeepsObjects, SharesRow]),
    ("tDie", logs::die, &[KeepsObjects, SharesRow]),
    ("tAssert", logs::assert, &[SharesRow]),
    ("tFlowMeter", logs::flow_meter, &[NeedsInput, PassesRows, KeepsObjects, SharesRow]),
    ("tChronometerStart", logs::chronometer_start, &[]),
    ("tChronometerStop", logs::chronometer_stop, &[]),
    ("tLogCatcher", logs::log_catcher, &[Catches]),
    ("tAssertCatcher", logs::assert_catcher, &[Catches]),
    ("tStatCatcher", logs::stat_catcher, &[Catches]),
    ("tFlowMeterCatcher", logs::stat_catcher, &[Catches]),
    // Loops.
    ("tFileList", loops::file_list, &[]),
    ("tLoop", loops::counted, &[]),
    ("tInfiniteLoop", loops::infinite, &[]),
    ("tForeach", loops::foreach, &[]),
    ("tFlowToIterate", loops::flow_to_iterate, &[NeedsInput, KeepsObjects]),
    ("tIterateToFlow", loops::iterate_to_flow, &[NeedsInput, GivesRows, Computes]),
    // tMap.
    ("tMap", map::map, &[NeedsInput, Computes]),
    // Files of several schemas.
    ("tFileInputMSDelimited", multi_schema::input, &[GivesRows]),
    ("tFileInputMSPositional", multi_schema::positional_input, &[GivesRows]),
    ("tFileOutputMSDelimited", multi_schema::output, &[NeedsInput]),
    // Parquet.
    ("tFileInputParquet", parquet::input, &[GivesRows]),
    ("tFileOutputParquet", parquet::output, &[NeedsInput]),
    // Servers and programs.
    ("tSetProxy", net::proxy::set_proxy, &[]),
    ("tFTPConnection", net::ftp::connection, &[]),
    ("tFTPClose", net::close, &[]),
    ("tFTPGet", net::ftp::get, &[]),
    ("tFTPPut", net::ftp::put, &[]),
    ("tFTPDelete", net::ftp::delete, &[]),
    ("tFTPRename", net::ftp::rename, &[]),
    ("tFTPFileList", net::ftp::list, &[]),
    ("tFTPFileExist", net::ftp::exist, &[]),
    ("tFTPFileProperties", net::ftp::properties, &[GivesRows]),
    ("tRESTClient", net::http::rest_client, &[GivesRows]),
    ("tREST", net::http::rest, &[GivesRows]),
    ("tSOAP", net::soap::call, &[GivesRows]),
    ("tHttpRequest", net::http::request, &[GivesRows]),
    ("tFileFetch", net::http::fetch, &[]),
    ("tSendMail", net::mail::send, &[SharesRow]),
    ("tSystem", net::system::system, &[]),
    ("tS3Connection", net::s3::reach, &[]),
    ("tS3Close", net::close, &[]),
    ("tS3Get", net::s3::transfer, &[]),
    ("tS3Put", net::s3::put, &[]),
    ("tS3Delete", net::s3::object, &[]),
    ("tS3List", net::s3::list, &[]),
    ("tS3Copy", net::s3::copy, &[]),
    ("tS3BucketExist", net::s3::bucket, &[]),
    ("tS3BucketCreate", net::s3::bucket, &[]),
    ("tS3BucketDelete", net::s3::bucket, &[]),
    ("tS3BucketList", net::s3::reach, &[]),
    ("tSSH", net::ssh::ssh, &[]),
    ("tSCPConnection", net::ssh::connection, &[]),
    ("tSCPClose", net::ssh::close, &[]),
    ("tSCPGet", net::ssh::get, &[]),
    ("tSCPPut", net::ssh::put, &[]),
    ("tSCPDelete", net::ssh::delete, &[]),
    ("tSCPRename", net::ssh::rename, &[]),
    ("tSCPFileExists", net::ssh::exists, &[]),
    ("tSCPTruncate", net::ssh::truncate, &[]),
    ("tSCPFileList", net::ssh::list, &[GivesRows]),
    // Making and keeping rows.
    ("tFixedFlowInput", rows::fixed_flow, &[GivesRows, Computes]),
    ("tRowGenerator", rows::row_generator, &[GivesRows, Computes]),
    ("tSplitRow", rows::split_row, &[NeedsInput, Computes]),
    ("tReplicate", rows::replicate, &[NeedsInput, PassesRows, KeepsObjects]),
    ("tDummyRow", rows::dummy_row, &[NeedsInput, PassesRows, KeepsObjects, SharesRow]),
    ("tPartitioner", rows::partition, &[NeedsInput, PassesRows, KeepsObjects]),
    ("tCollector", rows::partition, &[NeedsInput, PassesRows, KeepsObjects]),
    ("tDepartitioner", rows::partition, &[NeedsInput, PassesRows, KeepsObjects]),
    ("tRecollector", rows::partition, &[NeedsInput, PassesRows, KeepsObjects]),
    ("tUnite", rows::unite, &[NeedsInput, KeepsObjects]),
    ("tHashOutput", rows::hash_output, &[NeedsInput, KeepsObjects, SharesRow]),
    ("tHashInput", rows::hash_input, &[GivesRows]),
    ("tBufferOutput", rows::buffer_output, &[NeedsInput, SharesRow, PrintsText]),
    ("tBufferInput", rows::buffer_input, &[GivesRows]),
    // XML.
    ("tFileInputXML", xml::input, &[GivesRows]),
    ("tExtractXMLField", xml::extract, &[NeedsInput, KeepsObjects]),
    ("tFileOutputXML", xml::output::flat, &[NeedsInput]),
    ("tAdvancedFileOutputXML", xml::output::nested, &[NeedsInput]),
    ("tWriteXMLField", xml::output::field, &[NeedsInput]),
    ("tXMLMap", xml::map::map, &[NeedsInput]),
    ("tFileInputMSXML", xml::multi_schema::input, &[GivesRows]),
    ("tFileOutputMSXML", xml::multi_schema::output, &[NeedsInput]),
    ("tRSSInput", xml::feed::input, &[GivesRows]),
    ("tRSSOutput", xml::feed::output, &[NeedsInput]),
];

pub fn find(kind: &str) -> Option<Translator> {
    entry(kind).map(|(_, translator, _)| *translator)
}

pub fn has_trait(kind: &str, wanted: Trait) -> bool {
    let listed = entry(kind).map_or_else(|| guessed_traits(kind), |(.., traits)| traits);
    listed.contains(&wanted) || implied_traits(kind).contains(&wanted)
}

/// The traits that all of a family have, so that no entry can leave them out.
fn implied_traits(kind: &str) -> &'static [Trait] {
    if kind.starts_with("tFileInput") || kind.starts_with("tExtract") {
        &[ParsesText]
    } else if kind.contains("FileOutput") {
        &[SharesRow, PrintsText]
    } else {
        &[]
    }
}

fn entry(kind: &str) -> Option<&'static Entry> {
    let role = database::vendor::split(kind).map(|(_, role)| role);
    TABLE.iter().find(|(name, ..)| *name == kind || role.is_some() && name.strip_prefix("t*") == role)
}

/// What Talend's naming tells of a component that is not in the table, so that its blocker stands in the
/// right place.
fn guessed_traits(kind: &str) -> &'static [Trait] {
    if kind.contains(' ') {
        // It is the text of a blocker that stands alone.
        &[]
    } else if kind.starts_with("tExtract") || kind.contains("Output") && !kind.starts_with("tELT") {
        &[NeedsInput]
    } else if kind.contains("Input") {
        &[GivesRows]
    } else if kind.ends_with("Catcher") {
        &[Catches]
    } else {
        &[]
    }
}
