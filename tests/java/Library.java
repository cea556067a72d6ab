import java.io.*;
import java.math.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.security.*;
import java.text.*;
import java.util.*;
import java.util.regex.*;
import javax.crypto.*;
import javax.crypto.spec.*;

/** Files, regular expressions, digests and formats. It writes under `scratch`. */
public class Library {
    private static final Pattern PAIR = Pattern.compile("(?<key>\\w+)=(\\d+)?$", Pattern.MULTILINE);

    static void files() throws IOException {
        File folder = new File("scratch/deep"), file = new File(folder, "a.txt");
        System.out.println(folder.mkdirs() + " " + folder.mkdirs() + " " + file.exists() + " " + file.getParentFile().getName());
        try (BufferedWriter out = new BufferedWriter(new OutputStreamWriter(new FileOutputStream(file), "ISO-8859-1"))) {
            out.write("café\r\n");
            out.write("\rlast");
        }
        PrintWriter more = new PrintWriter(new FileWriter(file, true));
        more.printf("%03d", 7);
        more.close();
        try (BufferedReader in = new BufferedReader(new InputStreamReader(new FileInputStream(file), StandardCharsets.ISO_8859_1))) {
            for (String line; (line = in.readLine()) != null;) System.out.println("<" + line + "> " + file.length());
        }

        Path path = Paths.get("scratch", "b.properties");
        Files.write(path, "# note\na = 1\nb:two \\\n  lines\n".getBytes());
        Files.write(path, List.of("c\\ d=\\u00e9\\t!"), StandardOpenOption.APPEND);
        Properties properties = new Properties();
        properties.load(new FileInputStream(path.toFile()));
        System.out.println(new TreeMap<>(properties) + properties.getProperty("z", "none") + Files.readAllLines(path).size());

        Path moved = Files.move(Files.copy(path, path.resolveSibling("c")), folder.toPath().resolve("d"));
        try {
            Files.copy(path, moved);
        } catch (FileAlreadyExistsException there) {
            System.out.println(moved.getFileName() + " is there");
        }
        InputStream in = Files.newInputStream(moved);
        ByteArrayOutputStream copy = new ByteArrayOutputStream();
        byte[] buffer = new byte[16];
        for (int count; (count = in.read(buffer)) != -1;) copy.write(buffer, 0, count);
        in.close();
        System.out.println(Arrays.equals(copy.toByteArray(), Files.readAllBytes(path)) + " " + folder.delete());
        for (File own : folder.listFiles()) own.delete();
        System.out.println(folder.delete() + " " + Files.deleteIfExists(path) + " " + Files.deleteIfExists(path) + " " + new File("scratch").delete());
        try {
            new FileReader(file);
        } catch (FileNotFoundException missing) {
            System.out.println("gone");
        }
    }

    static void patterns() {
        Matcher found = PAIR.matcher("é a=1\nbb=\nc=x\n");
        StringBuffer changed = new StringBuffer();
        while (found.find()) {
            System.out.println(found.group("key") + " " + found.group(2) + " " + found.start() + "-" + found.end(1) + " " + found.start(2));
            found.appendReplacement(changed, "$2:${key}");
        }
        System.out.println(found.appendTail(changed) + "" + found.groupCount() + found.matches() + found.reset("z=").lookingAt());
        System.out.println(Normalizer.normalize("Crème brûlée", Normalizer.Form.NFD).replaceAll("\\p{M}", ""));
    }

    static void bytes() throws GeneralSecurityException {
        for (String algorithm : new String[] {"MD5", "SHA-1", "SHA-256", "SHA-512"}) {
            MessageDigest digest = MessageDigest.getInstance(algorithm);
            digest.update("row".getBytes(StandardCharsets.UTF_8));
            byte[] hash = digest.digest("mill".getBytes());
            hash[0] ^= 0x7f;
            System.out.println(String.format("%040x %02X", new BigInteger(1, hash), hash[1]));
        }
        System.out.println(Base64.getMimeEncoder().encodeToString(new byte[60]).length() + UUID.nameUUIDFromBytes(new byte[1]).toString());
        Random random = new Random(42);
        System.out.println(random.nextInt() + " " + random.nextInt(16) + " " + random.nextInt(1000) + " " + random.nextInt(5, 12) + " "
            + random.nextLong() + " " + random.nextDouble() + " " + random.nextFloat() + " " + random.nextBoolean());
    }

    static void formats() throws Exception {
        DecimalFormatSymbols symbols = new DecimalFormatSymbols(Locale.US);
        symbols.setDecimalSeparator(',');
        symbols.setGroupingSeparator(' ');
        DecimalFormat format = new DecimalFormat("#,##0.00", symbols);
        format.setRoundingMode(RoundingMode.HALF_UP);
        format.setParseBigDecimal(true);
        System.out.println(format.format(1234567.125) + "|" + format.parse("-1 234,50 EUR"));
        NumberFormat plain = NumberFormat.getInstance(Locale.US);
        plain.setGroupingUsed(false);
        plain.setMinimumFractionDigits(5);
        System.out.printf("%s|%s%n", plain.format(1e7), NumberFormat.getPercentInstance().format(0.256));

        Calendar day = new GregorianCalendar(2024, Calendar.JANUARY, 31);
        day.add(Calendar.MONTH, 1);
        System.out.println(new SimpleDateFormat("EEEE d MMMM yyyy", Locale.FRANCE).format(day.getTime()));

        Calendar paris = Calendar.getInstance(TimeZone.getTimeZone("Europe/Paris"));
        paris.setTime(new Date(1711843200000L));
        paris.add(Calendar.HOUR, 2);
        System.out.print(paris.get(Calendar.HOUR_OF_DAY) + " " + paris.getTime().getTime() + " " + paris.after(day));
        paris.setTimeZone(TimeZone.getTimeZone("Asia/Tokyo"));
        System.out.println(" " + paris.get(Calendar.HOUR_OF_DAY) + " " + paris.toInstant());

        java.sql.Timestamp stamp = java.sql.Timestamp.valueOf("2024-01-31 09:30:00.25");
        Date plainDate = stamp;
        java.sql.Date sqlDate = new java.sql.Date(plainDate.getTime());
        System.out.println(stamp + " " + sqlDate + " " + sqlDate.before(day.getTime()) + " " + new SimpleDateFormat("HH").format(stamp));

        SecretKeySpec key = new SecretKeySpec("sixteen byte key".getBytes(), "AES");
        for (String mode : List.of("AES", "AES/CBC/PKCS5Padding")) {
            Cipher cipher = Cipher.getInstance(mode);
            IvParameterSpec start = mode.contains("CBC") ? new IvParameterSpec(new byte[16]) : null;
            cipher.init(Cipher.ENCRYPT_MODE, key, start);
            byte[] secret = cipher.doFinal("a text of more than one block".getBytes());
            cipher.init(Cipher.DECRYPT_MODE, key, start);
            System.out.println(Base64.getEncoder().encodeToString(secret) + " " + new String(cipher.doFinal(secret)));
        }
    }

    public static void main(String[] arguments) throws Exception {
        files();
        patterns();
        bytes();
        formats();
    }
}
