#include "kernels/host/grouped/gathered.h"

#include "kernels/host/grouped/labels.h"
#include "kernels/host/loader.h"

enum { MOST = SP_HOST_MOST_GATHERED, AHEAD = SP_HOST_GATHERED_AHEAD };
_Static_assert(MOST - SP_LABELS_AT_ONCE <= 0, "a batch's index is read at once");

/* The rows from position `first` to `end`. */
typedef struct batch {
    int64_t first, end;
    const char *rows[MOST + AHEAD];
    const float *weights;
    float own_weights[MOST];
} batch;

static bool suits(const sp_job *job) {
    const sp_grouped *plan = job->plan;
    const sp_output *output = &plan->outputs[__builtin_ctz(job->passes->outputs)];
    const sp_companion *weights = &plan->companions[SP_WEIGHTS];
    const int64_t size = sizeof(float);
    const bool has_plain_rows =
        plan->kept_count == 1 ||
        (plan->kept.ndim == 1 && plan->kept.dims[0].stride == size && output->strides[0] == size);
    return job->offsets.first && __builtin_popcount(job->passes->outputs) == 1 &&
           output->fold == SP_FOLD_Sum && plan->item == SP_TYPE_F32 && output->value == SP_TYPE_F32 &&
           output->finish.out_type == SP_TYPE_F32 && !output->finish.has_init && !plan->skip_nan &&
           !plan->companions[SP_WHERE].first && has_plain_rows &&
           (!weights->first ||
            (weights->type == SP_TYPE_F32 && (plan->kept_count == 1 || weights->kept[0] == 0)));
}

static void load_batch(const sp_job *job, const sp_loader *loader, const char *in, int64_t first, batch *to) {
    const sp_grouped *plan = job->plan;
    const int64_t count = sp_smaller(MOST, loader->positions - first);
    const int64_t stride = plan->reduced.dims[0].stride;
    sp_label_buffer buffer;
    const int64_t *rows = buffer.wide;
    if (!plan->index.first) {
        for (int64_t i = 0; i < count; i++)
            buffer.wide[i] = job->sorted ? job->sorted[first + i] : first + i;
    } else if (job->sorted) {
        const sp_block block = {first, count, 0, 1};
        sp_labels picked = {sp_load_sorted_index(loader, &block, buffer.gathered),
                            sp_size_of(plan->index.type), plan->index.type};
        rows = sp_labels_read(job->target, &picked, 0, count, &buffer);
    } else {
        rows = sp_labels_read(job->target, &plan->index, first, count, &buffer);
    }
    for (int64_t i = 0; i < count; i++)
        to->rows[i] = in + (rows[i] * stride);
    for (int64_t i = count; i < count + AHEAD; i++)
        to->rows[i] = in;
    to->weights = to->own_weights;
    if (plan->companions[SP_WEIGHTS].first)
        to->weights = sp_load_block(loader, SP_WEIGHTS, &(sp_block){first, count, 0, 1}, to->own_weights);
    for (int64_t i = 0; i < count && !plan->companions[SP_WEIGHTS].first; i++)
        to->own_weights[i] = 1;
    to->first = first;
    to->end = first + count;
}

/* At most SP_LABELS_AT_ONCE - 1 units of one strip. */
static void run_some(const sp_worker *worker, int64_t first, int64_t count) {
    const sp_job *job = worker->job;
    const sp_output *output = &job->plan->outputs[__builtin_ctz(job->passes->outputs)];
    const sp_unit unit = sp_unit_at(job, first);
    const sp_loader loader = {job->plan, job->target, job->sorted, sp_label_at(&job->offsets, job->groups)};
    const int64_t skipped = unit.first_result * (int64_t)sizeof(float);
    sp_label_buffer buffer;
    const int64_t *offsets = sp_labels_read(job->target, &job->offsets, unit.group, count + 1, &buffer);
    sp_host_gathered segment = {.width = (int32_t)unit.width,
                                .is_running = job->plan->grouping == SP_BY_KEYS,
                                .is_mean = output->finish.op == STREAMPOL_OP_MEAN};
    batch loaded = {.weights = loaded.own_weights};
    for (int64_t i = 0; i < count; i++) {
        const int64_t rows = offsets[i + 1] - offsets[i];
        if (rows > 0 && rows <= MOST) {
            if (offsets[i + 1] > loaded.end)
                load_batch(job, &loader, (const char *)job->plan->in + skipped, offsets[i], &loaded);
            segment.rows = loaded.rows + (offsets[i] - loaded.first);
            segment.weights = loaded.weights + (offsets[i] - loaded.first);
            segment.count = (int32_t)rows;
            char *out = (char *)output->finish.out + ((unit.group + i) * output->group_stride) + skipped;
            if (job->target->sum_gathered(&segment, (float *)out))
                continue;
        }
        sp_run_units(worker, first + i, first + i + 1);
    }
}

void sp_run_gathered(const sp_worker *worker, int64_t first, int64_t end) {
    const int64_t groups = worker->job->groups;
    if (!suits(worker->job)) {
        sp_run_units(worker, first, end);
        return;
    }
    for (int64_t count; first < end; first += count) {
        count = sp_smaller(sp_smaller(end - first, groups - (first % groups)), SP_LABELS_AT_ONCE - 1);
        run_some(worker, first, count);
    }
}
