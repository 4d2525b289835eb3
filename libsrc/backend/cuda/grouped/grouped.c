#include "backend/cuda/grouped/grouped.h"

#include <assert.h>

#include "backend/checks.h"
#include "backend/cuda/faults.h"
#include "backend/cuda/grouped/digits.h"
#include "backend/cuda/grouped/families.h"
#include "backend/cuda/plan/passes.h"
#include "backend/cuda/plan/rows.h"
#include "backend/cuda/plan/twins.h"
#include "backend/cuda/stream.h"

static_assert(sizeof(sp_grouped_args) + sizeof(sp_packed_args) <= 4096 &&
                  sizeof(sp_grouped_args) + sizeof(sp_tiles_args) <= 4096 &&
                  sizeof(sp_grouped_args) + sizeof(sp_pieces_args) + sizeof(sp_rows_args) <= 4096,
              "the arguments must fit a launch");

static void add_pass(sp_launcher *launcher, sp_fold fold) {
    sp_grouped_args *args = &launcher->args;
    const sp_route *route = launcher->route;
    args->passes[args->num_passes] = (sp_pass){.fold = (uint8_t)fold,
                                               .first_target = (uint8_t)args->num_targets,
                                               .first_node_word = (uint16_t)(launcher->partial_bytes / 8),
                                               .number = (uint16_t)args->num_passes};
    args->num_passes++;
    launcher->partial_bytes += sp_route_pass_bytes(launcher->plan, route, fold);
}

/* The running states come first, and then the levels from the lowest, since the first words are the quickest.
 */
static void lay_out_stack(sp_type value, sp_grouped_args *args) {
    int words = 0;
    for (int are_ordered = 0; are_ordered <= 1; are_ordered++) {
        const int first = words;
        for (sp_pass *pass = args->passes; pass < args->passes + args->num_passes; pass++) {
            if (SP_IS_ORDERED(pass->fold, value) != are_ordered)
                continue;
            pass->first_word = (uint8_t)words;
            words += SP_STATE_WORDS(pass->fold, value);
        }
        args->level_words = words - first;
    }
}

/* Takes as many of the outputs that are `left` as a launch has room for, which is all but for the oddest
 * calls. */
static void set_targets(sp_launcher *launcher, uint32_t *left) {
    const sp_grouped *plan = launcher->plan;
    sp_grouped_args *args = &launcher->args;
    const int ndim = plan->kept.ndim;
    int words = ndim; /* of `strides`, for each target */
    for (int i = 0; i < plan->num_outputs; i++)
        words = plan->outputs[i].finish.has_fill ? ndim + 2 : words;
    while (*left != 0 && (args->num_targets + 1) * words <= SP_MOST_OUTPUT_STRIDES) {
        const sp_fold fold = plan->outputs[__builtin_ctz(*left)].fold;
        add_pass(launcher, fold);
        for (int i = 0; i < plan->num_outputs && (args->num_targets + 1) * words <= SP_MOST_OUTPUT_STRIDES;
             i++) {
            const sp_output *output = &plan->outputs[i];
            if (!(*left >> i & 1) || output->fold != fold)
                continue;
            *left &= ~(1U << i);
            const int first_stride = args->num_targets * words;
            args->targets[args->num_targets++] =
                (sp_target){output->finish, output->group_stride, first_stride};
            for (int d = 0; d < (output->finish.has_fill ? words : ndim); d++)
                args->strides[first_stride + d] = d < ndim ? output->strides[d] : output->fill[d - ndim];
        }
        args->passes[args->num_passes - 1].end_target = (uint8_t)args->num_targets;
    }
}

static void set_input(const sp_grouped *plan, const sp_route *route, sp_grouped_args *args) {
    const sp_dim rows = plan->reduced.dims[0];
    args->source = (sp_source){.in = plan->in,
                               .extent = rows.extent,
                               .stride = rows.stride,
                               .index_stride = rows.index_stride,
                               .item = (uint8_t)plan->item};
    args->kept_count = plan->kept_count;
    args->num_kept_digits = plan->kept.ndim;
    for (int d = 0; d < plan->kept.ndim; d++)
        args->digits[d] = sp_digit_of(plan->kept.dims[d]);
    args->columns = route->columns;
    args->lanes = route->lanes;
    args->skip_nan = plan->skip_nan;
    args->has_where = plan->companions[SP_WHERE].first;
    args->fault.has_sorted_keys = plan->sorted;
    args->starts_from_zero = !plan->exact;
    if (plan->custom)
        args->custom.values = plan->custom->values;
}

static streampol_status queue_reduction(sp_launcher *launcher) {
    switch (launcher->route->family) {
    case SP_FAMILY_TILES: return sp_queue_tiles(launcher);
    case SP_FAMILY_PACKED_ROWS:
    case SP_FAMILY_PACKED_COLUMNS: return sp_queue_packed(launcher);
    case SP_FAMILY_PIECES: return sp_queue_pieces(launcher);
    case SP_FAMILY_ROWS: return sp_queue_rows(launcher);
    case SP_FAMILY_BINS: return sp_queue_bins(launcher);
    case SP_FAMILY_SELECT: return sp_queue_selection(launcher);
    default: return sp_queue_extremes(launcher);
    }
}

static streampol_status queue(sp_launcher *launcher) {
    const sp_grouped *plan = launcher->plan;
    if (!sp_has_results(plan))
        return sp_queue_label_check(launcher);
    if (plan->sorting.sorted)
        return sp_queue_kept_sort(launcher);
    return sp_is_softmax(plan) ? sp_queue_softmax(launcher, queue_reduction) : queue_reduction(launcher);
}

/* Each launcher starts as `start`. They run one after another, so `*scratch_bytes` is the most that one
 * takes. */
static streampol_status queue_launches(const sp_launcher *start, sp_fault *fault, size_t *scratch_bytes) {
    const sp_grouped *plan = start->plan;
    *scratch_bytes = 0;
    for (const sp_route *route = plan->routes; route < plan->routes + plan->num_routes; route++) {
        for (uint32_t left = route->outputs; left != 0; fault = NULL) {
            sp_launcher launcher = *start;
            launcher.route = route;
            sp_grouped recast;
            if (route->has_twins) {
                sp_as_twins(plan, &recast);
                launcher.plan = &recast;
                launcher.args.twin_item = (uint8_t)plan->item;
            } else if (route->family == SP_FAMILY_ROWS && plan->grouping == SP_BY_AXES) {
                sp_as_segments(plan, &recast);
                launcher.plan = &recast;
            }
            set_input(launcher.plan, route, &launcher.args);
            set_targets(&launcher, &left);
            lay_out_stack(route->value, &launcher.args);
            launcher.args.fault.fault = fault;
            SP_TRY(sp_launcher_end(&launcher, queue(&launcher)));
            *scratch_bytes = launcher.lent_bytes > *scratch_bytes ? launcher.lent_bytes : *scratch_bytes;
        }
    }
    return STREAMPOL_OK;
}

static streampol_status reduce(streampol_stream *stream, const sp_grouped *plan, void *scratch,
                               sp_lasting_error *lasting) {
    const sp_launcher start = {
        .stream = stream, .gpu = sp_gpu_of(stream), .plan = plan, .lent = (uintptr_t)scratch};
    size_t bytes;
    if (!sp_has_checks(plan))
        return queue_launches(&start, NULL, &bytes);
    sp_fault_place place;
    SP_TRY(sp_faults_begin(stream, lasting, &place));
    const streampol_status status = queue_launches(&start, place.fault, &bytes);
    const streampol_status followed = sp_faults_end(stream, &place);
    /* A failure now would make an accumulator's caller add the same items again. */
    return status != STREAMPOL_OK || lasting ? status : followed;
}

streampol_status sp_cuda_reduce_grouped(streampol_stream *stream, const sp_grouped *grouped, void *scratch,
                                        sp_lasting_error *lasting) {
    sp_visit visit;
    SP_TRY(sp_gpu_enter(sp_gpu_of(stream), &visit));
    return sp_gpu_leave(&visit, reduce(stream, grouped, scratch, lasting));
}

/* The code that takes the memory also measures it, so the two cannot differ. */
streampol_status sp_cuda_measure_scratch(int32_t device_id, const sp_grouped *grouped, size_t *bytes) {
    sp_launcher start = {.plan = grouped, .lent = STREAMPOL_SCRATCH_ALIGNMENT};
    SP_TRY(sp_gpu_open(device_id, &start.gpu));
    return queue_launches(&start, NULL, bytes);
}
