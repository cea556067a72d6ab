//! Rust counts a text in bytes, and browsers and editors count it in UTF-16 units.

pub fn to_utf16(text: &str, offset: usize) -> usize {
    text[..text.floor_char_boundary(offset)].encode_utf16().count()
}

/// A position past the end is the end.
pub fn from_utf16(text: &str, units: usize) -> usize {
    let mut passed = 0;
    let is_reached = |(_, letter): &(usize, char)| {
        passed += letter.len_utf16();
        passed > units
    };
    text.char_indices().find(is_reached).map_or(text.len(), |(offset, _)| offset)
}
