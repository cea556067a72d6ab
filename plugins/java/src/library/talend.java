// Talend's routines, where they are not in `functions/talend`, and the helpers of its generated code.

class ParserUtils {
    static String parseTo_String(String text) { return text; }
    static String parseTo_Document(String xml) { return xml; }
    static int parseTo_int(String text) { return Integer.parseInt(text); }
    static long parseTo_long(String text) { return Long.parseLong(text); }
    static double parseTo_double(String text) { return Double.parseDouble(text); }
    static Integer parseTo_Integer(String text) { return text == null ? null : Integer.valueOf(text); }
    static Long parseTo_Long(String text) { return text == null ? null : Long.valueOf(text); }
    static Float parseTo_Float(String text) { return text == null ? null : Float.valueOf(text); }
    static Double parseTo_Double(String text) { return text == null ? null : Double.valueOf(text); }
    static BigDecimal parseTo_BigDecimal(String text) { return text == null ? null : new BigDecimal(text); }
    static Boolean parseTo_Boolean(String text) { return text == null ? null : Boolean.valueOf(text == "1" ? "true" : text); }

    static List<String> parseTo_List(String text) { return ParserUtils.parseTo_List(text, null); }

    static List<String> parseTo_List(String text, String separator) {
        if (text == null) return null;
        boolean isCut = separator != null && !separator.isEmpty() && text.matches("(?s)\\[.*\\]");
        String[] items = isCut ? text.substring(1, text.length() - 1).split(separator, -1) : new String[] { text };
        return new ArrayList<String>(Arrays.asList(items));
    }

    static String parseTo_String(List items, String separator) {
        if (items == null) return null;
        List<String> texts = new ArrayList<String>();
        for (Object item : items) texts.add(String.valueOf(item));
        return "[" + String.join(separator, texts) + "]";
    }

    static Date parseTo_Date(String text, String pattern) {
        return StringUtils.isBlank(text) ? null : TalendDate.parseDate(pattern ?? "dd-MM-yyyy", text.trim());
    }

    static Date parseTo_Date(long seconds) { return new Date(seconds * 1000); }
    static float parseTo_float(String text) { return Float.parseFloat(text); }
    static short parseTo_short(String text) { return Short.parseShort(text); }
    static boolean parseTo_boolean(String text) { return parseTo_Boolean(text); }
    static char parseTo_char(String text) { return text.charAt(0); }
    static Short parseTo_Short(String text) { return text == null ? null : Short.valueOf(text); }
    static Character parseTo_Character(String text) { return text?.charAt(0); }

    static String parseTo_Number(String text, Character thousands, Character point) {
        if (text == null) return null;
        String bare = thousands == null ? text : StringUtils.deleteChar(text, thousands);
        return point == null ? bare : bare.replace(point, '.');
    }
}

class StringHandling {
    static String TO_CHAR(Object number) {
        if (number == null) return null;
        BigDecimal exact = new BigDecimal(number.toString());
        return exact.abs() < new BigDecimal("1e16") && exact.abs() > new BigDecimal("1e-16") ? exact.toPlainString() : number.toString();
    }
}

class TalendString {
    static String addEscapeChars(String text, char escape) {
        StringBuilder escaped = new StringBuilder();
        for (char letter : text.toCharArray()) {
            if (letter != '_' && !Character.isLetterOrDigit(letter) && !Character.isWhitespace(letter)) escaped.append(escape);
            escaped.append(letter);
        }
        return escaped.toString();
    }
}

class FormatterUtils {
    static String format_Date(Date date, String pattern) { return date == null ? null : TalendDate.formatDate(pattern ?? "dd-MM-yyyy", date); }
    static String format_DateInUTC(Date date, String pattern) { return format_DateInTimeZone(date, pattern, "UTC"); }

    static String format_DateInTimeZone(Date date, String pattern, String zone) {
        return date == null ? null : TalendDate.formatDateInTimeZone(pattern ?? "dd-MM-yyyy", date, zone);
    }

    static String format_Date_Locale(Date date, String pattern, String locale) {
        return date == null ? null : TalendDate.formatDateLocale(pattern ?? "dd-MM-yyyy", date, locale);
    }

    static String format_BigDecimal(BigDecimal number, Integer places) {
        return places == null ? number?.toPlainString() : number?.setScale(places, RoundingMode.HALF_UP).toPlainString();
    }

    static String formatUnwithE(Object number) {
        String text = String.valueOf(number);
        return text.contains("E") ? new BigDecimal(text).toPlainString() : text;
    }

    static String format_Number(String number, Character thousands, Character point) {
        if (number == null) return null;
        int end = number.contains(".") ? number.indexOf('.') : number.length(), first = number.startsWith("-") ? 1 : 0;
        StringBuilder spelled = new StringBuilder(number.replace('.', point ?? '.'));
        for (int at = end - 3; thousands != null && at > first; at -= 3) spelled.insert(at, thousands);
        return spelled.toString();
    }
}

class FastDateParser {
    static SimpleDateFormat getInstance(String pattern) { return new SimpleDateFormat(pattern); }
}

class TalendDate {
    static long diffDateIgnoreDST(Date date, Date other, String unit) { return TalendDate.diffDate(date, other, unit, true); }

    static String formatDatetimeoffset(Date date) {
        return TalendDate.formatDate("yyyy-MM-dd HH:mm:ss.SSSZ", date).replaceFirst("(\\d\\d)$", ":$1");
    }

    static boolean isDate(String text, String pattern, boolean ignoresZone) {
        if (text == null) return false;
        SimpleDateFormat format = new SimpleDateFormat(pattern ?? "yyyy-MM-dd HH:mm:ss");
        format.setLenient(false);
        if (ignoresZone) format.setTimeZone(TimeZone.getTimeZone("UTC"));
        try { return format.format(format.parse(text)).length() == text.length(); } catch (Exception unread) { return false; }
    }
}

class TalendStringUtil<K, V> {
    TalendStringUtil() {}

    V DECODE(K value, V other, Object... pairs) {
        if (pairs.length == 1 && pairs[0] instanceof Map) return (V) ((Map) pairs[0]).getOrDefault(value, other);
        if (pairs.length % 2 != 0) throw new IllegalArgumentException("each value to look for needs its result");
        for (int at = pairs.length - 2; at >= 0; at -= 2) {
            if (Objects.equals(value, pairs[at])) return (V) pairs[at + 1];
        }
        return other;
    }
}

// A project that has this routine of the paid editions brings its other methods.
class DataMasking {
    static String createMD5(String text) { return text == null ? "Input String for MD5 calculation is missing" : DigestUtils.md5Hex(text); }
}
