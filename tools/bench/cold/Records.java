// SPDX-License-Identifier: MIT
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Holds a table of customers and reads a few: Records RECORDS SECONDS. It measures as phases.py does. */
public final class Records {
    private static final int HOT_RECORDS = 200;
    private static final int TOUCHES = 300;
    private static final long SIZE_GAP_NS = 100_000_000;
    private static final long TOUCH_GAP_MS = 2;
    private static final String[] CITIES = {
        "Aarhus", "Bologna", "Cork", "Dresden", "Evora", "Faro", "Ghent", "Haarlem"
    };

    private static long seed = 1;
    private static volatile long sink;

    private record Order(int item, int count) {}

    private record Customer(int id, String name, String email, String city, Order[] orders) {
        long digest() {
            long sum = id + email.charAt(10) + name.length() + city.length();
            for (Order order : orders) {
                sum += order.item * order.count;
            }
            return sum;
        }
    }

    private record Service(double nsEach, double residentMib) {}

    private static int below(int bound) {
        seed = seed * 48271 % 2147483647;
        return (int) (seed % bound);
    }

    private static Customer makeCustomer(int id) {
        String name = "customer-" + below(1_000_000);
        Order[] orders = new Order[1 + below(4)];
        Arrays.setAll(orders, unused -> new Order(below(5000), 1 + below(9)));
        return new Customer(id, name, name + "@example.org", CITIES[below(8)], orders);
    }

    private static void report(String metric, double value) throws IOException {
        Path path = Path.of(System.getenv().getOrDefault("COMPARE_METRICS", "/dev/stdout"));
        Files.writeString(path, metric + " " + value + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    }

    private static double residentMib() throws IOException {
        String status = Files.readString(Path.of("/proc/self/status"));
        return Long.parseLong(status.split("VmRSS:")[1].split("kB")[0].strip()) / 1024.0;
    }

    private static long digest(List<Customer> customers) {
        long sum = 0;
        for (Customer customer : customers) {
            sum += customer.digest();
        }
        return sum;
    }

    /** It allocates nothing, since a young generation that is being filled is not idle. */
    private static Service serve(double seconds, List<Customer> hot) throws IOException {
        long start = System.nanoTime();
        long done = 0;
        int looks = 0;
        double sizes = 0;
        while (System.nanoTime() - start < seconds * 1e9) {
            sizes += residentMib();
            for (looks++; System.nanoTime() - start < looks * SIZE_GAP_NS; done += hot.size()) {
                sink = digest(hot);
            }
        }
        return new Service((System.nanoTime() - start) / (double) done, sizes / looks);
    }

    private static void reportTouches(List<Customer> strays) throws IOException, InterruptedException {
        double[] times = new double[strays.size()];
        for (int i = 0; i < times.length; i++) {
            Thread.sleep(TOUCH_GAP_MS);
            long start = System.nanoTime();
            sink = strays.get(i).id;
            times[i] = (System.nanoTime() - start) / 1000.0;
        }
        Arrays.sort(times);
        report("touch_p50_us", times[times.length / 2]);
        report("touch_p99_us", times[times.length * 99 / 100]);
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        int count = Integer.parseInt(arguments[0]);
        double seconds = Double.parseDouble(arguments[1]);
        List<Customer> table = IntStream.range(0, count).mapToObj(Records::makeCustomer).toList();
        List<Customer> hot = Stream.generate(() -> table.get(below(count))).limit(HOT_RECORDS).toList();
        List<Customer> strays = Stream.generate(() -> table.get(below(count))).limit(TOUCHES).toList();
        long expected = digest(table);

        report("settling_ns_per_op", serve(2 * seconds, hot).nsEach);
        Service service = serve(seconds, hot);
        report("ns_per_op", service.nsEach);
        report("idle_rss_mib", service.residentMib);
        reportTouches(strays);
        long start = System.nanoTime();
        if (digest(table) != expected) {
            throw new IllegalStateException("the table has changed");
        }
        report("scan_s", (System.nanoTime() - start) / 1e9);
        System.out.println(count + " " + expected);
    }
}
