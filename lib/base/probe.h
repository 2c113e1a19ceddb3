/* SPDX-License-Identifier: MIT */
/* USDT probes. Each is one no-op instruction until a tracer attaches. */
#ifndef FALLOW_BASE_PROBE_H
#define FALLOW_BASE_PROBE_H

/* Systems that are built on musl seldom have it. */
#if __has_include(<sys/sdt.h>)
#include <sys/sdt.h>
#else
#define STAP_PROBE1(provider, name, a) ((void)(a))
#define STAP_PROBE2(provider, name, a, b) ((void)(a), (void)(b))
#define STAP_PROBE3(provider, name, a, b, c) ((void)(a), (void)(b), (void)(c))
#endif

#define PROBE1(name, a) STAP_PROBE1(fallow, name, a)
#define PROBE2(name, a, b) STAP_PROBE2(fallow, name, a, b)
#define PROBE3(name, a, b, c) STAP_PROBE3(fallow, name, a, b, c)

#endif
