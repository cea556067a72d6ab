import java.text.ParsePosition;
import java.text.SimpleDateFormat;
import java.util.Date;
import java.util.Locale;
import java.util.Random;
import java.util.TimeZone;

/** Records what the JDK does with seeded dates: `java -Dfile.encoding=UTF-8 RecordJava.java >recorded.tsv`. */
public class RecordJava {
    static final String[] PATTERNS = {
        "dd/MM/yyyy", "yyyyMMddHHmmssSSS", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "d.M.yy H:m:s.S", "yyMMdd",
        "EEE MMM dd HH:mm:ss zzz yyyy", "EEEE d MMMM yyyy G", "hh 'o''clock' a, zzzz, y", "K:mm a Z yyyy-DDD",
        "YYYY-'W'ww-u", "YYYY-MM-dd", "yyyy-MM W E", "yyyy MM F EEEE", "yyyy w", "kk:mm X dd LLL yyyy",
        "yyyy-MM-dd hh:mm:ss.SSSSSS XX", "yyyyy.MMMMM.ddd", "MM/yyyy",
    };
    static final Locale[] LOCALES = {Locale.US, Locale.US, Locale.FRANCE, Locale.GERMANY};
    static final String[] ZONES = {"UTC", "Europe/Paris", "America/New_York"};

    public static void main(String[] arguments) {
        Random random = new Random(1);
        for (String pattern : PATTERNS) {
            for (int round = 0; round < 30; round++) {
                // Only English has our names for zones.
                Locale locale = pattern.contains("z") ? Locale.US : LOCALES[random.nextInt(LOCALES.length)];
                TimeZone zone = TimeZone.getTimeZone(ZONES[random.nextInt(ZONES.length)]);
                SimpleDateFormat format = new SimpleDateFormat(pattern, locale);
                SimpleDateFormat plain = new SimpleDateFormat("yyyy-MM-dd HH:mm:ss.SSS", Locale.US);
                format.setTimeZone(zone);
                plain.setTimeZone(zone);
                format.set2DigitYearStart(new Date(-631_152_000_000L));
                format.setLenient(random.nextBoolean());

                // Half of the days are around a new year, where weeks are hardest.
                long day = Math.round((10 + random.nextInt(50)) * 365.25) + random.nextInt(round % 2 == 0 ? 12 : 365) - 6;
                Date time = new Date(day * 86_400_000L + random.nextInt(86_400_000));
                String written = format.format(time);
                String given = round % 3 == 0 ? written : spoil(written, random);
                ParsePosition end = new ParsePosition(0);
                Date read = format.parse(given, end);
                // Java's calendar is the Julian one before 1582, and its years go past 9999.
                if (read != null && (read.getTime() < -2_000_000_000_000L || read.getTime() > 250_000_000_000_000L)) {
                    continue;
                }
                String result = read == null ? "-" : plain.format(read) + given.substring(end.getIndex());
                System.out.println(String.join("\t", pattern, locale.getLanguage(), zone.getID(),
                    format.isLenient() ? "lenient" : "strict", plain.format(time), written, given, result));
            }
        }
    }

    static String spoil(String text, Random random) {
        int at = random.nextInt(text.length());
        String before = text.substring(0, at), after = text.substring(at + 1);
        switch (random.nextInt(8)) {
            case 0: return before + after;
            case 1: return before + " " + text.substring(at);
            case 2: return text + " more";
            case 3: return text.toUpperCase(Locale.ROOT);
            default: return Character.isDigit(text.charAt(at)) ? before + random.nextInt(10) + after : spoil(text, random);
        }
    }
}
