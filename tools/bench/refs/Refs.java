// SPDX-License-Identifier: MIT
/** Enters hotspot.c once; the loops and their timing are there. */
final class Refs {
	private static native void run(Object object, String name, String count);

	public static void main(String[] arguments) {
		System.loadLibrary("refs-hotspot");
		run(new Object(), arguments[0], arguments[1]);
	}
}
