// SPDX-License-Identifier: MIT
import java.io.IOException;
import java.util.concurrent.locks.LockSupport;

/** latency.c. It serves some requests before the timed part, so that they have been compiled. */
final class Latency extends Thread {
	private static final long SECOND = 1_000_000_000;
	private static final int STEP_NS = 10_000;
	private static final int STEPS = 200_000;
	private static final int MAP_STEPS_PER_REQUEST = 100;
	private static final int MESSAGES_PER_REQUEST = 20;
	private static final int WARM_UP_REQUESTS = 20_000;

	private interface Service {
		void serve(Sequence random, long number);
	}

	private static Service service;
	private static int threads;
	private static long requests;
	private static long rate;
	private static long firstNumber;
	private static long startedAt;

	private final int index;
	private final int[] counts = new int[STEPS];
	private long longest;

	private Latency(int index) {
		this.index = index;
	}

	private static Service create(String name, long bytes) {
		switch (name) {
		case "server":
			Accounts.create((int)(bytes / 272));
			return Accounts::serve;
		case "map":
			Buckets.create((int)(bytes / 96));
			return (random, number) -> Buckets.step(number * MAP_STEPS_PER_REQUEST, MAP_STEPS_PER_REQUEST);
		default:
			Ring.create((int)(bytes / 1032));
			return (random, number) -> Ring.step(number * MESSAGES_PER_REQUEST, MESSAGES_PER_REQUEST);
		}
	}

	private long serveWhenDue(Sequence random, long i, long now) {
		long due = startedAt + i * SECOND / rate;

		for (; now < due; now = System.nanoTime())
			LockSupport.parkNanos(due - now);
		service.serve(random, firstNumber + i);
		now = System.nanoTime();
		counts[(int)Math.min((now - due) / STEP_NS, STEPS - 1)]++;
		longest = Math.max(longest, now - due);
		return now;
	}

	@Override
	public void run() {
		Sequence random = new Sequence(index + 1);
		long now = startedAt;

		for (long i = index; i < requests; i += threads) {
			if (rate == 0)
				service.serve(random, firstNumber + i);
			else
				now = serveWhenDue(random, i, now);
		}
	}

	private static Latency[] serveAll(long count) throws InterruptedException {
		Latency[] workers = new Latency[threads];

		for (int i = 0; i < threads; i++)
			workers[i] = new Latency(i);
		requests = count;
		startedAt = System.nanoTime();
		for (Latency worker : workers)
			worker.start();
		for (Latency worker : workers)
			worker.join();
		firstNumber += count;
		return workers;
	}

	private static void report(String metric, Latency[] workers, long oneIn) throws IOException {
		int step = STEPS - 1;

		for (long slower = 0; step > 0; step--) {
			for (Latency worker : workers)
				slower += worker.counts[step];
			if (slower > requests / oneIn)
				break;
		}
		Run.report(metric, (step + 1) * (STEP_NS / 1e6));
	}

	public static void main(String[] arguments) throws IOException, InterruptedException {
		Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
			failure.printStackTrace();
			System.exit(1);
		});
		threads = Integer.parseInt(arguments[1]);
		rate = Long.parseLong(arguments[5]);
		service = create(arguments[0], Long.parseLong(arguments[3]) << 20);
		serveAll(Math.max(WARM_UP_REQUESTS, rate));

		Run run = new Run();
		Latency[] workers = serveAll(Long.parseLong(arguments[4]));

		Run.report("ops_per_s", requests * 1e9 / run.finish());
		if (rate != 0) {
			report("p99_ms", workers, 100);
			report("p999_ms", workers, 1000);
			Run.report("max_latency_ms", Math.max(workers[0].longest, workers[threads - 1].longest) / 1e6);
		}
		System.out.println(requests + " requests");
	}
}
