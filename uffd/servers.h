/* SPDX-License-Identifier: MIT */
/* Keeps every server's range right through forks, and whenever Fallow's threads must leave. */
#ifndef FALLOW_UFFD_SERVERS_H
#define FALLOW_UFFD_SERVERS_H

#include "uffd/server.h"

/* Has @server supply its range from now on. Returns NULL, or else why not as a static phrase. */
const char *servers_add(struct server *server);

/* Ends its service. Returns false in the child of a raw fork, where the range is not mapped at all. */
bool servers_remove(struct server *server);

#endif
