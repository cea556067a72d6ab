package rowmill;

import java.lang.reflect.Method;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.Driver;
import java.sql.ParameterMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.sql.Types;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Properties;
import java.util.ServiceLoader;

/** One JDBC connection. Rust makes one call at a time, apart from `CANCEL`, and decides all that depends on the product. */
final class Session {
    /** As `Action` in `jdbc/session.rs`. */
    private static final byte CONNECT = 0, CONFIGURE = 1, DESCRIBE = 2, EXECUTE = 3, INSERT = 4, OPEN_QUERY = 5,
            FETCH = 6, CLOSE_QUERY = 7, CALL = 8, BEGIN = 9, COMMIT = 10, ROLLBACK = 11, SET_SAVEPOINT = 12,
            BACK_TO_SAVEPOINT = 13, RELEASE_SAVEPOINT = 14, CANCEL = 15, CLOSE = 16, FIND_INTEGERS = 17;

    /** A fetch ends at this many rows or bytes. */
    private static final int FETCH_ROWS = 4096, FETCH_BYTES = 1 << 20;
    private static final int KEPT_STATEMENTS = 32;

    private static final Table<Session> SESSIONS = new Table<>();

    private final Connection connection;
    private final ClassLoader loader;
    /** The least recently used comes first. */
    private final LinkedHashMap<String, PreparedStatement> prepared = new LinkedHashMap<>(16, 0.75f, true);
    private final List<String> savepointNames = new ArrayList<>();
    private final List<Savepoint> savepoints = new ArrayList<>();
    private Cells cells;
    private int fetchSize;
    private boolean usesBatches;
    private volatile Statement running;
    private ResultSet rows;
    /** For each of their columns, whether the driver is known to hold it as the text that the server sent. */
    private boolean[] isSentAsText;

    private Session(Connection connection, ClassLoader loader) {
        this.connection = connection;
        this.loader = loader;
    }

    static void answer(Wire request, Wire reply) throws Exception {
        byte action = request.readByte();
        int number = request.readInt();
        if (action == CONNECT) {
            connect(Jars.get(number), request, reply);
            return;
        }
        Session session = action == CLOSE ? SESSIONS.remove(number) : SESSIONS.get(number);
        // Drivers look for their plug-ins through the thread's loader.
        Thread.currentThread().setContextClassLoader(session.loader);
        session.perform(action, request, reply);
    }

    private static void connect(ClassLoader loader, Wire request, Wire reply) throws Exception {
        Thread.currentThread().setContextClassLoader(loader);
        String driverClass = request.readText();
        String[] urls = request.readTexts(), names = request.readTexts(), values = request.readTexts();
        Properties properties = new Properties();
        for (int position = 0; position < names.length; position++) {
            properties.setProperty(names[position], values[position]);
        }
        // `DriverManager` would only offer the drivers that this class can see.
        Iterable<Driver> drivers = driverClass.isEmpty()
                ? ServiceLoader.load(Driver.class, loader)
                : List.of(Class.forName(driverClass, true, loader).asSubclass(Driver.class).getConstructor().newInstance());
        for (String url : urls) {
            for (Driver driver : drivers) {
                Connection connection = driver.acceptsURL(url) ? driver.connect(url, properties) : null;
                if (connection != null) {
                    DatabaseMetaData facts = connection.getMetaData();
                    connection.setAutoCommit(true);
                    reply.writeBoolean(true).writeText(facts.getDatabaseProductName()).writeText(driver.getClass().getName());
                    reply.writeText(facts.getIdentifierQuoteString()).writeBoolean(facts.supportsSavepoints());
                    reply.writeBoolean(facts.dataDefinitionCausesTransactionCommit());
                    reply.writeInt(SESSIONS.add(new Session(connection, loader)));
                    return;
                }
            }
        }
        reply.writeBoolean(false);
    }

    private void perform(byte action, Wire request, Wire reply) throws SQLException {
        switch (action) {
            case CONFIGURE: configure(request); break;
            case DESCRIBE: describe(request, reply); break;
            case EXECUTE: reply.writeLong(execute(request)); break;
            case INSERT: insert(request); break;
            case OPEN_QUERY: openQuery(request, reply); break;
            case FETCH: fetch(request.readBytes(), reply); break;
            case CLOSE_QUERY: closeQuery(request.readBoolean()); break;
            case CALL: call(request, reply); break;
            case BEGIN: connection.setAutoCommit(false); break;
            case COMMIT: connection.commit(); leaveTransaction(); break;
            case ROLLBACK: connection.rollback(); leaveTransaction(); break;
            case SET_SAVEPOINT: savepoints.add(connection.setSavepoint()); savepointNames.add(request.readText()); break;
            case BACK_TO_SAVEPOINT: backToSavepoint(request.readText()); break;
            case RELEASE_SAVEPOINT: releaseSavepoint(request.readText()); break;
            case CANCEL: cancel(); break;
            case CLOSE: close(); break;
            case FIND_INTEGERS: findIntegers(request, reply); break;
            default: throw new IllegalArgumentException("no such action");
        }
    }

    private void configure(Wire request) {
        fetchSize = request.readInt();
        usesBatches = request.readBoolean();
        cells = new Cells(request.readBoolean(), request.readBoolean());
    }

    private void describe(Wire request, Wire reply) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(request.readText())) {
            running = statement;
            bindAll(statement, request.readInt(), request);
            writeColumns(statement.getMetaData(), reply);
        }
    }

    /** Tells, for each of some parameters, whether PostgreSQL would take it for an integer if it had no type of its own. */
    private void findIntegers(Wire request, Wire reply) throws SQLException {
        Savepoint before = connection.getAutoCommit() ? null : connection.setSavepoint();
        try (PreparedStatement statement = connection.prepareStatement(request.readText())) {
            running = statement;
            bindAll(statement, request.readInt(), request);
            int[] positions = new int[request.readInt()];
            for (int asked = 0; asked < positions.length; asked++) {
                positions[asked] = request.readInt();
                // A null would keep the type that the parameter has.
                statement.setObject(positions[asked], "0", Types.OTHER);
            }
            ParameterMetaData parameters = statement.getParameterMetaData();
            for (int position : positions) {
                int type = parameters.getParameterType(position);
                type = type == Types.DISTINCT ? typeBeneath(parameters.getParameterTypeName(position)) : type;
                reply.writeBoolean(type == Types.SMALLINT || type == Types.INTEGER || type == Types.BIGINT);
            }
        } catch (SQLException failure) {
            // The server can't infer a type, or the SQL has a mistake, which running it will report. The reply ends here.
            if (failure.getSQLState() == null || !failure.getSQLState().startsWith("42")) {
                throw failure;
            }
            if (before != null) {
                connection.rollback(before);
            }
        }
        if (before != null) {
            connection.releaseSavepoint(before);
        }
    }

    /** The driver quotes a domain's name only if it adds the schema. */
    private int typeBeneath(String domain) throws SQLException {
        String quoted = domain.startsWith("\"") ? domain : '"' + domain.replace("\"", "\"\"") + '"';
        try (PreparedStatement statement = connection.prepareStatement("SELECT CAST(NULL AS " + quoted + ")")) {
            return statement.getMetaData().getColumnType(1);
        }
    }

    private static void writeColumns(ResultSetMetaData columns, Wire reply) throws SQLException {
        int count = columns == null ? 0 : columns.getColumnCount();
        reply.writeInt(count);
        for (int column = 1; column <= count; column++) {
            reply.writeText(columns.getColumnLabel(column)).writeInt(columns.getColumnType(column));
            reply.writeText(columns.getColumnTypeName(column)).writeInt(columns.getPrecision(column));
            reply.writeInt(columns.getScale(column)).writeBoolean(columns.isSigned(column));
        }
    }

    private long execute(Wire request) throws SQLException {
        String sql = request.readText();
        int parameters = request.readInt();
        // As a plain statement, SQL may hold a `?` that is no parameter.
        if (parameters == 0) {
            try (Statement statement = connection.createStatement()) {
                running = statement;
                return countResults(statement, statement.execute(sql));
            }
        }
        PreparedStatement statement = prepare(sql);
        bindAll(statement, parameters, request);
        return countResults(statement, statement.execute());
    }

    /** Goes through all results, since an error may wait in any. The last count is not a trigger's. */
    private static long countResults(Statement statement, boolean hasRows) throws SQLException {
        long last = 0;
        for (int count; (count = hasRows ? 0 : statement.getUpdateCount()) != -1; hasRows = statement.getMoreResults()) {
            last = hasRows ? last : count;
        }
        return last;
    }

    private void insert(Wire request) throws SQLException {
        String sql = request.readText();
        PreparedStatement statement = prepare(sql);
        int count = request.readInt();
        Wire[] columns = new Wire[request.readInt()];
        int[] sqlTypes = new int[columns.length];
        for (int column = 0; column < columns.length; column++) {
            sqlTypes[column] = request.readInt();
            columns[column] = request.readPart();
        }
        try {
            for (int row = 0; row < count; row++) {
                for (int column = 0; column < columns.length; column++) {
                    cells.bind(statement, column + 1, sqlTypes[column], columns[column]);
                }
                if (usesBatches) {
                    statement.addBatch();
                } else {
                    statement.executeUpdate();
                }
            }
            if (usesBatches) {
                statement.executeBatch();
            }
        } catch (SQLException | RuntimeException failure) {
            // The statement may still hold rows, which its next batch would insert.
            try (PreparedStatement spoiled = prepared.remove(sql)) {
                throw failure;
            }
        }
    }

    private void openQuery(Wire request, Wire reply) throws SQLException {
        String sql = request.readText();
        int parameters = request.readInt();
        Statement statement = parameters == 0 ? connection.createStatement() : connection.prepareStatement(sql);
        running = statement;
        statement.setFetchSize(fetchSize);
        boolean hasRows;
        if (parameters == 0) {
            hasRows = statement.execute(sql);
        } else {
            bindAll((PreparedStatement) statement, parameters, request);
            hasRows = ((PreparedStatement) statement).execute();
        }
        while (!hasRows && statement.getUpdateCount() != -1) {
            hasRows = statement.getMoreResults();
        }
        rows = hasRows ? statement.getResultSet() : null;
        writeColumns(hasRows ? rows.getMetaData() : null, reply);
        isSentAsText = hasRows ? findTextColumns(rows.getMetaData()) : new boolean[0];
    }

    /** PostgreSQL's driver changes to a binary format for a statement that has run often, or if its URL says so. */
    private static boolean[] findTextColumns(ResultSetMetaData columns) throws SQLException {
        boolean[] isText = new boolean[columns.getColumnCount()];
        if (columns.getClass().getName().equals("org.postgresql.jdbc.PgResultSetMetaData")) {
            try {
                Method format = columns.getClass().getMethod("getFormat", int.class);
                for (int column = 0; column < isText.length; column++) {
                    isText[column] = format.invoke(columns, column + 1).equals(0);
                }
            } catch (ReflectiveOperationException failure) {
                throw new SQLException("the driver doesn't tell the format of its columns", failure);
            }
        }
        return isText;
    }

    /**
     * Gives a number of rows, whether more may follow, and each column's values. A getter with its top bit set may give way
     * to the server's own text.
     */
    private void fetch(byte[] getters, Wire reply) throws SQLException {
        Wire[] columns = new Wire[getters.length];
        for (int column = 0; column < columns.length; column++) {
            columns[column] = new Wire();
            if (getters[column] < 0) {
                getters[column] = isSentAsText[column] ? Cells.AS_SENT : (byte) (getters[column] & Byte.MAX_VALUE);
            }
        }
        int count = 0;
        boolean hasMore = rows != null;
        for (long bytes = 0; hasMore && count < FETCH_ROWS && bytes < FETCH_BYTES && (hasMore = rows.next()); count++) {
            bytes = readRow(getters, columns);
        }
        reply.writeInt(count).writeBoolean(hasMore);
        for (Wire column : columns) {
            reply.writePart(column);
        }
    }

    /** Gives the bytes of all rows so far. As a method of its own, it is compiled once, and not again with the loop. */
    private long readRow(byte[] getters, Wire[] columns) throws SQLException {
        long bytes = 0;
        for (int column = 0; column < columns.length; column++) {
            cells.read(rows, column + 1, getters[column], columns[column]);
            bytes += columns[column].position;
        }
        return bytes;
    }

    private void closeQuery(boolean wasReadWhole) throws SQLException {
        try (Statement statement = running) {
            if (wasReadWhole && rows != null) {
                countResults(statement, statement.getMoreResults());
            }
        } finally {
            rows = null;
        }
    }

    /** Calls a procedure, and gives the values that come out. */
    private void call(Wire request, Wire reply) throws SQLException {
        try (CallableStatement statement = connection.prepareCall(request.readText())) {
            running = statement;
            byte[] getters = new byte[request.readInt() + 1];
            for (int position = 1; position < getters.length; position++) {
                int sqlType = request.readInt();
                if (request.readBoolean()) {
                    cells.bind(statement, position, sqlType, request);
                }
                getters[position] = request.readByte();
                if (getters[position] == Wire.DECIMAL) {
                    statement.registerOutParameter(position, sqlType, statement.getParameterMetaData().getScale(position));
                } else if (getters[position] != Wire.NULL) {
                    statement.registerOutParameter(position, sqlType);
                }
            }
            countResults(statement, statement.execute());
            for (int position = 1; position < getters.length; position++) {
                if (getters[position] != Wire.NULL) {
                    cells.readOutput(statement, position, getters[position], reply);
                }
            }
        }
    }

    private void bindAll(PreparedStatement statement, int parameters, Wire request) throws SQLException {
        for (int position = 1; position <= parameters; position++) {
            cells.bind(statement, position, Types.NULL, request);
        }
    }

    private PreparedStatement prepare(String sql) throws SQLException {
        PreparedStatement statement = prepared.get(sql);
        if (statement == null) {
            if (prepared.size() == KEPT_STATEMENTS) {
                Iterator<PreparedStatement> oldest = prepared.values().iterator();
                PreparedStatement evicted = oldest.next();
                oldest.remove();
                evicted.close();
            }
            statement = connection.prepareStatement(sql);
            prepared.put(sql, statement);
        }
        running = statement;
        return statement;
    }

    private void backToSavepoint(String name) throws SQLException {
        int place = findSavepoint(name);
        connection.rollback(savepoints.get(place));
        // HSQLDB forgets a savepoint once it has been gone back to.
        forgetSavepoints(place);
        savepoints.add(connection.setSavepoint());
        savepointNames.add(name);
    }

    private void releaseSavepoint(String name) throws SQLException {
        int place = findSavepoint(name);
        Savepoint savepoint = savepoints.get(place);
        forgetSavepoints(place);
        try {
            connection.releaseSavepoint(savepoint);
        } catch (java.sql.SQLFeatureNotSupportedException optional) {
            // The savepoint then lasts until the transaction ends, which does no harm.
        }
    }

    private int findSavepoint(String name) throws SQLException {
        int place = savepointNames.lastIndexOf(name);
        if (place < 0) {
            throw new SQLException("the savepoint " + name + " has gone", "3B001");
        }
        return place;
    }

    private void forgetSavepoints(int first) {
        savepoints.subList(first, savepoints.size()).clear();
        savepointNames.subList(first, savepointNames.size()).clear();
    }

    private void leaveTransaction() throws SQLException {
        forgetSavepoints(0);
        connection.setAutoCommit(true);
    }

    private void cancel() throws SQLException {
        Statement statement = running;
        if (statement != null) {
            statement.cancel();
        }
    }

    private void close() throws SQLException {
        // Oracle's driver commits what is open when it closes.
        try (Connection closing = connection) {
            if (!closing.getAutoCommit()) {
                closing.rollback();
            }
        }
    }
}
