// Streams, which are lists here, and `Optional`.

class Stream<E, R> {
    List<E> filter(Function test) {
        var kept = new ArrayList<E>();
        for (E item : this) if (test.apply(item)) kept.add(item);
        return kept;
    }

    List<R> map(Function change) {
        var changed = new ArrayList();
        for (E item : this) changed.add(change.apply(item));
        return changed;
    }

    List<R> mapToObj(Function change) { return map(item -> change.apply(item)); }
    List<Integer> mapToInt(Function change) { return map(item -> (int) change.apply(item)); }
    List<Long> mapToLong(Function change) { return map(item -> (long) change.apply(item)); }
    List<Double> mapToDouble(Function change) { return map(item -> (double) change.apply(item)); }

    R flatMap(Function parts) {
        var all = new ArrayList();
        for (E item : this) all.addAll(parts.apply(item));
        return all;
    }

    List<E> sorted(Function order) {
        var copy = stream();
        copy.sort(order);
        return copy;
    }

    List<E> sorted() {
        var copy = stream();
        Collections.sort(copy);
        return copy;
    }

    List<E> boxed() { return this; }
    List<E> distinct() { return new LinkedHashSet<E>(this).stream(); }
    List<E> limit(long count) { return subList(0, (int) Math.min(count, size())).stream(); }
    List<E> skip(long count) { return subList((int) Math.min(count, size()), size()).stream(); }
    long count() { return size(); }
    void close() {}

    boolean anyMatch(Function test) {
        for (E item : this) if (test.apply(item)) return true;
        return false;
    }

    boolean allMatch(Function test) { return !anyMatch(item -> !test.apply(item)); }
    boolean noneMatch(Function test) { return !anyMatch(test); }
    Optional<E> findFirst() { return Optional.ofNullable(peekFirst()); }
    Optional<E> findAny() { return findFirst(); }

    E reduce(E total, Function join) {
        for (E item : this) total = join.apply(total, item);
        return total;
    }

    Optional<E> reduce(Function join) { return Optional.ofNullable(isEmpty() ? null : skip(1).reduce(get(0), join)); }
    Optional<E> max(Function order) { return reduce((best, item) -> order.apply(best, item) >= 0 ? best : item); }
    Optional<E> min(Function order) { return reduce((best, item) -> order.apply(best, item) <= 0 ? best : item); }
    Optional<E> max() { return max(Comparator.naturalOrder()); }
    Optional<E> min() { return min(Comparator.naturalOrder()); }
    E sum() { return reduce(0, (total, item) -> total + item); }
    Optional<Double> average() { return Optional.ofNullable(isEmpty() ? null : mapToDouble(item -> item).sum() / size()); }

    // The checker turns this into a call of one of `Collectors`, with the stream first.
    R collect(Function collector);
}

class IntStream {
    static List<Integer> range(int from, int end) {
        var numbers = new ArrayList<Integer>();
        for (int number = from; number < end; number++) numbers.add(number);
        return numbers;
    }

    static List<Integer> rangeClosed(int from, int last) { return range(from, last + 1); }
}

class Collectors<E, R> {
    static List<E> toList(List<E> items) { return items.toList(); }
    static Set<E> toSet(List<E> items) { return new HashSet<E>(items); }
    static Long counting(List<E> items) { return items.count(); }
    static Integer summingInt(List<E> items, Function number) { return items.mapToInt(number).sum(); }
    static Long summingLong(List<E> items, Function number) { return items.mapToLong(number).sum(); }
    static Double summingDouble(List<E> items, Function number) { return items.mapToDouble(number).sum(); }
    static String joining(List<E> items) { return String.join("", items); }
    static String joining(List<E> items, String between) { return String.join(between, items); }

    static String joining(List<E> items, String between, String open, String close) {
        return open + String.join(between, items) + close;
    }

    static R toCollection(List<E> items, Function make) {
        var made = make.apply();
        made.addAll(items);
        return made;
    }

    static Map<Object, R> toMap(List<E> items, Function key, Function value) {
        var map = new HashMap();
        for (E item : items) {
            var own = key.apply(item);
            if (map.put(own, value.apply(item)) != null) throw new IllegalStateException("Duplicate key " + own);
        }
        return map;
    }

    static Map<R, List<E>> groupingBy(List<E> items, Function key) {
        var groups = new HashMap<Object, List<E>>();
        for (E item : items) groups.computeIfAbsent(key.apply(item), own -> new ArrayList<E>()).add(item);
        return groups;
    }

    static Map<Object, R> groupingBy(List<E> items, Function key, Function collector) {
        var results = new HashMap();
        groupingBy(items, key).forEach((own, group) -> results.put(own, collector.collect(group)));
        return results;
    }
}

class Optional<E, R, T> {
    private Object value;

    private Optional(Object value) { this.value = value; }

    static Optional empty() { return new Optional(null); }
    static Optional<T> of(T value) { return new Optional(Objects.requireNonNull(value)); }
    static Optional<T> ofNullable(T value) { return new Optional(value); }

    boolean isPresent() { return value != null; }
    boolean isEmpty() { return value == null; }
    E orElse(E other) { return isPresent() ? (E) value : other; }
    E orElseGet(Function other) { return isPresent() ? (E) value : other.apply(); }
    void ifPresent(Function action) { if (isPresent()) action.apply((E) value); }
    Optional<R> map(Function change) { return new Optional(isPresent() ? change.apply((E) value) : null); }
    Optional<E> filter(Function test) { return new Optional(isPresent() && test.apply((E) value) ? value : null); }

    E orElseThrow(Function exception) {
        if (isEmpty()) throw exception.apply();
        return value;
    }

    E orElseThrow() { return orElseThrow(() -> new NoSuchElementException("No value present")); }
    E get() { return orElseThrow(); }
    int getAsInt() { return get(); }
    long getAsLong() { return get(); }
    double getAsDouble() { return get(); }
    String toString() { return value == null ? "Optional.empty" : "Optional[" + value + "]"; }
}
