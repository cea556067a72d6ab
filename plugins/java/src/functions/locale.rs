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
}

impl Class for Locale {
    const TYPE: Ty = Ty::Class("Locale", &[]);
}

functions!(
    /// As on a server that is set to English, whatever the machine's language is.
    #[java(
        "const Locale.US",
        "const Locale.ENGLISH",
        "const Locale.UK",
        "const Locale.ROOT",
        "static Locale.getDefault"
    )]
    pub fn english() -> Locale {
        Locale { dates: &DateLocale::ENGLISH, point: '.', thousands: ',' }
    }

    #[java("const Locale.FRANCE", "const Locale.FRENCH")]
    fn french() -> Locale {
        Locale { dates: &DateLocale::FRENCH, point: ',', thousands: '\u{202f}' }
    }

    #[java("const Locale.GERMANY", "const Locale.GERMAN")]
    fn german() -> Locale {
        Locale { dates: &DateLocale::GERMAN, point: ',', thousands: '.' }
    }

    #[java("new Locale", "static Locale.forLanguageTag")]
    pub fn named(tag: &str) -> Result<Locale> {
        match tag.split(['-', '_']).next().unwrap_or_default().to_ascii_lowercase().as_str() {
            "en" | "us" | "gb" => Ok(english()),
            "fr" => Ok(french()),
            "de" => Ok(german()),
            _ => throw!(IllegalArgumentException, "the locale {tag:?} is not English, French or German"),
        }
    }

    #[java("new Locale")]
    fn in_country(language: &str, _country: &str) -> Result<Locale> {
        named(language)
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
