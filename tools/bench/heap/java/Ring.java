// SPDX-License-Identifier: MIT
import java.util.Arrays;

/** ring.c, step for step. */
final class Ring {
	private static final int MESSAGE_WORDS = 126;

	private static long[][] ring;

	private static void put(long number) {
		long[] message = new long[MESSAGE_WORDS];

		Arrays.fill(message, number);
		ring[(int)(number % ring.length)] = message;
	}

	static void create(int messages) {
		ring = new long[messages][];
		for (long number = 0; number < messages; number++)
			put(number);
	}

	static void step(long first, int count) {
		for (long step = first; step < first + count; step++) {
			if (ring[(int)(step % ring.length)][MESSAGE_WORDS - 1] != step)
				throw new AssertionError("a message has been lost");
			put(step + ring.length);
		}
	}
}
