//! `java.sql.Timestamp` and `java.sql.Date`, which are dates that spell themselves in other ways.

use rowmill_sdk::{DateTime, Result};
use rowmill_sdk_text as text;

use super::time::{self, Temporal};
use crate::{
    run::{JavaDate, Zone},
    spell,
    table::plain_functions,
    types::Ty,
    value::{Class, Val},
};

pub struct Timestamp {
    pub time: JavaDate,
    pub is_day: bool,
}

impl Class for Timestamp {
    const TYPE: Ty = Ty::TIMESTAMP;

    fn write(&self, out: &mut String, _zone: &Zone) -> Result<()> {
        let time = self.time.clock();
        let micros = time.time_of_day() % DateTime::SECOND;
        if self.is_day {
            spell::append(out, |bytes| text::write_date(time.date(), bytes));
        } else {
            spell::append(out, |bytes| text::write_date_time(DateTime(time.0 - micros), bytes));
            out.push_str(if micros == 0 { ".0" } else { "." });
            out.push_str(format!("{micros:06}").trim_end_matches('0'));
        }
        Ok(())
    }

    fn equals(&self, other: &Self) -> bool {
        self.time == other.time
    }

    fn hash_code(&self) -> i32 {
        Val::date(self.time).hash_code()
    }
}

impl From<JavaDate> for Timestamp {
    fn from(time: JavaDate) -> Self {
        Self { time, is_day: false }
    }
}

plain_functions!(
    /// new Timestamp(1500).toString() => 1970-01-01 00:00:01.5
    #[java("new Timestamp")]
    fn of_millis(millis: i64, zone: &Zone) -> Result<Timestamp> {
        zone.time_at(millis).map(Timestamp::from)
    }

    /// It is written `new java.sql.Date`.
    ///
    /// new java.sql.Date(1500) + " " + new java.sql.Date(1500).getTime() => 1970-01-01 1500
    #[java("new SqlDate")]
    fn day_of_millis(millis: i64, zone: &Zone) -> Result<Timestamp> {
        Ok(Timestamp { is_day: true, ..of_millis(millis, zone)? })
    }

    /// Timestamp.valueOf("2024-01-31 09:30:00") => 2024-01-31 09:30:00.0
    #[java("static Date.valueOf", "static Timestamp.valueOf")]
    fn parse(text: &str, zone: &Zone) -> Result<Timestamp> {
        let parsed = time::text::parse_iso(
            text.trim(),
            if text.contains(':') { "LocalDateTime" } else { "LocalDate" },
        );
        of_temporal(&parsed.map_err(|error| error.with_code("IllegalArgumentException"))?, zone)
    }

    #[java("static Date.valueOf", "static Timestamp.valueOf", "static Timestamp.from")]
    fn of_temporal(own: &Temporal, zone: &Zone) -> Result<Timestamp> {
        Ok(Timestamp { time: time::to_date(own, zone)?, is_day: own.own_type().is_a("LocalDate") })
    }
);
