// The columns of a dynamic schema, as Talend has them.

class DynamicMetadata {
    private String name, type, format;

    DynamicMetadata(String name, String type, String format) {
        this.name = name;
        this.type = type;
        this.format = format;
    }

    String getName() { return name; }
    String getDbName() { return name; }
    String getType() { return type; }
    String getFormat() { return format; }
}

class Dynamic {
    List<DynamicMetadata> metadatas = new ArrayList<DynamicMetadata>();
    private Object[] values;

    Dynamic(String[] described, Object[] values) {
        this.values = values;
        for (int at = 0; at < described.length; at += 3) {
            metadatas.add(new DynamicMetadata(described[at], described[at + 1], described[at + 2]));
        }
    }

    static Dynamic ofColumns(String[] described, Object[] values) { return new Dynamic(described, values); }

    int getColumnCount() { return values.length; }
    DynamicMetadata getColumnMetadata(int index) { return metadatas.get(index); }
    Object getColumnValue(int index) { return index < values.length ? values[index] : null; }
    Object getColumnValue(String name) { return contains(name) ? values[getIndex(name)] : null; }
    boolean contains(String name) { return getIndex(name) >= 0; }
    String toString() { return toString(" - "); }

    int getIndex(String name) {
        int index = 0;
        while (index < values.length && !metadatas.get(index).getName().equals(name)) index++;
        return index < values.length ? index : -1;
    }

    String toString(String separator) {
        String[] texts = new String[values.length];
        for (int index = 0; index < values.length; index++) {
            String format = metadatas.get(index).getFormat();
            boolean isFormatted = format != null && values[index] instanceof Date;
            texts[index] = isFormatted ? TalendDate.formatDate(format, (Date) values[index]) : String.valueOf(values[index]);
        }
        return String.join(separator, texts);
    }
}
