//! `Locale`, for the languages whose dates and numbers Rowmill can spell.

use rowmill_sdk::Result;
use rowmill_sdk_text::DateLocale;

use crate::{
    exception::throw,
    table::{Spelling, functions},
    types::Ty,
    value::Class,
};

pub struct Locale {
    pub dates: &'static DateLocale,
    pub point: char,
    pub thousands: char,
    pub weeks: Weeks,
}

/// How a `Calendar` counts weeks.
#[derive(Clone, Copy)]
pub struct Weeks {
    /// From 1 for Sunday.
    pub first_day: i32,
    /// How many days of a year or a month its first week must have.
    pub least_days: i32,
}

impl Default for Weeks {
    fn default() -> Self {
        Self::AMERICAN
    }
}

impl Weeks {
    const AMERICAN: Self = Self { first_day: 1, least_days: 1 };
    const ISO: Self = Self { first_day: 2, least_days: 4 };

    /// How many days into its week a day is, for a day that is numbered from 1 for Sunday.
    pub fn days_into_week(self, day_of_week: i32) -> i32 {
        (day_of_week - self.first_day).rem_euclid(7)
    }
}

impl Class for Locale {
    const TYPE: Ty = Ty::Class("Locale", &[]);
}

functions!(
    /// As on a server that is set to English, whatever the machine's language is.
    #[java("const Locale.US", "const Locale.ENGLISH", "const Locale.ROOT", "static Locale.getDefault")]
    pub fn english() -> Locale {
        Locale { dates: &DateLocale::ENGLISH, point: '.', thousands: ',', weeks: Weeks::AMERICAN }
    }

    #[java("const Locale.UK")]
    fn british() -> Locale {
        Locale { weeks: Weeks::ISO, ..english() }
    }

    #[java("const Locale.FRENCH")]
    fn french() -> Locale {
        Locale { dates: &DateLocale::FRENCH, point: ',', thousands: '\u{202f}', weeks: Weeks::AMERICAN }
    }

    #[java("const Locale.GERMAN")]
    fn german() -> Locale {
        Locale { dates: &DateLocale::GERMAN, point: ',', thousands: '.', weeks: Weeks::AMERICAN }
    }

    #[java("const Locale.ITALIAN")]
    fn italian() -> Locale {
        Locale { dates: &DateLocale::ITALIAN, ..german() }
    }

    #[java("const Locale.ITALY")]
    fn italy() -> Locale {
        Locale { weeks: Weeks::ISO, ..italian() }
    }

    #[java("const Locale.FRANCE")]
    fn france() -> Locale {
        Locale { weeks: Weeks::ISO, ..french() }
    }

    #[java("const Locale.GERMANY")]
    fn germany() -> Locale {
        Locale { weeks: Weeks::ISO, ..german() }
    }

    #[java("new Locale", "static Locale.forLanguageTag")]
    pub fn named(tag: &str) -> Result<Locale> {
        let (language, country) = tag.split_once(['-', '_']).unwrap_or((tag, ""));
        in_country(language, country)
    }

    #[java("new Locale")]
    fn in_country(language: &str, country: &str) -> Result<Locale> {
        let country = country.to_ascii_uppercase();
        // Other countries spell the numbers and the months of the last three in ways of their own.
        let locale = match (language.to_ascii_lowercase().as_str(), country.as_str()) {
            ("en" | "us" | "gb", _) => english(),
            ("fr", _) => french(),
            ("de", _) => german(),
            ("it", "" | "IT") => italian(),
            ("es", "" | "ES") => Locale { dates: &DateLocale::SPANISH, ..german() },
            ("pt", "" | "BR") => Locale { dates: &DateLocale::PORTUGUESE, ..german() },
            _ => {
                let tag = format!("{language}_{country}");
                let tag = tag.trim_end_matches('_');
                throw!(
                    IllegalArgumentException,
                    "the locale {tag:?} is not en, fr, de, it_IT, es_ES or pt_BR"
                )
            }
        };
        // As from Java 9 on, the country alone decides.
        let weeks = match country.as_str() {
            "AT" | "BE" | "CH" | "DE" | "ES" | "FR" | "GB" | "IE" | "IT" | "LI" | "LU" | "MC" => Weeks::ISO,
            _ => Weeks::AMERICAN,
        };
        Ok(Locale { weeks, ..locale })
    }

    #[java("String.toUpperCase")]
    fn upper<'a>(text: &'a str, _locale: &Locale) -> Spelling<'a> {
        Spelling::Upper(text)
    }

    #[java("String.toLowerCase")]
    fn lower<'a>(text: &'a str, _locale: &Locale) -> Spelling<'a> {
        Spelling::Lower(text)
    }
);
