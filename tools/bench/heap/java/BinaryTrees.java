// SPDX-License-Identifier: MIT
import java.io.IOException;

/** binary-trees.c, step for step. */
final class BinaryTrees {
	private static final int MIN_DEPTH = 4;

	public static void main(String[] arguments) throws IOException {
		int maxDepth = Integer.parseInt(arguments[0]);
		Run run = new Run();
		long nodes = Node.build(maxDepth + 1).check(maxDepth + 1);
		Node kept = Node.build(maxDepth);

		for (int depth = MIN_DEPTH; depth <= maxDepth; depth += 2) {
			for (long left = 1L << (maxDepth - depth + MIN_DEPTH); left > 0; left--)
				nodes += Node.build(depth).check(depth);
		}
		nodes += kept.check(maxDepth);

		run.finish();
		System.out.println(nodes + " nodes");
	}
}
