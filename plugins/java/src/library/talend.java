// Lists in text, and the columns of a dynamic schema, as Talend has them.

class ObjectText {
    static List<String> parseList(String text, String separator) {
        if (text == null || text.isEmpty()) return null;
        boolean isCut = separator != null && !separator.isEmpty() && text.matches("(?s)\\[.*\\]");
        String[] items = isCut ? text.substring(1, text.length() - 1).split(separator, -1) : new String[] { text };
        return new ArrayList<String>(Arrays.asList(items));
    }

    static String spellList(List items, String separator) {
        if (items == null) return null;
        List<String> texts = new ArrayList<String>();
        for (Object item : items) texts.add(String.valueOf(item));
        return "[" + String.join(separator, texts) + "]";
    }
}
