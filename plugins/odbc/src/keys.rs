//! The `key=value;` pairs that a driver connects by.

use rowmill_sdk_sql::Address;

/// The URL's pairs, with the user, password and database that were set beside it in place of its own.
/// Drivers disagree on which counts if a key comes twice.
pub fn connection_string(address: &Address) -> String {
    let location = &address.location;
    let mut pairs = if location.contains('=') { split(location) } else { vec![format!("DSN={location}")] };
    let given: [(&[&str], _); 3] = [
        (&["UID", "User", "User ID", "Username"], &address.username),
        (&["PWD", "Password"], &address.password),
        (&["Database"], &address.database),
    ];
    for (keys, value) in given {
        let Some(value) = value else { continue };
        pairs.retain(|pair| {
            let own = pair.split('=').next().unwrap_or_default().trim();
            !keys.iter().any(|key| key.eq_ignore_ascii_case(own))
        });
        pairs.push(format!("{}={}", keys[0], in_braces(value)));
    }
    pairs.extend(address.options.iter().map(|(key, value)| format!("{key}={}", in_braces(value))));
    pairs.join(";")
}

/// A value in braces may hold `;`, and doubles its `}`.
fn split(text: &str) -> Vec<String> {
    let mut pairs: Vec<String> = Vec::new();
    let is_open = |pair: &str| {
        let braced = pair.split_once('=').and_then(|(_, value)| value.trim_start().strip_prefix('{'));
        braced.is_some_and(|value| !value.replace("}}", "").contains('}'))
    };
    for piece in text.split(';') {
        match pairs.last_mut() {
            Some(pair) if is_open(pair) => pair.extend([";", piece]),
            _ if piece.trim().is_empty() => {}
            _ => pairs.push(piece.into()),
        }
    }
    pairs
}

pub fn in_braces(value: &str) -> String {
    // Some drivers don't know braces, so a value gets them only if it must.
    let is_plain = !value.contains([';', '{', '}']) && value.trim() == value;
    if is_plain { value.into() } else { format!("{{{}}}", value.replace('}', "}}")) }
}
