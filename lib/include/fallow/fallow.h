/* SPDX-License-Identifier: MIT */
/* All of Fallow's public interface. */
#ifndef FALLOW_FALLOW_H
#define FALLOW_FALLOW_H

#include <fallow/backtrace.h>
#include <fallow/code.h>
#include <fallow/cold.h>
#include <fallow/events.h>
#include <fallow/handshake.h>
#include <fallow/heap.h>
#include <fallow/jit.h>
#include <fallow/malloc.h>
#include <fallow/numa.h>
#include <fallow/pager.h>
#include <fallow/privilege.h>
#include <fallow/profile.h>
#include <fallow/refs.h>
#include <fallow/snapshot.h>
#include <fallow/stats.h>
#include <fallow/thread.h>
#include <fallow/version.h>
#include <fallow/weak.h>

#endif
