import java.io.*;
import java.math.*;
import java.net.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import java.util.regex.*;
import javax.tools.ToolProvider;

/**
 * Makes up seeded expressions and methods, and records what this JDK gives for each.
 *
 * <pre>java -Dfile.encoding=UTF-8 Record.java > recorded.tsv</pre>
 *
 * In a form, `~` and a letter is a hole for an expression of that kind. Where Rowmill differs from Java
 * on purpose, the text after ` :: ` is the Java that means the same, with the same holes in order.
 */
public class Record {
    static final Map<Character, List<String>> LEAVES = new TreeMap<>(), FORMS = new TreeMap<>();
    static final Random RANDOM = new Random(1);
    static final String METHOD = "{ int x = 1, y = 4; int[] cells = {3, 1, 2}; var all = new StringBuilder(); "
        + "List<Integer> list = new ArrayList<>(); Map<Integer, Integer> counts = new TreeMap<>(); %s "
        + "return x + \" \" + y + \" \" + all + Arrays.toString(cells) + list + counts; }";
    static int names;

    static void kind(char letter, String leaves, String forms) {
        LEAVES.put(letter, List.of(leaves.strip().split("\\s*¦\\s*")));
        FORMS.put(letter, forms.isBlank() ? List.of() : List.of(forms.strip().split("\\s*¦\\s*")));
    }

    static {
        kind('n', "0¦1¦2¦3¦5¦(-1)", "");
        kind('r', "RoundingMode.UP¦RoundingMode.DOWN¦RoundingMode.CEILING¦RoundingMode.FLOOR¦RoundingMode.HALF_UP¦"
            + "RoundingMode.HALF_DOWN¦RoundingMode.HALF_EVEN¦RoundingMode.UNNECESSARY", "");
        kind('p', """
            ","¦""¦"\\\\s+"¦"b*"¦"[a-c]"¦"(l)(l)?"¦"\\\\d"¦"\\\\W"¦"."¦"^ +| +$"¦"(?i)A"¦"\\\\p{Punct}"¦"\\\\Q.\\\\E"¦"(?<=a)b"¦
            "(.)\\\\1"¦"[^\\\\p{L}]"¦"\\\\b"¦"[\\\\w&&[^a]]+"¦".*"¦"[]a]"¦"a*+b"¦"\\\\h"¦"$"¦"(?s).+"¦"[^a-z]+"¦"[^a-zÉ]"¦"[^0-9]"¦"[-+]?\\\\d*\\\\.?\\\\d+"
            """, "");
        kind('c', "'a'¦'Z'¦'7'¦' '¦'é'¦'ß'¦','¦'\\t'", """
            ~s.charAt(~n)¦Character.toUpperCase(~c)¦Character.toLowerCase(~c)¦((char) (~c + 1))
            """);
        kind('i', "0¦1¦(-1)¦2¦7¦(-7)¦42¦255¦1000¦(-65536)¦123456789¦Integer.MAX_VALUE¦Integer.MIN_VALUE", """
            (~i + ~i) :: Math.addExact(~i, ~i)¦(~i - ~i) :: Math.subtractExact(~i, ~i)¦
            (~i * ~i) :: Math.multiplyExact(~i, ~i)¦(~i / ~i) :: Math.toIntExact((long) ~i / ~i)¦(~i % ~i)¦
            (-~i) :: Math.negateExact(~i)¦(~i & ~i)¦(~i | ~i)¦(~i ^ ~i)¦(~i >> ~i)¦(~i >>> ~i)¦(~i << ~i)¦(~b ? ~i : ~i)¦
            (~c + ~n)¦((int) ~l) :: Math.toIntExact(~l)¦Math.abs(~i) :: Math.absExact(~i)¦Math.max(~i, ~i)¦Math.min(~i, ~i)¦
            Math.floorMod(~i, ~i)¦Math.floorDiv(~i, ~i) :: Math.toIntExact(Math.floorDiv((long) ~i, ~i))¦~s.length()¦
            ~s.indexOf(~s)¦~s.indexOf(~c)¦~s.indexOf(~s, ~n)¦~s.lastIndexOf(~s)¦~s.lastIndexOf(~c)¦~s.lastIndexOf(~s, ~n)¦
            ~s.compareTo(~s)¦~s.compareToIgnoreCase(~s)¦~s.hashCode()¦~s.split(~p).length¦~s.split(~p, ~n).length¦
            ~s.codePointAt(~n)¦~s.getBytes("UTF-8").length¦Integer.parseInt(~s)¦Integer.parseInt(~s, 16)¦
            Integer.compare(~i, ~i)¦Double.compare(~d, ~d)¦Long.signum(~l)¦Character.getNumericValue(~c)¦~m.compareTo(~m)¦
            ~m.signum()¦~m.scale()¦~m.precision()¦~m.intValueExact()¦~m.intValue() :: ~m.toBigInteger().intValueExact()¦
            Integer.valueOf(~i).compareTo(~i)¦((int) Short.parseShort(~s))
            """);
        kind('l', "0L¦3L¦(-5L)¦4294967296L¦1234567890123L¦Long.MAX_VALUE¦Long.MIN_VALUE", """
            (~l + ~i) :: Math.addExact(~l, ~i)¦(~l - ~l) :: Math.subtractExact(~l, ~l)¦(~l * ~l) :: Math.multiplyExact(~l, ~l)¦
            (~l / ~l) :: BigInteger.valueOf(~l).divide(BigInteger.valueOf(~l)).longValueExact()¦(~l % ~l)¦(~l >> ~n)¦
            (~l >>> ~i)¦(~l ^ ~i)¦((long) ~i)¦Math.max(~l, ~i)¦Math.floorMod(~l, ~l)¦Long.parseLong(~s)¦~m.longValueExact()¦
            Math.round(~d % 1e9)¦((long) (~d % 1e9))¦Math.round(Math.sin(~d % 9) * 1e6)¦Math.round(Math.exp(~d % 9) * 1e3)¦
            Math.round(Math.atan2(~d, ~d) * 1e6)¦Math.round(Math.log(1 + Math.abs(~d % 99)) * 1e6)
            """);
        kind('f', "0f¦0.1f¦2.5f¦(-1.75f)¦1234.567f¦1e-5f¦Float.NaN", """
            (~f + ~f)¦(~f * ~n)¦(~f / ~f)¦Math.abs(~f)¦Math.max(~f, ~f)¦Math.min(~f, ~f)¦Float.parseFloat(~s)¦Math.signum(~f)
            """);
        kind('d', "0.0¦(-0.0)¦0.1¦0.5¦(-2.5)¦1.005¦1234.565¦1e7¦9.999e-4¦123456789.125¦Double.NaN¦Double.NEGATIVE_INFINITY", """
            (~d + ~d)¦(~d - ~i)¦(~d * ~f)¦(~d / ~d)¦(~d % ~d)¦(-~d)¦(~i / 4.0)¦((double) ~f)¦(~b ? ~d : ~i)¦Math.abs(~d)¦
            Math.floor(~d)¦Math.ceil(~d)¦Math.rint(~d)¦Math.sqrt(~d)¦Math.signum(~d)¦Math.max(~d, ~d)¦Math.min(~d, ~d)¦
            Math.pow(~n, ~n)¦Double.parseDouble(~s)¦~m.doubleValue()¦Integer.valueOf(~i).doubleValue()
            """);
        kind('m', """
            BigDecimal.ZERO¦BigDecimal.TEN¦new BigDecimal("2.50")¦new BigDecimal("-0.005")¦new BigDecimal("3")¦
            new BigDecimal("0.00")¦new BigDecimal("1E+3")¦new BigDecimal("1234567.8915")¦new BigDecimal("-1.5e-9")¦
            new BigDecimal("99999999999999999999999999999999999999.5")
            """, """
            ~m.add(~m)¦~m.subtract(~m)¦~m.multiply(~m)¦~m.divide(~m)¦~m.divide(~m, ~n, ~r)¦~m.divide(~m, ~r)¦
            ~m.divide(~m, MathContext.DECIMAL64)¦(~m / ~m) :: ~m.divide(~m, MathContext.DECIMAL128)¦(~m + ~m) :: ~m.add(~m)¦
            (~m * ~i) :: ~m.multiply(new BigDecimal(~i))¦~m.remainder(~m)¦~m.divideToIntegralValue(~m)¦~m.pow(~n)¦
            ~m.setScale(~n, ~r)¦~m.setScale(~n, BigDecimal.ROUND_HALF_UP)¦~m.setScale(~n, ~n)¦~m.setScale(~n)¦
            ~m.round(new MathContext(~n, ~r))¦~m.negate()¦~m.abs()¦~m.max(~m)¦~m.min(~m)¦~m.movePointLeft(~n)¦
            ~m.movePointRight(~n)¦~m.stripTrailingZeros()¦new BigDecimal(~s)¦new BigDecimal(~d)¦new BigDecimal(~l)¦
            BigDecimal.valueOf(~d)¦BigDecimal.valueOf(~l, ~n)
            """);
        kind('b', "true¦false", """
            (~i < ~i)¦(~d <= ~d)¦(~l == ~i)¦(~d != ~f)¦(~c > ~c)¦(~b && ~b)¦(~b || ~b)¦(~b ^ ~b)¦(!~b)¦
            (~s == ~s) :: ~s.equals(~s)¦(~m >= ~m) :: (~m.compareTo(~m) >= 0)¦~m.equals(~m)¦~s.equals(~s)¦
            ~s.equalsIgnoreCase(~s)¦~s.isEmpty()¦~s.isBlank()¦~s.contains(~s)¦~s.startsWith(~s)¦~s.startsWith(~s, ~n)¦
            ~s.endsWith(~s)¦~s.matches(~p)¦Boolean.parseBoolean(~s)¦Double.isNaN(~d)¦Character.isDigit(~c)¦
            Character.isLetter(~c)¦Character.isUpperCase(~c)¦Character.isWhitespace(~c)
            """);
        kind('s', """
            ""¦"a"¦"abc"¦"Hello, World"¦" a b  "¦"a,b,,"¦",x"¦"straße"¦"ÉCOLE"¦"12"¦"-007"¦"+3"¦" 1.5e2 "¦"2.50"¦"1f"¦"TRUE"¦
            "ab\\n"¦"a.b$c"¦"\\u00a0x\\u2003"¦"NaN"¦"nan"
            """, """
            (~s + ~s)¦(~s + ~i)¦(~d + ~s)¦(~s + ~f)¦(~s + ~c + ~n)¦(~n + ~n + ~s)¦(~s + ~m)¦(~s + ~b + null)¦(~b ? ~s : ~s)¦
            ~s.substring(~n)¦~s.substring(~n, ~n)¦~s.trim()¦~s.strip()¦~s.toUpperCase()¦~s.toLowerCase()¦~s.concat(~s)¦
            ~s.repeat(~n)¦~s.replace(~s, ~s)¦~s.replace(~c, ~c)¦~s.replaceAll(~p, "-")¦~s.replaceAll(~p, "<$0\\\\$>")¦
            ~s.replaceFirst(~p, "$1")¦~s.split(~p)[~n]¦~s.split(~p, ~n)[1]¦String.valueOf(~d)¦Integer.toString(~i, 36)¦
            Integer.toHexString(~i)¦Long.toBinaryString(~l)¦Float.toString(~f)¦~m.toString()¦~m.toPlainString()¦
            String.format("%05d|%-6d|%+,d", ~i, ~i, ~l)¦String.format("%(09d|% d|%x|%#o|%08X", ~i, ~n, ~i, ~n, ~l)¦
            String.format("%.2f|%f|%,.0f", ~d, ~f, ~d)¦String.format("%010.3f|%(,.1f", ~d, ~m)¦
            String.format("%e|%.1E|%+.3e", ~d, ~d, ~f)¦String.format("%g|%.3g", ~d, ~d)¦
            String.format("%8s|%-5S|%.2s|%%|%n", ~s, ~s, ~m)¦String.format("%2$s %1$c %<C %3$b", ~c, ~d, ~b)¦
            String.format(Locale.GERMANY, "%,.2f|%,d", ~d, ~i)¦String.format(Locale.FRANCE, "%,.2f", ~m)¦
            ~s.replaceAll(~p, "")¦
            String.format("%d", ~d)¦String.format("%s %s", ~i)¦new DecimalFormat(~q).format(~d)¦
            new DecimalFormat(~q).format(~m)¦new DecimalFormat(~q).format(~l)¦new DecimalFormat(~q).format(~i / 8.0)¦
            new DecimalFormat(~q).parse(~s).toString()¦NumberFormat.getInstance(Locale.GERMANY).parse(~s).toString()¦
            Pattern.compile(~p).matcher(~s).replaceAll("[$0]")¦URLEncoder.encode(~s, "UTF-8")¦
            Base64.getEncoder().encodeToString(~s.getBytes("UTF-8"))¦~m.toBigInteger().pow(~n).toString(16)¦
            ~t.toString()¦~t.toLocalDate().toString()¦~t.getDayOfWeek().toString()¦
            ~t.format(DateTimeFormatter.ofPattern("EEE d MMM uu, hh:mm a"))¦~t.atZone(~z).toString()¦
            ~t.atZone(~z).plusHours(~n).withZoneSameInstant(~z).toString()¦~t.atZone(~z).toInstant().toString()¦
            ("" + ~u.between(~t, ~t))¦("" + ~u.between(~t.atZone(~z), ~t.atZone(~z)))¦
            Period.between(~t.toLocalDate(), ~t.toLocalDate()).toString()¦Duration.between(~t, ~t).toString()
            """);
        kind('q', """
            "#"¦"0"¦"#.##"¦"0.00"¦"#,##0.0#"¦"000.#"¦"#.00"¦".###"¦"#,####"¦"0.0%"¦"0.###E0"¦"##0.##E00"¦"'#'0;(0)"¦"$#,###.00"
            """, "");
        kind('z', "ZoneOffset.UTC¦ZoneId.of(\"Europe/Paris\")¦ZoneId.of(\"America/New_York\")¦ZoneOffset.of(\"+05:30\")", "");
        kind('u', "ChronoUnit.SECONDS¦ChronoUnit.HOURS¦ChronoUnit.DAYS¦ChronoUnit.WEEKS¦ChronoUnit.MONTHS¦ChronoUnit.YEARS", "");
        kind('t', """
            LocalDateTime.of(2024, 1, 31, 0, 0)¦LocalDateTime.of(2024, 2, 29, 23, 59, 59)¦LocalDateTime.of(2023, 3, 26, 2, 30)¦
            LocalDateTime.of(2023, 10, 29, 2, 30)¦LocalDateTime.parse("1999-12-31T12:00:00.250")
            """, """
            ~t.plusMonths(~n)¦~t.minusYears(~n)¦~t.plus(~n, ~u)¦~t.withDayOfMonth(~n)¦~t.withMonth(~n)¦~t.withHour(~n)¦
            ~t.truncatedTo(~u)¦~t.with(TemporalAdjusters.lastDayOfMonth())¦~t.with(DayOfWeek.MONDAY)
            """);

        // Operators with no brackets around them, for their precedence, and casts. Nothing here can overflow.
        kind('a', "1¦2¦3¦7¦-5¦'a'¦9L¦(byte) 200¦(short) 40¦0x1F¦010", """
            ~a + ~a¦~a - ~a¦~a * ~n + ~a¦~a / 3¦~a % 5¦~a - ~a * 2 - ~a¦- ~a¦(~a)¦(~a << 2 + 1)¦(~a & ~a | ~a ^ ~a)¦(~a >> 1 & 7)¦
            (~a < ~a == ~a > ~a ? ~a : ~a)¦(~a != ~a || ~a <= ~a && !(~a > 2) ? ~a : ~a > 1 ? ~a : ~a)¦(int) (~a * 1.5)¦
            (long) 2.9 * ~a¦(char) (~a) % 9¦(byte) (~a) + ~a¦("" + (~a) + ~n + (~a)).length()¦(int) ((float) (~a) / 4 * 10)
            """);
        // Statements, over the locals that `METHOD` declares. Each `@` makes a name unique.
        kind('v', "x¦y¦1¦2¦(x % 3)¦(y / 2)¦all.length()¦cells[1]¦list.size()¦(x++)¦(--y)¦(6 / (x % 3))¦cells[y & 3]", "");
        kind('w', "x > y¦x % 2 == 0¦y < 3 && x != 1¦all.length() > 4 || x == 2¦list.contains(x)¦(x += 2) > 6", "");
        kind('y', """
            x += ~v;¦y = ~v - y % 7;¦x %= 5;¦all.append(~v);¦cells[x & 1] += ~v;¦cells[2]++;¦list.add(~v);¦x ^= y;¦y *= 0.5;¦
            if (~w) return all + "!";¦if (~w) throw new IllegalStateException("no");¦counts.merge(~v, 1, Integer::sum);
            """, """
            { ~y ~y }¦{ ~y ~y ~y }¦{ if (~w) { ~y } }¦{ if (~w) { ~y } else if (~w) { ~y } else { ~y } }¦
            for (int i@ = 0; i@ < 3; i@++) { if (~w) continue; ~y all.append(i@); }¦
            for (int cell@ : cells) { ~y if (~w) break; y += cell@; }¦{ int n@ = 0; do { ~y } while (++n@ < 2 && (~w)); }¦
            { int n@ = 3; out@: while (n@-- > 0) { for (int i@ = 0; i@ < 2; i@++) { if (~w) continue out@; if (~w) break out@; ~y } } }¦
            switch (~v) { case 0: ~y case 1: case 2: ~y break; default: ~y case 3: ~y }¦
            switch ("k" + ~v) { case "k1" -> { ~y } case "k2", "k3" -> { ~y } default -> { ~y } }¦
            try { ~y ~y } catch (ArithmeticException e@) { ~y }¦try { ~y } finally { ~y }¦
            try { ~y } catch (IllegalStateException | IndexOutOfBoundsException e@) { all.append('c'); ~y } finally { all.append('f'); }¦
            { int least@ = ~v; list.removeIf(item@ -> item@ < least@); }¦{ ~y list.sort((a@, b@) -> b@ % 3 - a@ % 3); }¦
            { int more@ = ~v; all.append(list.stream().map(item@ -> item@ + more@).filter(item@ -> item@ > 2).count()); }
            """);
    }

    /** An expression as Rowmill and as Java spell it. */
    static String[] make(char kind, String form, int depth) {
        if (form == null) {
            var forms = depth <= 0 || FORMS.get(kind).isEmpty() || RANDOM.nextInt(3) == 0 ? LEAVES.get(kind) : FORMS.get(kind);
            form = forms.get(RANDOM.nextInt(forms.size()));
        }
        form = form.replace("@", "" + names++);
        var hole = Pattern.compile("~(.)");
        var texts = (form.contains(" :: ") ? form : form + " :: " + form).split(" :: ");
        var parts = hole.matcher(texts[0]).results().map(found -> make(found.group(1).charAt(0), null, depth - 1)).toList();
        for (int side : new int[] {0, 1}) {
            var next = parts.iterator();
            texts[side] = hole.matcher(texts[side]).replaceAll(found -> Matcher.quoteReplacement(next.next()[side]));
        }
        return texts;
    }

    public static void main(String[] arguments) throws Exception {
        var expressions = new TreeMap<String, String>();
        FORMS.forEach((kind, forms) -> forms.forEach(form -> {
            for (int count = 0; count < 16; count++) {
                names = 0;
                var texts = make(kind, form, count < 12 ? 1 : 3);
                if (kind == 'y') expressions.put(METHOD.formatted(texts[0]), METHOD.formatted(texts[1]));
                else expressions.put(texts[0], "{ return " + texts[1] + "; }");
            }
        }));

        var source = new StringBuilder();
        for (var name : "math net text time time.format time.temporal util util.regex".split(" ")) {
            source.append("import java." + name + ".*;\n");
        }
        source.append("public class Made {\n");
        int number = 0;
        for (var java : expressions.values()) {
            source.append("public static Object e%d() throws Exception %s\n".formatted(number++, java));
        }
        var folder = Files.createTempDirectory("record");
        var file = Files.writeString(folder.resolve("Made.java"), source + "}");
        if (ToolProvider.getSystemJavaCompiler().run(null, null, null, "-nowarn", "-encoding", "UTF-8", file.toString()) != 0) {
            System.exit(1);
        }

        var made = new URLClassLoader(new URL[] {folder.toUri().toURL()}).loadClass("Made");
        var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        out.println("# Recorded by Record.java from Java " + System.getProperty("java.version"));
        number = 0;
        for (var expression : expressions.keySet()) {
            try {
                var value = String.valueOf(made.getMethod("e" + number++).invoke(null));
                out.println(expression + "\t=" + value.replace("\n", "␊").replace("\t", "␉") + "=");
            } catch (java.lang.reflect.InvocationTargetException thrown) {
                out.println(expression + "\tthrows");
            }
        }
    }
}
