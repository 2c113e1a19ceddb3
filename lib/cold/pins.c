/* SPDX-License-Identifier: MIT */
/* Pins lie in a sorted array. */
#include "cold/pins.h"

#include <string.h>

#include "base/kernel/sys.h"
#include "cold/range.h"

struct pin {
	char *address; /* of a page, or of a thread's record */
	uint32_t count;
	bool is_thread;
};

static struct {
	struct span mapping;
	size_t count;
	bool are_lost;
} pins;

static struct pin *pins_at(size_t index)
{
	return (struct pin *)pins.mapping.start + index;
}

/* The first at or after @address. */
static struct pin *pins_search(const char *address)
{
	size_t low = 0, high = pins.count;

	cold_ranges_assert_locked();
	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (pins_at(middle)->address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return pins_at(low);
}

static struct pin *pins_find(const char *address)
{
	struct pin *pin = pins_search(address);

	return pin < pins_at(pins.count) && pin->address == address ? pin : NULL;
}

static struct pin *pins_make(char *address)
{
	struct pin *pin = pins_find(address);

	if (pin)
		return pin;
	if ((pins.count + 1) * sizeof(*pin) > pins.mapping.size &&
	    sys_resize(&pins.mapping, 2 * pins.mapping.size + geometry_page())) {
		pins.are_lost = true;
		return NULL;
	}
	pin = pins_search(address);
	memmove(pin + 1, pin, (size_t)(pins_at(pins.count++) - pin) * sizeof(*pin));
	*pin = (struct pin){ .address = address };
	return pin;
}

#define for_each_page_under(page, bytes)                                                          \
	for (char *page = address_down((bytes).start, geometry_page()); (page) < span_end(bytes); \
	     (page) += geometry_page())

void pins_add(struct span bytes)
{
	for_each_page_under(page, bytes)
	{
		struct pin *pin = pins_make(page);

		if (pin && pin->count < UINT32_MAX)
			pin->count++;
	}
}

void pins_remove(struct span bytes)
{
	for_each_page_under(page, bytes)
	{
		struct pin *pin = pins_find(page);

		if (pin && pin->count && pin->count < UINT32_MAX && !--pin->count &&
		    !pin->is_thread)
			memmove(pin, pin + 1, (size_t)(pins_at(--pins.count) - pin) * sizeof(*pin));
	}
}

void pins_add_thread(pthread_t thread)
{
	struct pin *pin = pins_make((char *)thread);

	if (pin)
		pin->is_thread = true;
}

void pins_visit_threads(void (*visit)(const char *record))
{
	cold_ranges_assert_locked();
	for (const struct pin *pin = pins_at(0); pin < pins_at(pins.count); pin++) {
		if (pin->is_thread)
			visit(pin->address);
	}
}

void pins_exclude(struct pagesets *pages, char *unit)
{
	if (pins.are_lost)
		*pages = (struct pagesets){ 0 };
	for (const struct pin *pin = pins_search(unit - PINS_THREAD_SIZE);
	     pin < pins_at(pins.count) && pin->address < unit + geometry_unit(); pin++)
		pagesets_remove(pages, unit,
				span_around((struct span){ pin->address,
							   pin->is_thread ? PINS_THREAD_SIZE : 1 },
					    geometry_page()));
}
