/* SPDX-License-Identifier: MIT */
/* The one protection key that every space in key mode shares, and each thread's rights to it. */
#ifndef FALLOW_CODE_KEY_H
#define FALLOW_CODE_KEY_H

/* The key, or a negative errno. It is never freed. Calls must not overlap. */
int key_get(void);

/* The calling thread may write code between these two, which nest. */
void key_unlock(void);
void key_lock(void);

#endif
