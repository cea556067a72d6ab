// The rest of `java.time`, on the core in `objects/time`.

class Temporal<T> {
    T minus(long count, ChronoUnit unit) { return plus(-count, unit); }
    T plus(Duration time) { return plus(time.toNanos() / 1000, ChronoUnit.MICROS); }
    T minus(Duration time) { return minus(time.toNanos() / 1000, ChronoUnit.MICROS); }
    T plusYears(long count) { return plus(count, ChronoUnit.YEARS); }
    T plusMonths(long count) { return plus(count, ChronoUnit.MONTHS); }
    T plusWeeks(long count) { return plus(count, ChronoUnit.WEEKS); }
    T plusDays(long count) { return plus(count, ChronoUnit.DAYS); }
    T plusHours(long count) { return plus(count, ChronoUnit.HOURS); }
    T plusMinutes(long count) { return plus(count, ChronoUnit.MINUTES); }
    T plusSeconds(long count) { return plus(count, ChronoUnit.SECONDS); }
    T plusMillis(long count) { return plus(count, ChronoUnit.MILLIS); }
    T minusYears(long count) { return plusYears(-count); }
    T minusMonths(long count) { return plusMonths(-count); }
    T minusWeeks(long count) { return plusWeeks(-count); }
    T minusDays(long count) { return plusDays(-count); }
    T minusHours(long count) { return plusHours(-count); }
    T minusMinutes(long count) { return plusMinutes(-count); }
    T minusSeconds(long count) { return plusSeconds(-count); }
    T minusMillis(long count) { return plusMillis(-count); }

    int getDayOfYear() { return (int) (toEpochDay() - LocalDate.of(getYear(), 1, 1).toEpochDay()) + 1; }
    int getHour() { return toSecondOfDay() / 3600; }
    int getMinute() { return toSecondOfDay() / 60 % 60; }
    int getSecond() { return toSecondOfDay() % 60; }
    int getNano() { return (int) (toNanoOfDay() % 1000000000); }
    int toSecondOfDay() { return (int) (toNanoOfDay() / 1000000000); }
    int lengthOfYear() { return LocalDate.of(getYear(), 12, 31).getDayOfYear(); }
    boolean isLeapYear() { return lengthOfYear() == 366; }

    T withYear(int year) { return plusYears(year - getYear()); }
    T withMonth(int month) { return plusMonths(LocalDate.of(2000, month, 1).getMonthValue() - getMonthValue()); }
    T withDayOfMonth(int day) { return withDate(getYear(), getMonthValue(), day); }
    T withDayOfYear(int day) { return plusDays(LocalDate.ofYearDay(getYear(), day).toEpochDay() - toEpochDay()); }
    T withHour(int hour) { return plusHours(LocalTime.of(hour, 0).getHour() - getHour()); }
    T withMinute(int minute) { return plusMinutes(LocalTime.of(0, minute).getMinute() - getMinute()); }
    T withSecond(int second) { return plusSeconds(LocalTime.of(0, 0, second).getSecond() - getSecond()); }
    T withNano(int nano) { return plus((LocalTime.of(0, 0, 0, nano).getNano() - getNano()) / 1000, ChronoUnit.MICROS); }
    T with(DayOfWeek day) { return plusDays(day.getValue() - getDayOfWeek().getValue()); }
    T with(TemporalAdjusters adjuster) { return plusDays(adjuster.adjust(toLocalDate()).toEpochDay() - toEpochDay()); }

    boolean isBefore(Temporal other) { return compareTo(other) < 0; }
    boolean isAfter(Temporal other) { return compareTo(other) > 0; }
    boolean isEqual(Temporal other) { return compareTo(other) == 0; }
}

class TemporalAdjusters {
    private boolean ofYear, last;

    private TemporalAdjusters(boolean ofYear, boolean last) {
        this.ofYear = ofYear;
        this.last = last;
    }

    static TemporalAdjusters firstDayOfMonth() { return new TemporalAdjusters(false, false); }
    static TemporalAdjusters lastDayOfMonth() { return new TemporalAdjusters(false, true); }
    static TemporalAdjusters firstDayOfYear() { return new TemporalAdjusters(true, false); }
    static TemporalAdjusters lastDayOfYear() { return new TemporalAdjusters(true, true); }

    private LocalDate adjust(LocalDate day) {
        if (ofYear) day = day.withMonth(last ? 12 : 1);
        return day.withDayOfMonth(last ? day.lengthOfMonth() : 1);
    }
}

class LocalDate {
    static LocalDate ofEpochDay(long day) { return LocalDate.of(1970, 1, 1).plusDays(day); }

    static LocalDate ofYearDay(int year, int day) {
        LocalDate found = LocalDate.of(year, 1, 1).plusDays(day - 1);
        if (found.getYear() != year) throw new DateTimeException("there is no day " + day + " in " + year);
        return found;
    }

    LocalDateTime atTime(int hour, int minute) { return atTime(LocalTime.of(hour, minute)); }
    LocalDateTime atTime(int hour, int minute, int second) { return atTime(LocalTime.of(hour, minute, second)); }
}

class LocalTime {
    static final LocalTime MIDNIGHT = LocalTime.of(0, 0), MIN = LocalTime.of(0, 0), NOON = LocalTime.of(12, 0);

    static LocalTime of(int hour, int minute) { return LocalTime.of(hour, minute, 0, 0); }
    static LocalTime of(int hour, int minute, int second) { return LocalTime.of(hour, minute, second, 0); }
}

class LocalDateTime {
    static LocalDateTime of(int year, int month, int day, int hour, int minute) {
        return LocalDate.of(year, month, day).atTime(hour, minute);
    }

    static LocalDateTime of(int year, int month, int day, int hour, int minute, int second) {
        return LocalDate.of(year, month, day).atTime(hour, minute, second);
    }

    long toEpochSecond(ZoneOffset offset) { return toInstant(offset).getEpochSecond(); }

    static LocalDateTime ofEpochSecond(long second, int nano, ZoneOffset offset) {
        return LocalDateTime.ofInstant(Instant.ofEpochSecond(second), offset).withNano(nano);
    }
}

class ZonedDateTime {
    long toEpochSecond() { return toInstant().getEpochSecond(); }
}

class Instant {
    static Instant ofEpochSecond(long second) { return Instant.ofEpochMilli(second * 1000); }
    long getEpochSecond() { return Math.floorDiv(toEpochMilli(), 1000L); }
}

class ChronoUnit {
    long between(Temporal from, Temporal to) { return from.until(to, this); }
}

class DayOfWeek {
    String name() { return toString(); }
    String getDisplayName(TextStyle style, Locale locale) { return style.spell(LocalDate.of(2024, 1, getValue()), "E", locale); }

    static DayOfWeek of(int day) {
        if (day < 1 || day > 7) throw new DateTimeException("there is no day " + day + " in a week");
        return LocalDate.of(2024, 1, day).getDayOfWeek();
    }
}

class Month {
    String name() { return toString(); }
    String getDisplayName(TextStyle style, Locale locale) { return style.spell(LocalDate.of(2024, getValue(), 1), "M", locale); }

    static Month of(int month) { return LocalDate.of(2024, month, 1).getMonth(); }
}

class TextStyle {
    static final TextStyle FULL = new TextStyle(4), SHORT = new TextStyle(3);

    private int letters;

    private TextStyle(int letters) { this.letters = letters; }

    private String spell(LocalDate day, String letter, Locale locale) {
        return day.format(DateTimeFormatter.ofPattern(letter.repeat(letters), locale));
    }
}

class DateTimeFormatter {
    static final DateTimeFormatter ISO_LOCAL_DATE = DateTimeFormatter.ofPattern("uuuu-MM-dd");
    static final DateTimeFormatter ISO_DATE = DateTimeFormatter.ofPattern("uuuu-MM-dd");
    static final DateTimeFormatter BASIC_ISO_DATE = DateTimeFormatter.ofPattern("uuuuMMdd");

    static DateTimeFormatter ofPattern(String pattern, Locale locale) {
        return DateTimeFormatter.ofPattern(pattern).withLocale(locale);
    }

    String format(Temporal time) { return time.format(this); }
}

class Duration {
    private long micros;

    private Duration(long micros) { this.micros = micros; }

    static Duration between(Temporal from, Temporal to) { return new Duration(from.until(to, ChronoUnit.MICROS)); }
    static Duration ofMillis(long count) { return new Duration(count * 1000); }
    static Duration ofSeconds(long count) { return ofMillis(count * 1000); }
    static Duration ofMinutes(long count) { return ofSeconds(count * 60); }
    static Duration ofHours(long count) { return ofMinutes(count * 60); }
    static Duration ofDays(long count) { return ofHours(count * 24); }

    long toNanos() { return micros * 1000; }
    long toMillis() { return micros / 1000; }
    long getSeconds() { return Math.floorDiv(micros, 1000000L); }
    long toSeconds() { return getSeconds(); }
    long toMinutes() { return getSeconds() / 60; }
    long toHours() { return getSeconds() / 3600; }
    long toDays() { return getSeconds() / 86400; }
    boolean isNegative() { return micros < 0; }
    boolean equals(Object other) { return other instanceof Duration && micros == ((Duration) other).micros; }
    int compareTo(Duration other) { return Long.compare(micros, other.micros); }

    String toString() {
        long hours = micros / 3600000000L, minutes = micros / 60000000 % 60, rest = micros % 60000000;
        String seconds = BigDecimal.valueOf(rest, 6).stripTrailingZeros().toPlainString() + "S";
        return "PT" + (hours == 0 ? "" : hours + "H") + (minutes == 0 ? "" : minutes + "M") + (rest == 0 && micros != 0 ? "" : seconds);
    }
}

class Period {
    private int months, days;

    static Period between(LocalDate from, LocalDate to) {
        Period period = new Period();
        period.months = (int) from.until(to, ChronoUnit.MONTHS);
        boolean isShort = to.isBefore(from) && to.getDayOfMonth() > from.getDayOfMonth();
        period.days = to.isBefore(from) || to.getDayOfMonth() >= from.getDayOfMonth()
            ? to.getDayOfMonth() - from.getDayOfMonth() - (isShort ? to.lengthOfMonth() : 0)
            : (int) from.plusMonths(period.months).until(to, ChronoUnit.DAYS);
        return period;
    }

    int getYears() { return months / 12; }
    int getMonths() { return months % 12; }
    int getDays() { return days; }
    long toTotalMonths() { return months; }

    String toString() {
        String start = (getYears() == 0 ? "" : getYears() + "Y") + (getMonths() == 0 ? "" : getMonths() + "M");
        return "P" + start + (days == 0 && months != 0 ? "" : days + "D");
    }
}

class TimeUnit {
    static final TimeUnit NANOSECONDS = new TimeUnit(1), MICROSECONDS = new TimeUnit(1000), MILLISECONDS = new TimeUnit(1000000);
    static final TimeUnit SECONDS = new TimeUnit(1000000000), MINUTES = new TimeUnit(60000000000L);
    static final TimeUnit HOURS = new TimeUnit(3600000000000L), DAYS = new TimeUnit(86400000000000L);

    private long nanos;

    private TimeUnit(long nanos) { this.nanos = nanos; }

    long convert(long count, TimeUnit unit) { return unit.nanos < nanos ? count / (nanos / unit.nanos) : count * (unit.nanos / nanos); }
    long toNanos(long count) { return NANOSECONDS.convert(count, this); }
    long toMillis(long count) { return MILLISECONDS.convert(count, this); }
    long toSeconds(long count) { return SECONDS.convert(count, this); }
    long toMinutes(long count) { return MINUTES.convert(count, this); }
    long toHours(long count) { return HOURS.convert(count, this); }
    long toDays(long count) { return DAYS.convert(count, this); }
    void sleep(long count) { Thread.sleep(toMillis(count)); }
    boolean equals(Object other) { return other instanceof TimeUnit && nanos == ((TimeUnit) other).nanos; }
}

class Calendar {
    boolean before(Calendar other) { return compareTo(other) < 0; }
    boolean after(Calendar other) { return compareTo(other) > 0; }
    Instant toInstant() { return Instant.ofEpochMilli(getTimeInMillis()); }
    int getWeekYear() { return get(Calendar.YEAR) + yearsAhead(get(Calendar.WEEK_OF_YEAR), get(Calendar.MONTH)); }
    boolean isLeapYear(int year) { return year % 4 == 0 && (year < 1582 || year % 100 != 0 || year % 400 == 0); }

    static final int SHORT = 1, LONG = 2;

    String getDisplayName(int field, int style, Locale locale) {
        String letter = field == Calendar.MONTH ? "M" : field == Calendar.DAY_OF_WEEK ? "E" : field == Calendar.AM_PM ? "a" : null;
        if (letter == null) return null;
        SimpleDateFormat format = new SimpleDateFormat(letter.repeat(style == Calendar.LONG ? 4 : 3), locale);
        format.setTimeZone(getTimeZone());
        return format.format(getTime());
    }

    private static int yearsAhead(int week, int month) { return week == 1 && month == 11 ? 1 : week > 50 && month == 0 ? -1 : 0; }
}

class TimeZone {
    int getOffset(long millis) {
        Instant moment = Instant.ofEpochMilli(millis);
        return (int) (LocalDateTime.ofInstant(moment, this).toInstant(ZoneOffset.UTC).toEpochMilli() - millis);
    }
}
