// More methods for the table's collections. `check/inline.rs` says what the type parameters mean.

class Collection<E> {
    void forEach(Function action) {
        for (E item : this) action.apply(item);
    }

    boolean removeIf(Function test) {
        var kept = new ArrayList<E>();
        for (E item : this) if (!test.apply(item)) kept.add(item);
        boolean changes = kept.size() < size();
        clear();
        addAll(kept);
        return changes;
    }
}

class List<E> {
    // A stable merge sort.
    void sort(Function order) {
        int count = size();
        for (int width = 1; width < count; width *= 2) {
            var runs = new ArrayList<E>(this);
            for (int start = 0; start < count; start += 2 * width) {
                int middle = Math.min(start + width, count), end = Math.min(middle + width, count);
                for (int left = start, right = middle, next = start; next < end; next++) {
                    boolean isLeft = right == end || (left < middle && order.apply(runs.get(left), runs.get(right)) <= 0);
                    set(next, runs.get(isLeft ? left++ : right++));
                }
            }
        }
    }

    void replaceAll(Function change) {
        for (int at = 0; at < size(); at++) set(at, change.apply(get(at)));
    }

    int lastIndexOf(Object item) {
        int at = size() - 1;
        while (at >= 0 && !Objects.equals(get(at), item)) at--;
        return at;
    }

    boolean empty() { return isEmpty(); }
    boolean offer(E item) { return add(item); }
    void addElement(E item) { add(item); }
    void addLast(E item) { add(item); }
    void addFirst(E item) { add(0, item); }
    E elementAt(int at) { return get(at); }
    E getFirst() { return isEmpty() ? iterator().next() : get(0); }
    E getLast() { return isEmpty() ? getFirst() : get(size() - 1); }
    E peekFirst() { return isEmpty() ? null : get(0); }
    E peekLast() { return isEmpty() ? null : getLast(); }
    E remove() { return removeFirst(); }
    E removeFirst() { return isEmpty() ? getFirst() : remove(0); }
    E removeLast() { return isEmpty() ? getFirst() : remove(size() - 1); }
    E poll() { return pollFirst(); }
    E pollFirst() { return isEmpty() ? null : removeFirst(); }
    E pollLast() { return isEmpty() ? null : removeLast(); }
}

class Map<K, V> {
    // That of Properties. The keys come sorted, as they do from Java 18 on.
    void store(OutputStream out, String comment) {
        String text = comment == null ? "" : "#" + asciiOnly(comment.replaceAll("\\R(?![#!])", "\n#")) + "\n";
        text += "#" + new Date() + "\n";
        out.write(text.getBytes());
        for (String key : new TreeSet<String>(stringPropertyNames())) {
            String value = escapedProperty(getProperty(key)).replaceFirst("^ ", "\\\\ ");
            out.write((escapedProperty(key).replace(" ", "\\ ") + "=" + value + "\n").getBytes());
        }
    }

    private String escapedProperty(String text) {
        String marked = text.replaceAll("[\\\\=:#!]", "\\\\$0");
        return asciiOnly(marked.replace("\t", "\\t").replace("\n", "\\n").replace("\r", "\\r").replace("\f", "\\f"));
    }

    private String asciiOnly(String text) {
        StringBuilder ascii = new StringBuilder();
        for (int at = 0; at < text.length(); at++) {
            int unit = text.charAt(at);
            ascii.append(unit > 126 || (unit < 32 && unit != 10) ? String.format("\\u%04X", unit) : text.substring(at, at + 1));
        }
        return ascii.toString();
    }

    void forEach(Function action) {
        for (var entry : entrySet()) action.apply(entry.getKey(), entry.getValue());
    }

    V computeIfAbsent(K key, Function make) {
        V value = get(key);
        if (value == null && (value = make.apply(key)) != null) put(key, value);
        return value;
    }

    V compute(K key, Function make) {
        V value = make.apply(key, get(key));
        if (value == null) remove(key); else put(key, value);
        return value;
    }

    V computeIfPresent(K key, Function make) {
        return get(key) == null ? null : compute(key, make);
    }

    V merge(K key, V value, Function join) {
        return compute(key, (own, old) -> old == null ? value : join.apply(old, value));
    }

    V replace(K key, V value) { return containsKey(key) ? put(key, value) : null; }
    K firstKey() { return keySet().first(); }
    K lastKey() { return keySet().last(); }
}

class Collections<E> {
    static void sort(List<E> list, Function order) { list.sort(order); }
    static E max(Collection<E> items, Function order) { return items.stream().max(order).get(); }
    static E min(Collection<E> items, Function order) { return items.stream().min(order).get(); }
    static void swap(List<E> list, int one, int other) { list.set(one, list.set(other, list.get(one))); }
    static boolean addAll(Collection<E> items, E... more) { return items.addAll(Arrays.asList(more)); }
    static void shuffle(List<E> list) { shuffle(list, new Random()); }

    static void shuffle(List<E> list, Random random) {
        for (int end = list.size(); end > 1; end--) swap(list, end - 1, random.nextInt(end));
    }

    static int frequency(Collection<E> items, Object wanted) {
        return (int) items.stream().filter(item -> Objects.equals(item, wanted)).count();
    }

    static List nCopies(int count, Object item) {
        return IntStream.range(0, count).map(at -> item);
    }
}

class Arrays<E> {
    static void sort(E[] array, Function order) {
        var sorted = Arrays.stream(array).sorted(order);
        for (int at = 0; at < array.length; at++) array[at] = sorted.get(at);
    }
}

// A comparator such as `Comparator.comparing(key)` is called with the two values first.
class Comparator<T> {
    static int naturalOrder(T one, T other) { return one.compareTo(other); }
    static int reverseOrder(T one, T other) { return other.compareTo(one); }
    static int comparing(T one, T other, Function key) { return key.apply(one).compareTo(key.apply(other)); }
    static int comparingInt(T one, T other, Function key) { return comparing(one, other, key); }
    static int comparingLong(T one, T other, Function key) { return comparing(one, other, key); }
    static int comparingDouble(T one, T other, Function key) { return comparing(one, other, key); }
    static int comparingByKey(T one, T other) { return one.getKey().compareTo(other.getKey()); }
    static int comparingByValue(T one, T other) { return one.getValue().compareTo(other.getValue()); }
    static int reversed(T one, T other, Function order) { return order.apply(other, one); }

    static int comparing(T one, T other, Function key, Function order) {
        return order.apply(key.apply(one), key.apply(other));
    }

    // The checker calls this for a `thenComparing` that is given a comparator.
    private static int then(T one, T other, Function first, Function second) {
        int order = first.apply(one, other);
        return order != 0 ? order : second.apply(one, other);
    }

    static int thenComparing(T one, T other, Function first, Function key) {
        return then(one, other, first, (left, right) -> comparing(left, right, key));
    }

    static int thenComparingInt(T one, T other, Function first, Function key) { return thenComparing(one, other, first, key); }

    static int nullsFirst(T one, T other, Function order) {
        return one == null || other == null ? Boolean.compare(one != null, other != null) : order.apply(one, other);
    }

    static int nullsLast(T one, T other, Function order) {
        return one == null || other == null ? Boolean.compare(one == null, other == null) : order.apply(one, other);
    }
}
