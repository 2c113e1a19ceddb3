/* SPDX-License-Identifier: MIT */
/* Circular doubly linked lists whose links live in their members. */
#ifndef FALLOW_BASE_DATA_LIST_H
#define FALLOW_BASE_DATA_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct list {
	struct list *next;
	struct list *previous;
};

#define LIST_EMPTY_AT(head)                          \
	{                                            \
		.next = &(head), .previous = &(head) \
	}

static inline void *list_member_after(const struct list *head, const struct list *link,
				      size_t offset)
{
	return link->next == head ? NULL : (char *)link->next - offset;
}

/* Each @type on a list that is linked through its @field. The body may remove @each. */
#define list_for_each(each, head, type, field)                                                     \
	for (type *each = list_member_after(head, head, offsetof(type, field)), *each##_next;      \
	     (each) &&                                                                             \
	     (each##_next = list_member_after(head, &(each)->field, offsetof(type, field)), true); \
	     (each) = each##_next)

static inline void list_init(struct list *head)
{
	head->next = head;
	head->previous = head;
}

static inline bool list_is_empty(const struct list *head)
{
	return head->next == head;
}

static inline void list_push_front(struct list *head, struct list *link)
{
	link->next = head->next;
	link->previous = head;
	head->next->previous = link;
	head->next = link;
}

static inline void list_push_back(struct list *head, struct list *link)
{
	list_push_front(head->previous, link);
}

static inline void list_remove(struct list *link)
{
	link->previous->next = link->next;
	link->next->previous = link->previous;
}

/* Moves every member of @from to the back of @head. */
static inline void list_append_all(struct list *head, struct list *from)
{
	if (list_is_empty(from))
		return;
	from->next->previous = head->previous;
	from->previous->next = head;
	head->previous->next = from->next;
	head->previous = from->previous;
	list_init(from);
}

static inline bool list_link_is_sound(const struct list *link)
{
	return link->next->previous == link && link->previous->next == link;
}

#endif
