//! Objects as text, which is how a column holds them.
//!
//! Text can be sorted, spilled to disk and sent to a cluster by packs that know nothing of Java, and
//! it keeps no object alive after its row has gone. A string stands for itself. Any other value is
//! [`MARK`] and one item. An item is a letter for its class, and then either `LENGTH:TEXT` or its
//! own items and a `;`.

use std::fmt::Write;

use rowmill_sdk::{Date, Error, ErrorKind, Result, error};

use super::{
    Array, BigInteger, Collection, Instance, Timestamp,
    hashed::Order,
    inside,
    map::{self, Map},
};
use crate::{
    jars::{self, JvmObject},
    limits::check_text,
    run::JavaDate,
    table::{Fresh, Mut, plain_functions},
    types::Ty,
    value::{Char, Class, Val, Variant},
};

/// A code point that Unicode keeps out of all real text.
const MARK: char = '\u{fdd0}';

/// The letters of a set and of a map in each order.
const ORDERS: [(Order, char, char); 6] = [
    (Order::Hashed, 'H', 'M'),
    (Order::Inserted, 'K', 'N'),
    (Order::NATURAL, 'T', 'O'),
    (Order::sorted(true, false), 'P', 'Q'),
    (Order::sorted(false, true), 'R', 'S'),
    (Order::sorted(true, true), 'U', 'V'),
];

/// The types of array that keep their type. Any other comes back as an `Object[]`.
const ELEMENTS: [Ty; 7] = [Ty::Object, Ty::String, Ty::Int, Ty::Long, Ty::Double, Ty::Char, Ty::BigDecimal];

/// The row is not at fault, so this stops the job even if bad rows are dropped.
fn refusal(message: String) -> Error {
    Error::new(message)
        .of_kind(ErrorKind::Certain)
        .help("keep it in `globalMap`, and put its key in the column")
}

fn write_item(value: &Val, out: &mut String) -> Result<()> {
    let (letter, text) = match value.variant() {
        Variant::Null => ('n', String::new()),
        Variant::Boolean(truth) => ('z', truth.to_string()),
        Variant::Byte(number) => ('b', number.to_string()),
        Variant::Short(number) => ('h', number.to_string()),
        Variant::Char(letter) => ('c', letter.0.to_string()),
        Variant::Int(number) => ('i', number.to_string()),
        Variant::Long(number) => ('l', number.to_string()),
        Variant::Float(number) => ('f', format!("{number:?}")),
        Variant::Double(number) => ('d', format!("{number:?}")),
        Variant::Decimal(number) => ('e', number.to_exact_text()),
        Variant::String(text) => ('s', text.to_string()),
        Variant::Day(day) => ('y', day.0.to_string()),
        Variant::Date(date) => ('t', date.0.to_string()),
        Variant::Bytes(bytes) => ('x', bytes.read().iter().copied().map(char::from).collect()),
        _ if let Some(BigInteger(number)) = value.object() => ('g', number.to_string()),
        _ if let Some(stamp) = value.object::<Timestamp>() => {
            (if stamp.is_day { 'q' } else { 'p' }, stamp.time.0.to_string())
        }
        _ if let Some(object) = value.object::<JvmObject>() => {
            ('j', jars::put_in_column(object, value)?.to_string())
        }
        Variant::Object => return write_container(value, out),
    };
    write!(out, "{letter}{}:{text}", text.len())?;
    check_text(out.len())
}

fn write_container(value: &Val, out: &mut String) -> Result<()> {
    let letters = |order: Order| ORDERS.into_iter().find(|(known, ..)| *known == order).unwrap_or(ORDERS[0]);
    let (letter, items) = if let Some(collection) = value.object::<Collection>() {
        (collection.set_order().map_or('L', |order| letters(order).1), collection.to_vec())
    } else if let Some(map) = value.object::<Map>() {
        (letters(map.order()).2, map.pairs().flat_map(<[Val; 2]>::from).collect())
    } else if let Some(array) = value.object::<Array>() {
        let element = ELEMENTS.iter().position(|ty| *ty == array.own_type().argument(0)).unwrap_or(0);
        ('A', [&[Val::int(element as i32)], &array.to_vec()[..]].concat())
    } else if let Some(instance) = value.object::<Instance>() {
        ('I', instance.take_apart(value))
    } else {
        return Err(refusal(format!("a column can't hold an object of the class {}", value.ty())));
    };
    out.push(letter);
    for item in &items {
        let too_deep = || Err(refusal("a column can't hold objects that are nested 16 deep".into()));
        inside(|| write_item(item, out)).unwrap_or_else(too_deep)?;
    }
    out.push(';');
    Ok(())
}

/// Takes one item off the start of `rest`.
fn read_item(rest: &mut &str) -> Option<Val> {
    let mut letters = rest.chars();
    let letter = letters.next()?;
    *rest = letters.as_str();
    if letter.is_ascii_uppercase() {
        return read_container(letter, rest);
    }
    let (length, after) = rest.split_once(':')?;
    let text;
    (text, *rest) = after.split_at_checked(length.parse().ok()?)?;
    let date = || text.parse().ok().map(JavaDate).filter(|date| date.is_valid());
    Some(match letter {
        'n' => Val::NULL,
        'z' => Val::boolean(text.parse().ok()?),
        'b' => Val::byte(text.parse().ok()?),
        'h' => Val::short(text.parse().ok()?),
        'c' => Val::char(Char(text.parse().ok()?)),
        'i' => Val::int(text.parse().ok()?),
        'l' => Val::long(text.parse().ok()?),
        'f' => Val::float(text.parse().ok()?),
        'd' => Val::double(text.parse().ok()?),
        'e' => Val::decimal(text.parse().ok()?),
        's' => text.into(),
        'y' => Val::day(text.parse().ok().map(Date).filter(|day| (Date::MIN..=Date::MAX).contains(day))?),
        't' => Val::date(date()?),
        'x' => Val::new_bytes(text.chars().map(|letter| letter as u8).collect()),
        'g' => Val::new_object(super::big_integer::parse(text).ok()?),
        'j' => jars::from_column(text.parse().ok()?)?,
        'p' | 'q' => Val::new_object(Timestamp { time: date()?, is_day: letter == 'q' }),
        _ => return None,
    })
}

fn read_container(letter: char, rest: &mut &str) -> Option<Val> {
    let mut items = Vec::new();
    while !rest.starts_with(';') {
        items.push(inside(|| read_item(rest))??);
    }
    *rest = &rest[1..];
    let order = ORDERS.into_iter().find(|(_, set, map)| [*set, *map].contains(&letter));
    Some(match (letter, order) {
        ('L', _) => Val::new_object(Collection::list(items)),
        ('A', _) => {
            let element = ELEMENTS.get(usize::try_from(items.first()?.as_long()?).ok()?)?;
            let items = items.split_off(1);
            let fits = |item: &Val| *element == Ty::Object || item.is_null() || item.ty() == *element;
            items.iter().all(fits).then(|| Val::new_object(Array::new(Ty::array_of(*element), items)))?
        }
        ('I', _) => Instance::put_together(&items)?,
        (_, Some((order, set, _))) if letter == set => Val::new_object(Collection::set(order, &items).ok()?),
        (_, order) => {
            let map = Map::new(order?.0);
            items
                .as_chunks()
                .0
                .iter()
                .try_for_each(|[key, value]| map::put(Mut(&map, Val::NULL_REF), key, value).map(drop))
                .ok()?;
            Val::new_object(map)
        }
    })
}

plain_functions!(
    /// A copy of a value, as text for a `string` column. A string stands for itself, and null is null.
    ///
    /// ObjectText.encode("plain") => plain
    /// ObjectText.encode(new Random()) => error can't hold an object of the class Random
    #[java("static ObjectText.encode")]
    fn encode(value: &Val) -> Result<Option<String>> {
        Ok(match value.variant() {
            Variant::Null => None,
            Variant::String(text) if !text.starts_with(MARK) => Some(text.to_string()),
            _ => Some(format!("{MARK}{}", encode_item(value)?)),
        })
    }

    /// The value that `encode` was given. Any other text stands for itself.
    ///
    /// ObjectText.decode(ObjectText.encode(Map.of("a", Arrays.asList(1L, null, "x;", 2.50f)))) => {a=[1, null, x;, 2.5]}
    /// ObjectText.decode(ObjectText.encode(new BigDecimal("1.50"))) instanceof BigDecimal => true
    /// ((String[]) ObjectText.decode(ObjectText.encode("a,b".split(","))))[1] => b
    #[java("static ObjectText.decode")]
    fn decode(text: &Val) -> Result<Fresh> {
        let Some(mut rest) = text.as_str().and_then(|text| text.strip_prefix(MARK)) else {
            return Ok(Fresh(text.clone()));
        };
        let damaged = || {
            error!("this text is no object that this process can read").of_kind(ErrorKind::Certain).help(
                "pass it on unchanged. An object of a routine's or a JAR's class can't be read back from a file or a table",
            )
        };
        read_item(&mut rest).filter(|_| rest.is_empty()).map(Fresh).ok_or_else(damaged)
    }

    /// A value as one item of a list, for `list(…)` in a tAggregateRow to join with no separator.
    #[java("static ObjectText.encodeItem")]
    fn encode_item(value: &Val) -> Result<String> {
        let mut item = String::new();
        write_item(value, &mut item).map(|()| item)
    }

    /// What `encode` gives for the list of some joined items. Null is no items.
    ///
    /// ObjectText.decode(ObjectText.listOf(ObjectText.encodeItem(1) + ObjectText.encodeItem(null))) => [1, null]
    #[java("static ObjectText.listOf")]
    fn list_of(items: Option<&str>) -> String {
        format!("{MARK}L{};", items.unwrap_or_default())
    }
);
