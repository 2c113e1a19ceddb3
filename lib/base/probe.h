/* SPDX-License-Identifier: MIT */
/* USDT probes. Each is one no-op instruction until a tracer attaches. */
#ifndef FALLOW_BASE_PROBE_H
#define FALLOW_BASE_PROBE_H

#include <sys/sdt.h>

#define PROBE1(name, a) STAP_PROBE1(fallow, name, a)
#define PROBE2(name, a, b) STAP_PROBE2(fallow, name, a, b)
#define PROBE3(name, a, b, c) STAP_PROBE3(fallow, name, a, b, c)

#endif
