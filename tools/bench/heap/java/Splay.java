// SPDX-License-Identifier: MIT
import java.io.IOException;

/** splay.c, step for step. */
final class Splay {
	private static final int PAYLOAD_DEPTH = 2;

	/** 48 bytes. */
	private static final class Entry {
		Entry left;
		Entry right;
		Node payload;
		long key;
		long stamp;
		long padding;
	}

	private final Entry anchor = new Entry();
	private final Sequence random = new Sequence();
	private final int keys;
	private long checksum;
	private int count;

	private Splay(int keys) {
		this.keys = keys;
	}

	private Entry toRoot(Entry top, long key) {
		Entry lesser = anchor, greater = anchor, child;

		while (key != top.key) {
			if (key < top.key) {
				child = top.left;
				if (child != null && key < child.key) {
					top.left = child.right;
					child.right = top;
					top = child;
				}
				if (top.left == null)
					break;
				greater.left = top;
				greater = top;
				top = top.left;
			} else {
				child = top.right;
				if (child != null && key > child.key) {
					top.right = child.left;
					child.left = top;
					top = child;
				}
				if (top.right == null)
					break;
				lesser.right = top;
				lesser = top;
				top = top.right;
			}
		}
		lesser.right = top.left;
		greater.left = top.right;
		top.left = anchor.right;
		top.right = anchor.left;
		anchor.left = top;
		anchor.right = null;
		return top;
	}

	private static long checkEntry(Entry entry) {
		entry.payload.check(PAYLOAD_DEPTH);
		if (entry.payload.stamp != entry.stamp)
			throw new AssertionError("a key has another's payload");
		return entry.stamp;
	}

	private void add(long key, long stamp) {
		Node payload = Node.build(PAYLOAD_DEPTH);
		Entry entry = new Entry();
		Entry top = anchor.left;

		payload.stamp = stamp;
		entry.payload = payload;
		entry.key = key;
		entry.stamp = stamp;
		if (top != null && key < top.key) {
			entry.left = top.left;
			entry.right = top;
			top.left = null;
		} else if (top != null) {
			entry.left = top;
			entry.right = top.right;
			top.right = null;
		}
		anchor.left = entry;
		count++;
	}

	private void remove(Entry top) {
		checksum += checkEntry(top);
		if (top.left != null)
			toRoot(top.left, top.key).right = top.right;
		else
			anchor.left = top.right;
		count--;
	}

	private void step(long stamp, boolean mayRemove) {
		long key = random.below(keys);
		Entry top = anchor.left;

		if (top != null)
			top = toRoot(top, key);
		if (top == null || top.key != key)
			add(key, stamp);
		else if (mayRemove)
			remove(top);
	}

	private static int check(Entry entry, long least, long bound) {
		if (entry == null)
			return 0;
		if (entry.key < least || entry.key >= bound)
			throw new AssertionError("a key is out of order");
		checkEntry(entry);
		return 1 + check(entry.left, least, entry.key) +
		       check(entry.right, entry.key + 1, bound);
	}

	public static void main(String[] arguments) throws IOException {
		int entries = Integer.parseInt(arguments[0]);
		int steps = Integer.parseInt(arguments[1]);
		Splay splay = new Splay(2 * entries);
		Run run = new Run();
		long stamp = 0;

		while (splay.count < entries)
			splay.step(++stamp, false);
		while (steps-- > 0)
			splay.step(++stamp, true);
		if (check(splay.anchor.left, 0, splay.keys) != splay.count)
			throw new AssertionError("the tree does not have all its entries");

		run.finish();
		System.out.println(splay.count + " entries, checksum " + splay.checksum);
	}
}
