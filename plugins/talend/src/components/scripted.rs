//! Components that Rowmill lacks, and that a few lines of Java can stand in for.

use super::code;
use crate::{
    java::{self, Piece},
    project::{Column, Row},
    translate::{Step, Topic},
};

/// Java for the `File` that a parameter names. Its slashes are those of every other imported path.
fn file(step: &Step, parameter: &str) -> String {
    let spelled = |piece| match piece {
        Piece::Text(text) => java::quote(&text.replace('\\', "/")),
        Piece::Java(part) => java::operand(&part),
    };
    let pieces: Vec<_> = java::pieces(step.word(parameter)).into_iter().map(spelled).collect();
    format!("new File({})", pieces.join(" + "))
}

fn encoding<'a>(step: &Step<'a>, parameter: &str) -> &'a str {
    step.java(parameter).unwrap_or("\"ISO-8859-15\"")
}

/// Has the component become a tJavaFlex that passes its rows on.
fn flex(step: &Step, [start, main, end]: [&str; 3]) {
    step.becomes("tJavaFlex");
    for (key, java) in [("start", start), ("main", main), ("end", end)] {
        step.set(key, (!java.is_empty()).then(|| step.code_of(java)));
    }
    step.passes_rows();
}

/// Each value that is not null replaces the file.
pub fn write_raw(step: &Step) {
    let Some(column) = step.node.columns().first().or(step.input_columns().first()) else {
        return step.block_whole("tFileOutputRaw: no column to write");
    };
    let given = step.input().and_then(|link| link.column(&column.name)).unwrap_or(column);
    let content = given.reading(&format!("input_row.{}", given.name));
    let encoding = encoding(step, "ENCODING");
    let bytes = "FileUtils.writeByteArrayToFile(rawFile, (byte[]) rawContent);";
    let text = format!("FileUtils.writeStringToFile(rawFile, rawContent.toString(), {encoding});");
    let main = format!(
        "Object rawContent = {content};\nif (rawContent instanceof byte[]) {bytes}\nelse if (rawContent != null) {text}"
    );
    flex(step, [&format!("File rawFile = {};", file(step, "FILENAME")), &main, ""]);
    if !step.flag("DIE_ON_ERROR") {
        step.notice(Topic::Differs, "a tFileOutputRaw that can't write its file fails the job");
    }
}

pub fn write_properties(step: &Step) {
    if step.word("FILE_FORMAT") == "INI_FORMAT" {
        return step.block_whole("tFileOutputProperties: an INI file");
    }
    let mut start =
        format!("File file = {};\nProperties written = new Properties();", file(step, "FILENAME"));
    if step.flag("APPEND") {
        start += "\nif (file.exists()) written.load(new FileInputStream(file));";
    }
    let main = "written.setProperty(Objects.requireNonNull(input_row.key, \"a property's key is null\"),\n    \
        Objects.requireNonNull(input_row.value, \"a property's value is null\"));";
    let end = "file.getAbsoluteFile().getParentFile().mkdirs();\n\
        try (OutputStream out = new FileOutputStream(file)) { written.store(out, \"\"); }";
    flex(step, [&start, main, end]);
    // Both are for INI files.
    step.ignore(&["ENCODING", "SECTION_NAME"]);
}

/// The text goes to a draft first, since the two files may be the same one.
pub fn change_encoding(step: &Step) {
    let source_encoding = match step.switch("USE_INENCODING", &["INENCODING"]) {
        true => encoding(step, "INENCODING"),
        false => {
            step.notice(Topic::Differs, "tChangeFileEncoding reads UTF-8, and not the machine's encoding");
            "\"UTF-8\""
        }
    };
    let source = file(step, "INFILE_NAME");
    let target = file(step, "OUTFILE_NAME");
    let target_encoding = encoding(step, "ENCODING");
    let make_folder =
        if step.flag("CREATE") { "\ndraft.getAbsoluteFile().getParentFile().mkdirs();" } else { "" };
    let java = format!(
        r#"File target = {target};
File draft = new File(target + "." + pid + ".tmp");{make_folder}
try (Reader in = new InputStreamReader(new FileInputStream({source}), {source_encoding});
     Writer out = new OutputStreamWriter(new FileOutputStream(draft), {target_encoding})) {{
    in.transferTo(out);
    in.close();
    out.close();
    Files.move(draft.toPath(), target.toPath(), StandardCopyOption.REPLACE_EXISTING);
}} finally {{
    draft.delete();
}}"#
    );
    code::for_each_row(step, &java);
}

/// The last column takes the checksum of the ticked columns' texts, joined with nothing between them.
pub fn add_checksum(step: &Step) {
    let Some((checksum, columns)) = step.node.columns().split_last() else {
        return step.block_whole("tAddCRCRow: no column for the checksum");
    };
    let ticks = step.rows("IMPLICATION");
    let is_ticked = |column: &&Column| {
        ticks.iter().any(|row| row.is_on("USE_IN_CRC") && row.get("SCHEMA_COLUMN") == column.name)
    };
    let term = |column: &Column| match column.kind.as_str() {
        "BigDecimal" => format!(" + input_row.{}?.stripTrailingZeros()", column.name),
        "byte[]" => {
            // Java's text for an array is its address, which changes from run to run.
            step.block("the checksum of a column of bytes", &column.name);
            String::new()
        }
        _ => format!(" + input_row.{}", column.name),
    };
    let bytes =
        format!("(\"\"{}).getBytes()", columns.iter().filter(is_ticked).map(term).collect::<String>());
    let output = format!("output_row.{}", checksum.name);
    let main = match step.word("CRC_TYPE") {
        "crc8" => format!("{output} = (long) CRC8.compute({bytes});"),
        "crc16" => format!("{output} = (long) CRC16.compute({bytes});"),
        _ => format!("CRC32 crc = new CRC32();\ncrc.update({bytes});\n{output} = crc.getValue();"),
    };
    step.becomes("tJavaFlex");
    step.set("schema", step.schema(step.node.columns()));
    step.set("main", step.code_of(&main));
    step.notice(Topic::Differs, "tAddCRCRow's checksum is of UTF-8, and not of the machine's encoding");
}

/// Talend Cloud's log line. It reaches no catcher, since it usually follows one.
pub fn job_log(step: &Step) {
    // These are log4j's numbers.
    let level = match step.word("PRIORITY").parse().unwrap_or(20_000) {
        40_000.. => "error",
        30_000.. => "warn",
        20_000.. => "info",
        _ => "debug",
    };
    let message = java::without_comments(step.java("MESSAGE").unwrap_or("\"\""));
    code::for_each_row(step, &format!("log.{level}({message});"));
    step.ignore(&["DEV_LOG", "BUSINESS_LOG"]);
    step.notice(Topic::Differs, "tJobLog writes to the log, and not to Talend Cloud");
}

pub fn job_failure(step: &Step) {
    let part = |name| java::operand(&java::without_comments(step.java(name).unwrap_or("\"\"")));
    let message = format!("{} + \": \" + {}", part("ERROR_TYPE"), part("ERROR_MESSAGE"));
    code::for_each_row(step, &format!("throw new RuntimeException({message});"));
}

/// The JDK's own classes do the asking, as in Talend.
pub fn server_alive(step: &Step) {
    let host = step.word("HOST");
    let millis = format!("{} * 1000", java::operand(step.java("TIMEOUT_INTERVAL").unwrap_or("5")));
    let port = step.word("PORT");
    let ask = match step.word("PROTOCOL") {
        "PING" => format!("isAlive = java.net.InetAddress.getByName({host}).isReachable({millis});"),
        _ => format!(
            "java.net.Socket socket = new java.net.Socket();\n    \
             socket.connect(new java.net.InetSocketAddress({host}, {port}), {millis});\n    \
             socket.close();\n    isAlive = true;"
        ),
    };
    let key = format!("{}_SERVER_ALIVE_RESULT", step.node.name);
    code::for_each_row(
        step,
        &format!(
            "boolean isAlive = false;\ntry {{\n    {ask}\n}} catch (java.io.IOException unreached) {{}}\nglobalMap.put(\"{key}\", isAlive);"
        ),
    );
    step.block_if_on("ENABLE_PROXY_SERVER", &["PROXY_HOST", "PROXY_PORT", "PROXY_USER", "PROXY_PASS"]);
    step.notice(Topic::Differs, "tServerAlive needs Java");
}

/// Saxon does the work, as in Talend. The JDK's own processor lacks XSLT 2.0, and lays its output out differently.
pub fn xslt(step: &Step) {
    let source =
        |parameter| format!("new javax.xml.transform.stream.StreamSource({})", file(step, parameter));
    let set = |row: &Row| format!("transformer.setParameter({}, {});\n", row.get("NAME"), row.get("VALUE"));
    let java = format!(
        r#"var transformer = new net.sf.saxon.TransformerFactoryImpl().newTransformer({style});
{parameters}File outputFile = {output};
// A stylesheet that fails leaves the old file whole.
File unfinished = new File(outputFile.getPath() + ".rowmill-part");
// Saxon would leave a file of its own open when it fails, and Windows deletes no open file.
unfinished.delete();
unfinished.getAbsoluteFile().getParentFile().mkdirs();
var stream = java.nio.channels.Channels.newOutputStream(new java.io.RandomAccessFile(unfinished, "rw").getChannel());
var result = new javax.xml.transform.stream.StreamResult(unfinished);
result.setOutputStream(stream);
try {{
    transformer.transform({input}, result);
    stream.close();
    Files.move(unfinished.toPath(), outputFile.toPath(), StandardCopyOption.REPLACE_EXISTING);
}} finally {{
    stream.close();
    unfinished.delete();
}}
String outputPath = {path};
int slash = outputPath.lastIndexOf('/');
globalMap.put("{name}_OUTPUT_FILEPATH", slash < 0 ? outputPath : outputPath.substring(0, slash));
globalMap.put("{name}_OUTPUT_FILENAME", outputPath.substring(slash + 1));"#,
        style = source("XSLT_FILE"),
        parameters = step.rows("PARAMS").iter().map(set).collect::<String>(),
        input = source("XML_FILE"),
        output = file(step, "OUTPUT_FILE"),
        path = java::without_comments(step.word("OUTPUT_FILE")),
        name = step.node.name,
    );
    code::for_each_row(step, &java);
    step.scope.need_jar("saxon9.jar");
}
