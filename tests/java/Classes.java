import static java.lang.Math.*;

import java.util.*;

/** Objects, inheritance, enums and exceptions. */
public class Classes {
    static int made;
    static final Map<String, Double> SIZES = new TreeMap<String, Double>() {{
        put("pi", floor(PI));
        put("made", abs(made - 1.0));
    }};

    interface Shape {
        int SIDES = 4;

        double area();

        default String describe() { return getClass().getSimpleName() + " of " + area(); }
    }

    abstract static class Named implements Shape, Comparable<Named> {
        protected final String name;
        private int number = ++made;

        Named(String name) { this.name = name; }

        public int compareTo(Named other) { return Double.compare(area(), other.area()); }

        @Override
        public String toString() { return name + "#" + number; }
    }

    static class Box extends Named {
        double width, height = 1;

        Box(double width) { this("box", width, 2); }

        Box(String name, double width, double height) {
            super(name);
            this.width = width;
            this.height *= height;
        }

        public double area() { return width * height; }
    }

    static class Square extends Box {
        { height = 10; }

        Square(double side) { super("square", side, side); }

        @Override
        public String describe() { return super.describe() + " with " + SIDES + " sides"; }
    }

    static final class Point {
        final int x, y;

        Point(int x, int y) {
            this.x = x;
            this.y = y;
        }

        public boolean equals(Object other) { return other instanceof Point && ((Point) other).x == x && ((Point) other).y == y; }

        public int hashCode() { return Objects.hash(x, y) * 1_000_000_007; }

        public String toString() { return "(" + x + ", " + y + ")"; }
    }

    static class Link<T> {
        T value;
        Link<T> next;
        int[] seen = new int[2];

        static <T> Link<T> of(T value, Link<T> next) {
            Link<T> link = new Link<>();
            link.value = value;
            link.next = next;
            return link;
        }

        int length() { return next == null ? 1 : 1 + next.length(); }
    }

    enum Unit {
        GRAM(1), KILO(1000), TONNE(1_000_000);

        private static final Map<Integer, Unit> BY_GRAMS = new HashMap<>();
        final int grams;

        static {
            for (Unit unit : values()) BY_GRAMS.put(unit.grams, unit);
        }

        Unit(int grams) { this.grams = grams; }

        String label() {
            switch (this) {
                case GRAM: return "g";
                case KILO: return "kg";
                default: return name().toLowerCase();
            }
        }
    }

    static class TooHeavy extends IllegalArgumentException {
        final int grams;

        TooHeavy(int grams, Throwable cause) {
            super(grams + " g is too heavy", cause);
            this.grams = grams;
        }
    }

    static class Door implements AutoCloseable {
        final String name;

        Door(String name) { this.name = name; }

        public void close() { System.out.println("closed " + name); }
    }

    static class Checksum {
        static int of(String text) {
            long hash = 0xcbf29ce484222325L;
            for (byte next : text.getBytes()) hash = (hash ^ next) * 0x100000001b3L;
            return (int) hash + (short) (hash >>> 32);
        }
    }

    static long sum(int first, long... others) {
        for (long other : others) first += other;
        return first;
    }

    public static void main(String[] arguments) {
        List<Named> shapes = new ArrayList<>(Arrays.asList(new Square(3), new Box(2), new Box("flat", 4, 0.5)));
        Collections.sort(shapes);
        System.out.println(shapes + " " + made);
        for (Shape shape : shapes) System.out.println(shape.describe() + " " + (shape instanceof Square));

        Map<Point, String> places = new HashMap<>();
        places.put(new Point(1, 2), "home");
        places.put(new Point(0, 9), "work");
        Point point = new Point(1, 2), same = point;
        System.out.println(places + " " + places.get(point) + " " + (point == same) + " " + (point == new Point(1, 2)));

        Link<String> chain = Link.of("a", Link.of("b", null));
        chain.next.seen[1] += 5;
        chain.next.value = chain.value + "!";
        System.out.println(chain.length() + chain.next.value + chain.next.seen[1] + chain.seen[1] + sum(1) + sum(1, 2, 3));

        System.out.println(Checksum.of("rowmill") + " " + SIZES);
        for (Unit unit : Unit.values()) System.out.println(unit + " " + unit.ordinal() + " " + unit.label());
        System.out.println((Unit.valueOf("KILO") == Unit.BY_GRAMS.get(1000)) + " " + new TreeSet<>(Unit.BY_GRAMS.values()));

        try (Door outer = new Door("outer"); Door inner = new Door("inner")) {
            throw new TooHeavy(Classes.Unit.TONNE.grams, new Error("the scale broke"));
        } catch (NumberFormatException wrong) {
            System.out.println("never");
        } catch (IllegalArgumentException thrown) {
            System.out.println(thrown.getMessage() + " " + ((TooHeavy) thrown).grams + " " + thrown.getCause());
        } finally {
            System.out.println("done");
        }
        try {
            chain.next.next.length();
        } catch (NullPointerException missing) {
            System.out.println(missing.getClass().getName());
        }
    }
}
