//! tFileOutputPositional.

use rowmill_sdk::prelude::*;
use rowmill_sdk_files::{Ruler, Units};
use rowmill_sdk_lines::SpellColumn;
use rowmill_sdk_text::{Formatter, quoted};

use super::{encode::Lines, text_file, writing::RowsFile};

/// The widest field, which keeps a slip in a `length` from filling memory.
const WIDEST: u32 = 1 << 20;

/// Writes rows to a file of fixed-width fields, and passes them on.
///
/// Each field is as wide as its column's `length`. Numbers stand on the right and all else on the left,
/// and a null number is all spaces. A value that is too wide, or that holds a line break, makes a bad row. The
/// file is committed as tFileOutputDelimited's is.
///
/// ```toml
/// [components.entries]
/// type = "tFixedFlowInput"
/// schema = { account = "string", day = "date", cents = "int" }
/// rows = [["Zoë", "2024-01-31", 1250], ["Bartholomew", "2024-02-01", -99]]
///
/// [components.write]
/// type = "tFileOutputPositional"
/// input = "entries"
/// file = "-"
/// schema.account = { type = "string", length = 8 }
/// schema.day = { type = "date", pattern = "yyyyMMdd", length = 8 }
/// schema.cents = { type = "int", length = 6 }
/// fields.account.cut = true
/// fields.cents.padding = "0"
/// ```
///
/// ```text
/// Zoë     20240131001250
/// Bartholo20240201-00099
/// ```
#[settings]
pub struct FileOutputPositional {
    #[serde(flatten)]
    rows: RowsFile,
    /// Whether the file starts with the columns' names, each cut to its width.
    #[default]
    header: bool,
    /// What a column's `length` counts.
    #[default]
    units: Units,
    /// The ASCII character that fills a field.
    #[default(" ")]
    padding: String,
    /// How some columns are laid out, by name.
    #[default]
    fields: IndexMap<String, Look>,
}

#[settings]
#[derive(Default)]
struct Look {
    /// Where the value stands.
    align: Option<Align>,
    /// The ASCII character that fills this field. Zeros go after a number's sign.
    padding: Option<String>,
    /// Whether a string that is too wide loses its end, instead of making a bad row.
    #[default]
    cut: bool,
    /// Whether a value that is too wide is written whole, and shifts the rest of its line, as in Talend.
    #[default]
    stretch: bool,
}

#[settings]
enum Align {
    Left,
    Right,
    Center,
}

#[derive(Clone)]
struct Slot {
    name: String,
    width: usize,
    align: Align,
    padding: u8,
    cut: bool,
    stretch: bool,
    is_number: bool,
}

struct Positional {
    slots: Vec<Slot>,
    formatters: Vec<Formatter>,
    ruler: Ruler,
    /// The units that an ASCII character takes.
    unit: usize,
    row_separator: String,
}

impl Component for FileOutputPositional {
    fn describe() -> Descriptor {
        text_file::descriptor()
    }

    fn plan(self, plan: &Plan) -> Result<Work> {
        let writer = self.rows.plan(plan)?;
        let fields = writer.encoder.fields();
        Error::all(
            self.fields.keys().filter_map(|name| Some(fields.find(name).err()?.at(["fields", name]))),
        )?;
        let ruler = Ruler::new(self.units, writer.text.encoding);
        let unit = ruler.measure(b" ", 1).1;
        let slot = |field: &Field| {
            Slot::new(field, self.fields.get(&field.name).unwrap_or(&Look::default()), &self.padding, unit)
        };
        let slots: Vec<_> = fields.iter().map(|field| plan.report(slot(field))).collect();
        let Some(slots) = slots.into_iter().collect() else { return Ok(Work::unplanned()) };
        let (formatters, row_separator) = (writer.encoder.formatters.clone(), writer.text.row_separator());
        let lines = Positional { slots, formatters, ruler, unit, row_separator };
        let header = self.header.then(|| lines.header(fields)).transpose()?;
        let slots: Vec<_> = lines.slots.iter().map(|slot| (slot.width, slot.align, slot.padding)).collect();
        writer.of_lines(plan, lines, header, &format!("{slots:?} {unit}"), "txt")
    }
}

impl Slot {
    fn new(field: &Field, look: &Look, padding: &str, unit: usize) -> Result<Self> {
        let (name, is_number) = (field.name.clone(), field.kind.is_number());
        let Some(width @ ..=WIDEST) = field.length.filter(|&length| (length as usize).is_multiple_of(unit))
        else {
            return Err(error!("the column `{name}` needs a `length` of whole characters, up to {WIDEST}")
                .help(format!("in `schema`, write {name} = {{ type = \"{}\", length = 10 }}", field.kind))
                .at(["schema", &name]));
        };
        let &[padding] = look.padding.as_deref().unwrap_or(padding).as_bytes() else {
            let setting: &[&str] =
                if look.padding.is_some() { &["fields", &name, "padding"] } else { &["padding"] };
            return Err(error!("`padding` must be one ASCII character").at(setting));
        };
        let align = look.align.unwrap_or(if is_number { Align::Right } else { Align::Left });
        if (look.cut && field.kind != Type::String)
            || (is_number && padding.is_ascii_digit() && align != Align::Right)
        {
            return Err(error!("cutting `{name}`, or putting digits after it, would change its value")
                .at(["fields", &name]));
        }
        Ok(Self {
            name,
            width: width as usize,
            align,
            padding,
            cut: look.cut,
            stretch: look.stretch,
            is_number,
        })
    }
}

impl Positional {
    fn header(&self, fields: &Schema) -> Result<String> {
        let mut text = Vec::new();
        for (slot, field) in self.slots.iter().zip(fields.iter()) {
            let slot = Slot { padding: b' ', cut: true, ..slot.clone() };
            self.put(&slot, field.source_name().as_bytes(), &mut text);
        }
        Ok(String::from_utf8(text)?)
    }

    /// Appends a field, and gives whether it fits.
    #[inline]
    fn put(&self, slot: &Slot, mut value: &[u8], text: &mut Vec<u8>) -> bool {
        let (mut length, mut width) = self.ruler.measure(value, slot.width);
        if length < value.len() || width > slot.width {
            if !slot.cut {
                if slot.stretch {
                    text.extend_from_slice(value);
                }
                return slot.stretch;
            }
            // A character that straddles the end goes too.
            for narrower in (0..slot.width).rev() {
                if width <= slot.width {
                    break;
                }
                (length, width) = self.ruler.measure(value, narrower);
            }
            value = &value[..length];
        }
        let gap = if self.unit == 1 { slot.width - width } else { (slot.width - width) / self.unit };
        let before = match slot.align {
            Align::Left => 0,
            Align::Right => gap,
            Align::Center => gap / 2,
        };
        let start = text.len();
        text.resize(
            start + length + gap,
            if value.is_empty() && slot.is_number { b' ' } else { slot.padding },
        );
        text[start + before..][..length].copy_from_slice(value);
        if slot.is_number && slot.padding == b'0' && value.starts_with(b"-") {
            text.swap(start, start + before);
        }
        true
    }

    fn breaks_row(&self, text: &[u8]) -> bool {
        let separator = self.row_separator.as_bytes();
        !separator.is_empty()
            && (memchr::memchr2(b'\n', b'\r', text).is_some()
                || memchr::memmem::find(text, separator).is_some())
    }
}

impl Lines for Positional {
    fn lay_out(&self, rows: &Batch, text: &mut Vec<u8>, bad: &mut Vec<BadRow>) -> Result<()> {
        let columns = Formatter::spell_each(&self.formatters, rows)?;
        let mut refuse = |row: usize, slot: &Slot, value: &[u8], cause: String| {
            let error = error!("{} {cause}", quoted(&String::from_utf8_lossy(value)));
            bad.push(BadRow::new(row, error.in_column(&slot.name)));
        };
        for (slot, values) in
            self.slots.iter().zip(&columns).filter(|(_, values)| self.breaks_row(values.all()))
        {
            for row in (0..rows.len()).filter(|&row| self.breaks_row(values.row(row))) {
                refuse(row, slot, values.row(row), "would end its row".into());
            }
        }
        for row in 0..rows.len() {
            for (slot, values) in self.slots.iter().zip(&columns) {
                if !self.put(slot, values.row(row), text) {
                    refuse(
                        row,
                        slot,
                        values.row(row),
                        format!("is wider than its `length` of {}", slot.width),
                    );
                }
            }
            text.extend_from_slice(self.row_separator.as_bytes());
        }
        Ok(())
    }
}
