/* SPDX-License-Identifier: MIT */
/* Finds and calls the function that a wrapper stands in front of. */
#include "preload/wrapper.h"

#include "base/loader/exports.h"

wrapped_function *wrapper_next(struct wrapper *wrapper)
{
	if (unlikely(!relaxed_load(&wrapper->next)))
		relaxed_store(&wrapper->next,
			      (wrapped_function *)exports_next_address(wrapper, wrapper->name));
	return relaxed_load(&wrapper->next);
}

long wrapper_call(void *data)
{
	const struct wrapped_call *call = data;
	const long *words = call->function ? call->words : call->arguments;
	const long result = call->function ?
				    call->function(words[0], words[1], words[2], words[3], words[4],
						   words[5], words[6]) :
				    sys_to_errno(sys_call(call->number, words[0], words[1],
							  words[2], words[3], words[4], words[5]));

	return call->returns_long ? result : (int)result;
}

void wrapper_take_words(long *words, size_t count, va_list values)
{
	for (size_t i = 0; i < count; i++)
		words[i] = va_arg(values, long);
}
