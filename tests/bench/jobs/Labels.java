public class Labels {
    /** The last digit of the sum of a number's digits. */
    public static long checksum(long number) {
        long sum = 0;
        while (number > 0) {
            sum += number % 10;
            number /= 10;
        }
        return sum % 10;
    }

    /** The text, cut short with an ellipsis if it is longer than the width. */
    public static String shorten(String text, int width) {
        if (text.length() <= width) {
            return text;
        }
        return text.substring(0, width - 3) + "...";
    }
}
