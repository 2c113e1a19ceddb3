// SPDX-License-Identifier: MIT
import java.io.IOException;

/** gcbench.c, step for step. */
final class GcBench {
	private static final int STRETCH_DEPTH = 18;
	private static final int KEPT_DEPTH = 16;
	private static final int MIN_DEPTH = 4;
	private static final int MAX_DEPTH = 16;
	private static final int ARRAY_LENGTH = 500000;

	private static Node populate(Node node, int depth) {
		if (depth == 0)
			return node;
		node.left = new Node();
		node.right = new Node();
		populate(node.left, depth - 1);
		populate(node.right, depth - 1);
		return node;
	}

	private static long churn(int depth) {
		long trees = 2 * Node.size(STRETCH_DEPTH) / Node.size(depth);

		for (long i = 1; i < trees; i++)
			populate(new Node(), depth);
		long nodes = populate(new Node(), depth).check(depth);

		for (long i = 1; i < trees; i++)
			Node.build(depth);
		return trees * (nodes + Node.build(depth).check(depth));
	}

	public static void main(String[] arguments) throws IOException {
		Run run = new Run();
		long nodes = 0;

		Node.build(STRETCH_DEPTH);
		Node tree = populate(new Node(), KEPT_DEPTH);
		long[] array = new long[ARRAY_LENGTH];

		for (int i = 0; i < ARRAY_LENGTH / 2; i++)
			array[i] = ~i;

		for (int depth = MIN_DEPTH; depth <= MAX_DEPTH; depth += 2)
			nodes += churn(depth);

		for (int i = 0; i < ARRAY_LENGTH / 2; i++) {
			if (array[i] != ~i)
				throw new AssertionError("an element lost what was written to it");
		}
		nodes += tree.check(KEPT_DEPTH);

		run.finish();
		System.out.println(nodes + " nodes");
	}
}
