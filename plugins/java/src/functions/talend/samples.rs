//! The routines that make up data: `TalendDataGenerator`, and the random ones of the others.

use rowmill_sdk::{DateTime, Result};
use rowmill_sdk_text::DatePattern;

use crate::{
    exception::throw,
    limits::check_text,
    table::{access::Random, functions},
};

const FIRST_NAMES: &str = "Ada,Amir,Bo,Carmen,Chiyoko,Dana,Dov,Elif,Femi,Greta,Hugo,Ines,Jonas,Kira,Luis,Mei,Nadia,Omar,\
                           Priya,Quinn,Rosa,Sven,Tomas,Uma,Vera,Wei,Yara,Zoe";
const LAST_NAMES: &str = "Aoki,Berg,Costa,Dubois,Evans,Fischer,Garcia,Haddad,Ivanov,Jensen,Kim,Larsen,Moreau,Nakamura,\
                          Okafor,Patel,Roca,Silva,Tanaka,Varga,Walsh,Young,Zhang";
const STREETS: &str = "Bay Road,Cedar Lane,Church Street,Elm Street,Harbor Drive,High Street,Hill Road,Lake Avenue,\
                       Main Street,Maple Avenue,Mill Lane,Oak Street,Park Avenue,Pine Street,River Road,Station Road";
/// Each state, its code and its capital.
const STATES: &str = "Alabama/AL/Montgomery,Alaska/AK/Juneau,Arizona/AZ/Phoenix,Arkansas/AR/Little Rock,\
    California/CA/Sacramento,Colorado/CO/Denver,Connecticut/CT/Hartford,Delaware/DE/Dover,Florida/FL/Tallahassee,\
    Georgia/GA/Atlanta,Hawaii/HI/Honolulu,Idaho/ID/Boise,Illinois/IL/Springfield,Indiana/IN/Indianapolis,\
    Iowa/IA/Des Moines,Kansas/KS/Topeka,Kentucky/KY/Frankfort,Louisiana/LA/Baton Rouge,Maine/ME/Augusta,\
    Maryland/MD/Annapolis,Massachusetts/MA/Boston,Michigan/MI/Lansing,Minnesota/MN/Saint Paul,Mississippi/MS/Jackson,\
    Missouri/MO/Jefferson City,Montana/MT/Helena,Nebraska/NE/Lincoln,Nevada/NV/Carson City,New Hampshire/NH/Concord,\
    New Jersey/NJ/Trenton,New Mexico/NM/Santa Fe,New York/NY/Albany,North Carolina/NC/Raleigh,\
    North Dakota/ND/Bismarck,Ohio/OH/Columbus,Oklahoma/OK/Oklahoma City,Oregon/OR/Salem,Pennsylvania/PA/Harrisburg,\
    Rhode Island/RI/Providence,South Carolina/SC/Columbia,South Dakota/SD/Pierre,Tennessee/TN/Nashville,\
    Texas/TX/Austin,Utah/UT/Salt Lake City,Vermont/VT/Montpelier,Virginia/VA/Richmond,Washington/WA/Olympia,\
    West Virginia/WV/Charleston,Wisconsin/WI/Madison,Wyoming/WY/Cheyenne";

type List = std::sync::LazyLock<Vec<&'static str>>;

macro_rules! one_of {
    ($items:expr, $random:expr) => {{
        static ITEMS: List = List::new(|| $items.split(',').collect());
        ITEMS[$random.rng().usize(..ITEMS.len())]
    }};
}

fn state_part(part: usize, random: Random) -> &'static str {
    one_of!(STATES, random).split('/').nth(part).unwrap_or_default()
}

functions!(
    /// A number from `least` to `most`, both included.
    #[java("static Numeric.random -> Integer")]
    fn number(least: i32, most: i32, random: Random) -> Result<i32> {
        if most < least {
            throw!(RuntimeException, "there is no number from {least} to {most}");
        }
        Ok(random.rng().i32(least..=most))
    }

    #[java("static Mathematical.RND")]
    fn below(limit: f64, random: Random) -> f64 {
        random.rng().f64() * limit
    }

    /// Letters and digits. They are not fit for a secret.
    #[java("static TalendString.getAsciiRandomString")]
    fn letters<'a>(count: i32, random: Random, out: &'a mut String) -> Result<&'a str> {
        check_text(count.max(0) as usize)?;
        out.extend((0..count).map(|_| random.rng().alphanumeric()));
        Ok(out)
    }

    /// A time between two that are written `yyyy-MM-dd`, with or without `HH:mm:ss`.
    #[java("static TalendDate.getRandomDate")]
    fn time(first: Option<&str>, last: Option<&str>, random: Random) -> Result<DateTime> {
        static PATTERNS: std::sync::LazyLock<Result<[DatePattern; 2]>> = std::sync::LazyLock::new(|| {
            Ok([DatePattern::java("yyyy-MM-dd")?, DatePattern::java("yyyy-MM-dd HH:mm:ss")?])
        });
        let patterns = PATTERNS.as_ref().map_err(Clone::clone)?;
        let second = |text: &str| {
            super::date::parse_date(&patterns[usize::from(text.contains(':'))], text)
                .map(|time| time.0 / DateTime::SECOND)
        };
        let (first, last) = (first.unwrap_or("1970-01-01"), last.unwrap_or("2099-12-31"));
        let seconds = second(first)?..=second(last)?;
        if seconds.is_empty() {
            throw!(RuntimeException, "there is no time from {first} to {last}");
        }
        Ok(DateTime(random.rng().i64(seconds) * DateTime::SECOND))
    }

    #[java("static TalendDataGenerator.getFirstName")]
    fn first_name(random: Random) -> &'static str {
        one_of!(FIRST_NAMES, random)
    }

    #[java("static TalendDataGenerator.getLastName")]
    fn last_name(random: Random) -> &'static str {
        one_of!(LAST_NAMES, random)
    }

    #[java("static TalendDataGenerator.getUsStreet")]
    fn street(random: Random) -> &'static str {
        one_of!(STREETS, random)
    }

    #[java("static TalendDataGenerator.getUsState")]
    fn state(random: Random) -> &'static str {
        state_part(0, random)
    }

    #[java("static TalendDataGenerator.getUsStateId")]
    fn state_code(random: Random) -> &'static str {
        state_part(1, random)
    }

    #[java("static TalendDataGenerator.getUsCity")]
    fn city(random: Random) -> &'static str {
        state_part(2, random)
    }
);
