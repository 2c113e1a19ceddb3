// SPDX-License-Identifier: MIT
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** Times new Throwables on a stack of a given depth. It is fill.c's peer. */
final class Fill {
	/** Small, so that the frames on the stack are soon compiled ones. */
	private static final int BATCH = 50;
	/** main(), time() and fill(). */
	private static final int BASE_DEPTH = 3;

	private static volatile Throwable last;

	private static void fill() {
		for (int i = 0; i < BATCH; i++)
			last = new Throwable();
	}

	private static void descend(int frames) {
		if (frames > 1)
			descend(frames - 1);
		else
			fill();
	}

	/** Returns the nanoseconds for each frame. */
	private static double time(int depth, long duration) {
		long start = System.nanoTime();
		long frames = 0;
		long elapsed;

		do {
			descend(depth - BASE_DEPTH);
			frames += BATCH * depth;
			elapsed = System.nanoTime() - start;
		} while (elapsed < duration);
		return (double)elapsed / frames;
	}

	public static void main(String[] arguments) throws IOException {
		int depth = Integer.parseInt(arguments[0]);
		long duration = Long.parseLong(arguments[1]) * 1_000_000;

		time(depth, duration);
		double each = time(depth, duration);
		int found = last.getStackTrace().length;
		String line = "ns_per_op " + each + "\n";
		String path = System.getenv("COMPARE_METRICS");

		if (found != depth)
			throw new AssertionError("a trace has " + found + " frames");
		if (path == null)
			System.out.print(line);
		else
			Files.writeString(Path.of(path), line, StandardOpenOption.APPEND);
		System.out.println(found + " frames");
	}
}
