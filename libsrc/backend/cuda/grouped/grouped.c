#include "backend/cuda/grouped/grouped.h"

#include <assert.h>

#include "backend/checks.h"
#include "backend/cuda/faults.h"
#include "backend/cuda/grouped/digits.h"
#include "backend/cuda/grouped/families.h"
#include "backend/cuda/stream.h"

static_assert(sizeof(sp_grouped_args) + sizeof(sp_packed_args) <= 4096, "the arguments must fit a launch");

/* Sets as many outputs from `first` on as a launch has room for, which is all but for the oddest calls.
 * An exact kernel adds either the items or their magnitudes. */
static void set_targets(const sp_grouped *plan, int first, sp_grouped_args *args) {
    const int ndim = plan->kept.ndim;
    args->num_targets = (int32_t)sp_smaller(plan->num_outputs - first, SP_MOST_OUTPUT_STRIDES / ndim);
    for (int i = 0; i < args->num_targets; i++) {
        const sp_output *output = &plan->outputs[first + i];
        if (plan->exact && output->fold != plan->outputs[first].fold) {
            args->num_targets = i;
            break;
        }
        const bool is_float_prod =
            output->fold == SP_FOLD_Prod && output->value == SP_TYPE_F64 && plan->route.value < SP_TYPE_F16;
        const int32_t member = is_float_prod ? SP_MEMBER_FLOAT_PROD : (int32_t)output->fold;
        args->targets[i] = (sp_target){output->finish, output->group_stride, i * ndim, member};
        args->members |= 1U << member;
        for (int d = 0; d < ndim; d++)
            args->strides[(i * ndim) + d] = output->strides[d];
    }
}

static void set_input(const sp_grouped *plan, sp_grouped_args *args) {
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
    args->columns = plan->route.columns;
    args->lanes = plan->route.lanes;
    args->skip_nan = plan->skip_nan;
    if (plan->custom)
        args->custom.values = plan->custom->values;
}

static streampol_status queue(sp_launcher *launcher) {
    if (!sp_has_results(launcher->plan))
        return sp_queue_label_check(launcher);
    switch (launcher->plan->route.family) {
    case SP_FAMILY_TILES: return sp_queue_tiles(launcher);
    case SP_FAMILY_PACKED_ROWS:
    case SP_FAMILY_PACKED_COLUMNS: return sp_queue_packed(launcher);
    case SP_FAMILY_PIECES: return sp_queue_pieces(launcher);
    default: return sp_queue_bins(launcher);
    }
}

/* Each launcher starts as `start`. They run one after another, so `*scratch_bytes` is the most that one
 * takes. */
static streampol_status queue_launches(const sp_launcher *start, sp_fault *fault, size_t *scratch_bytes) {
    const sp_grouped *plan = start->plan;
    *scratch_bytes = 0;
    for (int first = 0; first < plan->num_outputs;) {
        sp_launcher launcher = *start;
        set_input(plan, &launcher.args);
        set_targets(plan, first, &launcher.args);
        launcher.args.fault.fault = first == 0 ? fault : NULL;
        SP_TRY(sp_launcher_end(&launcher, queue(&launcher)));
        *scratch_bytes = launcher.lent_bytes > *scratch_bytes ? launcher.lent_bytes : *scratch_bytes;
        first += launcher.args.num_targets;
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
