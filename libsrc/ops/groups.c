/* Counts keys, numbers ids, and sorts keys for later reductions. */
#include <inttypes.h>

#include "backend/host/host.h"
#include "base/error.h"
#include "base/sized.h"
#include "call/count_keys.h"
#include "call/overlap.h"
#include "ops/reduce/plan.h"
#include "ops/reduce/run.h"
#include "policy/call_order.h"

/* For a call that waits for its answer. On the host it can then work on the calling thread. */
static streampol_status begin_waiting(const char *task, streampol_device device, streampol_stream **stream) {
    uint32_t traits;
    SP_TRY(sp_choose_stream(device, stream));
    SP_TRY(streampol_stream_get_traits(*stream, &traits));
    if (traits & STREAMPOL_STREAM_CAPTURING)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s waits for the GPU, so a CUDA graph cannot capture it",
                       task);
    if (device.device_type == STREAMPOL_DEVICE_CPU)
        SP_TRY(sp_host_catch_up(*stream));
    return sp_deferred_collect(*stream);
}

streampol_status streampol_count_keys(const streampol_array *keys, int64_t *num_keys,
                                      streampol_stream *stream) {
    SP_REQUIRE(keys);
    SP_REQUIRE(num_keys);
    sp_view view;
    SP_TRY(sp_view_read_integers(keys, "the array of keys", &view));
    SP_TRY(begin_waiting("finding the largest key", view.device, &stream));
    return sp_count_keys(keys, 1, view.device.device_type == STREAMPOL_DEVICE_CPU ? NULL : stream, num_keys);
}

static streampol_status read_beside(const sp_view *first, const streampol_array *array, const char *role,
                                    int64_t count, sp_view *view) {
    SP_TRY(sp_view_read_integers(array, role, view));
    SP_TRY(sp_view_require_device(first, view, role));
    if (view->count != count)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s must have %" PRId64 " items, not %" PRId64, role, count,
                       view->count);
    return STREAMPOL_OK;
}

streampol_status streampol_number_ids(const streampol_array *ids, const streampol_array *keys,
                                      int64_t *num_keys, streampol_stream *stream) {
    SP_REQUIRE(ids);
    SP_REQUIRE(keys);
    SP_REQUIRE(num_keys);
    sp_view in;
    sp_view out;
    SP_TRY(sp_view_read_integers(ids, "the array of ids", &in));
    SP_TRY(read_beside(&in, keys, "the array of keys", in.count, &out));
    SP_TRY(sp_view_require_adjacent(&out, SP_TYPE_I64, "the array of keys"));
    if (sp_views_overlap(&in, &out))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the keys overlap the ids");
    SP_TRY(begin_waiting("numbering ids", in.device, &stream));
    if (in.count == 0) {
        *num_keys = 0;
        return STREAMPOL_OK;
    }
    const sp_labels labels = sp_view_as_labels(&in);
    SP_TRY(sp_call_order_begin(stream));
    return sp_call_order_end(
        stream, stream->backend->number_ids(stream, &labels, in.count, (int64_t *)out.first, num_keys));
}

/* Those that are written come first. */
enum { COUNTS, SORTED, IDS, KEYS, ROW_IDS, ARRAYS };

/* The views of arrays that are not given stay empty. */
static streampol_status read_groups(const streampol_array *keys, const streampol_groups *groups,
                                    sp_view views[ARRAYS]) {
    SP_REQUIRE(groups->counts);
    SP_REQUIRE(groups->sorted_keys);
    const sp_view *first = &views[KEYS];
    SP_TRY(sp_view_read_integers(keys, "the array of keys", &views[KEYS]));
    SP_TRY(sp_view_read_integers(groups->counts, "counts", &views[COUNTS]));
    SP_TRY(sp_view_require_adjacent(&views[COUNTS], SP_TYPE_I64, "counts"));
    const int64_t num_keys = views[COUNTS].count;
    SP_TRY(
        read_beside(first, groups->sorted_keys, "sorted_keys", first->count + num_keys + 2, &views[SORTED]));
    SP_TRY(sp_view_require_adjacent(&views[SORTED], sp_sorted_keys_type(first->device), "sorted_keys"));
    if (groups->row_ids)
        SP_TRY(read_beside(first, groups->row_ids, "row_ids", first->count, &views[ROW_IDS]));
    if (groups->ids) {
        SP_TRY(read_beside(first, groups->ids, "ids", num_keys, &views[IDS]));
        SP_TRY(sp_view_require_adjacent(&views[IDS], groups->row_ids ? views[ROW_IDS].type : SP_TYPE_I64,
                                        "ids"));
    }
    for (int written = 0; written < KEYS; written++)
        for (int other = written + 1; other < ARRAYS; other++)
            if (sp_views_overlap(&views[written], &views[other]))
                return SP_FAIL(STREAMPOL_ERROR_VALUE, "an array that the sort writes overlaps another");
    return STREAMPOL_OK;
}

/* It is planned as a count by keys, which already reports a bad key in all the ways that a stream needs. */
streampol_status streampol_sort_keys(const streampol_array *keys, const streampol_groups *groups,
                                     streampol_stream *stream) {
    SP_REQUIRE(keys);
    SP_REQUIRE(groups);
    streampol_groups given;
    sp_view views[ARRAYS] = {0};
    SP_TRY(sp_sized_read("streampol_groups", groups, &given, sizeof given));
    SP_TRY(read_groups(keys, &given, views));

    const streampol_reduce_options by_keys = {.size = sizeof by_keys, .keys = keys};
    streampol_plan plan;
    SP_TRY(sp_plan_fill(
        &(sp_arguments){keys, 1, given.counts, &(streampol_op){STREAMPOL_OP_COUNT}, 1, &by_keys, NULL},
        &plan));
    if (plan.kind == SP_PLAN_GROUPED)
        plan.grouped.sorting = (sp_sorting){views[SORTED].first, views[IDS].first,
                                            sp_view_as_labels(&views[ROW_IDS]), views[IDS].item_size};
    return sp_plan_run(&plan, stream);
}
