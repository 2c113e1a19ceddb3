// SPDX-License-Identifier: MIT
/* The reference benchmarks through JNI: the native half of Refs.java. */
#include <jni.h>

#include "loop.h"
#include "tools/bench/support/workload.h"

struct state {
	JNIEnv *env;
	/* A native method's argument, which is what ART keeps in a handle scope. */
	jobject handle;
};

struct calls {
	jobject (*add)(JNIEnv *env, jobject object);
	void (*remove)(JNIEnv *env, jobject ref);
};

static struct calls hotspot_calls(JNIEnv *env, enum loop_kind kind)
{
	if (kind == LOOP_GLOBAL)
		return (struct calls){ (*env)->NewGlobalRef, (*env)->DeleteGlobalRef };
	if (kind == LOOP_WEAK)
		return (struct calls){ (*env)->NewWeakGlobalRef, (*env)->DeleteWeakGlobalRef };
	return (struct calls){ (*env)->NewLocalRef, (*env)->DeleteLocalRef };
}

static size_t hotspot_add_remove(void *data, enum loop_kind kind, size_t count)
{
	struct state state = *(struct state *)data;
	struct calls calls = hotspot_calls(state.env, kind);
	size_t right = 0;

	while (count--) {
		jobject ref = calls.add(state.env, state.handle);

		LOOP_OBSCURE(ref);
		right += ref != NULL;
		calls.remove(state.env, ref);
	}
	return right;
}

/* JNI never gives an address. Comparing a reference with null decodes it, and does little else. */
static size_t hotspot_decode(void *data, enum loop_kind kind, size_t count)
{
	struct state state = *(struct state *)data;
	struct calls calls = hotspot_calls(state.env, kind);
	jobject ref = kind == LOOP_HANDLE ? state.handle : calls.add(state.env, state.handle);
	size_t right = 0;

	while (count--) {
		LOOP_OBSCURE(ref);
		right += !(*state.env)->IsSameObject(state.env, ref, NULL);
	}
	if (kind != LOOP_HANDLE)
		calls.remove(state.env, ref);
	return right;
}

static const char *hotspot_text(JNIEnv *env, jstring string)
{
	const char *text = (*env)->GetStringUTFChars(env, string, NULL);

	if (!text)
		workload_fail("the JVM has no memory for an argument");
	return text;
}

JNIEXPORT void JNICALL Java_Refs_run(JNIEnv *env, jclass type, jobject object, jstring name,
				     jstring count);

JNIEXPORT void JNICALL Java_Refs_run(JNIEnv *env, jclass type, jobject object, jstring name,
				     jstring count)
{
	static const struct loop_subject subject = { hotspot_add_remove, hotspot_decode };
	const char *name_text = hotspot_text(env, name);
	const char *count_text = hotspot_text(env, count);
	struct state state = { env, object };

	(void)type;
	loop_run(&subject, &state, name_text, count_text);
	(*env)->ReleaseStringUTFChars(env, count, count_text);
	(*env)->ReleaseStringUTFChars(env, name, name_text);
}
