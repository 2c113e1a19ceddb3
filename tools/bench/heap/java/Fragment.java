// SPDX-License-Identifier: MIT
import java.io.IOException;

/** fragment.c, step for step. */
final class Fragment {
	private static final int KEEP_ONE_IN = 4;
	private static final int STEPS_PER_SLOT = 8;
	private static final int LARGE_ONE_IN = 512;

	/** 32 bytes, as a node is. */
	private static final class Item {
		long[] words;
		Item unused;
		long stamp;
	}

	private static int chooseLength(Sequence random, int phase) {
		int least = 2 << phase * 2 % 5;

		if (random.below(LARGE_ONE_IN) == 0)
			return 2 * (255 + random.below(3840));
		return 2 * (least - 1 + random.below(least));
	}

	private static Item newRecord(int length, long stamp) {
		long[] words = new long[length];

		for (int i = 0; i < length; i++)
			words[i] = stamp + i;
		Item item = new Item();

		item.words = words;
		item.stamp = stamp;
		return item;
	}

	private static long checkRecord(Item item) {
		if (item == null)
			return 0;
		int last = item.words.length - 1;

		if (item.words[0] != item.stamp || item.words[last] != item.stamp + last)
			throw new AssertionError("a record lost what was written to it");
		return item.words[last];
	}

	public static void main(String[] arguments) throws IOException {
		int slots = Integer.parseInt(arguments[0]);
		int phases = Integer.parseInt(arguments[1]);
		Sequence random = new Sequence();
		long stamp = 0, checksum = 0;
		Run run = new Run();
		Item[] table = new Item[slots];

		for (int phase = 0; phase < phases; phase++) {
			for (int step = 0; step < slots * STEPS_PER_SLOT; step++) {
				Item item = newRecord(chooseLength(random, phase), ++stamp);
				int slot = random.below(slots * KEEP_ONE_IN);

				if (slot >= slots)
					continue;
				checksum += checkRecord(table[slot]);
				table[slot] = item;
			}
		}
		for (Item item : table)
			checksum += checkRecord(item);

		run.finish();
		System.out.println(stamp + " records, checksum " + checksum);
	}
}
