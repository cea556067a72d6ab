// The most used parts of Apache Commons Lang. Talend has a `StringUtils` too, whose methods are in this one.

class StringUtils {
    static final String EMPTY = "", SPACE = " ";

    static boolean isEmpty(String text) { return text == null || text.isEmpty(); }
    static boolean isBlank(String text) { return text == null || text.isBlank(); }
    static boolean isNotEmpty(String text) { return !isEmpty(text); }
    static boolean isNotBlank(String text) { return !isBlank(text); }
    static boolean isNumeric(String text) { return text != null && text.matches("\\p{Nd}+"); }
    static boolean isAlpha(String text) { return text != null && text.matches("\\p{L}+"); }
    static boolean isAlphanumeric(String text) { return text != null && text.matches("[\\p{L}\\p{Nd}]+"); }
    static int length(String text) { return text?.length() ?? 0; }

    static String defaultString(String text) { return text ?? ""; }
    static String defaultString(String text, String other) { return text ?? other; }
    static String defaultIfEmpty(String text, String other) { return isEmpty(text) ? other : text; }
    static String defaultIfBlank(String text, String other) { return isBlank(text) ? other : text; }

    static String trim(String text) { return text?.trim(); }
    static String trimToEmpty(String text) { return text?.trim() ?? ""; }
    static String trimToNull(String text) { return defaultIfEmpty(text?.trim(), null); }
    static String strip(String text) { return text?.strip(); }
    static String strip(String text, String letters) { return stripEnd(stripStart(text, letters), letters); }
    static String stripStart(String text, String letters) { return isEmpty(text) ? text : StringHandling.LTRIM(text, letters); }
    static String stripEnd(String text, String letters) { return isEmpty(text) ? text : StringHandling.RTRIM(text, letters); }
    static String deleteWhitespace(String text) { return text?.replaceAll("\\s+", ""); }
    static String normalizeSpace(String text) { return text?.replaceAll("\\s+", " ").trim(); }
    static String chomp(String text) { return text?.replaceFirst("(\\r\\n|\\r|\\n)\\z", ""); }

    static String stripAccents(String text) {
        if (text == null) return null;
        String apart = Normalizer.normalize(text, Normalizer.Form.NFD).replace('Ł', 'L').replace('ł', 'l');
        return apart.replaceAll("\\p{InCombiningDiacriticalMarks}+", "");
    }

    static String upperCase(String text) { return text?.toUpperCase(); }
    static String lowerCase(String text) { return text?.toLowerCase(); }
    static String capitalize(String text) { return isEmpty(text) ? text : Character.toUpperCase(text.charAt(0)) + text.substring(1); }
    static String uncapitalize(String text) { return isEmpty(text) ? text : Character.toLowerCase(text.charAt(0)) + text.substring(1); }
    static String reverse(String text) { return text == null ? null : new StringBuilder(text).reverse().toString(); }
    static String repeat(String text, int times) { return text?.repeat(Math.max(times, 0)); }
    static String repeat(String text, String between, int times) { return removeEnd(repeat(text?.concat(between ?? ""), times), between); }

    static String rotate(String text, int places) {
        if (isEmpty(text)) return text;
        int cut = Math.floorMod(-places, text.length());
        return text.substring(cut) + text.substring(0, cut);
    }

    static boolean equals(String text, String other) { return text == other; }
    static boolean equalsIgnoreCase(String text, String other) { return text?.equalsIgnoreCase(other) ?? other == null; }
    static boolean contains(String text, String part) { return indexOf(text, part) >= 0; }
    static boolean containsIgnoreCase(String text, String part) { return contains(upperCase(text), upperCase(part)); }
    static boolean startsWith(String text, String start) { return text == null || start == null ? text == start : text.startsWith(start); }
    static boolean endsWith(String text, String end) { return text == null || end == null ? text == end : text.endsWith(end); }
    static int indexOf(String text, String part) { return StringHandling.INDEX(text, part); }

    static int countMatches(String text, String part) {
        return isEmpty(text) || isEmpty(part) ? 0 : (text.length() - text.replace(part, "").length()) / part.length();
    }

    static String left(String text, int count) { return StringHandling.LEFT(text, Math.max(count, 0)); }
    static String right(String text, int count) { return StringHandling.RIGHT(text, Math.max(count, 0)); }
    static String mid(String text, int start, int count) { return left(substring(text, Math.max(start, 0)), count); }
    static String substring(String text, int start) { return substring(text, start, length(text)); }

    static String substring(String text, int start, int end) {
        int length = length(text), to = Math.min(end < 0 ? Math.max(length + end, 0) : end, length);
        return text?.substring(Math.min(start < 0 ? Math.max(length + start, 0) : start, to), to);
    }

    static String substringBefore(String text, String mark) { return contains(text, mark) ? text.substring(0, text.indexOf(mark)) : text; }

    static String substringAfter(String text, String mark) {
        return contains(text, mark) ? text.substring(text.indexOf(mark) + mark.length()) : left(text, 0);
    }

    static String substringBeforeLast(String text, String mark) {
        return contains(text, mark) ? text.substring(0, text.lastIndexOf(mark)) : text;
    }

    static String substringAfterLast(String text, String mark) {
        return contains(text, mark) ? text.substring(text.lastIndexOf(mark) + mark.length()) : left(text, 0);
    }

    static String substringBetween(String text, String open, String close) {
        String rest = contains(text, open) ? substringAfter(text, open) : null;
        return contains(rest, close) ? substringBefore(rest, close) : null;
    }

    static String abbreviate(String text, int width) { return length(text) <= width ? text : text.substring(0, width - 3) + "..."; }
    static String replace(String text, String old, String fresh) { return isEmpty(old) || fresh == null ? text : text?.replace(old, fresh); }
    static String remove(String text, String part) { return replace(text, part, ""); }
    static String removeStart(String text, String start) { return start != null && startsWith(text, start) ? text.substring(start.length()) : text; }
    static String removeEnd(String text, String end) { return end != null && endsWith(text, end) ? left(text, text.length() - end.length()) : text; }

    static String leftPad(String text, int width) { return leftPad(text, width, " "); }
    static String leftPad(String text, int width, char pad) { return leftPad(text, width, String.valueOf(pad)); }
    static String leftPad(String text, int width, String pad) { return text == null ? null : padding(text, width, pad) + text; }
    static String rightPad(String text, int width) { return rightPad(text, width, " "); }
    static String rightPad(String text, int width, char pad) { return rightPad(text, width, String.valueOf(pad)); }
    static String rightPad(String text, int width, String pad) { return text == null ? null : text + padding(text, width, pad); }

    private static String padding(String text, int width, String pad) {
        return StringHandling.LPAD("|", width - text.length() + 1, pad)?.substring(0, width - text.length()) ?? "";
    }

    static String[] split(String text) { return StringUtils.split(text, null); }

    static String join(Object[] items, Object between) { return items == null ? null : join(Arrays.asList(items), between); }

    static String join(Collection items, Object between) {
        return items == null ? null : String.join(Objects.toString(between, ""), items.stream().map(item -> item ?? ""));
    }

    static boolean isWhitespace(String text) { return text != null && text.isBlank(); }
    static boolean isNumericSpace(String text) { return text != null && text.matches("[\\p{Nd} ]*"); }
    static boolean isAlphaSpace(String text) { return text != null && text.matches("[\\p{L} ]*"); }
    static boolean isAlphanumericSpace(String text) { return text != null && text.matches("[\\p{L}\\p{Nd} ]*"); }
    static boolean isAllUpperCase(String text) { return text != null && text.matches("\\p{Lu}+"); }
    static boolean isAllLowerCase(String text) { return text != null && text.matches("\\p{Ll}+"); }
    static boolean startsWithIgnoreCase(String text, String start) { return startsWith(upperCase(text), upperCase(start)); }
    static boolean endsWithIgnoreCase(String text, String end) { return endsWith(upperCase(text), upperCase(end)); }
    static boolean containsAny(String text, String letters) { return length(replaceChars(text, letters, null)) < length(text); }
    static boolean containsNone(String text, String letters) { return !containsAny(text, letters); }
    static boolean containsOnly(String text, String letters) { return letters != null && "".equals(replaceChars(text, letters, null)); }
    static int lastIndexOf(String text, String part) { return text == null || part == null ? -1 : text.lastIndexOf(part); }

    static int ordinalIndexOf(String text, String part, int nth) {
        if (text == null || part == null || nth <= 0) return -1;
        if (part.isEmpty()) return 0;
        int at = text.indexOf(part);
        for (int found = 1; found < nth && at >= 0; found++) at = text.indexOf(part, at + 1);
        return at;
    }

    static String stripToEmpty(String text) { return text?.strip() ?? ""; }
    static String stripToNull(String text) { return defaultIfEmpty(text?.strip(), null); }
    static String chop(String text) { return left(text, length(text) - (endsWith(text, "\r\n") ? 2 : 1)); }
    static String getDigits(String text) { return text?.replaceAll("\\P{Nd}+", ""); }
    static String substringBetween(String text, String mark) { return substringBetween(text, mark, mark); }
    static String center(String text, int width) { return center(text, width, " "); }
    static String center(String text, int width, char pad) { return center(text, width, String.valueOf(pad)); }
    static String center(String text, int width, String pad) { return rightPad(leftPad(text, (length(text) + width) / 2, pad), width, pad); }

    static String replaceOnce(String text, String old, String fresh) {
        if (isEmpty(old) || fresh == null || !contains(text, old)) return text;
        return substringBefore(text, old) + fresh + substringAfter(text, old);
    }

    static String replaceChars(String text, char old, char fresh) { return text?.replace(old, fresh); }

    static String replaceChars(String text, String old, String fresh) {
        if (isEmpty(text) || isEmpty(old)) return text;
        StringBuilder replaced = new StringBuilder();
        for (char letter : text.toCharArray()) {
            int at = old.indexOf(letter);
            if (at < 0) replaced.append(letter);
            else if (at < length(fresh)) replaced.append(fresh.charAt(at));
        }
        return replaced.toString();
    }

    // Talend's.
    static String valueOf(Object value) { return value?.toString(); }
    static String deleteChar(String text, char letter) { return text.replace(String.valueOf(letter), ""); }

    static String replaceAll(String text, String pattern, String fresh) {
        if (pattern == null) return text ?? fresh;
        if (text == null) return null;
        if (fresh == null) return text.matches(pattern) ? null : text;
        return text.replaceAll(pattern, fresh);
    }
}

// Names of files, as on Unix. A backslash separates too, and a name may start with a drive or a host.
class FilenameUtils {
    static String separatorsToUnix(String name) { return name?.replace('\\', '/'); }
    static boolean isExtension(String name, String extension) { return name != null && FilenameUtils.getExtension(name) == (extension ?? ""); }
    static String normalize(String name) { return normalized(name, true); }
    static String normalizeNoEndSeparator(String name) { return normalized(name, false); }
    static String getFullPath(String name) { return folder(name, true); }
    static String getFullPathNoEndSeparator(String name) { return folder(name, false); }

    static String concat(String folder, String name) {
        String root = root(name);
        if (root == null || (root == "" && folder == null)) return null;
        return normalize(root != "" || folder == "" ? name : folder.replaceFirst("[/\\\\]?$", "/") + name);
    }

    // What comes before the first folder's name, or null if the name is not valid.
    private static String root(String name) {
        if (name == null || name.matches("(?s):.*|[^A-Za-z/~]:.*|[/\\\\]{2}([^/\\\\]*|[/\\\\].*)")) return null;
        Matcher root = Pattern.compile("[A-Za-z]:(/|(?!$))|//[^/]+/|/|~[^/]*/?|").matcher(separatorsToUnix(name));
        root.lookingAt();
        return name.substring(0, root.end());
    }

    private static String folder(String name, boolean keepsEnd) {
        String root = root(name);
        if (root == null) return null;
        int end = separatorsToUnix(name).lastIndexOf('/');
        if (end < 0) return keepsEnd && root.startsWith("~") ? root + "/" : root;
        return name.substring(0, keepsEnd || end == 0 || root == name ? end + 1 : end);
    }

    private static String normalized(String name, boolean keepsEnd) {
        String root = separatorsToUnix(root(name));
        if (root == null) return null;
        String rest = separatorsToUnix(name).substring(root.length());
        List<String> steps = new ArrayList<>();
        for (String step : rest.split("/")) {
            if (step == "..") {
                if (steps.isEmpty()) return null;
                steps.removeLast();
            } else if (step != "" && step != ".") {
                steps.add(step);
            }
        }
        boolean hasEnd = keepsEnd && !steps.isEmpty() && rest.matches("(?s).*/\\.{0,2}");
        return (root.matches("~[^/]*") ? root + "/" : root) + String.join("/", steps) + (hasEnd ? "/" : "");
    }
}

class IOUtils {
    static String toString(InputStream stream, String charset) { return new String(stream.readAllBytes(), charset); }
}

class WordUtils {
    static String capitalizeFully(String text) { return capitalize(text?.toLowerCase()); }

    static String capitalize(String text) {
        return text == null ? null : String.join("", Arrays.stream(text.split("(?<=\\s)")).map(StringUtils::capitalize));
    }
}

class RandomUtils {
    static double random() { return Math.random(); }
    static int nextInt(int least, int end) { return least == end ? least : Numeric.random(least, end - 1); }
}

class RandomStringUtils {
    static String randomAlphanumeric(int count) { return TalendString.getAsciiRandomString(count); }
    static String randomAlphabetic(int count) { return random(count, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"); }
    static String randomNumeric(int count) { return random(count, "0123456789"); }

    static String random(int count, String letters) {
        return String.join("", IntStream.range(0, count).map(at -> letters.charAt(RandomUtils.nextInt(0, letters.length()))));
    }
}

class ObjectUtils<T> {
    static T defaultIfNull(T value, T other) { return value ?? other; }
}

class NumberUtils {
    static boolean isDigits(String text) { return StringUtils.isNumeric(text); }
    static boolean isParsable(String text) { return text != null && text.matches("-?\\d*\\.?\\d+"); }
    static int toInt(String text) { return toInt(text, 0); }
    static long toLong(String text) { return toLong(text, 0); }
    static double toDouble(String text) { return toDouble(text, 0); }

    static int toInt(String text, int other) {
        try { return Integer.parseInt(text); } catch (RuntimeException unread) { return other; }
    }

    static long toLong(String text, long other) {
        try { return Long.parseLong(text); } catch (RuntimeException unread) { return other; }
    }

    static double toDouble(String text, double other) {
        try { return Double.parseDouble(text); } catch (RuntimeException unread) { return other; }
    }
}

class ArrayUtils {
    static boolean isEmpty(Object[] items) { return items == null || items.length == 0; }
    static boolean isNotEmpty(Object[] items) { return !isEmpty(items); }
    static int indexOf(Object[] items, Object item) { return items == null ? -1 : Arrays.asList(items).indexOf(item); }
    static boolean contains(Object[] items, Object item) { return indexOf(items, item) >= 0; }
}

class DateUtils {
    static Date addYears(Date date, int count) { return add(date, Calendar.YEAR, count); }
    static Date addMonths(Date date, int count) { return add(date, Calendar.MONTH, count); }
    static Date addWeeks(Date date, int count) { return addDays(date, 7 * count); }
    static Date addDays(Date date, int count) { return add(date, Calendar.DATE, count); }
    static Date addHours(Date date, int count) { return add(date, Calendar.HOUR_OF_DAY, count); }
    static Date addMinutes(Date date, int count) { return add(date, Calendar.MINUTE, count); }
    static Date addSeconds(Date date, int count) { return add(date, Calendar.SECOND, count); }

    static boolean isSameDay(Date one, Date other) {
        return TalendDate.compareDate(Objects.requireNonNull(one), Objects.requireNonNull(other), "yyyyMMdd") == 0;
    }

    private static Date add(Date date, int field, int count) {
        Calendar calendar = Calendar.getInstance();
        calendar.setTime(date);
        calendar.add(field, count);
        return calendar.getTime();
    }
}
