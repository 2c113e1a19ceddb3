// SPDX-License-Identifier: MIT
/** buckets.c, step for step. Its objects are not padded, so they are smaller than those in C. */
final class Buckets {
	private static final int VALUE_WORDS = 3;

	private static final class Entry {
		Entry next;
		long[] value;
		long key;
	}

	private static Entry[] buckets;

	private static int slot(long key) {
		return new Sequence(key).below(buckets.length);
	}

	private static void add(long key) {
		long[] value = new long[VALUE_WORDS];
		Entry entry = new Entry();

		for (int i = 0; i < VALUE_WORDS; i++)
			value[i] = key;
		entry.value = value;
		entry.next = buckets[slot(key)];
		entry.key = key;
		buckets[slot(key)] = entry;
	}

	private static void drop(long key) {
		Entry entry = buckets[slot(key)], before = null;

		for (; entry.key != key; entry = entry.next)
			before = entry;
		if (entry.value[VALUE_WORDS - 1] != key)
			throw new AssertionError("a key has been lost");
		if (before == null)
			buckets[slot(key)] = entry.next;
		else
			before.next = entry.next;
	}

	static void create(int entries) {
		buckets = new Entry[entries];
		for (long key = 0; key < entries; key++)
			add(key);
	}

	static void step(long first, int count) {
		for (long step = first; step < first + count; step++) {
			drop(step);
			add(step + buckets.length);
		}
	}
}
