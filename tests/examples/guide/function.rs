use rowmill_sdk::prelude::*;

/// The text before the first `mark`, or all of it if there is none.
///
/// before("DHL|250", "|") => "DHL"
/// before("DHL", "|")     => "DHL"
/// before(null, "|")      => null
/// before("DHL", "")      => fails
#[function]
pub fn before<'a>(text: &'a str, mark: &str) -> Result<&'a str> {
    if mark.is_empty() {
        bail!("the mark is empty");
    }
    Ok(text.split_once(mark).map_or(text, |(head, _)| head))
}
