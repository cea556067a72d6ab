package rowmill;

import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.sql.CallableStatement;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Timestamp;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Calendar;
import java.util.Locale;
import java.util.TimeZone;

/** Moves single values between a message and JDBC. A getter is the tag of the value that is wanted. */
final class Cells {
    /** A getter for MySQL's `tinyint(1)`, which is a boolean only while it holds 0 or 1. */
    private static final byte FLAG = 64;
    /** A getter for MySQL's dates and times, which its drivers would move to a valid day, such as `2024-02-00`. */
    private static final byte SPELLED_TIME = 65;
    /** A getter for the server's text, which Rust parses. The driver's own parsers take longer to compile than to run. */
    static final byte AS_SENT = 66;

    private static final long MICROS = 1_000_000;
    /** Earlier times avoid `java.sql`'s classes, whose calendar is Julian until 1582. */
    private static final int FIRST_GREGORIAN_YEAR = 1600;

    private final boolean knowsJavaTime;
    private final boolean needsTypedNulls;
    /** Whether the driver gives a time's text as bytes, which are then as the server sent them. */
    private boolean givesTimesAsBytes = true;
    /** Older drivers put times in the JVM's zone, which skips an hour each spring, unless they are given this. */
    private final Calendar utc = Calendar.getInstance(TimeZone.getTimeZone("UTC"), Locale.ROOT);

    Cells(boolean knowsJavaTime, boolean needsTypedNulls) {
        this.knowsJavaTime = knowsJavaTime;
        this.needsTypedNulls = needsTypedNulls;
    }

    /** `sqlType` is for a null, and is `Types.NULL` if it is not known. */
    void bind(PreparedStatement statement, int position, int sqlType, Wire from) throws SQLException {
        byte tag = from.readByte();
        switch (tag) {
            case Wire.NULL:
                statement.setNull(position, needsTypedNulls ? statement.getParameterMetaData().getParameterType(position) : sqlType);
                break;
            case Wire.BOOLEAN: statement.setBoolean(position, from.readBoolean()); break;
            case Wire.BYTE: case Wire.SHORT: case Wire.INT: statement.setInt(position, from.readInt()); break;
            case Wire.LONG: statement.setLong(position, from.readLong()); break;
            case Wire.FLOAT: statement.setFloat(position, Float.intBitsToFloat(from.readInt())); break;
            case Wire.DOUBLE: statement.setDouble(position, Double.longBitsToDouble(from.readLong())); break;
            case Wire.DECIMAL: case Wire.WIDE_DECIMAL: statement.setBigDecimal(position, from.readDecimal(tag)); break;
            case Wire.TEXT: statement.setString(position, from.readText()); break;
            case Wire.BYTES: statement.setBytes(position, from.readBytes()); break;
            case Wire.DATE: bindDate(statement, position, LocalDate.ofEpochDay(from.readInt())); break;
            case Wire.DATETIME: bindTime(statement, position, timeAt(from.readLong())); break;
            case Wire.INSTANT:
                OffsetDateTime moment = timeAt(from.readLong()).atOffset(ZoneOffset.UTC);
                bindMoment(statement, position, moment.withOffsetSameInstant(ZoneOffset.ofTotalSeconds(from.readInt())));
                break;
            default: throw new IllegalArgumentException("no such tag");
        }
    }

    private void bindMoment(PreparedStatement statement, int position, OffsetDateTime moment) throws SQLException {
        if (!knowsJavaTime && moment.getYear() < FIRST_GREGORIAN_YEAR) {
            statement.setString(position, spell(moment.toLocalDateTime().minusSeconds(moment.getOffset().getTotalSeconds())) + "+00:00");
        } else {
            statement.setObject(position, moment);
        }
    }

    /** Some drivers pass over a date's calendar, so it goes as a midnight in the JVM's zone. */
    private void bindDate(PreparedStatement statement, int position, LocalDate day) throws SQLException {
        if (knowsJavaTime) {
            statement.setObject(position, day);
        } else if (day.getYear() < FIRST_GREGORIAN_YEAR) {
            statement.setString(position, day.toString());
        } else {
            statement.setDate(position, java.sql.Date.valueOf(day));
        }
    }

    private void bindTime(PreparedStatement statement, int position, LocalDateTime time) throws SQLException {
        if (knowsJavaTime) {
            statement.setObject(position, time);
        } else if (time.getYear() < FIRST_GREGORIAN_YEAR) {
            statement.setString(position, spell(time));
        } else {
            statement.setTimestamp(position, Timestamp.from(time.toInstant(ZoneOffset.UTC)), utc);
        }
    }

    private static String spell(LocalDateTime time) {
        return time.format(DateTimeFormatter.ISO_LOCAL_DATE_TIME).replace('T', ' ');
    }

    /** A value that its getter can't give, such as `NaN` or `infinity`, goes as text, and so spoils only its own row. */
    void read(ResultSet rows, int column, byte getter, Wire to) throws SQLException {
        if (getter == AS_SENT) {
            byte[] sent = rows.getBytes(column);
            to.writeByte(sent == null ? Wire.NULL : Wire.TEXT);
            if (sent != null) {
                to.writeBytes(sent);
            }
            return;
        }
        int start = to.position;
        try {
            if (!readAs(rows, column, getter, to)) {
                to.position = start;
                to.writeByte(Wire.NULL);
            }
        } catch (SQLException | RuntimeException failure) {
            if (getter == Wire.TEXT || getter == Wire.BYTES) {
                throw failure;
            }
            to.position = start;
            read(rows, column, Wire.TEXT, to);
        }
    }

    /** Gives false for a null. */
    private boolean readAs(ResultSet rows, int column, byte getter, Wire to) throws SQLException {
        switch (getter) {
            case Wire.BOOLEAN: to.writeByte(getter).writeBoolean(rows.getBoolean(column)); break;
            case Wire.BYTE: case Wire.SHORT: case Wire.INT: to.writeByte(getter).writeInt(rows.getInt(column)); break;
            case Wire.LONG: to.writeByte(getter).writeLong(rows.getLong(column)); break;
            case Wire.FLOAT: to.writeByte(getter).writeInt(Float.floatToRawIntBits(rows.getFloat(column))); break;
            case Wire.DOUBLE: to.writeByte(getter).writeLong(Double.doubleToRawLongBits(rows.getDouble(column))); break;
            case FLAG:
                long number = rows.getLong(column);
                return write(rows.wasNull() ? null : number >> 1 == 0 ? (Object) (number == 1) : (Object) number, to);
            case Wire.DECIMAL: return write(rows.getBigDecimal(column), to);
            case Wire.TEXT: return write(rows.getString(column), to);
            case Wire.BYTES: return write(rows.getBytes(column), to);
            case SPELLED_TIME: return write(spelledTime(rows, column), to);
            case Wire.INSTANT:
                OffsetDateTime moment = rows.getObject(column, OffsetDateTime.class);
                boolean mayBeMoved = !knowsJavaTime && moment != null && moment.getYear() < FIRST_GREGORIAN_YEAR;
                return write(mayBeMoved ? rows.getString(column) : moment, to);
            case Wire.DATE: case Wire.DATETIME:
                Object time = knowsJavaTime ? null : getter == Wire.DATE ? rows.getDate(column) : rows.getTimestamp(column, utc);
                return write(knowsJavaTime || isJulian(time) ? rows.getObject(column, timeClass(getter)) : time, to);
            default: throw new IllegalArgumentException("no such getter");
        }
        return !rows.wasNull();
    }

    /** The time, or its text if there is no such time. */
    private Object spelledTime(ResultSet rows, int column) throws SQLException {
        byte[] sent = null;
        try {
            sent = givesTimesAsBytes ? rows.getBytes(column) : null;
        } catch (SQLException refused) {
            givesTimesAsBytes = false;
        }
        boolean isText = sent != null && sent.length >= 10 && sent[4] == '-' && sent[7] == '-';
        String text = isText ? new String(sent, StandardCharsets.ISO_8859_1) : rows.getString(column);
        if (text == null) {
            return null;
        }
        try {
            LocalDate day = LocalDate.of(Integer.parseInt(text, 0, 4, 10), Integer.parseInt(text, 5, 7, 10), Integer.parseInt(text, 8, 10, 10));
            return text.length() == 10 ? day : day.atTime(LocalTime.parse(text.substring(11)));
        } catch (RuntimeException noSuchTime) {
            return text;
        }
    }

    /** Reads a value that has come out of a procedure. */
    void readOutput(CallableStatement statement, int position, byte getter, Wire to) throws SQLException {
        Object value;
        if (getter == Wire.DATE || getter == Wire.DATETIME) {
            value = knowsJavaTime ? null : getter == Wire.DATE ? statement.getDate(position) : statement.getTimestamp(position, utc);
            if (knowsJavaTime || isJulian(value)) {
                value = statement.getObject(position, timeClass(getter));
            }
        } else if (getter == Wire.INSTANT) {
            value = statement.getObject(position, OffsetDateTime.class);
        } else {
            value = getter == Wire.TEXT ? statement.getString(position) : statement.getObject(position);
        }
        if (!write(value, to)) {
            to.writeByte(Wire.NULL);
        }
    }

    /** Gives false for a null, and writes nothing then. */
    private boolean write(Object value, Wire to) {
        if (value == null) {
            return false;
        } else if (value instanceof String) {
            to.writeByte(Wire.TEXT).writeText((String) value);
        } else if (value instanceof BigDecimal) {
            to.writeDecimal((BigDecimal) value);
        } else if (value instanceof LocalDate) {
            checkYear(((LocalDate) value).getYear());
            to.writeByte(Wire.DATE).writeInt((int) ((LocalDate) value).toEpochDay());
        } else if (value instanceof LocalDateTime) {
            to.writeByte(Wire.DATETIME).writeLong(microsOf(((LocalDateTime) value).atOffset(ZoneOffset.UTC)));
        } else if (value instanceof OffsetDateTime) {
            to.writeByte(Wire.INSTANT).writeLong(microsOf((OffsetDateTime) value));
        } else if (value instanceof java.sql.Date) {
            write(((java.sql.Date) value).toLocalDate(), to);
        } else if (value instanceof Timestamp) {
            write(LocalDateTime.ofInstant(((Timestamp) value).toInstant(), ZoneOffset.UTC), to);
        } else if (value instanceof byte[]) {
            to.writeByte(Wire.BYTES).writeBytes((byte[]) value);
        } else if (value instanceof Boolean) {
            to.writeByte(Wire.BOOLEAN).writeBoolean((Boolean) value);
        } else {
            write(value.toString(), to);
        }
        return true;
    }

    private static LocalDateTime timeAt(long micros) {
        return LocalDateTime.ofEpochSecond(Math.floorDiv(micros, MICROS), (int) Math.floorMod(micros, MICROS) * 1000, ZoneOffset.UTC);
    }

    private static long microsOf(OffsetDateTime moment) {
        checkYear(moment.getYear());
        return moment.toEpochSecond() * MICROS + moment.getNano() / 1000;
    }

    private static void checkYear(int year) {
        if (year < 1 || year > 9999) {
            throw new java.time.DateTimeException("the year " + year + " is out of range");
        }
    }

    private static boolean isJulian(Object time) {
        return time != null && timeAt(((java.util.Date) time).getTime() * 1000).getYear() < FIRST_GREGORIAN_YEAR;
    }

    private static Class<?> timeClass(byte getter) {
        return getter == Wire.DATE ? LocalDate.class : LocalDateTime.class;
    }
}
