// SPDX-License-Identifier: MIT
/** The trees of tree.h. A node takes 32 bytes: a header of 12, references of 4, and padding. */
final class Node {
	Node left;
	Node right;
	long stamp;

	static long size(int depth) {
		return (2L << depth) - 1;
	}

	static Node build(int depth) {
		if (depth == 0)
			return new Node();
		Node left = build(depth - 1);
		Node right = build(depth - 1);
		Node node = new Node();

		node.left = left;
		node.right = right;
		return node;
	}

	long count() {
		return left == null ? 1 : 1 + left.count() + right.count();
	}

	long check(int depth) {
		long count = count();

		if (count != size(depth))
			throw new AssertionError("a tree has the wrong number of nodes");
		return count;
	}
}
