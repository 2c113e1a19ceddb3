// SPDX-License-Identifier: MIT
import java.io.IOException;

/** server.c, step for step. */
final class Server extends Thread {
	private final Sequence random;
	private final long count;

	private Server(int index, long count) {
		this.random = new Sequence(index + 1);
		this.count = count;
	}

	@Override
	public void run() {
		for (long stamp = 0; stamp < count; stamp++)
			Accounts.serve(random, stamp);
	}

	public static void main(String[] arguments) throws IOException, InterruptedException {
		Server[] servers = new Server[Integer.parseInt(arguments[0])];
		int accounts = Integer.parseInt(arguments[1]);
		long requests = Long.parseLong(arguments[2]);

		Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
			failure.printStackTrace();
			System.exit(1);
		});
		Accounts.create(accounts);

		Run run = new Run();

		for (int i = 0; i < servers.length; i++) {
			servers[i] = new Server(i, (requests + i) / servers.length);
			servers[i].start();
		}
		for (Server server : servers)
			server.join();
		Run.report("ops_per_s", requests * 1e9 / run.finish());
		Accounts.checkAll();
		System.out.println(requests + " requests");
	}
}
