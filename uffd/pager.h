/* SPDX-License-Identifier: MIT */
/*
 * The pager, as the layers above see it. It knows ranges and page sources, and nothing of heaps.
 * Filling, watching and sampling are hints: they never wait, never change a byte, and may be
 * dropped. They may be called with the region layer's lock held.
 */
#ifndef FALLOW_UFFD_PAGER_H
#define FALLOW_UFFD_PAGER_H

#include <fallow/pager.h>

#include "numa/target.h"

/*
 * Says, once, which settings cannot be honoured. It comes with the first use of the library and
 * not with its loading, or a launcher that links it would say everything a second time.
 */
PRIVATE_API void fallow_announce(void);

/* Whether pager_start() has yet to be tried. */
bool pager_is_unstarted(void);
bool pager_is_running(void);

/*
 * Starts the pager if this process may have one. The caller holds no lock, is not the loader, and
 * has yet to run its thread-specific destructors.
 */
void pager_start(void);

/*
 * Makes sure that a host thread anchors the pager, and has that call @release as it exits: no thread of
 * Fallow's may outlive the host's last. There is one such function. Returns false if it cannot.
 */
bool pager_hold_anchor(void (*release)(void));

/* The mode in effect, and why. */
enum fallow_pager_mode pager_mode(const char **reason);

/* The same, kept for other processes to read. Whatever may have changed it calls pager_publish(). */
struct pager_status {
	_Atomic(enum fallow_pager_mode) mode;
	const char *_Atomic reason;
};

extern struct pager_status pager_status;
void pager_publish(void);

/* Times a fault at @address that was heard of at @since, and has now been answered. */
void pager_time_fault(const char *address, uint64_t since);

/* Whether a pager_fill() now would be acted on. */
bool pager_has_time(const struct target *target);

/* Whether the cgroup's limit was too close, when last looked at, to hold memory in reserve. */
bool pager_memory_is_tight(void);

/* Populates whole units that the program is about to write. */
void pager_fill(struct span units, const struct target *target);

/* No unit that overlaps @span is filled on a request made before now, unless it is under way. */
void pager_cancel_fills(struct span span);

/* Populates a few small pages, such as those of a table that describes units being filled. */
void pager_prefault(struct span pages);

/*
 * Populates untouched whole units, which are advised against huge pages, ahead of the program for
 * as long as it writes them in order. @written_before bytes leading up to them are known to be used.
 */
void pager_watch(struct span units, const struct target *target, size_t written_before);

/* Ends whatever fills and watches overlap @span. */
void pager_forget(struct span span);

enum pager_verdict {
	PAGER_VERDICT_NONE,
	PAGER_VERDICT_SPARSE,
	PAGER_VERDICT_DENSE,
};

/* Asks whether most of @span has been written. The answer can be taken once, when it has come. */
void pager_sample(struct span span);
enum pager_verdict pager_take_verdict(void);

/* Recurring work. There is one chore, which a layer above owns. */
struct pager_chore {
	/* When it is next due, by clock_now(), or NEVER. Call pager_wake() if that comes forward. */
	uint64_t (*due)(void);
	void (*run)(void);
	/* Run instead of filling when memory is tight. */
	void (*make_room)(void);
};

void pager_set_chore(const struct pager_chore *chore);
void pager_wake(void);

enum pager_role {
	PAGER_ENVOY,
	PAGER_KEEPER,
	PAGER_ROLE_COUNT,
};

/* A helper that lives as long as the pager, and shares its descriptors. */
struct pager_companion {
	void (*prepare)(void); /* or NULL */
	void (*start)(void);   /* this and the rest run on the pager's thread */
	void (*stop)(void);
	void (*speak)(void); /* or NULL; after pager_wake(), for one that must not block */
};

void pager_set_companion(enum pager_role role, const struct pager_companion *companion);

/* Has them open their libraries. It may be called again, and never by the loader. */
PRIVATE_API void fallow_prepare_companions(void);

#endif
