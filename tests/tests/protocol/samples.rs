//! Lines for what is serialised by hand, taken from running that code.

use std::time::Duration;

use rowmill_sdk::{
    Blob, Code, Column, ComponentName, Date, Decimal, Expression, FilePath, Handle, Lookup, Period, Reloaded,
    RowTemplate, Schema, Secret, Template, Type, Value,
    files::Encoding,
    manage::Format,
    schemars::{JsonSchema, schema_for},
    serde::{Serialize, de::DeserializeOwned},
};

const TYPES: &[(&str, Type)] = &[
    ("text", Type::String),
    ("truth", Type::Boolean),
    ("8 bits", Type::Byte),
    ("16 bits", Type::Short),
    ("32 bits", Type::Int),
    ("64 bits", Type::Long),
    ("32-bit float", Type::Float),
    ("64-bit float", Type::Double),
    ("18 digits", Type::Decimal { precision: 18, scale: 2 }),
    ("19 digits", Type::Decimal { precision: 19, scale: 0 }),
    ("any digits", Type::BigDecimal),
    ("day", Type::Date),
    ("moment", Type::Instant),
    ("clock time", Type::DateTime),
    ("character", Type::Char),
    ("binary", Type::Bytes),
];

pub fn lines() -> Vec<String> {
    let mut lines = Vec::new();
    for &(name, kind) in TYPES {
        lines.push(sample(&format!("type {name}"), kind));
        lines.push(format!("sample.arrow {name}: {:?}", kind.arrow()));
    }
    for text in ["0", "-1.50", "12E+3", "123456789012345678901234567890123456789012.5"] {
        lines.push(sample(&format!("decimal {text}"), text.parse::<Decimal>().unwrap()));
    }
    for number in [0.1, -0.0, 1e300, f64::NAN, f64::NEG_INFINITY] {
        lines.push(sample(&format!("value double {number:?}"), Value::Double(number)));
        lines.push(sample(&format!("value float {number:?}"), Value::Float(number as f32)));
    }
    for name in ["UTF-8", "UTF-8-BOM", "UTF-16", "UTF-16LE", "ISO-8859-1", "windows-1252"] {
        lines.push(sample(&format!("encoding {name}"), name.parse::<Encoding>().unwrap()));
    }
    for milliseconds in [0, 250, 90_500] {
        lines.push(sample(&format!("period {milliseconds} ms"), Period(Duration::from_millis(milliseconds))));
    }
    let leap_day = Date::new(2024, 2, 29).unwrap();
    lines.extend([
        sample("value date 2024-02-29", Value::Date(leap_day)),
        sample("value datetime 2024-02-29", Value::DateTime(leap_day.midnight())),
        sample("column first attached", Column::from_values(Type::Int, [Value::Int(7)]).unwrap()),
        sample("blob first attached", Blob::from(vec![1, 2])),
        sample("handle first attached", Handle::new(())),
        sample("format of a lock", Format),
        setting_format::<Code>("code"),
        setting_format::<ComponentName>("component"),
        setting_format::<Encoding>("encoding"),
        setting_format::<Expression>("expression"),
        setting_format::<FilePath>("path"),
        setting_format::<Lookup>("port"),
        setting_format::<Period>("period"),
        setting_format::<Reloaded>("reloaded-port"),
        setting_format::<RowTemplate>("row-template"),
        setting_format::<Schema>("schema"),
        setting_format::<Secret>("secret"),
        setting_format::<Template>("template"),
        setting_format::<Type>("type"),
        setting_format::<Value>("value"),
    ]);
    lines
}

/// How `value` is written. It must be read back as the same.
fn sample<T: Serialize + DeserializeOwned + Send + 'static>(name: &str, value: T) -> String {
    fn write<T: Serialize + DeserializeOwned + Send + 'static>(value: T) -> (String, T) {
        let write_and_read = move || {
            let json = serde_json::to_string(&value).unwrap();
            let read = serde_json::from_str(&json).unwrap();
            (json, read)
        };
        // Attachments are numbered for each thread, so a new thread starts from 0.
        std::thread::spawn(write_and_read).join().unwrap()
    }
    let (json, read) = write(value);
    assert_eq!(write(read).0, json, "the sample `{name}` is not read as it was written");
    format!("sample.{name}: {json}")
}

/// The `format` by which the kernel knows how to resolve a setting of type `T`.
fn setting_format<T: JsonSchema>(name: &str) -> String {
    format!("sample.setting {name}: {}", schema_for!(T).as_value()["format"])
}

/// A line for each key of the manifest that `pack!` puts in a library, and for the name of its section.
pub fn manifest_lines(macro_source: &str) -> Vec<String> {
    let (_, listed) = macro_source.split_once("const LISTED").expect("`pack!` lists what the pack offers");
    let (listed, _) = listed.split_once("static ROWMILL_MANIFEST").expect("`pack!` has a manifest");
    let literals = listed.split('"').skip(1).step_by(2);
    let keys =
        literals.flat_map(|literal| literal.split("\\n")).filter(|key| key.contains(char::is_lowercase));
    keys.filter(|key| *key != "apple").map(|key| format!("manifest-text {}: written", key.trim())).collect()
}
