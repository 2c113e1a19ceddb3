/* SPDX-License-Identifier: MIT */
/* The table of the service's clients. */
#include "service/service.h"

#include "base/kernel/clock.h"
#include "base/message.h"
#include "base/threads/role.h"
#include "service/anchor.h"

struct service service;

static const struct service_client *clients[SERVICE_COUNT];

void service_register(enum service_id id, const struct service_client *client)
{
	ASSERT(client->need && (!clients[id] || clients[id] == client));
	clients[id] = client;
}

void fallow_service_prepare(void)
{
	for (enum service_id id = 0; id < SERVICE_COUNT; id++) {
		if (clients[id] && clients[id]->prepare)
			clients[id]->prepare();
	}
}

void service_request(void)
{
	if (atomic_fetch_or(&service.flags, SERVICE_REQUESTED) & SERVICE_RUNNING)
		anchor_wake();
}

enum service_need service_find_need(void)
{
	enum service_need greatest = SERVICE_IDLE;

	for (enum service_id id = 0; id < SERVICE_COUNT; id++) {
		const enum service_need need = clients[id] ? clients[id]->need() : SERVICE_IDLE;

		if (need > greatest)
			greatest = need;
	}
	return greatest;
}

uint64_t service_tend_clients(void)
{
	uint64_t next = NEVER;

	ASSERT(role_current != ROLE_HOST);
	for (enum service_id id = 0; id < SERVICE_COUNT; id++) {
		if (clients[id] && clients[id]->tend)
			next = clock_earlier(next, clients[id]->tend());
	}
	return next;
}

void service_stop_clients(void)
{
	for (enum service_id id = SERVICE_COUNT; id--;) {
		if (clients[id] && clients[id]->stop)
			clients[id]->stop();
	}
}

void service_settle_clients(void)
{
	for (enum service_id id = 0; id < SERVICE_COUNT; id++) {
		if (clients[id] && clients[id]->settle)
			clients[id]->settle();
	}
}
