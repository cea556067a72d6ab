import java.io.UnsupportedEncodingException;
import java.math.BigDecimal;
import java.net.URLEncoder;
import java.text.DecimalFormat;
import java.text.DecimalFormatSymbols;
import java.text.Normalizer;
import java.text.SimpleDateFormat;
import java.util.*;

/** Routines for `workloads.toml` in the manner of Talend's users: old Java, long methods, and little care for speed. */
public class Customs {
  /** An IBAN's remainder by 97, with its letters as numbers. */
  public static String checkIban(String iban) {
    if (iban == null || iban.trim().equals("")) return "EMPTY";
    String moved = iban.substring(4) + iban.substring(0, 4);
    StringBuffer digits = new StringBuffer();
    for (int i = 0; i < moved.length(); i++) {
      char c = moved.charAt(i);
      digits.append(Character.isLetter(c) ? String.valueOf(c - 'A' + 10) : String.valueOf(c));
    }
    String rest = digits.toString();
    while (rest.length() > 2) {
      String block = rest.length() > 9 ? rest.substring(0, 9) : rest;
      rest = Long.parseLong(block) % 97 + rest.substring(block.length());
    }
    return Integer.parseInt(rest) % 97 == 1 ? "OK" : "KO-" + rest;
  }

  public static String slug(String text) {
    String plain = Normalizer.normalize(text, Normalizer.Form.NFD).replaceAll("[^\\p{ASCII}]", "");
    return plain.toLowerCase().trim().replaceAll("\\s+", "-").replaceAll("[^a-z0-9-]", "");
  }

  public static String properCase(String text) {
    StringTokenizer words = new StringTokenizer(text, " ");
    String result = "";
    while (words.hasMoreTokens()) {
      String word = words.nextToken();
      result = result + word.substring(0, 1).toUpperCase() + word.substring(1).toLowerCase();
      if (words.hasMoreTokens()) result += " ";
    }
    return result;
  }

  public static String toJson(int id, String name, String email) {
    Map<String, Object> record = new LinkedHashMap<String, Object>();
    record.put("id", new Integer(id));
    record.put("name", name);
    record.put("email", email);
    record.put("active", Boolean.valueOf(id % 3 != 0));
    StringBuffer json = new StringBuffer("{");
    Iterator<String> keys = record.keySet().iterator();
    while (keys.hasNext()) {
      String key = keys.next();
      Object value = record.get(key);
      json.append('"').append(key).append("\":");
      if (value instanceof String) {
        json.append('"').append(((String) value).replace("\\", "\\\\").replace("\"", "\\\"")).append('"');
      } else {
        json.append(value.toString());
      }
      if (keys.hasNext()) json.append(',');
    }
    return json.append('}').toString();
  }

  public static String fiscalPeriod(int id) {
    try {
      SimpleDateFormat format = new SimpleDateFormat("yyyyMMdd");
      Date booked = format.parse(String.valueOf((2010 + id % 14) * 10000 + (1 + id % 12) * 100 + 1 + id % 28));
      Calendar calendar = new GregorianCalendar();
      calendar.setTime(booked);
      calendar.add(Calendar.MONTH, -3);
      return "FY" + calendar.get(Calendar.YEAR) + "Q" + (calendar.get(Calendar.MONTH) / 3 + 1);
    } catch (Exception e) {
      return null;
    }
  }

  public static String amount(String account) {
    String written = account.substring(2, 5) + "." + account.substring(5, 8) + "," + account.substring(8, 10);
    BigDecimal value = new BigDecimal(written.replace(".", "").replace(",", "."));
    value = value.multiply(new BigDecimal("1.2")).setScale(2, BigDecimal.ROUND_HALF_UP);
    return new DecimalFormat("#,##0.00", new DecimalFormatSymbols(Locale.US)).format(value);
  }

  /** How alike two texts are, by their pairs of letters, in percent. */
  public static int likeness(String one, String other) {
    Set<String> ours = new HashSet<String>(), theirs = new HashSet<String>();
    for (int i = 0; i < one.length() - 1; i++) ours.add(one.substring(i, i + 2));
    for (int i = 0; i < other.length() - 1; i++) theirs.add(other.substring(i, i + 2));
    int total = ours.size() + theirs.size();
    ours.retainAll(theirs);
    return total == 0 ? 0 : 200 * ours.size() / total;
  }

  static class Line implements Comparable<Line> {
    private String label;
    private int quantity;

    public String getLabel() { return label; }
    public void setLabel(String label) { this.label = label; }
    public int getQuantity() { return quantity; }
    public void setQuantity(int quantity) { this.quantity = quantity; }

    public int compareTo(Line other) {
      return quantity != other.quantity ? other.quantity - quantity : label.compareTo(other.label);
    }
  }

  public static String topLine(String note, String account) {
    ArrayList<Line> lines = new ArrayList<Line>();
    String[] labels = note.split(" ");
    for (int i = 0; i < labels.length; i++) {
      Line line = new Line();
      line.setLabel(labels[i]);
      line.setQuantity(Integer.parseInt(account.substring(2 + 2 * i, 4 + 2 * i)));
      lines.add(line);
    }
    Collections.sort(lines);
    return lines.get(0).getLabel() + " x" + lines.get(0).getQuantity();
  }

  public static String link(String name, String email) {
    try {
      String token = Base64.getEncoder().encodeToString(email.getBytes("UTF-8"));
      return "/unsubscribe?name=" + URLEncoder.encode(name, "UTF-8") + "&token=" + token;
    } catch (UnsupportedEncodingException e) {
      return "";
    }
  }

  private static final String[][] REGIONS = {
    {"an", "North"}, {"be", "North"}, {"co", "East"}, {"da", "East"}, {"fi", "South"}, {"go", "South"},
    {"hu", "West"}, {"ix", "West"}, {"jo", "Overseas"}, {"ka", "Overseas"}
  };

  public static String maskedRecord(String name, String account) {
    String region = "Unknown";
    for (int i = 0; i < REGIONS.length; i++) {
      if (name.toLowerCase().startsWith(REGIONS[i][0])) {
        region = REGIONS[i][1];
        break;
      }
    }
    while (region.length() < 10) region = region + " ";
    char[] masked = account.toCharArray();
    for (int i = 4; i < masked.length - 4; i++) masked[i] = 'X';
    return region + new String(masked);
  }
}
