// SPDX-License-Identifier: MIT
/** The same random numbers as workload_random_below() gives. */
final class Sequence {
	private long state;

	Sequence() {
		this(1);
	}

	Sequence(long state) {
		this.state = state;
	}

	int below(int bound) {
		state = state * 6364136223846793005L + 1442695040888963407L;
		return (int)((state >>> 32) * bound >>> 32);
	}
}
