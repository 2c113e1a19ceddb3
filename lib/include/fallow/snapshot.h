/* SPDX-License-Identifier: MIT */
/*
 * Snapshots: part of a heap saved in a file, and mapped in place or restored a chunk at a time as it is touched.
 *
 * Restored objects are like any others, except that they never move and last as long as their heap.
 * Pin one before giving it to a system call, unless it is in place. A file's checksums find damage and not forgery, so open
 * only files that you would trust as you do a library.
 */
#ifndef FALLOW_SNAPSHOT_H
#define FALLOW_SNAPSHOT_H

#include <fallow/refs.h>

struct fallow_snapshot;

/* An address that is normally free, to save a snapshot for. Further ones can follow at steps of 32 GiB. */
#define FALLOW_SNAPSHOT_ADDRESS UINT64_C(0x200000000000)

/**
 * struct fallow_snapshot_root - A value to save, with all that it reaches.
 * @name: What it is found by. Every name here is of 1 to 255 bytes, and unique among its kind.
 * @ref: Holds the value, which need not be a reference.
 */
struct fallow_snapshot_root {
	const char *name;
	struct fallow_ref ref;
};

/**
 * struct fallow_snapshot_native - An address outside the heap, which may differ in the next process.
 * @name: What it is matched by.
 * @address: What it is in this one.
 */
struct fallow_snapshot_native {
	const char *name;
	uintptr_t address;
};

/**
 * struct fallow_snapshot_options - How a snapshot is saved or opened. Zero is each field's default.
 * @size: The size of this struct.
 * @natives: Every address but 0 that a native word of a saved object holds; and every
 *	reference or plain address in one that leads outside the heaps, with any tag.
 * @native_count: How many.
 * @classes: To open: a class for each that the file has, of the same name and layout. One that had an
 *	object when it was saved must have none yet, and is given the restored one.
 * @class_count: How many. Both tables may have more than the file needs, in any order.
 * @uncompressed: To save: whether to leave chunks as they are, which is larger and faster to load.
 * @eager: To open: whether to load everything now.
 * @verify: To open: whether to check every chunk now, so that damage is an error and not an abort.
 *	A snapshot that is mapped in place is not checked otherwise.
 * @address: To save: where the objects are to be mapped in place, a multiple of 2 MiB; or 0. Each of
 *	their classes must have an id. The file is not compressed.
 */
struct fallow_snapshot_options {
	size_t size;
	const struct fallow_snapshot_native *natives;
	size_t native_count;
	struct fallow_class *const *classes;
	size_t class_count;
	bool uncompressed;
	bool eager;
	bool verify;
	uint64_t address;
};

/**
 * struct fallow_snapshot_info - What a file says of itself.
 * @size: Set by the caller to the size of this struct.
 * @version: Of its format.
 * @is_compressed: Whether it was saved so.
 * @file_bytes: Its length.
 * @image_bytes: What its objects take in memory.
 * @chunks: How many parts of 64 KiB that is.
 * @objects: How many it has.
 * @fingerprint: Of the names and layouts of their classes.
 * @loaded_bytes: For an open snapshot, how much has been loaded.
 * @eager_reason: For an open snapshot, why all of it has been, as a static phrase; or NULL.
 * @address: That it was saved for, or 0.
 * @displaced_reason: For an open snapshot that was saved for an address, why it is not mapped there, as
 *	a static phrase; or NULL.
 */
struct fallow_snapshot_info {
	size_t size;
	uint32_t version;
	bool is_compressed;
	uint64_t file_bytes;
	uint64_t image_bytes;
	uint64_t chunks;
	uint64_t objects;
	uint64_t fingerprint;
	uint64_t loaded_bytes;
	const char *eager_reason;
	uint64_t address;
	const char *displaced_reason;
};

/**
 * enum fallow_snapshot_name - What a name in a file is of.
 * @FALLOW_SNAPSHOT_ROOT: A root.
 * @FALLOW_SNAPSHOT_CLASS: A class.
 * @FALLOW_SNAPSHOT_NATIVE: A native address.
 */
enum fallow_snapshot_name {
	FALLOW_SNAPSHOT_ROOT,
	FALLOW_SNAPSHOT_CLASS,
	FALLOW_SNAPSHOT_NATIVE,
};

/**
 * fallow_snapshot_save() - Write a file of everything that some roots reach.
 * @thread: The calling thread. This is a safepoint, and the heap is stopped throughout.
 * @path: The file. Any old one stays whole until the new one is on disk, and is then replaced.
 * @roots: The roots.
 * @root_count: How many.
 * @options: The native addresses, or NULL.
 * @error: Receives the cause of a failure, such as an object that cannot be saved.
 *
 * Weak slots and ephemerons whose objects the roots do not reach are saved as cleared. Identity hashes
 * are kept; pins, finalizers and the entries of native pointers are not. Code objects, backtraces,
 * another heap's objects and references that lie outside their objects cannot be saved.
 *
 * Return: 0 or a negative errno.
 */
FALLOW_API int fallow_snapshot_save(struct fallow_thread *thread, const char *path,
				    const struct fallow_snapshot_root *roots, size_t root_count,
				    const struct fallow_snapshot_options *options,
				    struct fallow_error *error);

/**
 * fallow_snapshot_open() - Add a file's objects to a heap that tags values as theirs did.
 * @thread: The calling thread. This is a safepoint.
 * @path: The file, which may then be replaced or removed but not written to.
 * @options: The classes and native addresses, or NULL.
 * @error: Receives the cause of a failure: EBADMSG if the file is foreign or damaged, EPROTO if it is
 *	newer, and EINVAL if it does not match.
 *
 * If a chunk proves damaged or unreadable later, the process aborts with the file and the offset.
 *
 * Return: the snapshot, which is closed when the heap is destroyed; or NULL.
 */
FALLOW_API struct fallow_snapshot *
fallow_snapshot_open(struct fallow_thread *thread, const char *path,
		     const struct fallow_snapshot_options *options, struct fallow_error *error);

/**
 * fallow_snapshot_find() - Find a root, without loading anything.
 * @snapshot: The snapshot.
 * @name: The root's name.
 * @value: Receives its value.
 *
 * Return: 0 or -ENOENT.
 */
FALLOW_API int fallow_snapshot_find(const struct fallow_snapshot *snapshot, const char *name,
				    fallow_value *value);

/**
 * fallow_snapshot_info_read() - Read an open snapshot's figures.
 * @snapshot: The snapshot.
 * @info: Receives them. Its @size must be set.
 *
 * Return: 0 or -EINVAL.
 */
FALLOW_API int fallow_snapshot_info_read(const struct fallow_snapshot *snapshot,
					 struct fallow_snapshot_info *info);

/**
 * fallow_snapshot_inspect() - Read a file's figures and names, without a heap.
 * @path: The file.
 * @info: Receives the figures, before any name is reported. Its @size must be set.
 * @report: Called for each name, kind by kind; or NULL.
 * @data: Passed to it.
 * @error: Receives the cause of a failure.
 *
 * Return: 0 or a negative errno.
 */
FALLOW_API int fallow_snapshot_inspect(const char *path, struct fallow_snapshot_info *info,
				       void (*report)(enum fallow_snapshot_name kind,
						      const char *name, void *data),
				       void *data, struct fallow_error *error);

/**
 * fallow_snapshot_verify() - Check every chunk of a file, without a heap.
 * @path: The file.
 * @error: Receives the first fault, with its offset.
 *
 * Return: 0 or a negative errno.
 */
FALLOW_API int fallow_snapshot_verify(const char *path, struct fallow_error *error);

#endif
