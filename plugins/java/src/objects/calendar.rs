//! `Calendar`, whose weeks are those of the United States unless the code chooses others.

use rowmill_sdk::{Date, DateTime, Instant, Occurs, Result, jiff::tz};

use super::{Contents, date::TimeZone};
use crate::{
    exception::throw,
    functions::locale::{Locale, Weeks},
    run::{JavaDate, Zone, date_overflow, time_in},
    table::{Mut, access::Clock, constants, plain_functions},
    types::Ty,
    value::Class,
};

constants!("Calendar":
    YEAR 1, MONTH 2, WEEK_OF_YEAR 3, WEEK_OF_MONTH 4, DATE 5, DAY_OF_MONTH 5, DAY_OF_YEAR 6, DAY_OF_WEEK 7,
    DAY_OF_WEEK_IN_MONTH 8, AM_PM 9, HOUR 10, HOUR_OF_DAY 11, MINUTE 12, SECOND 13, MILLISECOND 14, AM 0, PM 1,
    SUNDAY 1, MONDAY 2, TUESDAY 3, WEDNESDAY 4, THURSDAY 5, FRIDAY 6, SATURDAY 7,
    JANUARY 0, FEBRUARY 1, MARCH 2, APRIL 3, MAY 4, JUNE 5, JULY 6, AUGUST 7, SEPTEMBER 8, OCTOBER 9,
    NOVEMBER 10, DECEMBER 11,
);

/// The fields that are kept, in the order of [`Parts`].
const KEPT: [i32; 7] = [YEAR, MONTH, DATE, HOUR_OF_DAY, MINUTE, SECOND, MILLISECOND];

/// As in Java, they roll over only when the time is asked for, so they may be set in any order.
type Parts = [i64; 7];

/// What its clocks show, their zone if that is not the job's, and the date that it was last set to. For as
/// long as the clocks show that date, it tells which pass of an hour that comes twice is meant. Last
/// comes how it counts weeks.
pub struct Calendar(Contents<Parts>, Contents<Option<tz::TimeZone>>, Contents<JavaDate>, Contents<Weeks>);

impl Class for Calendar {
    const TYPE: Ty = Ty::Class("Calendar", &[]);
    const MUTABLE: bool = true;

    fn equals(&self, other: &Self) -> bool {
        self.time().ok() == other.time().ok()
    }
}

fn parts_of(time: DateTime) -> Parts {
    let ((year, month, day), millis) = (time.date().parts(), time.time_of_day() / 1000);
    [
        year.into(),
        i64::from(month) - 1,
        day.into(),
        millis / 3_600_000,
        millis / 60_000 % 60,
        millis / 1000 % 60,
        millis % 1000,
    ]
}

pub fn time_of([year, month, day, hour, minute, second, milli]: Parts) -> Result<DateTime> {
    let first = u32::try_from(year + month.div_euclid(12))
        .ok()
        .and_then(|year| Date::new(year, month.rem_euclid(12) as u32 + 1, 1));
    let millis = ((((day - 1) * 24 + hour) * 60 + minute) * 60 + second) * 1000 + milli;
    let time = || DateTime::from_micros(first?.midnight().0.checked_add(millis.checked_mul(1000)?)?);
    time().ok_or_else(date_overflow)
}

impl Calendar {
    fn at(time: DateTime) -> Self {
        Self(Contents::new(parts_of(time)), Contents::default(), Contents::default(), Contents::default())
    }

    /// The day whose year and month the week of `day` belongs to.
    fn deciding_day(&self, day: Date) -> Date {
        let weeks = *self.3.read();
        Date(day.0 - weeks.days_into_week(day_of_week(day)) + 7 - weeks.least_days)
    }

    fn show(&self, time: DateTime) {
        *self.0.write() = parts_of(time);
    }

    fn set(&self, date: JavaDate, job: &Zone) -> Result<()> {
        let shown =
            self.1.read().as_ref().map_or(Ok(date.clock()), |own| time_in(own, date.moment(job.get()?).0))?;
        self.show(shown);
        *self.2.write() = date;
        Ok(())
    }

    fn moment(&self, job: &Zone) -> Result<Instant> {
        let last = self.2.read().moment(job.get()?);
        Ok(match self.time()?.occurs_in(&self.zone(job)?) {
            Occurs::Twice(first, _) if first.0.div_euclid(1000) == last.0.div_euclid(1000) => first,
            occurs => occurs.latest(),
        })
    }

    fn zone(&self, job: &Zone) -> Result<tz::TimeZone> {
        self.1.read().clone().map_or_else(|| job.get().cloned(), Ok)
    }

    fn time(&self) -> Result<DateTime> {
        let mut parts = self.0.write();
        time_of(*parts).inspect(|time| *parts = parts_of(*time))
    }
}

fn day_of_week(day: Date) -> i32 {
    day.weekday() as i32 % 7 + 1
}

fn day_of_year(day: Date) -> i32 {
    day.0 - Date::new(day.parts().0, 1, 1).unwrap_or(day).0 + 1
}

fn unknown<T>(field: i32) -> Result<T> {
    throw!(IllegalArgumentException, "the field {field} of a Calendar is not supported here")
}

plain_functions!(
    #[java("static Calendar.getInstance", "new GregorianCalendar", "static GregorianCalendar.getInstance")]
    fn now(clock: Clock) -> Result<Calendar> {
        let calendar = Calendar::at(DateTime::default());
        calendar.set(clock.now()?, clock.zone()).map(|()| calendar)
    }

    /// new GregorianCalendar(2024, Calendar.FEBRUARY, 30).getTime() => Fri Mar 01 00:00:00 UTC 2024
    #[java("new GregorianCalendar")]
    fn of_day(year: i32, month: i32, day: i32) -> Calendar {
        of_second(year, month, day, 0, 0, 0)
    }

    #[java("new GregorianCalendar")]
    fn of_second(year: i32, month: i32, day: i32, hour: i32, minute: i32, second: i32) -> Calendar {
        Calendar(
            Contents::new([year, month, day, hour, minute, second, 0].map(i64::from)),
            Contents::default(),
            Contents::default(),
            Contents::default(),
        )
    }

    #[java("Calendar.clone")]
    fn copy(calendar: &Calendar) -> Calendar {
        Calendar(
            Contents::new(*calendar.0.read()),
            Contents::new(calendar.1.read().clone()),
            Contents::new(*calendar.2.read()),
            Contents::new(*calendar.3.read()),
        )
    }

    #[java("static Calendar.getInstance", "new GregorianCalendar", "static GregorianCalendar.getInstance")]
    fn now_in(other: &TimeZone, clock: Clock) -> Result<Calendar> {
        let calendar = Calendar::at(DateTime::default());
        *calendar.1.write() = Some(other.0.clone());
        calendar.set(clock.now()?, clock.zone()).map(|()| calendar)
    }

    #[java("static Calendar.getInstance", "new GregorianCalendar", "static GregorianCalendar.getInstance")]
    fn now_for(locale: &Locale, clock: Clock) -> Result<Calendar> {
        now(clock).inspect(|calendar| *calendar.3.write() = locale.weeks)
    }

    #[java("static Calendar.getInstance", "new GregorianCalendar", "static GregorianCalendar.getInstance")]
    fn now_in_and_for(other: &TimeZone, locale: &Locale, clock: Clock) -> Result<Calendar> {
        now_in(other, clock).inspect(|calendar| *calendar.3.write() = locale.weeks)
    }

    #[java("Calendar.getFirstDayOfWeek")]
    fn first_day(calendar: &Calendar) -> i32 {
        calendar.3.read().first_day
    }

    #[java("Calendar.setFirstDayOfWeek")]
    fn set_first_day(calendar: Mut<Calendar>, day: i32) -> Result<()> {
        if !(1..=7).contains(&day) {
            throw!(IllegalArgumentException, "{day} is no day of the week");
        }
        calendar.0.3.write().first_day = day;
        Ok(())
    }

    #[java("Calendar.setMinimalDaysInFirstWeek")]
    fn set_least_days(calendar: Mut<Calendar>, days: i32) {
        calendar.0.3.write().least_days = days.clamp(1, 7);
    }

    #[java("Calendar.setTimeZone")]
    fn set_zone(calendar: Mut<Calendar>, other: &TimeZone, zone: &Zone) -> Result<()> {
        let instant = millis(calendar.0, zone)?;
        *calendar.0.1.write() = Some(other.0.clone());
        set_millis(calendar, instant, zone)
    }

    #[java("Calendar.getTimeZone")]
    fn own_zone(calendar: &Calendar, zone: &Zone) -> Result<TimeZone> {
        calendar.zone(zone).map(TimeZone)
    }

    #[java("Calendar.getTime")]
    fn time(calendar: &Calendar, zone: &Zone) -> Result<JavaDate> {
        let shown = calendar.time()?;
        let last = *calendar.2.read();
        match calendar.1.read().is_some() || last.is_exact() {
            true => last.moved_to(calendar.moment(zone)?, zone.get()?),
            false => Ok(shown.into()),
        }
    }

    #[java("Calendar.setTime")]
    fn set_time(calendar: Mut<Calendar>, time: JavaDate, zone: &Zone) -> Result<()> {
        calendar.0.set(time, zone)
    }

    #[java("Calendar.clear")]
    fn clear(calendar: Mut<Calendar>) {
        calendar.0.show(DateTime(0));
    }

    #[java("Calendar.getTimeInMillis")]
    fn millis(calendar: &Calendar, zone: &Zone) -> Result<i64> {
        Ok(calendar.moment(zone)?.0.div_euclid(1000))
    }

    #[java("Calendar.setTimeInMillis")]
    fn set_millis(calendar: Mut<Calendar>, millis: i64, zone: &Zone) -> Result<()> {
        let moment = Instant(millis.saturating_mul(1000));
        let date = calendar.0.2.read().moved_to(moment, zone.get()?)?;
        calendar.0.show(time_in(&calendar.0.zone(zone)?, moment.0)?);
        *calendar.0.2.write() = date;
        Ok(())
    }

    /// new GregorianCalendar(2024, 11, 30).get(Calendar.WEEK_OF_YEAR) => 1
    /// new GregorianCalendar(2024, 11, 30).get(Calendar.DAY_OF_WEEK) => 2
    #[java("Calendar.get")]
    fn get(calendar: &Calendar, field: i32) -> Result<i32> {
        let time = calendar.time()?;
        let (parts, day) = (parts_of(time).map(|part| part as i32), time.date());
        match field {
            _ if let Some(part) = KEPT.iter().position(|kept| *kept == field) => Ok(parts[part]),
            DAY_OF_WEEK => Ok(day_of_week(day)),
            DAY_OF_YEAR => Ok(day_of_year(day)),
            DAY_OF_WEEK_IN_MONTH => Ok((parts[2] + 6) / 7),
            HOUR => Ok(parts[3] % 12),
            AM_PM => Ok(parts[3] / 12),
            WEEK_OF_YEAR => Ok((day_of_year(calendar.deciding_day(day)) + 6) / 7),
            WEEK_OF_MONTH => Ok((parts[2] + calendar.deciding_day(day).0 - day.0 + 6).div_euclid(7)),
            _ => unknown(field),
        }
    }

    #[java("Calendar.set")]
    fn set(calendar: Mut<Calendar>, field: i32, value: i32) -> Result<()> {
        match KEPT.iter().position(|kept| *kept == field) {
            Some(part) => calendar.0.0.write()[part] = value.into(),
            None => {
                // A day of the week is looked for in the calendar's own week, which may start on any day.
                let weeks = *calendar.0.3.read();
                let is_day = field == DAY_OF_WEEK && (1..=7).contains(&value);
                let position = |value| i64::from(if is_day { weeks.days_into_week(value) } else { value });
                let amount = position(value) - position(get(calendar.0, field)?);
                calendar.0.show(moved(calendar.0.time()?, field, amount)?);
            }
        }
        Ok(())
    }

    #[java("Calendar.set")]
    fn set_day(calendar: Mut<Calendar>, year: i32, month: i32, day: i32) {
        calendar.0.0.write()[..3].copy_from_slice(&[year, month, day].map(i64::from));
    }

    #[java("Calendar.set")]
    fn set_minute(calendar: Mut<Calendar>, year: i32, month: i32, day: i32, hour: i32, minute: i32) {
        calendar.0.0.write()[..5].copy_from_slice(&[year, month, day, hour, minute].map(i64::from));
    }

    #[java("Calendar.set")]
    fn set_second(
        calendar: Mut<Calendar>,
        year: i32,
        month: i32,
        day: i32,
        hour: i32,
        minute: i32,
        second: i32,
    ) {
        calendar.0.0.write()[..6].copy_from_slice(&[year, month, day, hour, minute, second].map(i64::from));
    }

    /// Months and years stop at the end of a shorter month. Hours and less are time that elapses.
    #[java("Calendar.add")]
    fn add(calendar: Mut<Calendar>, field: i32, amount: i32, zone: &Zone) -> Result<()> {
        let (time, amount) = (calendar.0.time()?, i64::from(amount));
        let length = match field {
            HOUR | HOUR_OF_DAY => 3_600_000,
            MINUTE => 60_000,
            SECOND => 1000,
            MILLISECOND => 1,
            _ => return moved(time, field, amount).map(|time| calendar.0.show(time)),
        };
        set_millis(calendar, millis(calendar.0, zone)? + amount * length, zone)
    }

    /// new GregorianCalendar(2024, 1, 1).getActualMaximum(Calendar.DAY_OF_MONTH) => 29
    #[java("Calendar.getActualMaximum")]
    fn largest(calendar: &Calendar, field: i32) -> Result<i32> {
        let (year, month, _) = calendar.time()?.date().parts();
        Ok(match field {
            DATE => Date::days_in(year, month) as i32,
            DAY_OF_YEAR => 337 + Date::days_in(year, 2) as i32,
            MONTH | HOUR => 11,
            DAY_OF_WEEK => 7,
            HOUR_OF_DAY => 23,
            MINUTE | SECOND => 59,
            MILLISECOND => 999,
            _ => return unknown(field),
        })
    }

    #[java("Calendar.getActualMinimum", "Calendar.getMinimum")]
    fn smallest(_calendar: &Calendar, field: i32) -> i32 {
        i32::from(matches!(field, YEAR | WEEK_OF_YEAR | DATE..=DAY_OF_WEEK_IN_MONTH))
    }

    #[java("Calendar.compareTo")]
    fn compare(calendar: &Calendar, other: &Calendar, zone: &Zone) -> Result<i32> {
        Ok(millis(calendar, zone)?.cmp(&millis(other, zone)?) as i32)
    }
);

/// `time`, with the hands of the clock moved by `amount` of a field.
fn moved(time: DateTime, field: i32, amount: i64) -> Result<DateTime> {
    let mut parts = parts_of(time);
    match field {
        YEAR | MONTH => {
            let day = std::mem::replace(&mut parts[2], 1);
            parts[field as usize - 1] += amount;
            let (year, month, _) = time_of(parts)?.date().parts();
            parts[2] = day.min(Date::days_in(year, month).into());
        }
        DATE | DAY_OF_YEAR | DAY_OF_WEEK => parts[2] += amount,
        WEEK_OF_YEAR | WEEK_OF_MONTH | DAY_OF_WEEK_IN_MONTH => parts[2] += 7 * amount,
        AM_PM => parts[3] += 12 * amount,
        HOUR => parts[3] += amount,
        _ => return unknown(field),
    }
    time_of(parts)
}
