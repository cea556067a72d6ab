//! Talend's `TypeConvert`, which has a method such as `String2Integer` for each pair of types.
//!
//! The class is part of the library, and its Java is made here from a few rules. The pairs for which Talend's method
//! only throws are left out, so that `check` refuses them.

/// Each primitive type, with its class.
const PRIMITIVES: [(&str, &str); 8] = [
    ("boolean", "Boolean"),
    ("char", "Character"),
    ("byte", "Byte"),
    ("short", "Short"),
    ("int", "Integer"),
    ("long", "Long"),
    ("float", "Float"),
    ("double", "Double"),
];

const CLASSES: [&str; 5] = ["BigDecimal", "String", "Date", "Object", "List"];

/// The methods that take a pattern, and what the others share.
const REST: &str = r#"
    static String Date2String(Date value, String pattern) { return value == null ? null : TalendDate.formatDate(pattern, value); }
    static Date String2Date(String value, String pattern) { return StringUtils.trimToNull(value) == null ? null : TalendDate.parseDate(pattern, value); }

    static Date Object2Date(Object value, String pattern) {
        if (!(value instanceof String)) return (Date) value;
        return pattern == null ? TypeConvert.String2Date((String) value) : TypeConvert.String2Date((String) value, pattern);
    }

    private static boolean truth(String text) {
        if (text.equalsIgnoreCase("true") || text.equalsIgnoreCase("false")) return Boolean.parseBoolean(text);
        throw new IllegalArgumentException("\"" + text + "\" is not true or false");
    }

    private static char letter(String text) {
        if (text.length() > 1) throw new IllegalArgumentException("\"" + text + "\" is not one character");
        return text.charAt(0);
    }
"#;

pub fn source() -> String {
    let types = || PRIMITIVES.into_iter().flat_map(<[_; 2]>::from).chain(CLASSES);
    let methods = types().flat_map(|from| types().filter_map(move |to| method(from, to)));
    format!("class TypeConvert {{\n{}{REST}}}\n", methods.collect::<String>())
}

fn method(from: &str, to: &str) -> Option<String> {
    let converted = conversion(unboxed(from), unboxed(to))?;
    let of_null = match to {
        "boolean" => "false".into(),
        "List" if from == "Float" => "new ArrayList<Object>()".into(),
        _ if is_primitive(to) => format!("({to}) 0"),
        _ => "null".into(),
    };
    let guard =
        if is_primitive(from) { String::new() } else { format!("if (value == null) return {of_null}; ") };
    Some(format!("static {to} {from}2{to}({from} value) {{ {guard}return {converted}; }}\n"))
}

/// The Java that converts a `value` that is not null.
fn conversion(from: &str, to: &str) -> Option<String> {
    Some(match (from, to) {
        _ if from == to || to == "Object" => "value".into(),
        (_, "List") => "new ArrayList<Object>(Collections.singletonList(value))".into(),
        ("Date", "long") => "value.getTime()".into(),
        ("Date", _) => return None,
        (_, "String") => "value.toString()".into(),
        ("String", "boolean") => "truth(value)".into(),
        ("String", "char") => "letter(value)".into(),
        // The usual date format of the default locale.
        ("String", "Date") => "TalendDate.parseDate(\"MMM d, y\", value)".into(),
        ("String", "BigDecimal") => "new BigDecimal(value)".into(),
        ("String", _) => format!("{}.valueOf(value)", boxed(to)),
        ("Object", "Date") => "TypeConvert.Object2Date(value, null)".into(),
        ("Object", "boolean") => "value instanceof String ? truth((String) value) : (Boolean) value".into(),
        ("Object", _) => {
            let test = |class| format!("value instanceof {class} ? {class}2{to}(({class}) value) : ");
            let tests = ["String", "Character", "BigDecimal", "Double", "Float"].map(test);
            format!("{}long2{to}(((Number) value).longValue())", tests.concat())
        }
        ("boolean" | "List", _) | (_, "boolean" | "Date") => return None,
        ("char", "BigDecimal") => "new BigDecimal((long) value.charValue())".into(),
        ("char", _) => format!("({to}) value.charValue()"),
        ("float" | "double", "BigDecimal") => "new BigDecimal(value.doubleValue())".into(),
        (_, "BigDecimal") => "new BigDecimal(value.longValue())".into(),
        (_, "char") => "(char) value.intValue()".into(),
        _ => format!("value.{to}Value()"),
    })
}

fn is_primitive(kind: &str) -> bool {
    PRIMITIVES.iter().any(|(primitive, _)| *primitive == kind)
}

fn unboxed(kind: &str) -> &str {
    PRIMITIVES.iter().find(|(_, class)| *class == kind).map_or(kind, |(primitive, _)| primitive)
}

fn boxed(kind: &str) -> &str {
    PRIMITIVES.iter().find(|(primitive, _)| *primitive == kind).map_or(kind, |(_, class)| class)
}
