// SPDX-License-Identifier: MIT
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Times a workload from inside the JVM, and finds its longest pause in the collector's log. */
final class Run {
	private final Path log = Path.of(System.getProperty("bench.log"));
	private final int logStart;
	private final long cpuStart;
	private final long wallStart;

	Run() throws IOException {
		logStart = (int)Files.size(log);
		cpuStart = cpuNanoseconds();
		wallStart = System.nanoTime();
	}

	private static long cpuNanoseconds() {
		return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
	}

	/** Every stop-the-world pause, G1's Remark and Cleanup too, and no concurrent phase. */
	private double longestPauseMilliseconds() throws IOException {
		Pattern line = Pattern.compile(" Pause .* (\\d+)[.,](\\d+)ms");
		Matcher pause = line.matcher(Files.readString(log).substring(logStart));
		double longest = 0;

		while (pause.find()) {
			String milliseconds = pause.group(1) + "." + pause.group(2);

			longest = Math.max(longest, Double.parseDouble(milliseconds));
		}
		return longest;
	}

	static void report(String metric, double value) throws IOException {
		String path = System.getenv("COMPARE_METRICS");
		String line = metric + " " + value + "\n";

		if (path == null)
			System.out.print(line);
		else
			Files.writeString(Path.of(path), line, StandardOpenOption.APPEND);
	}

	/** Returns the wall time in nanoseconds. */
	long finish() throws IOException {
		long wall = System.nanoTime() - wallStart;
		long cpu = cpuNanoseconds() - cpuStart;

		report("wall_s", wall / 1e9);
		report("cpu_s", cpu / 1e9);
		report("max_pause_ms", longestPauseMilliseconds());
		return wall;
	}
}
