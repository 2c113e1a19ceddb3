/* SPDX-License-Identifier: MIT */
/* Calls libgcc's unwinder. */
#include "base/threads/handler.h"

struct handler_unwinder handler_unwinder;

/* The frame beyond the outermost has no address. */
static _Unwind_Reason_Code handler_visit(struct _Unwind_Context *frame, void *has_ended)
{
	int was_interrupted = 0;
	const _Unwind_Ptr address = handler_unwinder._Unwind_GetIPInfo(frame, &was_interrupted);

	*(bool *)has_ended = !address && !was_interrupted;
	return was_interrupted ? _URC_END_OF_STACK : _URC_NO_REASON;
}

bool handler_is_ruled_out(void)
{
	bool has_ended = false;

	if (__atomic_load_n(&handler_unwinder._Unwind_GetIPInfo, __ATOMIC_ACQUIRE))
		handler_unwinder._Unwind_Backtrace(handler_visit, &has_ended);
	return has_ended;
}
