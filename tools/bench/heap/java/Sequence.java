// SPDX-License-Identifier: MIT
/** The same random numbers as workload_random_below() gives from a state of 1. */
final class Sequence {
	private long state = 1;

	int below(int bound) {
		state = state * 6364136223846793005L + 1442695040888963407L;
		return (int)((state >>> 32) * bound >>> 32);
	}
}
