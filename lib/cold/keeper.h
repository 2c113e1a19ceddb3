/* SPDX-License-Identifier: MIT */
/*
 * The keeper: the one thread that takes pages away and brings them back. Any thread of the host's may be
 * waiting for it, holding any lock. So it waits for none, and reads nothing that malloc has handed out.
 */
#ifndef FALLOW_COLD_KEEPER_H
#define FALLOW_COLD_KEEPER_H

/* On the supervisor. The first starts it if it may be, or says why not. The second restores everything. */
void keeper_tend(void);
void keeper_stop(void);

/* Around a fork(). The first returns once nothing is away, and a child would get all of the heap. */
void keeper_pause(void);
void keeper_resume(void);
void keeper_enter_child(void);

/* Aborts a child that was made in some other way while pages were away. */
void keeper_check_child(void);

#endif
