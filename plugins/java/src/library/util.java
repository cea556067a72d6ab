// Small classes of the JDK, and loggers.

class Objects<T> {
    static String toString(Object value, String forNull) { return value == null ? forNull : value.toString(); }
    static T requireNonNullElse(T value, T other) { return value != null ? value : requireNonNull(other); }
    static T requireNonNull(T value) { return requireNonNull(value, null); }
    static int hash(Object... values) { return Arrays.asList(values).hashCode(); }

    static T requireNonNull(T value, String message) {
        if (value == null) throw new NullPointerException(message);
        return value;
    }
}

class String {
    List<String> lines() { return new BufferedReader(new StringReader(this)).lines(); }
}

class Character {
    static final int MAX_RADIX = 36;

    static boolean isSpaceChar(char letter) { return String.valueOf(letter).matches("\\p{Z}"); }
    static boolean isISOControl(char letter) { return letter < 32 || (letter >= 127 && letter < 160); }
    static boolean isHighSurrogate(char letter) { return letter >= 0xD800 && letter < 0xDC00; }
    static boolean isLowSurrogate(char letter) { return letter >= 0xDC00 && letter < 0xE000; }
    static char toTitleCase(char letter) { return Character.toUpperCase(letter); }
    static int digit(char letter, int radix) { return Character.getNumericValue(letter) < radix ? Character.getNumericValue(letter) : -1; }
    static char forDigit(int digit, int radix) { return digit < 0 || digit >= radix ? '\0' : Integer.toString(digit, 36).charAt(0); }
    static char[] toChars(int code) { return String.format("%c", code).toCharArray(); }
}

class Integer {
    static Integer decode(String text) { return Math.toIntExact(Long.decode(text)); }
    static String toOctalString(int number) { return String.format("%o", number); }
    static int bitCount(int number) { return Integer.toBinaryString(number).replace("0", "").length(); }
    static int rotateLeft(int bits, int places) { return bits << places | bits >>> -places; }
    static int rotateRight(int bits, int places) { return bits >>> places | bits << -places; }
}

class Long {
    static Long decode(String text) {
        String sign = text.startsWith("-") ? "-" : "", digits = text.replaceFirst("^[-+]", "");
        if (digits.matches("(0[xX]|#).*")) return Long.parseLong(sign + digits.replaceFirst("0[xX]|#", ""), 16);
        return Long.parseLong(text, digits.startsWith("0") ? 8 : 10);
    }
}

class Byte {
    static int toUnsignedInt(byte value) { return value & 255; }
}

class Double {
    static double sum(double one, double other) { return one + other; }
}

class Float {
    static final float POSITIVE_INFINITY = (float) Double.POSITIVE_INFINITY, NEGATIVE_INFINITY = (float) Double.NEGATIVE_INFINITY;

    static float sum(float one, float other) { return one + other; }
}

class BigDecimal {
    BigDecimal plus() { return this; }
    BigDecimal[] divideAndRemainder(BigDecimal divisor) { return new BigDecimal[] { divideToIntegralValue(divisor), remainder(divisor) }; }
    BigInteger toBigIntegerExact() { return setScale(0, RoundingMode.UNNECESSARY).toBigInteger(); }
}

// Java 8 had these two in `sun.misc`.
class BASE64Decoder {
    BASE64Decoder() {}

    byte[] decodeBuffer(String text) { return Base64.getMimeDecoder().decode(text); }
}

class BASE64Encoder {
    BASE64Encoder() {}

    String encode(byte[] bytes) {
        String text = Base64.getEncoder().encodeToString(bytes);
        return text.replaceAll("[^=]{76}", "$0" + System.lineSeparator());
    }
}

class Math {
    static int subtractExact(int one, int other) { return one - other; }
    static long subtractExact(long one, long other) { return one - other; }
}

class BigInteger {
    static final BigInteger ZERO = BigInteger.valueOf(0), ONE = BigInteger.valueOf(1), TEN = BigInteger.valueOf(10);
}

class StringBuilder {
    StringBuilder append(String text, int start, int end) { return append(text.substring(start, end)); }
    int indexOf(String part, int from) { return toString().indexOf(part, from); }
}

class Throwable {
    void printStackTrace(Writer out) { out.println(this); }
}

// Code sees one thread, however many cores its job uses.
class Thread {
    private String name = "main";

    static Thread currentThread() { return new Thread(); }

    String getName() { return name; }
    long getId() { return 1; }
    void interrupt() { throw new UnsupportedOperationException("a thread can't be interrupted in Rowmill's Java"); }
}

class AtomicInteger {
    private int value;

    AtomicInteger() {}
    AtomicInteger(int value) { this.value = value; }

    int get() { return value; }
    int intValue() { return value; }
    void set(int value) { this.value = value; }
    int addAndGet(int more) { return value += more; }
    int getAndAdd(int more) { return addAndGet(more) - more; }
    int incrementAndGet() { return ++value; }
    int decrementAndGet() { return --value; }
    int getAndIncrement() { return value++; }
    String toString() { return "" + value; }
}

class AtomicLong {
    private long value;

    AtomicLong() {}
    AtomicLong(long value) { this.value = value; }

    long get() { return value; }
    void set(long value) { this.value = value; }
    long addAndGet(long more) { return value += more; }
    long incrementAndGet() { return ++value; }
    long getAndIncrement() { return value++; }
    String toString() { return "" + value; }
}

class StringTokenizer {
    private List<String> tokens = new ArrayList<String>();
    private int next;

    StringTokenizer(String text) { cut(text, " \t\n\r\f", false); }
    StringTokenizer(String text, String marks) { cut(text, marks, false); }
    StringTokenizer(String text, String marks, boolean keepsMarks) { cut(text, marks, keepsMarks); }

    private void cut(String text, String marks, boolean keepsMarks) {
        String mark = Pattern.quote(marks);
        Matcher found = Pattern.compile(marks.isEmpty() ? "(?s).+" : "[^" + mark + "]+" + (keepsMarks ? "|[" + mark + "]" : "")).matcher(text);
        while (found.find()) tokens.add(found.group());
    }

    int countTokens() { return tokens.size() - next; }
    boolean hasMoreTokens() { return countTokens() > 0; }
    boolean hasMoreElements() { return hasMoreTokens(); }
    Object nextElement() { return nextToken(); }

    String nextToken() {
        if (!hasMoreTokens()) throw new NoSuchElementException();
        return tokens.get(next++);
    }
}

class StringJoiner {
    private List<String> parts = new ArrayList<String>();
    private String between, open = "", close = "";

    StringJoiner(String between) { this.between = between; }

    StringJoiner(String between, String open, String close) {
        this.between = between;
        this.open = open;
        this.close = close;
    }

    StringJoiner add(String part) {
        parts.add(part);
        return this;
    }

    int length() { return toString().length(); }
    String toString() { return open + String.join(between, parts) + close; }
}

// That of Log4j, SLF4J or `java.util.logging`. It writes to the job's log.
class Logger {
    private Object name;

    static Logger getLogger(Object name) { return new Logger(); }

    void trace(Object message, Object... more) { log.trace(filled(message, more)); }
    void debug(Object message, Object... more) { log.debug(filled(message, more)); }
    void info(Object message, Object... more) { log.info(filled(message, more)); }
    void warn(Object message, Object... more) { log.warn(filled(message, more)); }
    void error(Object message, Object... more) { log.error(filled(message, more)); }
    void fatal(Object message, Object... more) { log.error(filled(message, more)); }
    void warning(Object message) { log.warn(message); }
    void severe(Object message) { log.error(message); }
    boolean isDebugEnabled() { return true; }
    boolean isInfoEnabled() { return true; }

    private String filled(Object message, Object[] values) {
        String done = "", rest = String.valueOf(message);
        for (Object value : values) {
            done += rest.contains("{}") ? StringUtils.substringBefore(rest, "{}") + value : rest + ": " + value;
            rest = StringUtils.substringAfter(rest, "{}");
        }
        return done + rest;
    }
}

class LogManager {
    static Logger getLogger(Object... name) { return new Logger(); }
}

class LoggerFactory {
    static Logger getLogger(Object name) { return new Logger(); }
}
