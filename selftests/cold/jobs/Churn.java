// SPDX-License-Identifier: MIT
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Threads keep replacing records, and now and then run a program. */
public final class Churn {
    private record Entry(String name, long[] parts) {}

    private static long churn(long seed) throws Exception {
        Map<Long, Entry> table = new HashMap<>();
        long sum = 0;
        for (int round = 0; round < 30; round++) {
            for (int i = 0; i < 60_000; i++) {
                seed = seed * 48271 % 2147483647;
                Entry old = table.put(seed % 300_000, new Entry("n" + seed, new long[] {i, round, seed}));
                if (old != null) {
                    sum = (sum * 31 + old.name.hashCode() + old.parts[2]) % 1_000_000_007;
                }
            }
            Process child = new ProcessBuilder("expr", "" + Math.abs(sum), "%", "97", "+", "1").start();
            sum += Long.parseLong(new String(child.getInputStream().readAllBytes()).strip());
            Thread.sleep(300);
        }
        return sum;
    }

    public static void main(String[] arguments) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(2);
        for (Future<Long> sum : pool.invokeAll(List.<Callable<Long>>of(() -> churn(1), () -> churn(2)))) {
            System.out.println(sum.get());
        }
        pool.shutdown();
    }
}
