import java.util.*;
import java.util.concurrent.atomic.*;
import java.util.stream.*;

/** Lambdas, streams, comparators and the collections' other methods. */
public class Lambdas {
    static boolean isLong(String word) { return word.length() > 3; }

    public static void main(String[] arguments) {
        List<String> words = new ArrayList<>(List.of("pear", "fig", "Apple", "kiwi", "fig", "banana"));
        System.out.println(words.stream().filter(Lambdas::isLong).map(String::toUpperCase).collect(Collectors.joining(", ", "<", ">")));
        System.out.println(words.stream().distinct().sorted().skip(1).limit(3).collect(Collectors.toList()));
        System.out.println(words.stream().mapToInt(word -> word.length()).sum() + " " + words.stream().anyMatch(String::isEmpty));
        System.out.println(words.stream().collect(Collectors.groupingBy(String::length)));
        System.out.println(words.stream().collect(Collectors.groupingBy(word -> word.charAt(0), Collectors.counting())));
        System.out.println(Stream.of("b a c".split(" ")).collect(Collectors.toSet()));
        System.out.println(words.stream().distinct().collect(Collectors.toMap(word -> word, word -> word.length() * 2)));
        System.out.println(words.stream().filter(word -> word.startsWith("k")).findFirst().map(String::length).orElse(0));
        System.out.println(words.stream().max(Comparator.comparing(String::length)).get().trim() + Optional.empty() + Optional.of(1));
        System.out.println(IntStream.rangeClosed(1, 4).map(n -> n * n).average().getAsDouble() + " " + "a1b".chars().filter(c -> c > 60).count());
        System.out.println(words.stream().flatMap(word -> Arrays.stream(word.split("i"))).reduce("", (all, part) -> all + part));

        words.sort(Comparator.comparing(String::length).reversed().thenComparing(Comparator.naturalOrder()));
        System.out.println(words);
        words.sort(String.CASE_INSENSITIVE_ORDER);
        Collections.sort(words, new Comparator<String>() {
            @Override
            public int compare(String one, String other) { return one.length() % 2 - other.length() % 2; }
        });
        words.removeIf(word -> {
            if (word == null) return true;
            return word.contains("w");
        });
        words.replaceAll(word -> word + "s");
        words.forEach(System.out::println);
        Collections.shuffle(words, new Random(7));
        String[] array = words.toArray(new String[0]);
        Arrays.sort(array, Collections.reverseOrder());
        System.out.println(words + " " + Arrays.toString(array) + Collections.frequency(words, "figs"));

        Map<Character, List<String>> index = new TreeMap<>();
        Map<String, Integer> counts = new LinkedHashMap<>();
        AtomicInteger seen = new AtomicInteger();
        for (String word : words) {
            index.computeIfAbsent(word.charAt(0), letter -> new ArrayList<>()).add(word);
            counts.merge(word, 1, Integer::sum);
        }
        index.forEach((letter, own) -> {
            if (own.size() < 2) return;
            System.out.println(seen.incrementAndGet() + " " + letter + own);
        });
        counts.entrySet().stream().sorted(Map.Entry.comparingByValue()).forEach(entry -> System.out.print(entry.getKey().length() + "" + entry));
        System.out.println(seen);

        Stack<Integer> stack = new Stack<>();
        Deque<Integer> deque = new ArrayDeque<>();
        for (int n = 1; n <= 3; n++) {
            stack.push(n);
            deque.push(n);
        }
        deque.offer(9);
        System.out.println(stack + " " + deque + " " + stack.pop() + stack.peek() + deque.pop() + deque.pollLast() + deque.peek());

        StringJoiner joined = new StringJoiner("|", "[", "]");
        for (StringTokenizer tokens = new StringTokenizer("a, b;;c", ", ;"); tokens.hasMoreTokens();) joined.add(tokens.nextToken());
        System.out.println(joined + " " + Integer.decode("0x1f") + Character.digit('f', 16) + Objects.requireNonNullElse(null, "x"));
    }
}
