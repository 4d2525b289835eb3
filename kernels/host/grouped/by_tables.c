/* Narrow rows by key. A bank is a table with a state for each key and column, and the rows are read once,
 * in their own order. Each item is added straight to its state.
 *
 * Where a fold rounds, all the rows are one leaf. A cut between them would make a key's result depend on
 * where the other keys' rows are. */
#include "kernels/host/cursor.h"
#include "kernels/host/float_mode.h"
#include "kernels/host/grouped/labels.h"
#include "kernels/host/grouped/results.h"
#include "kernels/host/grouped/routes.h"

enum {
    WIDEST_STRIP = 16,
    SHORTEST_LEAF = 32768,
    /* Clearing and merging a table is then a small part of a leaf's work. */
    LEAF_ROWS_FOR_A_KEY = 8,
};

static bool has_mask(const sp_grouped *plan) {
    return plan->companions[SP_WHERE].first;
}

/* Under a mask there is a spare one, which has no result. */
static int64_t keys_of_table(const sp_grouped *plan) {
    return plan->groups + has_mask(plan);
}

static void prepare(sp_job *job) {
    const sp_grouped *plan = job->plan;
    sp_job_cut(job, plan->kept.dims[0].extent, WIDEST_STRIP);
    job->groups = 1;
    job->bank_states = keys_of_table(plan) * job->strip_width;
    job->sizes = sp_needs_sizes(plan) || has_mask(plan) ? keys_of_table(plan) : 0;
    job->leaf_rows = sp_larger(SHORTEST_LEAF,
                               job->cut == SP_CUT_ANYWHERE ? LEAF_ROWS_FOR_A_KEY * plan->groups : job->rows);
    job->stage_items = sp_smaller(SP_LABELS_AT_ONCE, job->rows) * job->strip_width;
    for (sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++)
        sp_pass_find_scatter(pass);
}

static void shape(const sp_job *job, sp_unit *unit) {
    unit->states = keys_of_table(job->plan) * unit->width;
}

static const void *adjacent_rows(const sp_worker *worker, const sp_unit *unit, const char *from,
                                 int64_t height) {
    const sp_job *job = worker->job;
    const sp_dim row = {unit->width, job->plan->kept.dims[0].stride, 0};
    const sp_dim column = {height, job->plan->reduced.dims[0].stride, 0};
    if ((row.extent == 1 || row.stride == job->item_size) && column.stride == row.extent * job->item_size)
        return from;
    if (row.extent == 1)
        job->target->gather(worker->gathered, from, (size_t)job->item_size, &column, 1, 0);
    else
        job->target->gather(worker->gathered, from, (size_t)job->item_size, &row, (size_t)height,
                            column.stride);
    return worker->gathered;
}

/* A mask comes here only with rows of one item. Those that it leaves out go to the spare key, since a test of
 * each would often be mispredicted. */
static const int64_t *masked_keys(const sp_grouped *plan, int64_t first_row, const int64_t *keys,
                                  int64_t count, int64_t *to) {
    const int64_t stride = plan->companions[SP_WHERE].reduced[0];
    const char *mask = (const char *)plan->companions[SP_WHERE].first + (first_row * stride);
    const int64_t spare = plan->groups;
    for (int64_t i = 0; i < count; i++)
        to[i] = keys[i] ^ ((keys[i] ^ spare) & -(int64_t)(mask[i * stride] == 0));
    return to;
}

/* A table has a key's columns side by side. False if a key is bad. */
static bool scatter_rows(const sp_worker *worker, const sp_unit *unit, const char *in, int64_t first_row,
                         int64_t end_row, char *bank, bool may_overflow) {
    const sp_job *job = worker->job;
    const sp_grouped *plan = job->plan;
    uint64_t *sizes = (uint64_t *)bank;
    sp_label_buffer buffer;
    for (int64_t row = first_row; row < end_row; row += SP_LABELS_AT_ONCE) {
        const int64_t height = sp_smaller(SP_LABELS_AT_ONCE, end_row - row);
        const int64_t *keys = sp_labels_read(job->target, &plan->labels, row, height, &buffer);
        if (!sp_keys_fit(keys, height, plan->groups))
            return false;
        if (has_mask(plan))
            keys = masked_keys(plan, row, keys, height, buffer.wide);
        const int64_t stride = plan->reduced.dims[0].stride;
        for (int64_t i = 0; i < (job->sizes > 0 ? height : 0); i++) {
            sp_fetch_next_block((const char *)plan->labels.first + ((row + i) * plan->labels.stride),
                                plan->labels.stride);
            sp_fetch_next_block(in + ((row + i) * stride), stride);
            if (keys[i] >= 0)
                sizes[keys[i]]++;
        }
        const void *items = adjacent_rows(worker, unit, in + (row * stride), height);
        for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
            if (pass->op == STREAMPOL_OP_COUNT && !pass->has_counts) /* the sizes are its result */
                continue;
            const sp_host_keyed_rows rows = {
                sp_worker_convert(worker, items, pass->loaded, height * unit->width),
                keys,
                (size_t)height,
                (size_t)unit->width,
                row,
                may_overflow};
            pass->scatter(&rows, sp_bank_part(pass, bank));
        }
    }
    return true;
}

static void fill_tables(const sp_worker *worker, const sp_unit *unit, int64_t first_row, int64_t end_row,
                        char *bank, bool may_overflow) {
    sp_job *job = worker->job;
    sp_bank_clear(job, unit, bank);
    const char *in = (const char *)job->plan->in + sp_offset_at(&job->plan->kept, unit->first_result);
    if (!scatter_rows(worker, unit, in, first_row, end_row, bank, may_overflow))
        atomic_store(&job->has_bad_key, true);
}

/* A test at every addition would slow a float64 sum by a third, so a leaf that overflows is done again. */
static void fold_leaf(const sp_worker *worker, const sp_unit *unit, int64_t first_row, int64_t end_row,
                      char *bank) {
    (void)sp_float_take(SP_FLOAT_OVERFLOW);
    fill_tables(worker, unit, first_row, end_row, bank, false);
    if (sp_float_take(SP_FLOAT_OVERFLOW))
        fill_tables(worker, unit, first_row, end_row, bank, true);
}

static void finish_keys(const sp_job *job, const sp_unit *unit, const sp_pass *pass, char *bank,
                        int64_t first_key, size_t number) {
    static const uint64_t unused_count = 1;
    const uint64_t *sizes = job->sizes > 0 ? (const uint64_t *)bank + first_key : NULL;
    const sp_host_states table = sp_bank_part(pass, bank);
    const size_t key_step = (size_t)unit->width;
    for (int64_t column = 0; column < unit->width; column++) {
        const size_t cell = ((size_t)first_key * key_step) + (size_t)column;
        // NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): a bank is never NULL
        sp_host_results results = {(char *)table.states + (cell * pass->banked->state_size),
                                   sizes ? sizes : &unused_count, key_step, sizes ? 1 : 0, number};
        if (table.counts) {
            results.counts = table.counts + cell;
            results.count_step = key_step;
        }
        sp_results_write_groups(job, pass, pass->banked, results, sizes, first_key,
                                unit->first_result + column);
    }
}

/* A unit has read every key by now, so a bad one is known before anything is written. */
static void finish(const sp_job *job, const sp_unit *unit, char *bank) {
    const int64_t keys = atomic_load(&job->has_bad_key) ? 0 : job->plan->groups;
    for (int64_t key = 0; key < keys; key += SP_BATCH)
        for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++)
            finish_keys(job, unit, pass, bank, key, (size_t)sp_smaller(SP_BATCH, keys - key));
}

const sp_host_route sp_by_tables = {"a table of the keys", prepare, shape, fold_leaf, finish, sp_run_units};
