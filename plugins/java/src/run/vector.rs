//! An expression's values for some rows.

use std::rc::Rc;

use rowmill_sdk::{
    Column, ColumnBuilder, Date, DateTime, Decimal, Result, Type, Value,
    arrow_array::{
        BooleanArray, StringViewArray, UInt32Array,
        builder::{ArrayBuilder, StringViewBuilder},
        types::*,
    },
    arrow_buffer::{BooleanBuffer, NullBuffer},
};

use super::{JavaDate, rows::Rows};
use crate::{types::Ty, value::Val};

/// A type that [`Vector::from_values`] packs into a column is never held as `Values`.
#[derive(Clone)]
pub enum Vector {
    Same(Val),
    Column(Column),
    Values(Rc<Vec<Val>>),
}

impl Vector {
    pub const NULL: Self = Self::Same(Val::NULL);

    pub fn of_booleans(bits: BooleanBuffer) -> Result<Self> {
        Column::new(Type::Boolean, BooleanArray::from(bits)).map(Self::Column)
    }

    /// The value of all its rows, or null if they may differ.
    pub fn same(&self) -> &Val {
        if let Self::Same(value) = self { value } else { Val::NULL_REF }
    }

    pub fn cells(&self) -> Cells<'_> {
        let column = match self {
            Self::Same(value) => return Cells { layout: Layout::Same(value), nulls: None },
            Self::Values(values) => return Cells { layout: Layout::Values(values), nulls: None },
            Self::Column(column) => column,
        };
        let layout = match Ty::from(column.kind()) {
            Ty::Boolean => Layout::Boolean(column.booleans().values()),
            Ty::Int => Layout::Int(column.numbers::<Int32Type>()),
            Ty::Long => Layout::Long(column.numbers::<Int64Type>()),
            Ty::Double => Layout::Double(column.numbers::<Float64Type>()),
            Ty::Day => Layout::Day(column.numbers::<Date32Type>()),
            Ty::Date => Layout::Date(column.numbers::<TimestampMicrosecondType>()),
            Ty::Fixed(..=18, scale) => Layout::Narrow(column.numbers::<Decimal64Type>(), scale),
            Ty::Fixed(_, scale) => Layout::Wide(column.numbers::<Decimal128Type>(), scale),
            Ty::String => Layout::String(column.texts()),
            _ => Layout::Other(column),
        };
        Cells { layout, nulls: column.validity() }
    }

    /// Which of its rows are null.
    pub fn nulls(&self, rows: usize) -> BooleanBuffer {
        match self {
            Self::Same(value) if value.is_null() => BooleanBuffer::new_set(rows),
            Self::Column(column) if let Some(valid) = column.validity() => !valid.inner(),
            Self::Values(values) => BooleanBuffer::collect_bool(rows, |row| values[row].is_null()),
            _ => BooleanBuffer::new_unset(rows),
        }
    }

    /// Its values at these positions.
    pub fn take(&self, positions: &Rows) -> Result<Self> {
        Ok(match self {
            Self::Same(_) => self.clone(),
            Self::Column(column) => Self::Column(column.take(&UInt32Array::new(positions.clone(), None))?),
            Self::Values(values) => {
                Self::Values(Rc::new(positions.iter().map(|&row| values[row as usize].clone()).collect()))
            }
        })
    }

    /// `rows` values: those of `base`, except where one of `parts` gives positions and their values.
    pub fn merge(ty: Ty, rows: usize, base: &Self, parts: &[(Rows, Self)]) -> Result<Self> {
        if let [(positions, part)] = parts
            && positions.len() == rows
        {
            return Ok(part.clone());
        }
        let Self::Column(packed) = Self::from_values(ty, Vec::new()) else {
            let cells = base.cells();
            let mut values: Vec<Val> = (0..rows).map(|row| cells.get(row)).collect();
            for (positions, part) in parts {
                let cells = part.cells();
                positions.iter().enumerate().for_each(|(from, &to)| values[to as usize] = cells.get(from));
            }
            return Ok(Self::from_values(ty, values));
        };
        let stride = |vector: &Self| u32::from(!matches!(vector, Self::Same(_)));
        let mut pieces = vec![base.to_column(packed.kind(), 1)?];
        let mut sources: Vec<u32> = (0..rows as u32).map(|row| row * stride(base)).collect();
        let mut start = pieces[0].len() as u32;
        for (positions, part) in parts {
            let stride = stride(part);
            positions.iter().zip(0..).for_each(|(&to, from)| sources[to as usize] = start + from * stride);
            pieces.push(part.to_column(packed.kind(), 1)?);
            start += pieces[pieces.len() - 1].len() as u32;
        }
        Ok(Self::Column(Column::concat(packed.kind(), &pieces)?.take(&sources.into())?))
    }

    /// A column that comes from outside the program.
    pub fn import(column: &Column) -> Result<Self> {
        JavaDate::import(column).map(Self::Column)
    }

    /// As [`Vector::to_column`], for a column that leaves the program.
    pub fn export(&self, kind: Type, rows: usize) -> Result<Column> {
        match kind {
            Type::DateTime | Type::Instant => JavaDate::export(self.to_column(Type::DateTime, rows)?, kind),
            _ => self.to_column(kind, rows),
        }
    }

    /// Its values as a column, which has `rows` of them if they are all the same. Dates keep their marks.
    pub fn to_column(&self, kind: Type, rows: usize) -> Result<Column> {
        let held = |value: Val| {
            if let Some(date) = value.if_date() { DateTime(date.0).into() } else { Value::from(value) }
        };
        let rows = match self {
            Self::Column(column) if column.kind() == kind => return Ok(column.clone()),
            Self::Same(value) => return Column::repeat(kind, &held(value.clone()), rows),
            Self::Column(column) => column.len(),
            Self::Values(values) => values.len(),
        };
        let (cells, mut builder) = (self.cells(), ColumnBuilder::new(kind));
        (0..rows).try_for_each(|row| builder.push(&held(cells.get(row))))?;
        Ok(builder.finish())
    }
}

/// Reads single values of a vector, whatever its type.
pub struct Cells<'v> {
    layout: Layout<'v>,
    nulls: Option<&'v NullBuffer>,
}

enum Layout<'v> {
    Same(&'v Val),
    Values(&'v [Val]),
    Boolean(&'v BooleanBuffer),
    Int(&'v [i32]),
    Long(&'v [i64]),
    Double(&'v [f64]),
    Day(&'v [i32]),
    Date(&'v [i64]),
    Narrow(&'v [i64], u8),
    Wide(&'v [i128], u8),
    String(&'v StringViewArray),
    Other(&'v Column),
}

impl<'v> Cells<'v> {
    #[inline]
    pub fn get(&self, row: usize) -> Val {
        match self.layout {
            _ if self.nulls.is_some_and(|nulls| nulls.is_null(row)) => Val::NULL,
            Layout::Same(value) => value.clone_locally(),
            Layout::Values(values) => values[row].clone(),
            Layout::Boolean(array) => Val::boolean(array.value(row)),
            Layout::Int(numbers) => Val::int(numbers[row]),
            Layout::Long(numbers) => Val::long(numbers[row]),
            Layout::Double(numbers) => Val::double(numbers[row]),
            Layout::Day(days) => Val::day(Date(days[row])),
            Layout::Date(times) => Val::date(JavaDate(times[row])),
            Layout::Narrow(numbers, scale) => Val::decimal(Decimal::new(numbers[row].into(), scale.into())),
            Layout::Wide(numbers, scale) => Val::decimal(Decimal::new(numbers[row], scale.into())),
            Layout::String(array) => array.value(row).into(),
            Layout::Other(column) => column.value(row).into(),
        }
    }

    /// As [`Cells::get`], but with no copy of a value that exists. Any other is put in `spare`.
    #[inline]
    pub fn lend<'a>(&self, row: usize, spare: &'a mut Val) -> &'a Val
    where
        'v: 'a,
    {
        match self.layout {
            Layout::Same(value) => value,
            Layout::Values(values) => &values[row],
            _ => {
                *spare = self.get(row);
                spare
            }
        }
    }
}

/// The values of one row after another, on their way into a [`Vector`].
pub enum Gathered {
    /// A text is copied and freed at once, so the next row's text gets the same memory.
    Texts(Box<StringViewBuilder>),
    Values(Ty, Vec<Val>),
}

impl Gathered {
    pub fn new(ty: Ty, rows: usize) -> Self {
        match ty {
            Ty::String => Self::Texts(StringViewBuilder::with_capacity(rows).into()),
            _ => Self::Values(ty, Vec::with_capacity(rows)),
        }
    }

    #[inline]
    pub fn push(&mut self, value: Val) {
        match self {
            Self::Texts(texts) => texts.append_option(value.as_str()),
            Self::Values(_, values) => values.push(value),
        }
    }

    /// Those of `rows` that have been given no value are null.
    pub fn finish(self, rows: usize) -> Result<Vector> {
        match self {
            Self::Texts(mut texts) => {
                (texts.len()..rows).for_each(|_| texts.append_null());
                Column::new(Type::String, texts.finish()).map(Vector::Column)
            }
            Self::Values(ty, mut values) => {
                values.resize(rows, Val::NULL);
                Ok(Vector::from_values(ty, values))
            }
        }
    }
}
