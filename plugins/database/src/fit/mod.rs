//! Values in the type of the column that they go to, with nothing cut off.

mod numbers;
mod text;
mod times;

use numbers::{digits, loses_digits, spells, survives_as_number, to_scale};
use rowmill_sdk::{
    DateTime, Decimal, Instant, JobInfo,
    arrow_array::{Array, cast::AsArray, types::*},
    bigdecimal::RoundingMode,
    jiff::tz::TimeZone,
    prelude::*,
};
use rowmill_sdk_sql::{SqlColumn, to_utc};
use rowmill_sdk_text::{Convert, Parser, ReadOptions, SharedText, quoted};

use crate::sql::Dialect;

/// Databases round halves away from zero.
const ROUNDING: RoundingMode = RoundingMode::HalfUp;

/// What becomes of the digits, or the time of day, that a column can't keep.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Excess {
    Refuse,
    Round,
    Truncate,
}

impl Excess {
    pub fn rounding(round: bool) -> Self {
        if round { Self::Round } else { Self::Refuse }
    }
}

/// Fits each column of a batch.
pub struct Fits(Vec<Fit>);

struct Fit {
    parser: Parser,
    /// For a column with a `pattern`, since a database spells its own dates in one way.
    plain: Option<Parser>,
    /// The table's column, if the values are on their way to one.
    target: Option<SqlColumn>,
    /// The zone of times that have to go to the table in UTC, through a driver that doesn't know `instant`.
    from_zone: Option<TimeZone>,
    /// Whether it is a key that the database would make up in place of a null.
    needs_key: bool,
    zero_date: Option<DateTime>,
    /// Whether a whole number stands for a time, as its milliseconds since 1970.
    reads_millis: bool,
    /// Whether text such as `\x00ff` stands for the bytes that it spells.
    reads_hex: bool,
    excess: Excess,
    job: JobInfo,
}

impl Fits {
    /// For the rows of a query.
    pub fn to_schema(schema: &Schema, excess: Excess, job: &JobInfo) -> Result<Self> {
        // A null in a database is no empty field, so it gets no default.
        let fits = schema.iter().cloned().map(|mut field| {
            field.default = None;
            Fit::new(&field, None, excess, job)
        });
        fits.collect::<Result<_>>().map(Self)
    }

    /// For rows of `schema` that go to these columns of a table.
    pub fn to_table(
        schema: &Schema,
        columns: Vec<SqlColumn>,
        excess: Excess,
        job: &JobInfo,
        dialect: Dialect,
    ) -> Result<Self> {
        let fits = schema.iter().zip(columns).map(|(own, column)| {
            // SQL Server takes a time with no offset for UTC, where others use the session's zone.
            let from_zone = (takes_moments_as_times(&column) && dialect == Dialect::SqlServer)
                .then(|| job.zone())
                .transpose()?;
            // MySQL's boolean is a small number, and takes any.
            let is_number =
                dialect == Dialect::MySql && column.kind == Some(Type::Boolean) && own.kind.is_number();
            // SQLite has no type for times, and JDBC keeps them there as milliseconds.
            let is_millis = dialect == Dialect::Sqlite
                && column.kind.is_some_and(|kind| kind.is_temporal())
                && own.kind == Type::Long;
            let kind = column.kind.filter(|_| !is_number && !is_millis);
            let mut field = Field::new(&own.name, kind.unwrap_or(own.kind));
            field.pattern.clone_from(&own.pattern);
            Ok(Fit {
                from_zone,
                reads_hex: dialect == Dialect::Postgres,
                ..Fit::new(&field, Some(column), excess, job)?
            })
        });
        fits.collect::<Result<_>>().map(Self)
    }

    /// Fails for each column that could take no value of its type among `kinds`. Text may spell any value.
    pub fn test_types(&self, kinds: impl IntoIterator<Item = Option<Type>>) -> Result<()> {
        let mut mistakes = Vec::new();
        for (fit, kind) in self.0.iter().zip(kinds) {
            let Some(kind) = kind.filter(|kind| !matches!(kind, Type::String | Type::Char)) else { continue };
            let spelled = if kind.is_temporal() { "2000-01-01" } else { "0" };
            let Ok(simplest) = Value::from(spelled).convert(&Field::new("", kind), &fit.job) else {
                continue;
            };
            let mut bad = Vec::new();
            if fit.column(&Column::from_values(kind, vec![simplest])?, &mut bad).is_err() || !bad.is_empty() {
                let Field { name, kind: wanted, .. } = fit.parser.field();
                let length = fit.target.as_ref().and_then(|target| target.length);
                let limit = length.map_or(String::new(), |length| format!(" of length {length}"));
                mistakes.push(match fit.target {
                    Some(_) => {
                        error!("`{name}` is {kind} in the job, which doesn't fit the table's {wanted}{limit}")
                    }
                    None => {
                        error!("`{name}` is {kind} in the database, which doesn't fit the schema's {wanted}")
                    }
                });
            }
        }
        Error::all(mistakes)
    }

    /// Has the midnight of `day` stand for MySQL's date of zeros, in rows that are read or written.
    pub fn with_zero_date(mut self, day: Option<&Value>, job: &JobInfo) -> Result<Self> {
        let field = Field::new("zero_date", Type::DateTime);
        let time = day.map(|day| day.clone().convert(&field, job)).transpose();
        if let Some(Value::DateTime(time)) = time.map_err(|error| error.at(["zero_date"]))? {
            let temporal = self.0.iter_mut().filter(|fit| fit.parser.field().kind.is_temporal());
            temporal.for_each(|fit| fit.zero_date = Some(time));
        }
        Ok(self)
    }

    /// If off, the database is left to replace the characters that a column's encoding lacks.
    pub fn checking_encoding(mut self, is_on: bool) -> Self {
        for target in self.0.iter_mut().filter_map(|fit| fit.target.as_mut()) {
            target.encoding.take_if(|_| !is_on);
        }
        self
    }

    pub fn with_epoch_millis(mut self, is_on: bool) -> Self {
        self.0.iter_mut().for_each(|fit| fit.reads_millis = is_on && fit.parser.field().kind.is_temporal());
        self
    }

    /// Makes a bad row of a null in the column at `position`.
    pub fn refuse_null_key(&mut self, position: usize) {
        self.0[position].needs_key = true;
    }

    /// The rows in their new types, and those of them that are bad. Further columns are left out.
    pub fn apply(&self, rows: &Batch) -> Result<(Batch, Vec<BadRow>)> {
        if rows.columns().len() < self.0.len() {
            return Err(too_few_columns(rows.columns().len(), self.0.len()));
        }
        let mut bad = Vec::new();
        let columns = self.0.iter().zip(rows.columns()).map(|(fit, column)| fit.with_zeros(column, &mut bad));
        Ok((rows.with_columns(columns.collect::<Result<_>>()?)?, bad))
    }
}

pub fn too_few_columns(found: usize, wanted: usize) -> Error {
    error!("the query gives {found} columns, but the schema has {wanted}")
        .help("columns go by position, so select one for each column of the schema")
}

impl Fit {
    fn new(field: &Field, target: Option<SqlColumn>, excess: Excess, job: &JobInfo) -> Result<Self> {
        let parser = |field: &Field| Parser::new(field, &ReadOptions::default(), job);
        let plain =
            field.pattern.as_ref().map(|_| parser(&Field::new(&field.name, field.kind))).transpose()?;
        Ok(Self {
            // A pattern says how a column is shown, so one that is malformed need not stop a query.
            parser: parser(field).or_else(|error| plain.clone().ok_or(error))?,
            plain,
            target,
            from_zone: None,
            needs_key: false,
            zero_date: None,
            reads_millis: false,
            reads_hex: false,
            excess,
            job: job.clone(),
        })
    }

    /// The fitted column, with `zero_date` for the zeros that are read, and zeros for it where it is written.
    fn with_zeros(&self, column: &Column, bad: &mut Vec<BadRow>) -> Result<Column> {
        const ZEROS: &str = "0000-00-00";
        let Some(stand_in) = self.zero_date.map(Value::from) else { return self.column(column, bad) };
        if self.target.is_none() && column.kind() == Type::String {
            let stand_in = stand_in.to_string();
            let texts = column.texts().iter();
            let texts =
                texts.map(|text| text.map(|text| if text.starts_with(ZEROS) { &*stand_in } else { text }));
            return self.column(&Column::from_texts(texts), bad);
        }
        let fitted = self.column(column, bad)?;
        if self.target.is_none() || !column.values().any(|value| value == stand_in) {
            return Ok(fitted);
        }
        let text = |(given, fitted): (Value, Value)| match fitted {
            _ if given == stand_in => Ok(ZEROS.into()),
            Value::Null => Ok(Value::Null),
            Value::Instant(moment) => Ok(Value::from(moment.clock_in(&self.job.zone()?)?).to_string().into()),
            fitted => Ok(fitted.to_string().into()),
        };
        let texts: Vec<Value> = column.values().zip(fitted.values()).map(text).collect::<Result<_>>()?;
        Column::from_values(Type::String, texts)
    }

    fn column(&self, column: &Column, bad: &mut Vec<BadRow>) -> Result<Column> {
        let field = self.parser.field();
        let known = bad.len();
        let lacks_values = !field.nullable && column.validity().is_some();
        let fitted = match (column.kind(), field.kind) {
            _ if lacks_values || self.limits_digits() => self.each_value(column, bad)?,
            (from, to) if from == to => column.clone(),
            (Type::Int, Type::Long) => Column::new(
                Type::Long,
                column.array().as_primitive::<Int32Type>().unary::<_, Int64Type>(i64::from),
            )?,
            (Type::Instant, Type::DateTime) => {
                let zone = self.job.zone()?;
                let on_clocks =
                    column.map_times(Type::DateTime, |micros| Ok(Instant(micros).clock_in(&zone)?.0));
                on_clocks.or_else(|_| self.each_value(column, bad))?
            }
            (Type::DateTime, Type::Instant) => {
                let zone = self.job.zone()?;
                let moments =
                    column.map_times(Type::Instant, |micros| Ok(DateTime(micros).instant_in(&zone)?.0));
                moments.or_else(|_| self.each_value(column, bad))?
            }
            (Type::String, to) if to != Type::Bytes && !(self.target.is_some() && is_float(to)) => {
                self.parsed(column, bad)?
            }
            _ => self.each_value(column, bad)?,
        };
        let state = match field.kind {
            kind if kind.is_number() => "22003",
            kind if kind.is_temporal() => "22007",
            _ => "22018",
        };
        bad[known..].iter_mut().for_each(|bad| bad.error.code = Some(state.into()));
        let fitted = self.with_nulls_for_empty(fitted);
        bad.extend(self.too_long(&fitted));
        bad.extend(self.outside_encoding(&fitted));
        if self.needs_key && fitted.validity().is_some() {
            let error =
                error!("it is null, but it is the table's key").in_column(&field.name).with_code("23502");
            let error = error.help(
                "give each row a key, or list the column in `skip_on_insert` to have all rows numbered",
            );
            let nulls = (0..fitted.len()).filter(|&row| fitted.array().is_null(row));
            bad.extend(nulls.map(|row| BadRow::new(row, error.clone())));
        }
        if matches!(fitted.kind(), Type::DateTime | Type::Instant) {
            self.as_kept(fitted, bad)
        } else {
            Ok(fitted)
        }
    }

    fn parsed(&self, column: &Column, bad: &mut Vec<BadRow>) -> Result<Column> {
        let (text, cells) = SharedText::gather(column.texts())?;
        let mut unread = Vec::new();
        let parsed = self.parser.parse_column(&text, cells, &mut unread)?;
        let has_second_way = self.plain.is_some() || self.reads_times() || self.excess != Excess::Refuse;
        if has_second_way && !unread.is_empty() {
            return self.each_value(column, bad);
        }
        bad.append(&mut unread);
        let keeps_offset =
            self.from_zone.is_none() && self.target.as_ref().is_some_and(takes_moments_as_times);
        if self.plain.is_some() || !keeps_offset {
            return Ok(parsed);
        }
        Ok(Column::from_texts(
            (0..column.len()).map(|row| parsed.array().is_valid(row).then(|| column.texts().value(row))),
        ))
    }

    /// Whether the table's column holds fewer digits than its type says.
    fn limits_digits(&self) -> bool {
        self.target.as_ref().is_some_and(|target| match (target.kind, target.significant) {
            (Some(Type::Decimal { precision, .. }), Some(significant)) => precision > significant,
            (Some(Type::DateTime | Type::Instant), _) => false,
            (_, significant) => significant.is_some() || target.scale.is_some(),
        })
    }

    /// Whether the table's column turns any text that looks like a number into one, as SQLite's may.
    fn reads_numbers(&self) -> bool {
        self.target.as_ref().is_some_and(|target| target.kind.is_none() && target.significant.is_some())
    }

    fn each_value(&self, column: &Column, bad: &mut Vec<BadRow>) -> Result<Column> {
        let field = self.parser.field();
        let mut fitted = ColumnBuilder::new(field.kind);
        for (row, value) in column.values().enumerate() {
            if let Err(error) = self.value(value).and_then(|value| fitted.push(&value)) {
                bad.push(BadRow::new(row, error.in_column(&field.name)));
                fitted.push_null();
            }
        }
        Ok(fitted.finish())
    }

    fn value(&self, value: Value) -> Result<Value> {
        let field = self.parser.field();
        let value = match (value, field.kind) {
            (value, Type::Bytes) if value.kind().is_some_and(|kind| kind != Type::Bytes) => {
                self.bytes_of(value.to_string())?
            }
            (Value::Bytes(bytes), to) if to != Type::Bytes => {
                String::from_utf8(bytes).map_err(|_| error!("its bytes are not UTF-8 text"))?.into()
            }
            (Value::Long(millis), _) if self.reads_millis => {
                let time = DateTime::from_micros(millis.saturating_mul(1000));
                Instant(time.ok_or_else(|| error!("{millis} milliseconds are past the years 1 to 9999"))?.0)
                    .into()
            }
            (Value::Long(number), to)
                if to.is_temporal() && self.target.is_none() && field.pattern.is_none() =>
            {
                return Err(error!("{number} is a number, and not a time").help(
                    "if it counts seconds since 1970, convert it in the query, as with SQLite's `datetime(x, 'unixepoch')`; for milliseconds, set `epoch_millis = true`",
                ));
            }
            // Many databases have no booleans but the numbers 0 and 1.
            (Value::Boolean(truth), to) if to.is_number() => i32::from(truth).into(),
            (value, Type::Boolean | Type::Char) if value.kind().is_some_and(Type::is_number) => {
                value.to_string().into()
            }
            (Value::Instant(moment), Type::String) if self.target.is_none() => {
                moment.unambiguous_in(&self.job.zone()?)
            }
            (value, _) => value,
        };
        let value = match &value {
            Value::Null => return value.convert(field, &self.job),
            _ if self.excess == Excess::Refuse => value,
            _ => self.trimmed_to_fit(value),
        };
        let is_watched = self.target.is_some() && self.excess == Excess::Refuse && is_float(field.kind);
        let exact = (is_watched && !value.kind().is_some_and(is_float)).then(|| digits(&value)).flatten();
        let fitted = match &value {
            Value::String(text) => self.parser.parse(text).or_else(|error| {
                let plainly = self.plain.as_ref().and_then(|plain| plain.parse(text).ok());
                plainly.filter(|value| !value.is_null()).or_else(|| self.time_of_day(text)).ok_or(error)
            })?,
            _ => value.convert(field, &self.job)?,
        };
        match (&fitted, exact) {
            (_, Some(exact)) if !spells(&exact, &fitted) => Err(loses_digits(&exact)),
            (Value::Decimal(number), _) if self.limits_digits() && self.shortened(number) != *number => {
                Err(loses_digits(number))
            }
            (Value::String(text), _) if self.reads_numbers() && !survives_as_number(text) => {
                Err(error!("the table's column would keep {} as a number; declare it as TEXT", quoted(text)))
            }
            (other, _) if self.excess == Excess::Refuse && self.limits_digits() && !self.reads_numbers() => {
                match digits(other) {
                    Some(number) if self.shortened(&number) != number => Err(loses_digits(&number)),
                    _ => Ok(fitted),
                }
            }
            _ => Ok(fitted),
        }
    }

    fn reads_times(&self) -> bool {
        self.target.is_none() && self.parser.field().kind == Type::DateTime
    }

    /// An SQL `time`, on the day that JDBC gives it.
    fn time_of_day(&self, text: &str) -> Option<Value> {
        let parser = self.plain.as_ref().unwrap_or(&self.parser);
        self.reads_times()
            .then(|| parser.parse(&format!("1970-01-01 {text}")).ok())?
            .filter(|_| text.contains(':'))
    }

    fn trimmed_to_fit(&self, value: Value) -> Value {
        let scale = match (self.parser.field().kind, &value) {
            (Type::Date, Value::DateTime(time)) => return time.date().into(),
            (Type::Date, &Value::Instant(moment)) => {
                let day =
                    self.job.zone().and_then(|zone| moment.clock_in(&zone)).map(|time| time.date().into());
                return day.unwrap_or(value);
            }
            (Type::Instant, _) => return self.as_java_would(&value).unwrap_or(value),
            (Type::Char, Value::String(text)) if self.excess == Excess::Truncate => {
                return text.chars().next().unwrap_or_default().into();
            }
            (Type::Float, Value::Double(number)) if (*number as f32).is_finite() => {
                return (*number as f32).into();
            }
            (Type::Decimal { scale, .. }, _) => Some(scale),
            (Type::BigDecimal, _) => None,
            (kind, _) if kind.is_integer() => Some(0),
            _ => return value,
        };
        let mode = if self.excess == Excess::Truncate { RoundingMode::Down } else { ROUNDING };
        digits(&value)
            .map_or(value, |number| self.shortened(&to_scale(&number, scale.map(i32::from), mode)).into())
    }

    /// The moment that Java takes for a time that the job's clocks show twice, or never.
    fn as_java_would(&self, value: &Value) -> Option<Value> {
        let time = match value {
            Value::DateTime(time) => *time,
            Value::String(text) if self.parser.parse(text).is_err() => {
                let mut field = self.parser.field().clone();
                field.kind = Type::DateTime;
                let Ok(Value::DateTime(time)) = value.clone().convert(&field, &self.job) else { return None };
                time
            }
            _ => return None,
        };
        Instant::from_micros(to_utc(time, &self.job.zone().ok()?)).map(Value::from)
    }

    /// The nearest number that the table's column keeps as it is.
    fn shortened(&self, number: &Decimal) -> Decimal {
        let Some(target) = &self.target else { return number.clone() };
        let number = to_scale(number, target.scale.map(i32::from), ROUNDING);
        let is_long = number.unscaled_at(0).is_some_and(|whole| i64::try_from(whole).is_ok());
        let significant = target.significant.filter(|_| !is_long);
        let scale =
            significant.map(|kept| number.scale() - number.to_big().digits() as i32 + i32::from(kept));
        to_scale(&number, scale, ROUNDING)
    }
}

/// Whether a column holds moments, though its driver doesn't know the type `instant`.
fn takes_moments_as_times(column: &SqlColumn) -> bool {
    column.zoned && column.kind != Some(Type::Instant)
}

fn is_float(kind: Type) -> bool {
    matches!(kind, Type::Float | Type::Double)
}
