// SPDX-License-Identifier: MIT
// Threads use the parts of Java that live on malloc: direct buffers, zlib and the compilers.

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.zip.CRC32;
import java.util.zip.DataFormatException;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

public class NativeBuffers {
	static ByteBuffer roundTrip(ByteBuffer plain) throws DataFormatException {
		ByteBuffer packed = ByteBuffer.allocateDirect(plain.capacity() + 1024);
		ByteBuffer unpacked = ByteBuffer.allocateDirect(plain.capacity());
		Deflater deflater = new Deflater(1);
		Inflater inflater = new Inflater();

		deflater.setInput(plain);
		deflater.finish();
		while (!deflater.finished())
			deflater.deflate(packed);
		deflater.end();
		inflater.setInput(packed.flip());
		inflater.inflate(unpacked);
		inflater.end();
		if (!unpacked.flip().equals(plain.rewind()))
			throw new IllegalStateException("zlib changed a buffer");
		return unpacked;
	}

	static List<ByteBuffer> makeBuffers(int seed) throws DataFormatException {
		List<ByteBuffer> buffers = new ArrayList<>();

		for (int number = 0; number < 200; number++) {
			int size = 64 + (number * 7919 + seed) % (number % 10 == 0 ? 2000000 : 20000);
			ByteBuffer buffer = ByteBuffer.allocateDirect(size);

			for (int at = 0; at < size; at += 97)
				buffer.put(at, (byte)(at * seed + number));
			buffers.add(roundTrip(buffer));
		}
		return buffers;
	}

	public static void main(String[] arguments) throws Exception {
		ExecutorService pool = Executors.newFixedThreadPool(3);
		List<Future<List<ByteBuffer>>> batches = new ArrayList<>();

		for (int batch = 1; batch <= 4; batch++) {
			int seed = batch;

			batches.add(pool.submit(() -> makeBuffers(seed)));
		}
		pool.shutdown();
		for (Future<List<ByteBuffer>> batch : batches) {
			CRC32 checksum = new CRC32();

			batch.get().forEach(checksum::update);
			System.out.println(Long.toHexString(checksum.getValue()));
			// Has the cleaner's thread free the buffers that are no longer held.
			System.gc();
		}
		System.out.println("child " + new ProcessBuilder("true").start().waitFor());
	}
}
