/* SPDX-License-Identifier: MIT */
/* Circular doubly linked lists whose links live in their members. */
#ifndef FALLOW_BASE_DATA_LIST_H
#define FALLOW_BASE_DATA_LIST_H

#include <stdbool.h>

struct list {
	struct list *next;
	struct list *previous;
};

#define LIST_EMPTY_AT(head)                          \
	{                                            \
		.next = &(head), .previous = &(head) \
	}

#define list_for_each(link, head) \
	for ((link) = (head)->next; (link) != (head); (link) = (link)->next)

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
