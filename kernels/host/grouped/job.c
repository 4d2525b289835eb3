#include "kernels/host/grouped/job.h"

#include "kernels/host/cursor.h"
#include "kernels/host/grouped/labels.h"
#include "kernels/host/grouped/results.h"
#include "kernels/matrix.h"

static size_t whole_lines(size_t bytes) {
    return (bytes + 63) & ~(size_t)63;
}

static void start_pass(const sp_job *job, const sp_output *output, sp_pass *pass) {
    const sp_grouped *plan = job->plan;
    pass->fold = output->fold;
    pass->value = output->value;
    pass->op = (streampol_op)output->finish.op;
    pass->outputs = 0;
    pass->has_counts = plan->skip_nan;
    pass->cut = sp_cut_of(pass->fold, pass->value);
    if (sp_needs_loader(plan, output))
        return;
    pass->short_runs = pass->cut == SP_CUT_ANYWHERE ? sp_choose_scalar(pass->fold, pass->value)
                                                    : sp_choose_batch(job->target, pass->fold, plan->item,
                                                                      pass->value, plan->skip_nan);
}

static void find_passes(sp_job *job, uint32_t outputs) {
    for (; outputs != 0; outputs &= outputs - 1) {
        const int i = __builtin_ctz(outputs);
        const sp_output *output = &job->plan->outputs[i];
        int32_t p = 0;
        while (p < job->num_passes &&
               !sp_share_a_pass(&job->plan->outputs[__builtin_ctz(job->passes[p].outputs)], output))
            p++;
        if (p == job->num_passes)
            start_pass(job, output, &job->passes[job->num_passes++]);
        job->passes[p].outputs |= 1U << i;
        if (job->plan->reduced.ndim == 1 && job->passes[p].cut > job->cut)
            job->cut = job->passes[p].cut;
    }
}

static void lay_out_bank(sp_job *job) {
    /* A column kernel writes a whole vector's states. */
    const size_t states = (size_t)job->bank_states + (job->listed_rows > 0 ? SP_HOST_WIDEST_VECTOR : 0);
    job->bank_bytes = whole_lines((size_t)job->sizes * sizeof(uint64_t));
    for (sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        pass->states_at = job->bank_bytes;
        pass->counts_at = pass->states_at + whole_lines(states * pass->banked->state_size);
        job->bank_bytes = pass->counts_at + (pass->has_counts ? whole_lines(states * sizeof(uint64_t)) : 0);
    }
}

size_t sp_job_bytes(const sp_grouped *plan) {
    return sizeof(sp_job) + ((size_t)plan->num_outputs * (sizeof(sp_pass) + sizeof(sp_layout)));
}

void sp_job_init(sp_job *job, const sp_grouped *plan, uint32_t outputs, const sp_host_target *target,
                 const sp_host_route *route) {
    *job = (sp_job){.plan = plan,
                    .target = target,
                    .route = route,
                    .item_size = sp_size_of(plan->item),
                    .groups = plan->groups,
                    .rows = plan->reduced_count,
                    .inner = 1,
                    .passes = (sp_pass *)(job + 1)};
    if (plan->grouping == SP_BY_OFFSETS)
        job->offsets = plan->labels;
    job->places = (sp_layout *)(job->passes + plan->num_outputs);
    sp_results_locate(job);
    find_passes(job, outputs);
    route->prepare(job);
    lay_out_bank(job);
}

void sp_job_cut(sp_job *job, int64_t line, int64_t widest_strip) {
    job->line = line;
    job->strip_width = sp_pieces(line, sp_pieces(line, widest_strip));
    /* Whole vectors, where there are several strips. */
    if (line > widest_strip && widest_strip % SP_HOST_WIDEST_VECTOR == 0)
        job->strip_width = (int64_t)whole_lines((size_t)job->strip_width);
    job->strips_in_line = sp_pieces(line, job->strip_width);
    job->strips = job->plan->kept_count / line * job->strips_in_line;
}

void sp_pass_start_walk(const sp_job *job, const sp_pass *pass, sp_type item, const sp_dim *dims,
                        int32_t ndim, sp_walk *walk) {
    walk->target = job->target;
    walk->item = item;
    walk->op = pass->op;
    walk->skip_nan = job->plan->skip_nan && item >= SP_TYPE_F16;
    walk->layout.ndim = ndim;
    memcpy(walk->layout.dims, dims, (size_t)ndim * sizeof *dims);
    sp_walk_prepare(walk, pass->fold, pass->value);
}

void sp_pass_find_scatter(sp_pass *pass) {
    pass->loaded = sp_scalar_type(pass->fold, pass->value);
    pass->banked = sp_host_find_running_fold(pass->fold, pass->loaded);
    pass->scatter = sp_host_find_scalar_kernels(pass->fold, pass->loaded)->scatter;
}

enum { GATHERED, WIDENED, BATCH_STATES, BATCH_COUNTS, LANES, ROWS, BANKS, AREAS };

/* Where each area of a worker's memory starts, and then where the last one ends. */
static void lay_out_worker(const sp_job *job, size_t starts[AREAS + 1]) {
    const size_t stage = (size_t)job->stage_items + SP_HOST_WIDEST_VECTOR;
    const size_t batch = (size_t)sp_smaller(SP_BATCH, job->groups * job->strips);
    const uint64_t leaves = (uint64_t)sp_pieces(job->rows, job->leaf_rows);
    const size_t levels =
        (leaves > 1 ? (size_t)(65 - __builtin_clzll(leaves - 1)) : 1) + (job->most_copies > 1);
    const size_t sizes[AREAS] = {
        [GATHERED] = stage * (size_t)job->item_size,
        [WIDENED] = stage * (size_t)sp_size_of(sp_widest_of(job->plan->item)),
        [BATCH_STATES] = batch * SP_HOST_STATE_BYTES,
        [BATCH_COUNTS] = batch * sizeof(uint64_t),
        [LANES] = job->lane_bytes,
        [ROWS] = (size_t)job->listed_rows * sizeof(char *),
        [BANKS] = levels * job->bank_bytes,
    };
    starts[0] = 0;
    for (int area = 0; area < AREAS; area++)
        starts[area + 1] = starts[area] + whole_lines(sizes[area]);
}

size_t sp_worker_bytes(const sp_job *job) {
    size_t starts[AREAS + 1];
    lay_out_worker(job, starts);
    return starts[AREAS];
}

void sp_worker_init(sp_worker *worker, sp_job *job, char *memory) {
    size_t starts[AREAS + 1];
    lay_out_worker(job, starts);
    worker->job = job;
    worker->gathered = memory + starts[GATHERED];
    worker->widened = memory + starts[WIDENED];
    worker->batch =
        (sp_host_states){memory + starts[BATCH_STATES], (uint64_t *)(memory + starts[BATCH_COUNTS])};
    worker->lanes = memory + starts[LANES];
    worker->rows = (const char **)(memory + starts[ROWS]);
    worker->banks = memory + starts[BANKS];
}

static inline void pick(char *to, const char *in, int64_t stride, const int64_t *rows, int64_t count,
                        size_t size) {
    for (int64_t i = 0; i < count; i++)
        memcpy(to + ((size_t)i * size), in + (rows[i] * stride), size);
}

void sp_gather_column(const sp_job *job, char *to, const char *in, int64_t first_row, int64_t count) {
    const int64_t stride = job->plan->reduced.dims[0].stride;
    if (!job->sorted) {
        job->target->gather(to, in + (first_row * stride), (size_t)job->item_size,
                            &(sp_dim){count, stride, 0}, 1, 0);
        return;
    }
    const int64_t *rows = job->sorted + first_row;
    switch (job->item_size) {
    case 1: pick(to, in, stride, rows, count, 1); break;
    case 2: pick(to, in, stride, rows, count, 2); break;
    case 4: pick(to, in, stride, rows, count, 4); break;
    case 8: pick(to, in, stride, rows, count, 8); break;
    default: pick(to, in, stride, rows, count, 16);
    }
}

void sp_list_sorted_rows(const sp_worker *worker, const char *in, int64_t first_row, int64_t count) {
    const sp_job *job = worker->job;
    const int64_t stride = job->plan->reduced.dims[0].stride;
    const int64_t last = ((const int64_t *)job->offsets.first)[job->groups] - 1;
    for (int64_t row = 0; row < count + SP_HOST_ROWS_AT_ONCE; row++)
        worker->rows[row] = in + (job->sorted[sp_smaller(first_row + row, last)] * stride);
}

const void *sp_worker_convert(const sp_worker *worker, const void *items, sp_type type, int64_t count) {
    const sp_job *job = worker->job;
    if (type == job->plan->item)
        return items;
    sp_convert(job->target, worker->widened, type, items, job->plan->item, (size_t)count);
    return worker->widened;
}

sp_unit sp_unit_of(const sp_job *job, int64_t strip, int64_t group, int64_t first_row, int64_t end_row) {
    const int64_t line = strip < job->strips_in_line ? 0 : strip / job->strips_in_line;
    const int64_t in_line = (strip - (line * job->strips_in_line)) * job->strip_width;
    const int64_t width = sp_smaller(job->strip_width, job->line - in_line);
    sp_unit unit = {group, first_row,      end_row, (line * job->line) + in_line, width, 1,
                    width, job->leaf_rows, 0};
    if (job->route->shape)
        job->route->shape(job, &unit);
    unit.leaves = sp_pieces(end_row - first_row, unit.leaf_rows);
    return unit;
}

sp_unit sp_unit_at(const sp_job *job, int64_t number) {
    if (!job->offsets.first)
        return sp_unit_of(job, number, 0, 0, job->rows);
    const int64_t strip = number < job->groups ? 0 : number / job->groups;
    const int64_t group = number - (strip * job->groups);
    return sp_unit_of(job, strip, group, sp_label_at(&job->offsets, group),
                      sp_label_at(&job->offsets, group + 1));
}

static void add_counts(uint64_t *counts, const uint64_t *later, int64_t number) {
    for (int64_t i = 0; i < number; i++)
        counts[i] += later[i];
}

void sp_bank_clear(const sp_job *job, const sp_unit *unit, char *bank) {
    memset(bank, 0, (size_t)job->sizes * sizeof(uint64_t));
    for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        const sp_host_states part = sp_bank_part(pass, bank);
        pass->banked->clear_each(part.states, (size_t)unit->states);
        if (pass->has_counts)
            memset(part.counts, 0, (size_t)unit->states * sizeof *part.counts);
    }
}

void sp_bank_merge(const sp_job *job, const sp_unit *unit, char *bank, char *later) {
    add_counts((uint64_t *)bank, (const uint64_t *)later, job->sizes);
    for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        const sp_host_states ours = sp_bank_part(pass, bank);
        const sp_host_states theirs = sp_bank_part(pass, later);
        pass->banked->merge_each(ours.states, theirs.states, (size_t)unit->states);
        if (pass->has_counts)
            add_counts(ours.counts, theirs.counts, unit->states);
    }
}

/* The left subtree has the largest power of two below `leaves`. The banks after `bank` are free. */
static void fold_subtree(const sp_worker *worker, const sp_unit *unit, int64_t first, int64_t leaves,
                         char *bank) {
    const sp_job *job = worker->job;
    if (leaves == 1) {
        const int64_t row = unit->first_row + (first * unit->leaf_rows);
        job->route->fold_leaf(worker, unit, row, row + sp_smaller(unit->leaf_rows, unit->end_row - row),
                              bank);
        return;
    }
    const int64_t left = INT64_C(1) << (63 - __builtin_clzll((uint64_t)leaves - 1));
    fold_subtree(worker, unit, first, left, bank);
    fold_subtree(worker, unit, first + left, leaves - left, bank + job->bank_bytes);
    sp_bank_merge(job, unit, bank, bank + job->bank_bytes);
}

void sp_fold_leaves(const sp_worker *worker, const sp_unit *unit, int64_t first, int64_t leaves) {
    fold_subtree(worker, unit, first, leaves, worker->banks);
}

void sp_run_unit(const sp_worker *worker, const sp_unit *unit) {
    if (unit->leaves == 0) {
        sp_results_write_empty(worker->job, unit->group, unit->first_result, unit->width);
        return;
    }
    sp_fold_leaves(worker, unit, 0, unit->leaves);
    worker->job->route->finish(worker->job, unit, worker->banks);
}

void sp_run_units(const sp_worker *worker, int64_t first, int64_t end) {
    for (int64_t number = first; number < end; number++) {
        const sp_unit unit = sp_unit_at(worker->job, number);
        sp_run_unit(worker, &unit);
    }
}
