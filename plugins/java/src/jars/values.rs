//! Values on their way to the JVM and back. `Values.java` in the `jvm` pack has the same layout.

use std::sync::Arc;

use foldhash::HashMap;
use rowmill_sdk::{Error, ErrorKind, Instant, Result, error};

use super::{
    Classes, is_jvm,
    object::{Held, JvmObject},
};
use crate::{
    exception,
    files::{self, File, InputStream, Path, Reader},
    limits::{check_items, check_text},
    objects::{Array, Builder, Throwable, Timestamp, big_integer, copies},
    run::{Env, JavaDate},
    types::{Ty, lasting_list},
    value::{Char, Val, Variant},
};

mod tag {
    pub use rowmill_sdk_java::jvm::tag::*;

    pub const SQL_DATE: u8 = 10;
    pub const DATE: u8 = 11;
    pub const TIMESTAMP: u8 = 12;
    pub const CHAR: u8 = 15;
    /// The name of its class, and its text.
    pub const SPELLED: u8 = 16;
    pub const OBJECT: u8 = 17;
    pub const THROWABLE: u8 = 18;
    pub const ARRAY: u8 = 19;
    pub const LIST: u8 = 20;
    pub const SET: u8 = 21;
    pub const MAP: u8 = 22;
    pub const BUILDER: u8 = 23;
    /// The position of an object among those that the row has lent.
    pub const LENT: u8 = 24;
    pub const STREAM: u8 = 25;
    pub const READER: u8 = 26;
}

const MOST_DEPTH: usize = 64;

/// Our classes whose objects cross as their text, in both directions.
const SPELLED: [(&str, &str); 8] = [
    ("java.math.BigInteger", "BigInteger"),
    ("java.io.File", "File"),
    ("java.nio.file.Path", "Path"),
    ("java.time.LocalDate", "LocalDate"),
    ("java.time.LocalTime", "LocalTime"),
    ("java.time.LocalDateTime", "LocalDateTime"),
    ("java.time.ZonedDateTime", "ZonedDateTime"),
    ("java.time.Instant", "Instant"),
];

/// Our classes, each with the JDK's types that its copy has, the nearest first.
const STANDS_FOR: [(&str, &[&str]); 11] = [
    ("String", &["java.lang.CharSequence", "java.nio.charset.Charset"]),
    (
        "StringBuilder",
        &[
            "java.lang.StringBuilder",
            "java.lang.Appendable",
            "java.lang.CharSequence",
            "java.lang.StringBuffer",
        ],
    ),
    ("List", &["java.util.List", "java.util.ArrayList"]),
    ("Set", &["java.util.Set", "java.util.HashSet", "java.util.LinkedHashSet"]),
    ("Collection", &["java.util.Collection", "java.lang.Iterable"]),
    ("Map", &["java.util.Map", "java.util.HashMap", "java.util.LinkedHashMap"]),
    ("Number", &["java.lang.Number"]),
    ("Temporal", &["java.time.temporal.Temporal", "java.time.temporal.TemporalAccessor"]),
    ("InputStream", &["java.io.InputStream"]),
    ("Reader", &["java.io.Reader"]),
    ("Class", &["java.lang.Class", "java.lang.reflect.Type"]),
];

/// Our type for a class or a primitive, if all its values cross as copies.
pub(super) fn own_type(name: &str) -> Option<Ty> {
    let last = name.rsplit('.').next().unwrap_or_default();
    let spelled = SPELLED.iter().find(|(theirs, _)| *theirs == name).map(|(_, ours)| *ours);
    match name {
        "void" => Some(Ty::Void),
        "java.lang.Comparable" | "java.io.Serializable" => Some(Ty::Object),
        "java.sql.Timestamp" | "java.sql.Date" => Some(Ty::TIMESTAMP),
        _ if let Some(class) = spelled.or_else(|| exception::with_full_name(name)) => {
            Some(Ty::Class(class, &[]))
        }
        _ => Ty::primitive(name).or_else(|| Ty::of_class(last).filter(|ty| ty.full_name() == name)),
    }
}

/// The JVM's types that a value of the type `ty` can be passed as, the nearest first.
pub fn stands_for(ty: Ty) -> impl Iterator<Item = &'static str> {
    ty.lineage().flat_map(|class| {
        let listed =
            STANDS_FOR.iter().find(|(ours, _)| *ours == class).map_or(&[][..], |(_, theirs)| *theirs);
        std::iter::once(class).chain(listed.iter().copied())
    })
}

/// Whether a value of this type may be one that the JVM can be given.
pub fn can_pass(ty: Ty) -> bool {
    let mut classes = SPELLED.iter().map(|(_, ours)| *ours).chain(STANDS_FOR.iter().map(|(ours, _)| *ours));
    match ty {
        Ty::Array(item) => can_pass(*item),
        Ty::Class(..) | Ty::Own(..) => {
            is_jvm(ty) || ty.is_date() || ty.is_a("Throwable") || classes.any(|class| ty.is_a(class))
        }
        _ => true,
    }
}

/// The job is at fault, and not the row.
fn refusal(message: String) -> Error {
    Error::new(message).of_kind(ErrorKind::Certain)
}

#[derive(Default)]
pub(super) struct Request {
    pub bytes: Vec<u8>,
    /// The objects of ours that the row at hand lends, and which a call may change.
    pub loans: Vec<Val>,
    /// The position of each loan by its address. One that is still being written has none.
    positions: HashMap<usize, Option<usize>>,
}

impl Request {
    pub fn byte(&mut self, value: u8) -> &mut Self {
        self.bytes.push(value);
        self
    }

    pub fn int(&mut self, value: i32) -> &mut Self {
        self.bytes.extend(value.to_le_bytes());
        self
    }

    /// The limits on texts and collections keep each count in range.
    pub fn count(&mut self, count: usize) -> &mut Self {
        self.int(count as i32)
    }

    fn long(&mut self, value: i64) -> &mut Self {
        self.bytes.extend(value.to_le_bytes());
        self
    }

    fn data(&mut self, value: impl AsRef<[u8]>) -> &mut Self {
        self.count(value.as_ref().len()).bytes.extend_from_slice(value.as_ref());
        self
    }

    /// Adds what `write` writes as one row, and gives its loans.
    pub fn row(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Val>> {
        let start = self.count(0).bytes.len();
        write(self)?;
        let length = (self.bytes.len() - start) as i32;
        self.bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
        self.positions.clear();
        Ok(std::mem::take(&mut self.loans))
    }

    pub fn object(&mut self, object: &JvmObject) -> &mut Self {
        self.byte(tag::OBJECT).int(object.held.0)
    }

    pub fn value(&mut self, value: &Val, env: &Env, depth: usize) -> Result<&mut Self> {
        let micros = |time: JavaDate| env.zone().get().map(|zone| time.moment(zone).0);
        let text = || {
            let mut text = String::new();
            value.write(&mut text, env.zone()).map(|()| text)
        };
        let place = |name: &str| files::located(name, env).to_string_lossy().into_owned();
        Ok(match value.variant() {
            Variant::Null => self.byte(tag::NULL),
            Variant::String(text) => self.byte(tag::TEXT).data(text),
            Variant::Boolean(truth) => self.byte(tag::BOOLEAN).byte(truth.into()),
            Variant::Byte(number) => self.byte(tag::BYTE).long(number.into()),
            Variant::Short(number) => self.byte(tag::SHORT).long(number.into()),
            Variant::Char(letter) => self.byte(tag::CHAR).long(letter.0.into()),
            Variant::Int(number) => self.byte(tag::INT).long(number.into()),
            Variant::Long(number) => self.byte(tag::LONG).long(number),
            Variant::Float(number) => self.byte(tag::FLOAT).long(f64::from(number).to_bits().cast_signed()),
            Variant::Double(number) => self.byte(tag::DOUBLE).long(number.to_bits().cast_signed()),
            Variant::Decimal(number) => {
                self.byte(tag::SPELLED).data("BigDecimal").data(number.to_exact_text())
            }
            Variant::Day(day) => self.byte(tag::DATE).long(micros(day.midnight().into())?),
            Variant::Date(time) => self.byte(tag::DATE).long(micros(time)?),
            _ if let Some(object) = value.object() => self.object(object),
            _ if let Some(Timestamp { time, is_day }) = value.object() => {
                self.byte(if *is_day { tag::SQL_DATE } else { tag::TIMESTAMP }).long(micros(*time)?)
            }
            _ if let Some(thrown) = value.object::<Throwable>() => match &thrown.in_jvm {
                Some(object) => self.object(object),
                None => self.byte(tag::SPELLED).data("Throwable").data(text()?),
            },
            _ if let Some(file) = value.object::<File>() => {
                self.byte(tag::SPELLED).data("File").data(place(&file.0))
            }
            _ if let Some(path) = value.object::<Path>() => {
                self.byte(tag::SPELLED).data("Path").data(place(&path.0))
            }
            _ if let Some(stream) = value.object::<InputStream>() => {
                self.byte(tag::STREAM).data(stream.rest()?)
            }
            _ if let Some(reader) = value.object::<Reader>() => self.byte(tag::READER).data(reader.0.rest()?),
            _ => match value.ty().class() {
                class if class == "Class" || SPELLED.iter().any(|(_, ours)| *ours == class) => {
                    self.byte(tag::SPELLED).data(class).data(text()?)
                }
                _ => self.lend(value, env, depth)?,
            },
        })
    }

    fn lend(&mut self, value: &Val, env: &Env, depth: usize) -> Result<&mut Self> {
        let address = value.identity().unwrap_or_default();
        match self.positions.get(&address).copied() {
            Some(Some(position)) => return Ok(self.byte(tag::LENT).count(position)),
            None if depth < MOST_DEPTH => self.positions.insert(address, None),
            _ => {
                return Err(refusal(format!(
                    "a JAR can't be given collections that are nested {MOST_DEPTH} deep"
                )));
            }
        };
        let position = self.loans.len();
        self.loans.push(value.clone());
        if let Some(bytes) = value.as_bytes() {
            self.byte(tag::BYTES).data(&*bytes.read());
        } else if value.object::<Builder>().is_some() {
            let mut text = String::new();
            value.write(&mut text, env.zone())?;
            self.byte(tag::BUILDER).data(text);
        } else {
            let ty = value.ty();
            let items = copies::items(value);
            let items =
                items.ok_or_else(|| refusal(format!("a JAR can't be given an object of the class {ty}")))?;
            let tag = match ty.class() {
                "List" => tag::LIST,
                "Set" => tag::SET,
                "Map" => tag::MAP,
                _ => tag::ARRAY,
            };
            self.byte(tag).count(items.len());
            items.iter().try_for_each(|item| self.value(item, env, depth + 1).map(drop))?;
        }
        self.positions.insert(address, Some(position));
        Ok(self)
    }
}

pub(super) struct Reply<'a> {
    pub bytes: &'a [u8],
    pub classes: &'a Arc<Classes>,
    pub env: &'a Env,
}

impl<'a> Reply<'a> {
    fn fixed<const LENGTH: usize>(&mut self) -> Result<[u8; LENGTH]> {
        Ok(self.take(LENGTH)?.try_into()?)
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.bytes.split_off(..length).ok_or_else(|| refusal("the JVM's reply is cut short".into()))
    }

    pub fn boolean(&mut self) -> Result<bool> {
        Ok(self.fixed()? != [0])
    }

    pub fn int(&mut self) -> Result<i32> {
        self.fixed().map(i32::from_le_bytes)
    }

    fn long(&mut self) -> Result<i64> {
        self.fixed().map(i64::from_le_bytes)
    }

    fn data(&mut self) -> Result<&'a [u8]> {
        let length = self.int()? as usize;
        self.take(length)
    }

    fn text(&mut self) -> Result<&'a str> {
        Ok(str::from_utf8(self.data()?)?)
    }

    /// The outer error is about the reply. The inner one is about a value that our types can't hold, after which
    /// the reply can still be read.
    pub fn value(&mut self, loans: &[Val]) -> Result<Result<Val>> {
        let [tag] = self.fixed()?;
        Ok(Ok(match tag {
            tag::NULL => Val::NULL,
            tag::BOOLEAN => Val::boolean(self.boolean()?),
            tag::BYTE => Val::byte(self.long()? as i8),
            tag::SHORT => Val::short(self.long()? as i16),
            tag::CHAR => Val::char(Char(self.long()? as u32)),
            tag::INT => Val::int(self.long()? as i32),
            tag::LONG => Val::long(self.long()?),
            tag::FLOAT => Val::float(f64::from_bits(self.long()?.cast_unsigned()) as f32),
            tag::DOUBLE => Val::double(f64::from_bits(self.long()?.cast_unsigned())),
            tag::TEXT => return self.text().map(|text| check_text(text.len()).map(|()| text.into())),
            tag::BYTES => Val::new_bytes(self.data()?.into()),
            tag::DATE | tag::SQL_DATE | tag::TIMESTAMP => {
                let date = |time| match tag {
                    tag::DATE => Val::date(time),
                    _ => Val::new_object(Timestamp { time, is_day: tag == tag::SQL_DATE }),
                };
                return Ok(JavaDate::at(Instant(self.long()?), self.env.zone().get()?).map(date));
            }
            tag::SPELLED => return Ok(parse(self.text()?, self.text()?)),
            tag::LENT => loans.get(self.int()? as usize).cloned().unwrap_or_default(),
            tag::ARRAY => return self.array(loans),
            tag::OBJECT => Val::new_object(self.object()?),
            tag::THROWABLE => {
                let object = self.object()?;
                let (message, cause) = (self.value(loans)?.unwrap_or_default(), self.value(loans)?);
                Val::new_object(Throwable::of_jvm(object, message.as_str(), cause.unwrap_or_default()))
            }
            _ => return Err(refusal("the JVM has sent a value of no known type".into())),
        }))
    }

    fn object(&mut self) -> Result<JvmObject> {
        let held = Held(self.int()?);
        Ok(JvmObject::new(held, self.classes.clone(), self.classes.numbered(self.int()?)?))
    }

    fn array(&mut self, loans: &[Val]) -> Result<Result<Val>> {
        let (item, length) = (self.text()?, self.int()?);
        let items = (0..length).map(|_| self.value(loans)).collect::<Result<Vec<_>>>()?;
        let make = |items: Vec<Val>| match Ty::primitive(item) {
            Some(primitive) => Array::of_primitives(&lasting_list(&[primitive])[0], items.into_iter()),
            None => Array::new(Ty::array_of(own_type(item).unwrap_or(Ty::Object)), items),
        };
        Ok(check_items(items.len()).and_then(|()| items.into_iter().collect()).map(make).map(Val::new_object))
    }
}

fn parse(class: &str, text: &str) -> Result<Val> {
    Ok(match SPELLED.iter().map(|(_, ours)| *ours).find(|ours| *ours == class) {
        Some("BigInteger") => Val::new_object(big_integer::parse(text)?),
        Some("File") => Val::new_object(File::new(text)),
        Some("Path") => Val::new_object(Path::new(text)),
        Some(temporal) => copies::temporal(text, temporal)?,
        None => Val::decimal(text.parse().map_err(|_| error!("{text} has too many digits for a decimal"))?),
    })
}
