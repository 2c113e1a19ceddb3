/* SPDX-License-Identifier: MIT */
/* How a call that can fail in many ways says which. */
#ifndef FALLOW_ERROR_H
#define FALLOW_ERROR_H

/**
 * struct fallow_error - Why a call failed. It is written only on failure, and NULL may be passed.
 * @code: An errno value.
 * @message: One line that names the cause.
 */
struct fallow_error {
	int code;
	char message[252];
};

#endif
