//! The words of a date, and the numbering of weeks, as Java 17 has them.

pub(super) type Names = &'static [&'static str];

pub(super) const HALVES_OF_THE_DAY: Names = &["AM", "PM"];

/// A language's names for months and days, with its way to number weeks.
#[derive(Debug, PartialEq, Eq)]
pub struct DateLocale {
    // In full, and then in short.
    pub(super) months: [Names; 2],
    pub(super) days: [Names; 2],
    /// The short months of the letter `L`, where they differ.
    lone_months: Option<Names>,
    eras: Names,
    pub(super) halves_of_the_day: Names,
    /// From 1 for Monday to 7 for Sunday.
    pub(super) first_weekday: i64,
    /// The fewest days of a year or a month that its first week holds.
    pub(super) first_week_days: i64,
}

impl DateLocale {
    /// English, with the weeks of the United States.
    pub const ENGLISH: Self = Self {
        months: [
            &[
                "January",
                "February",
                "March",
                "April",
                "May",
                "June",
                "July",
                "August",
                "September",
                "October",
                "November",
                "December",
            ],
            &["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
        ],
        days: [
            &["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
            &["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
        ],
        lone_months: None,
        eras: &["BC", "AD"],
        halves_of_the_day: HALVES_OF_THE_DAY,
        first_weekday: 7,
        first_week_days: 1,
    };

    /// French, with ISO weeks.
    pub const FRENCH: Self = Self {
        months: [
            &[
                "janvier",
                "février",
                "mars",
                "avril",
                "mai",
                "juin",
                "juillet",
                "août",
                "septembre",
                "octobre",
                "novembre",
                "décembre",
            ],
            &[
                "janv.", "févr.", "mars", "avr.", "mai", "juin", "juil.", "août", "sept.", "oct.", "nov.",
                "déc.",
            ],
        ],
        days: [
            &["lundi", "mardi", "mercredi", "jeudi", "vendredi", "samedi", "dimanche"],
            &["lun.", "mar.", "mer.", "jeu.", "ven.", "sam.", "dim."],
        ],
        lone_months: None,
        eras: &["av. J.-C.", "ap. J.-C."],
        halves_of_the_day: HALVES_OF_THE_DAY,
        first_weekday: 1,
        first_week_days: 4,
    };

    /// German, with ISO weeks.
    pub const GERMAN: Self = Self {
        months: [
            &[
                "Januar",
                "Februar",
                "März",
                "April",
                "Mai",
                "Juni",
                "Juli",
                "August",
                "September",
                "Oktober",
                "November",
                "Dezember",
            ],
            &["Jan.", "Feb.", "März", "Apr.", "Mai", "Juni", "Juli", "Aug.", "Sept.", "Okt.", "Nov.", "Dez."],
        ],
        days: [
            &["Montag", "Dienstag", "Mittwoch", "Donnerstag", "Freitag", "Samstag", "Sonntag"],
            &["Mo.", "Di.", "Mi.", "Do.", "Fr.", "Sa.", "So."],
        ],
        lone_months: Some(&[
            "Jan", "Feb", "Mär", "Apr", "Mai", "Jun", "Jul", "Aug", "Sep", "Okt", "Nov", "Dez",
        ]),
        eras: &["v. Chr.", "n. Chr."],
        ..Self::FRENCH
    };

    /// Spanish as in Spain, with ISO weeks.
    pub const SPANISH: Self = Self {
        months: [
            &[
                "enero",
                "febrero",
                "marzo",
                "abril",
                "mayo",
                "junio",
                "julio",
                "agosto",
                "septiembre",
                "octubre",
                "noviembre",
                "diciembre",
            ],
            &["ene", "feb", "mar", "abr", "may", "jun", "jul", "ago", "sept", "oct", "nov", "dic"],
        ],
        days: [
            &["lunes", "martes", "miércoles", "jueves", "viernes", "sábado", "domingo"],
            &["lun", "mar", "mié", "jue", "vie", "sáb", "dom"],
        ],
        eras: &["a. C.", "d. C."],
        halves_of_the_day: &["a.\u{a0}m.", "p.\u{a0}m."],
        ..Self::FRENCH
    };

    /// Portuguese as in Brazil, whose weeks are those of the United States.
    pub const PORTUGUESE: Self = Self {
        months: [
            &[
                "janeiro",
                "fevereiro",
                "março",
                "abril",
                "maio",
                "junho",
                "julho",
                "agosto",
                "setembro",
                "outubro",
                "novembro",
                "dezembro",
            ],
            &["jan.", "fev.", "mar.", "abr.", "mai.", "jun.", "jul.", "ago.", "set.", "out.", "nov.", "dez."],
        ],
        days: [
            &[
                "segunda-feira",
                "terça-feira",
                "quarta-feira",
                "quinta-feira",
                "sexta-feira",
                "sábado",
                "domingo",
            ],
            &["seg.", "ter.", "qua.", "qui.", "sex.", "sáb.", "dom."],
        ],
        eras: &["a.C.", "d.C."],
        ..Self::ENGLISH
    };

    /// Italian, with ISO weeks.
    pub const ITALIAN: Self = Self {
        months: [
            &[
                "gennaio",
                "febbraio",
                "marzo",
                "aprile",
                "maggio",
                "giugno",
                "luglio",
                "agosto",
                "settembre",
                "ottobre",
                "novembre",
                "dicembre",
            ],
            &["gen", "feb", "mar", "apr", "mag", "giu", "lug", "ago", "set", "ott", "nov", "dic"],
        ],
        days: [
            &["lunedì", "martedì", "mercoledì", "giovedì", "venerdì", "sabato", "domenica"],
            &["lun", "mar", "mer", "gio", "ven", "sab", "dom"],
        ],
        eras: &["a.C.", "d.C."],
        ..Self::FRENCH
    };

    /// The locale of a tag such as `fr`, `de_CH` or `en-US`, if its language is one of ours.
    pub fn find(tag: &str) -> Option<&'static Self> {
        match tag.split(['_', '-']).next()?.to_ascii_lowercase().as_str() {
            "en" => Some(&Self::ENGLISH),
            "fr" => Some(&Self::FRENCH),
            "de" => Some(&Self::GERMAN),
            "es" => Some(&Self::SPANISH),
            "pt" => Some(&Self::PORTUGUESE),
            "it" => Some(&Self::ITALIAN),
            _ => None,
        }
    }

    /// The names that `count` of `letter` stand for, each with its value, unless they are digits.
    pub(super) fn names(
        &self,
        letter: u8,
        count: usize,
    ) -> Option<impl Iterator<Item = (i64, &'static str)>> {
        let short = usize::from(count < 4);
        let (first, names) = match letter {
            b'L' if count == 3 => (1, self.lone_months.unwrap_or(self.months[short])),
            b'M' | b'L' if count >= 3 => (1, self.months[short]),
            b'E' => (1, self.days[short]),
            b'G' => (0, self.eras),
            b'a' => (0, self.halves_of_the_day),
            _ => return None,
        };
        Some((first..).zip(names.iter().copied()))
    }
}
