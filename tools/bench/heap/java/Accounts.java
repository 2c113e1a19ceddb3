// SPDX-License-Identifier: MIT
import java.util.concurrent.atomic.AtomicReferenceArray;

/** accounts.c, step for step. Its objects are not padded, so they are smaller than those in C. */
final class Accounts {
	private static final int LIST_LENGTH = 200;
	private static final int REPLACE_ONE_IN = 10;
	private static final int NAME_WORDS = 5;
	private static final int DETAIL_WORDS = 6;
	private static final int HISTORY_LENGTH = 3;

	private static final class Cell {
		Cell next;
		long stamp;
	}

	private static final class Account {
		long[] name;
		Cell history;
		long[] details;
		long key;
		long stamp;
	}

	private static AtomicReferenceArray<Account> table;

	private static long[] newWords(int length, long stamp) {
		long[] words = new long[length];

		for (int i = 0; i < length; i++)
			words[i] = stamp + i;
		return words;
	}

	private static Cell newList(int length, long stamp) {
		Cell list = null;

		for (int i = 0; i < length; i++) {
			Cell cell = new Cell();

			cell.next = list;
			cell.stamp = stamp + i;
			list = cell;
		}
		return list;
	}

	private static void checkList(Cell cell, int length, long stamp) {
		long sum = 0;

		for (; cell != null; cell = cell.next)
			sum += cell.stamp;
		if (sum != length * stamp + length * (length - 1) / 2)
			throw new AssertionError("a list has lost a cell");
	}

	static void replaceAccount(int key, long stamp) {
		long[] name = newWords(NAME_WORDS, stamp);
		Cell history = newList(HISTORY_LENGTH, stamp);
		long[] details = newWords(DETAIL_WORDS, stamp);
		Account account = new Account();

		account.name = name;
		account.history = history;
		account.details = details;
		account.key = key;
		account.stamp = stamp;
		table.setRelease(key, account);
	}

	private static void checkAccount(int key) {
		Account account = table.getAcquire(key);

		if (account.key != key || account.name[NAME_WORDS - 1] != account.stamp + NAME_WORDS - 1 ||
		    account.details[DETAIL_WORDS - 1] != account.stamp + DETAIL_WORDS - 1)
			throw new AssertionError("an account has another's contents");
		checkList(account.history, HISTORY_LENGTH, account.stamp);
	}

	static void serve(Sequence random, long stamp) {
		int key = random.below(table.length());

		checkList(newList(LIST_LENGTH, stamp), LIST_LENGTH, stamp);
		checkAccount(key);
		if (random.below(REPLACE_ONE_IN) == 0)
			replaceAccount(key, stamp);
	}

	static void create(int count) {
		table = new AtomicReferenceArray<>(count);
		for (int key = 0; key < count; key++)
			replaceAccount(key, key);
	}

	static void checkAll() {
		for (int key = 0; key < table.length(); key++)
			checkAccount(key);
	}
}
