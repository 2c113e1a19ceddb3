/* SPDX-License-Identifier: MIT */
/* The public NUMA calls, and each space's policy: a table of targets by node, read without a lock. */
#include "numa/policy.h"

#include <errno.h>
#include <numaif.h>

#include "base/error.h"
#include "base/kernel/syscall.h"
#include "base/loader/startup.h"
#include "base/message.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "base/threads/lock.h"
#include "numa/setting.h"

_Atomic bool policy_is_active;

static struct {
	/* Its holder allocates and enters the loader, so fork does not wait for it. */
	struct lock lock;
	_Atomic bool started;
} policies = { .lock = LOCK_INITIALIZER(RANK_NUMA_POLICIES) };

static _Atomic uint8_t target_indexes[SPACE_COUNT][NODES_MAX];

const struct target *policy_look_up(enum fallow_space space, int node)
{
	if (node == NODE_NONE)
		node = topology_current_node();
	ASSERT(space < SPACE_COUNT && node >= 0 && node < NODES_MAX);
	/* Pairs with the release in policy_apply(). */
	return &targets[atomic_load_explicit(&target_indexes[space][node], memory_order_acquire)];
}

static struct policy policy_default(enum fallow_space space)
{
	bool spread = space == FALLOW_SPACE_READ_ONLY || space == FALLOW_SPACE_SNAPSHOT ||
		      space == FALLOW_SPACE_SHARED;

	if (topology.inherited != FALLOW_NUMA_DEFAULT)
		return (struct policy){ topology.inherited, topology.inherited_nodes };
	return (struct policy){ spread ? FALLOW_NUMA_INTERLEAVE : FALLOW_NUMA_LOCAL,
				topology.usable };
}

static const struct target *policy_resolve(const struct policy *policy, int interleave_mode,
					   int user)
{
	struct nodes one = { 0 };
	int node;

	lock_assert_held(&policies.lock);
	if (policy->kind == FALLOW_NUMA_INTERLEAVE)
		return target_intern(interleave_mode, NODE_NONE, &policy->nodes);
	node = topology_nearest(
		policy->kind == FALLOW_NUMA_LOCAL ? &topology.usable : &policy->nodes, user);
	if (policy->kind == FALLOW_NUMA_BIND)
		return target_intern(MPOL_BIND, node, &policy->nodes);
	/* When a preferred node is full, the kernel goes on to the others in order of distance. */
	nodes_add(&one, node);
	return target_intern(MPOL_PREFERRED, node, &one);
}

static int policy_apply(enum fallow_space space, struct policy policy, struct fallow_error *error)
{
	int interleave_mode = MPOL_INTERLEAVE;

	if (policy.kind == FALLOW_NUMA_DEFAULT) {
		policy = policy_default(space);
		/* The inherited mode may be weighted interleaving. */
		if (topology.inherited == FALLOW_NUMA_INTERLEAVE)
			interleave_mode = topology.inherited_mode;
	}
	/* All or nothing: the second pass finds the targets that the first has made. */
	nodes_for_each(node, &topology.all) {
		if (!policy_resolve(&policy, interleave_mode, node))
			return error_set(
				error, -ENOSPC,
				"the process has used all %d combinations of policy and node",
				TARGETS_MAX);
	}
	nodes_for_each(node, &topology.all)
		atomic_store_explicit(&target_indexes[space][node],
				      policy_resolve(&policy, interleave_mode, node)->index,
				      memory_order_release);
	return 0;
}

static NOINLINE void policy_apply_setting(void)
{
	struct policy wanted[SPACE_COUNT] = { 0 };
	struct fallow_error error;

	if (settings.numa && setting_parse(settings.numa, wanted, &error)) {
		message_warn("ignoring FALLOW_NUMA=%.80s: %s", settings.numa, error.message);
		space_for_each(space)
			wanted[space].kind = FALLOW_NUMA_DEFAULT;
	}
	if (relaxed_load(&topology.state) == FALLOW_NUMA_INACTIVE)
		return;
	space_for_each(space) {
		if (policy_apply(space, wanted[space], &error))
			message_warn("not placing the %s space: %s", fallow_space_name(space),
				     error.message);
	}
	atomic_store_explicit(&policy_is_active, true, memory_order_release);
}

static void policy_start_and_unlock(void)
{
	int saved_errno = errno;

	lock_assert_held(&policies.lock);
	if (!relaxed_load(&policies.started)) {
		topology_discover(settings.numa ? setting_request(settings.numa) :
						  TOPOLOGY_AS_FOUND);
		if (settings.numa || relaxed_load(&topology.state) != FALLOW_NUMA_INACTIVE)
			policy_apply_setting();
		atomic_store_explicit(&policies.started, true, memory_order_release);
	}
	lock_release(&policies.lock);
	errno = saved_errno;
}

void fallow_numa_start(void)
{
	if (atomic_load_explicit(&policies.started, memory_order_acquire))
		return;
	lock_acquire(&policies.lock);
	policy_start_and_unlock();
}

void policy_try_to_start(void)
{
	if (!relaxed_load(&policies.started) && lock_try(&policies.lock))
		policy_start_and_unlock();
}

int fallow_numa_set_policy(enum fallow_space space, enum fallow_numa_policy policy,
			   const char *nodes, struct fallow_error *error)
{
	struct policy wanted;
	int result;

	fork_notice();
	fallow_numa_start();
	if (!fallow_space_name(space))
		return error_set(error, -EINVAL, "there is no space number %d", space);
	result = setting_make_policy(policy, nodes, &wanted, error);
	if (result || !relaxed_load(&policy_is_active))
		return result;
	lock_acquire(&policies.lock);
	result = policy_apply(space, wanted, error);
	lock_release(&policies.lock);
	return result;
}

enum fallow_numa_state fallow_numa_get_state(const char **reason)
{
	fork_notice();
	fallow_numa_start();
	if (reason)
		*reason = relaxed_load(&topology.reason);
	return relaxed_load(&topology.state);
}

int fallow_numa_next_node(int node)
{
	fork_notice();
	fallow_numa_start();
	if (node >= NODES_MAX)
		return NODE_NONE;
	return nodes_next(&topology.usable, node < 0 ? NODE_NONE : node);
}

/* get_mempolicy() would fault the page in. This avoids libnuma, which one node does without. */
int fallow_numa_node_of(const void *address)
{
	int status = 0;
	long error = sys_call(SYS_move_pages, 0, 1, &address, NULL, &status, 0);

	if (error)
		return (int)error;
	/* EFAULT stands for the shared page of zeros, and on some kernels for no page at all. */
	return status == -EFAULT ? -ENOENT : status;
}

static void policy_recover(UNUSED enum fork_kind kind)
{
	lock_break(&policies.lock);
}

STARTUP_LAYER static void policy_init(void)
{
	static const struct fork_hooks hooks = { .recover = policy_recover };

	fork_register(FORK_POLICIES, &hooks);
}
