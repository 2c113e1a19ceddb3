/* SPDX-License-Identifier: MIT */
/* Answers the kernel's messages: the program's faults, and its changes to registered memory. */
#ifndef FALLOW_COLD_FAULTS_H
#define FALLOW_COLD_FAULTS_H

#include <stdbool.h>
#include <stdint.h>

/* Answers one, or else restores a chunk ahead of a scan. Returns false if there was nothing to do. */
bool faults_step(void);

/* Answers one. Returns false if there was none. */
bool faults_answer_one(void);

/* Records that no fault has been kept waiting until now. */
void faults_note_listening(void);

void faults_reset(void);

/* When a fault on a page that was away was last answered. */
uint64_t faults_last_miss(void);

#endif
