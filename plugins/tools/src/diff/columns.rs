//! Which columns of the two sides are compared, and when two values are equal.

use std::{borrow::Cow, hash::BuildHasher, ops::Range};

use foldhash::fast::FixedState;
use rowmill_sdk::{Decimal, JobInfo, prelude::*};
use rowmill_sdk_text::{Convert, Parser, ReadOptions};

use super::{
    Options,
    cells::{Cells, Row, Spelled},
    side::Side,
};
use crate::{
    infer::numbers::has_leading_zero,
    json::Json,
    table::{self, INLINE},
};

#[derive(Clone)]
pub struct Columns {
    pub pairs: Vec<Pair>,
    /// Positions among `pairs`.
    pub key: Vec<usize>,
    /// The columns that only the old side has, and those that only the new one has.
    pub unpaired: [Vec<String>; 2],
    /// Whether the key is the whole row, which may well repeat.
    pub key_is_row: bool,
    tolerance: Option<Decimal>,
    /// Whether both sides can tell null from an empty string.
    tells_null: bool,
    /// Whether the cells are JSON, so that null stands for a missing member.
    is_json: bool,
}

/// A column that both sides have.
#[derive(Clone)]
pub struct Pair {
    pub name: String,
    /// Its position on each side.
    pub at: [usize; 2],
    /// Whether it is a JSON object whose members are compared by themselves.
    is_shell: bool,
    /// Where either side has a type, these read the other's text as that, and the first that can counts.
    parsers: Vec<Parser>,
    /// Whether a side has times or days. Moments on the other side are then taken on the machine's clocks.
    has_times: bool,
}

impl Columns {
    pub fn new(sides: [&Side; 2], options: &Options, insists: bool) -> Result<Self> {
        let [old, new] = sides.map(|side| &side.schema);
        let is_named = |name: &str, names: &[String]| names.iter().any(|own| is_alike(own, name));
        for name in options.ignore.iter().filter(|_| insists) {
            find(new, name).map_or_else(|| find(old, name).map_or_else(|| old.find(name), Ok), Ok)?;
        }

        let (mut pairs, mut unpaired) = (Vec::<Pair>::new(), [Vec::new(), Vec::new()]);
        let is_compared = |(_, field): &(usize, &Field)| !is_named(&field.name, &options.ignore);
        for (position, field) in old.iter().enumerate().filter(is_compared) {
            // One with the very same name is that one's, though others are alike.
            let is_free =
                |other: &usize| new[*other].name == field.name || old.position(&new[*other].name).is_none();
            let is_unpaired = |other: &usize| pairs.iter().all(|pair| pair.at[1] != *other);
            match find(new, &field.name).filter(is_free).filter(is_unpaired) {
                Some(other) => pairs.push(Pair::new([position, other], [field, &new[other]])?),
                None => unpaired[0].push(field.name.clone()),
            }
        }
        let others = new
            .iter()
            .enumerate()
            .filter(is_compared)
            .filter(|(at, _)| pairs.iter().all(|pair| pair.at[1] != *at));
        unpaired[1] = others.map(|(_, field)| field.name.clone()).collect();

        for pair in &mut pairs {
            let is_shell = |which: usize| {
                let name = &sides[which].schema[pair.at[which]].name;
                sides[which].json_shells.as_ref().is_some_and(|shells| shells.contains(name))
            };
            pair.is_shell = is_shell(0) && is_shell(1);
        }

        let shared: Schema = pairs.iter().map(|pair| Field::new(&pair.name, Type::String)).collect();
        let key = options.key.iter().map(|name| find(&shared, name).map_or_else(|| shared.find(name), Ok));
        let key = match key.collect::<Result<Vec<_>>>() {
            _ if options.any_order => (0..pairs.len()).collect(),
            Err(error) if insists => return Err(error.context("`--key` takes columns that both sides have")),
            key => key.unwrap_or_default(),
        };
        let (tolerance, tells_null) = (options.tolerance.clone(), sides.iter().all(|side| !side.is_text));
        let is_json = sides[0].json_shells.is_some();
        Ok(Self { pairs, key, unpaired, key_is_row: options.any_order, tolerance, tells_null, is_json })
    }

    pub fn has_key(&self) -> bool {
        !self.key.is_empty()
    }

    pub fn has_tolerance(&self) -> bool {
        self.tolerance.is_some()
    }

    pub fn are_in_same_order(&self) -> bool {
        self.pairs.is_sorted_by_key(|pair| pair.at[1])
    }

    /// Rows of the side `which`, with each cell as a text that is the same for equal values, unless it is null.
    pub fn spell(&self, which: usize, batch: Batch) -> Cells {
        let spell = |pair: &Pair| {
            let column = batch.column(pair.at[which]);
            let texts = (column.kind() == Type::String).then(|| column.texts());
            let is_as_read = !self.is_json && pair.parsers.is_empty();
            let respelled = match texts {
                Some(texts) if is_as_read && (self.tells_null || column.validity().is_none()) => {
                    return Spelled::new(texts.clone(), Some(pair.at[which]));
                }
                Some(texts) => texts.iter().map(|text| self.spell_cell(pair, text, || Value::Null)).collect(),
                None => {
                    (0..batch.len()).map(|row| self.spell_cell(pair, None, || column.value(row))).collect()
                }
            };
            Spelled::new(respelled, None)
        };
        Cells { spelled: self.pairs.iter().map(spell).collect(), batch }
    }

    /// A cell that is a `text`, or else has another `value`.
    fn spell_cell<'a>(
        &self,
        pair: &Pair,
        text: Option<&'a str>,
        value: impl Fn() -> Value,
    ) -> Option<Cow<'a, str>> {
        let value = match text {
            Some(text) if self.is_json => return Some(pair.spelled_json(text)),
            Some(text) if pair.parsers.is_empty() => return Some(text.into()),
            Some(text) => {
                let parsed = pair.parsers.iter().find_map(|parser| parser.parse(text).ok());
                let loses_zeros =
                    |value: &Value| matches!(value, Value::Decimal(_)) && has_leading_zero(text.trim());
                parsed.filter(|value| !loses_zeros(value)).unwrap_or_else(|| text.into())
            }
            None => value(),
        };
        match value {
            Value::Null if self.tells_null => None,
            Value::Date(date) => Some(Value::from(date.midnight()).to_string().into()),
            moment @ Value::Instant(_) if pair.has_times => {
                let time = moment.clone().convert(&Field::new("", Type::DateTime), &JobInfo::default());
                Some(time.unwrap_or(moment).to_string().into())
            }
            value if value.kind().is_some_and(Type::is_number) => {
                let text = value.to_string();
                Some(number(&text).map_or(text, |number| number.strip_trailing_zeros().to_string()).into())
            }
            value => Some(table::text(&value).into()),
        }
    }

    /// A cell as a table shows it.
    pub fn shown(&self, value: &Value) -> String {
        if self.is_json && value.is_null() { "<missing>".into() } else { table::cell(value) }
    }

    /// Whether two rows are equal in the pair of columns with this number. Which side is which doesn't matter.
    #[inline(always)]
    pub fn are_equal(
        &self,
        pair: usize,
        one: &Spelled,
        row: usize,
        other: &Spelled,
        other_row: usize,
    ) -> bool {
        one.is_same(row, other, other_row)
            || self.are_near(pair, one.text(row), other.text(other_row)).unwrap_or(false)
    }

    fn are_near(&self, pair: usize, one: Option<&str>, other: Option<&str>) -> Option<bool> {
        let tolerance = self.tolerance_of(pair)?;
        let gap = number(one?)?.subtract(&number(other?)?).ok()?.abs();
        Some(gap.subtract(tolerance).ok()?.signum() <= 0)
    }

    /// A key is matched letter for letter.
    #[inline(always)]
    fn tolerance_of(&self, pair: usize) -> Option<&Decimal> {
        self.tolerance.as_ref().filter(|_| !self.key.contains(&pair))
    }

    pub fn are_equal_rows(&self, old: &Row, new: &Row) -> bool {
        let mut columns = old.cells.spelled.iter().zip(&new.cells.spelled).enumerate();
        columns.all(|(pair, (one, other))| self.are_equal(pair, one, old.at, other, new.at))
    }

    /// Sets `key` to a row's key, as one text that no other key has.
    pub fn spell_key(&self, cells: &Cells, row: usize, key: &mut String) {
        key.clear();
        for &pair in &self.key {
            let Some(text) = cells.spelled[pair].text(row) else {
                key.push('-');
                continue;
            };
            // With its length first, a short number sorts ahead of a long one.
            let mut digits = itoa::Buffer::new();
            let length = digits.format(text.len());
            key.push(char::from(b'0' + length.len() as u8));
            key.push_str(length);
            key.push_str(text);
        }
    }

    /// For each of some rows, a number that is the same for equal rows, and seldom for others.
    pub fn fingerprints(&self, cells: &Cells, rows: Range<usize>) -> Vec<u64> {
        let hasher = FixedState::default();
        let mut prints = vec![0u64; rows.len()];
        for (pair, spelled) in cells.spelled.iter().enumerate() {
            let has_tolerance = self.tolerance_of(pair).is_some();
            for ((print, &view), row) in prints.iter_mut().zip(&spelled.views[rows.clone()]).zip(rows.clone())
            {
                *print = match view as u32 {
                    _ if has_tolerance && spelled.text(row).and_then(number).is_some() => {
                        hasher.hash_one(*print)
                    }
                    ..=INLINE => hasher.hash_one((*print, view)),
                    _ => hasher.hash_one((*print, spelled.text(row))),
                };
            }
        }
        prints
    }
}

impl Pair {
    fn new(at: [usize; 2], fields: [&Field; 2]) -> Result<Self> {
        let typed =
            fields.into_iter().find(|field| !matches!(field.kind, Type::String | Type::Char | Type::Bytes));
        let has_times = fields.iter().any(|field| matches!(field.kind, Type::Date | Type::DateTime));
        let parsers = typed.into_iter().flat_map(|typed| {
            let kind = match typed.kind {
                kind if kind.is_number() => Type::BigDecimal,
                kind if kind.is_temporal() && has_times => Type::DateTime,
                kind => kind,
            };
            [typed.pattern.clone(), None].map(|pattern| {
                let mut field = Field::new("", kind);
                field.pattern = pattern;
                Parser::new(&field, &ReadOptions::default(), &JobInfo::default())
            })
        });
        Ok(Self {
            name: fields[0].name.clone(),
            at,
            is_shell: false,
            has_times,
            parsers: parsers.collect::<Result<_>>()?,
        })
    }

    fn spelled_json<'a>(&self, written: &'a str) -> Cow<'a, str> {
        if !written.starts_with(['{', '[']) && !written.contains('\\') {
            return written.into();
        }
        match Json::parse(written) {
            Ok(Json::Object(_)) if self.is_shell => "{}".into(),
            value => value.map_or(written.into(), |value| value.to_string().into()),
        }
    }
}

/// `01234` is a code, and `1,234` may be a thousand times what it seems, so neither is a number here.
fn number(text: &str) -> Option<Decimal> {
    let text = text.trim();
    let may_be_grouped = text
        .trim_start_matches(['+', '-'])
        .split_once(',')
        .is_some_and(|(whole, rest)| matches!(whole.len(), 1..=3) && whole != "0" && rest.len() == 3);
    if may_be_grouped || has_leading_zero(text) {
        return None;
    }
    text.parse().ok().or_else(|| text.replacen(',', ".", 1).parse().ok())
}

fn is_alike(one: &str, other: &str) -> bool {
    Field::plain_name(one) == Field::plain_name(other)
}

fn find(schema: &Schema, name: &str) -> Option<usize> {
    schema.position(name).or_else(|| schema.iter().position(|field| is_alike(&field.name, name)))
}
