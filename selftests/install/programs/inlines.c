// SPDX-License-Identifier: MIT
/* Calls every inline function, in both C11 and C++17. */
#include <fallow/fallow.h>

struct box {
	struct fallow_object object;
	fallow_value content;
};

static struct fallow_class *class_create(size_t element_size, uint64_t strong)
{
	static struct fallow_class_options options;

	options.size = sizeof(options);
	options.name = "thing";
	options.fixed_size = sizeof(struct box);
	options.fixed.strong = strong;
	options.element_size = element_size;
	return fallow_class_create(&options, NULL);
}

int main(void)
{
	struct fallow_class *box_class = class_create(0, FALLOW_SLOT(struct box, content));
	struct fallow_class *bytes_class = class_create(1, 0);
	struct fallow_heap *heap = fallow_heap_create(NULL, NULL);
	struct fallow_thread *thread = fallow_attach(heap, NULL);
	struct fallow_scope scope = fallow_scope_open(thread);
	struct fallow_ref ref =
		fallow_handle(thread, (fallow_value)fallow_allocate(thread, box_class));
	void *bytes = fallow_allocate_array(thread, bytes_class, 5);
	struct box *box = (struct box *)fallow_decode(thread, ref);

	*fallow_object_bits(bytes) = 42;
	fallow_barrier(thread, box, &box->content, 0);
	fallow_store(thread, box, &box->content, (fallow_value)bytes);
	fallow_request_collection(heap, FALLOW_COLLECT_YOUNG);
	fallow_safepoint(thread);
	bytes = (void *)((struct box *)fallow_decode(thread, ref))->content;
	fallow_ref_delete(thread, fallow_ref_add(thread, FALLOW_REF_LOCAL, 0));
	fallow_scope_close(thread, scope);
	return fallow_class_of(bytes) != bytes_class || *fallow_object_bits(bytes) != 42 ||
	       fallow_ref_kind_of(ref) != FALLOW_REF_HANDLE;
}
