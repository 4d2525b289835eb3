/* The little that the binding needs in C beyond the public header. generate_ffi.py reads this too. */
#ifndef STREAMPOL_PYTHON_GLUE_H
#define STREAMPOL_PYTHON_GLUE_H

#include <streampol.h>

/* DLPack's DLManagedTensor. */
typedef struct sp_dlpack_legacy {
    streampol_array array;
    void *manager;
    void (*deleter)(struct sp_dlpack_legacy *self);
} sp_dlpack_legacy;

/* DLPack's DLManagedTensorVersioned. Only the fields up to `deleter` are common to all major versions. */
typedef struct sp_dlpack_versioned {
    uint32_t major;
    uint32_t minor;
    void *manager;
    void (*deleter)(struct sp_dlpack_versioned *self);
    uint64_t flags;
    streampol_array array;
} sp_dlpack_versioned;

/* The names that mark a capsule as consumed. It keeps the pointer, so they must outlive every module. */
extern const char *const sp_used_legacy_name;
extern const char *const sp_used_versioned_name;

/* What a reduction does, apart from its arrays. Constant, so that calls and threads can share one. */
typedef struct sp_recipe {
    streampol_reduce_options options; /* without offsets and keys */
    const streampol_op *ops;
    size_t num_ops;
    streampol_custom_op *custom; /* in place of one op, for one input */
    int has_offsets;
    int has_keys;
} sp_recipe;

/* `arrays` are the inputs, then the offsets and the keys if the recipe has them, then each op's output. */
streampol_status sp_recipe_run(const sp_recipe *recipe, const streampol_array *arrays, size_t count,
                               streampol_stream *stream);
streampol_status sp_recipe_plan(const sp_recipe *recipe, const streampol_array *arrays, size_t count,
                                streampol_plan **plan);

/* The same `arrays`, whose outputs are still to be described: this does that. */
streampol_status sp_recipe_outputs(const sp_recipe *recipe, streampol_array *arrays, size_t count,
                                   const streampol_output_options *wanted, int64_t *shape);

/* `arrays` are the input, and then its offsets or keys. The recipe's ops are not used. */
streampol_status sp_recipe_accumulate(const sp_recipe *recipe, streampol_accumulator *accumulator,
                                      const streampol_array *arrays, size_t count, streampol_stream *stream);

/* These query until `*done` is set, or for so long that a sleeping thread's wake-up would no longer show. */
streampol_status sp_stream_wait_briefly(streampol_stream *stream, int *done);
streampol_status sp_event_wait_briefly(streampol_event *event, int *done);

/* streampol_event_synchronize, for the binding's own waits: it leaves the caller's deferred errors alone. */
streampol_status sp_event_wait_aside(streampol_event *event);

/* Sets each of `arrays` to a layout at an address. Python can then share one cached, constant layout
 * between arrays and threads, which costs far less than filling a struct for each call. */
void sp_place_arrays(streampol_array *arrays, streampol_array *const *layouts, const uintptr_t *addresses,
                     size_t count);

#endif
