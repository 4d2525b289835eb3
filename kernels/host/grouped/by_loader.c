/* Calls with `where`, weights or an index. A block of rows is loaded into the cache, in the type that the
 * fold works in, and the other routes' kernels then read it there. So a sum has the bits that it would of the
 * gathered and weighted array, with zeros for the items that are left out. A job has one pass. */
#include <math.h>

#include "kernels/host/cursor.h"
#include "kernels/host/float_mode.h"
#include "kernels/host/grouped/gathered.h"
#include "kernels/host/grouped/labels.h"
#include "kernels/host/grouped/results.h"
#include "kernels/host/grouped/routes.h"
#include "kernels/host/loader.h"
#include "kernels/matrix.h"

enum {
    /* Narrower rows go column by column. */
    NARROWEST_FOR_VECTORS = 8,
    WIDE_STRIP_BYTES = 1024,
    /* For running sums, which take any number of rows at a time. */
    RUNNING_BLOCK_BYTES = 16384
};

/* A worker's memory. */
typedef struct stage {
    char *raw, *items, *weights, *column, *column_weights;
    uint8_t *mask;
    sp_host_states spare; /* a row of them */
    void *lanes;
} stage;

/* A block as the fold takes it. */
typedef struct loaded {
    sp_block block;
    const void *items, *weights; /* the second only for a weighted fold */
    const uint8_t *mask;         /* NULL if nothing is left out */
} loaded;

static bool has_mask(const sp_grouped *plan) {
    return plan->companions[SP_WHERE].first || plan->skip_nan;
}

static bool is_running(const sp_job *job) {
    return job->passes->scatter;
}

/* The fold of the kernels that its states come from. */
static sp_fold plain_fold(const sp_pass *pass) {
    return pass->fold == SP_FOLD_WeightedMean ? SP_FOLD_Sum : pass->fold;
}

static int64_t block_rows(const sp_job *job) {
    const int64_t running = RUNNING_BLOCK_BYTES / (job->strip_width * sp_size_of(job->passes->loaded));
    return sp_smaller(is_running(job) ? sp_smaller(running, SP_LABELS_AT_ONCE) : job->leaf_rows, job->rows);
}

/* Returns the size of the memory. */
static size_t lay_out_stage(const sp_job *job, char *memory, stage *parts) {
    const size_t size = (size_t)sp_size_of(job->passes->loaded);
    const size_t rows = (size_t)block_rows(job) + 1;
    const size_t items = (rows * (size_t)job->strip_width) + SP_HOST_WIDEST_VECTOR;
    const size_t columns = (2 * (size_t)job->strip_width) + SP_HOST_WIDEST_VECTOR;
    const size_t sizes[] = {items * size,
                            items * size,
                            items * size,
                            rows * size,
                            rows * size,
                            items,
                            columns * SP_HOST_STATE_BYTES,
                            (columns * SP_HOST_TREE_LANE_BYTES) + SP_HOST_TREE_SPARE_BYTES};
    char *starts[sizeof sizes / sizeof *sizes];
    size_t used = 0;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; used += (sizes[i++] + 63) & ~(size_t)63)
        starts[i] = memory ? memory + used : NULL;
    *parts = (stage){starts[0],         starts[1], starts[2], starts[3], starts[4], (uint8_t *)starts[5],
                     {starts[6], NULL}, starts[7]};
    return used;
}

/* Returns the rows of a leaf. */
static int64_t find_kernels(const sp_job *job, sp_pass *pass, bool is_wide) {
    const sp_fold fold = plain_fold(pass);
    pass->columns = NULL;
    pass->scatter = NULL;
    pass->loaded = pass->value;
    if (fold > SP_FOLD_Custom) {
        pass->loaded = sp_widest_of(pass->value);
        pass->banked = &sp_host_find_weighted(fold, pass->loaded)->fold;
        return SP_HOST_BLOCK_ITEMS;
    }
    pass->cut = sp_cut_of(fold, pass->value);
    if (job->plan->grouping == SP_BY_KEYS && pass->fold == fold && pass->cut == SP_CUT_TREE) {
        sp_pass_find_scatter(pass);
        pass->columns =
            is_wide ? job->target->find_running_kernel(fold, pass->value, pass->value, false) : NULL;
        return sp_larger(job->rows, 1);
    }
    sp_walk *walk = &pass->walk;
    *walk = (sp_walk){.target = job->target, .item = pass->value, .op = pass->op};
    walk->layout.ndim = 1;
    walk->layout.dims[0] = (sp_dim){SP_HOST_BLOCK_ITEMS, sp_size_of(pass->value), 1};
    sp_walk_prepare(walk, fold, pass->value);
    pass->banked = pass->fold == fold ? walk->fold : &sp_host_find_weighted(pass->fold, pass->value)->fold;

    const bool has_columns =
        pass->cut == SP_CUT_TREE || (pass->cut == SP_CUT_ANYWHERE && !has_mask(job->plan));
    const sp_choice choice = sp_choose_batch(job->target, fold, pass->value, pass->value, false);
    if (!is_wide || !has_columns || choice.loaded != pass->value || choice.fold != walk->fold)
        return SP_HOST_BLOCK_ITEMS;
    pass->columns = choice.kernels.columns;
    return pass->cut == SP_CUT_TREE ? SP_HOST_TREE_ITEMS : SP_HOST_TILE_ROWS;
}

static void prepare(sp_job *job) {
    const sp_grouped *plan = job->plan;
    sp_pass *pass = job->passes;
    const bool is_wide = sp_has_columns(plan) && plan->kept.dims[0].extent >= NARROWEST_FOR_VECTORS;
    job->leaf_rows = find_kernels(job, pass, is_wide);
    pass->has_counts = true;
    const int64_t narrow = sp_has_columns(plan) ? NARROWEST_FOR_VECTORS : 1;
    sp_job_cut(job, plan->kept.dims[0].extent,
               pass->columns ? WIDE_STRIP_BYTES / sp_size_of(pass->loaded) : narrow);
    job->bank_states = job->strip_width;
    job->listed_rows = block_rows(job) + SP_HOST_ROWS_AT_ONCE;
    stage unused;
    job->lane_bytes = lay_out_stage(job, NULL, &unused);
}

static const void *load_as(const sp_job *job, int array, const sp_block *block, char *to,
                           const stage *parts) {
    const sp_grouped *plan = job->plan;
    const sp_loader loader = {plan, job->target, job->sorted,
                              job->sorted ? sp_label_at(&job->offsets, job->groups) : job->rows};
    const sp_type own = array == SP_ITEMS ? plan->item : plan->companions[array].type;
    if (array == SP_WHERE || own == job->passes->loaded)
        return sp_load_block(&loader, array, block, to);
    sp_convert(job->target, to, job->passes->loaded, sp_load_block(&loader, array, block, parts->raw), own,
               (size_t)(block->height * block->width));
    return to;
}

static void mask_nans(uint8_t *restrict mask, const void *values, sp_type type, int64_t count) {
    const float *floats = values;
    const double *doubles = values;
    for (int64_t i = 0; i < count && type == SP_TYPE_F32; i++)
        mask[i] &= !isnan(floats[i]);
    for (int64_t i = 0; i < count && type == SP_TYPE_F64; i++)
        mask[i] &= !isnan(doubles[i]);
    for (int64_t i = 0; i < count && type == SP_TYPE_C128; i++)
        mask[i] &= !isunordered(doubles[2 * i], doubles[(2 * i) + 1]);
}

static void load_mask(const sp_job *job, const stage *parts, loaded *all) {
    const int64_t count = all->block.height * all->block.width;
    uint8_t *mask = parts->mask;
    if (job->plan->companions[SP_WHERE].first) {
        const uint8_t *bools = load_as(job, SP_WHERE, &all->block, parts->raw, parts);
        for (int64_t i = 0; i < count; i++)
            mask[i] = bools[i] != 0;
    } else {
        memset(mask, 1, (size_t)count);
    }
    if (job->plan->skip_nan)
        mask_nans(mask, all->items, job->passes->loaded, count);
    if (job->plan->skip_nan && all->weights)
        mask_nans(mask, all->weights, job->passes->loaded, count);
    all->mask = mask;
}

/* In place of one for each item. */
static bool loads_a_weight_for_a_row(const sp_job *job) {
    const sp_companion *weights = &job->plan->companions[SP_WEIGHTS];
    const sp_fold fold = job->passes->fold;
    return weights->first && weights->kept[0] == 0 &&
           (fold == SP_FOLD_Sum ? !job->plan->skip_nan
                                : fold == SP_FOLD_WeightedMean && !has_mask(job->plan));
}

static loaded load(const sp_job *job, const stage *parts, sp_block block) {
    const sp_pass *pass = job->passes;
    const sp_companion *weights = &job->plan->companions[SP_WEIGHTS];
    const size_t count = (size_t)(block.height * block.width);
    loaded all = {block, load_as(job, SP_ITEMS, &block, parts->items, parts), NULL, NULL};
    if (loads_a_weight_for_a_row(job))
        block.width = 1;
    if (weights->first)
        all.weights = load_as(job, SP_WEIGHTS, &block, parts->weights, parts);
    if (has_mask(job->plan))
        load_mask(job, parts, &all);
    if (all.weights && plain_fold(pass) == SP_FOLD_Sum) {
        job->target->weigh(parts->items, all.items, all.weights, pass->loaded,
                           (size_t)(block.height * block.width), (size_t)(all.block.width / block.width));
        all.items = parts->items;
    }
    if (!all.mask || plain_fold(pass) > SP_FOLD_Custom || pass->cut != SP_CUT_TREE)
        return all;
    job->target->pad(parts->items, all.items, all.mask, pass->loaded, count, pass->fold == SP_FOLD_Prod);
    all.items = parts->items;
    if (pass->fold == SP_FOLD_WeightedMean) {
        job->target->pad(parts->weights, all.weights, all.mask, pass->loaded, count, false);
        all.weights = parts->weights;
    }
    return all;
}

// NOLINTBEGIN(clang-analyzer-core.N*): the stage, the bank and its counts are never NULL
static void add_counts(const loaded *all, uint64_t *restrict counts) {
    const int64_t width = all->block.width;
    if (!all->mask) {
        for (int64_t column = 0; column < width; column++)
            counts[column] += (uint64_t)all->block.height;
    } else if (width == 1) {
        uint32_t count = 0;
        for (int64_t row = 0; row < all->block.height; row++)
            count += all->mask[row];
        *counts += count;
    } else {
        for (int64_t row = 0; row < all->block.height; row++)
            for (int64_t column = 0; column < width; column++)
                counts[column] += all->mask[(row * width) + column];
    }
}

/* A column kernel may read a vector past a short row, so `items` must be in the stage. */
static sp_host_tile tile_of(const sp_worker *worker, const stage *parts, const sp_block *block,
                            const void *items) {
    const int64_t pitch = block->width * sp_size_of(worker->job->passes->loaded);
    if (items != parts->items && items != parts->weights)
        items = memcpy(parts->raw, items, (size_t)(block->height * pitch));
    for (int64_t row = 0; row < block->height + SP_HOST_ROWS_AT_ONCE; row++)
        worker->rows[row] = (const char *)items + (sp_smaller(row, block->height - 1) * pitch);
    return (sp_host_tile){worker->rows,     items, pitch,       (int32_t)block->height, (size_t)block->width,
                          block->first_row, 1,     parts->lanes};
}

/* Sets the state of each column of `items`, whose fold takes them all. */
static void fold_all(const sp_worker *worker, const stage *parts, const sp_block *block, const void *items,
                     char *states) {
    const sp_pass *pass = worker->job->passes;
    if (pass->columns) {
        const sp_host_tile tile = tile_of(worker, parts, block, items);
        pass->columns(&tile, (sp_host_states){states, NULL});
        return;
    }
    const int64_t size = sp_size_of(pass->loaded);
    const size_t state_size = pass->walk.fold->state_size;
    for (int64_t column = 0; column < block->width; column++) {
        if (block->width > 1)
            sp_compact(parts->column, (const char *)items + (column * size), NULL, block->height,
                       block->width, size);
        sp_host_partial partial;
        sp_walk_fold(&pass->walk, block->width > 1 ? parts->column : items, 0, block->height, &partial);
        memcpy(states + ((size_t)column * state_size), partial.state, state_size);
    }
}

static void fold_mean(const sp_worker *worker, const stage *parts, const loaded *all, char *states) {
    const size_t size = worker->job->passes->walk.fold->state_size;
    for (size_t half = 0; half < 2; half++) {
        const bool is_shared = half && loads_a_weight_for_a_row(worker->job);
        sp_block block = all->block;
        block.width = is_shared ? 1 : block.width;
        fold_all(worker, parts, &block, half ? all->weights : all->items, parts->spare.states);
        for (size_t column = 0; column < (size_t)all->block.width; column++)
            memcpy(states + (((2 * column) + half) * size),
                   (char *)parts->spare.states + (is_shared ? 0 : column * size), size);
    }
}

/* The row in the block of a column's item number `kept`, of those that the mask leaves. */
static int64_t row_of_kept(const uint8_t *mask, int64_t step, int64_t kept) {
    int64_t row = 0;
    for (; kept >= 0; row++)
        kept -= !mask || mask[row * step];
    return row - 1;
}

/* Folds the items that a column has left. */
static void fold_column(const sp_pass *pass, const stage *parts, const loaded *all, int64_t column,
                        sp_host_partial *partial) {
    const sp_block *block = &all->block;
    const int64_t size = sp_size_of(pass->loaded);
    const uint8_t *mask = all->mask ? all->mask + column : NULL;
    const int64_t count = sp_compact(parts->column, (const char *)all->items + (column * size), mask,
                                     block->height, block->width, size);
    if (count == 0) {
        pass->banked->clear(partial);
    } else if (pass->fold > SP_FOLD_Custom) {
        sp_compact(parts->column_weights, (const char *)all->weights + (column * size), mask, block->height,
                   block->width, size);
        sp_host_find_weighted(pass->fold, pass->loaded)
            ->run(parts->column, parts->column_weights, (size_t)count, partial);
    } else {
        sp_walk_fold(&pass->walk, parts->column, 0, count, partial);
    }
    if (count > 0 && pass->banked->index_offset) {
        int64_t index;
        memcpy(&index, partial->state + pass->banked->index_offset, sizeof index);
        index = block->first_row + row_of_kept(mask, block->width, index);
        memcpy(partial->state + pass->banked->index_offset, &index, sizeof index);
    }
}

static void add_rows(const sp_worker *worker, const stage *parts, const sp_unit *unit, char *bank,
                     bool may_overflow) {
    static const int64_t only_key[SP_LABELS_AT_ONCE];
    const sp_job *job = worker->job;
    const sp_pass *pass = job->passes;
    const sp_host_states to = sp_bank_part(pass, bank);
    const int64_t most = block_rows(job);
    sp_bank_clear(job, unit, bank);
    for (int64_t row = unit->first_row; row < unit->end_row; row += most) {
        const loaded all =
            load(job, parts,
                 (sp_block){row, sp_smaller(most, unit->end_row - row), unit->first_result, unit->width});
        if (pass->columns && !may_overflow) {
            const sp_host_tile tile = tile_of(worker, parts, &all.block, all.items);
            pass->columns(&tile, (sp_host_states){to.states, NULL});
        } else {
            pass->scatter(&(sp_host_keyed_rows){all.items, only_key, (size_t)all.block.height,
                                                (size_t)unit->width, 0, true},
                          (sp_host_states){to.states, NULL});
        }
        add_counts(&all, to.counts);
    }
}

static void fold_leaf(const sp_worker *worker, const sp_unit *unit, int64_t first_row, int64_t end_row,
                      char *bank) {
    const sp_job *job = worker->job;
    const sp_pass *pass = job->passes;
    stage parts;
    (void)lay_out_stage(job, worker->lanes, &parts);
    if (is_running(job)) { /* as in by_sorted_rows.c */
        const bool may_overflow = pass->columns && pass->loaded != SP_TYPE_F32;
        if (may_overflow)
            (void)sp_float_take(SP_FLOAT_OVERFLOW);
        add_rows(worker, &parts, unit, bank, false);
        if (may_overflow && sp_float_take(SP_FLOAT_OVERFLOW))
            add_rows(worker, &parts, unit, bank, true);
        return;
    }
    const loaded all =
        load(job, &parts, (sp_block){first_row, end_row - first_row, unit->first_result, unit->width});
    const sp_host_states to = sp_bank_part(pass, bank);
    if (pass->fold == SP_FOLD_WeightedMean) {
        fold_mean(worker, &parts, &all, to.states);
    } else if (pass->columns || (pass->fold < SP_FOLD_COUNT && pass->cut == SP_CUT_TREE)) {
        fold_all(worker, &parts, &all.block, all.items, to.states);
    } else {
        for (int64_t column = 0; column < unit->width; column++) {
            sp_host_partial partial;
            fold_column(pass, &parts, &all, column, &partial);
            sp_pass_keep(pass, &partial, to, (size_t)column);
        }
        return;
    }
    memset(to.counts, 0, (size_t)unit->width * sizeof *to.counts);
    add_counts(&all, to.counts);
}

// NOLINTEND(clang-analyzer-core.N*)

static void finish(const sp_job *job, const sp_unit *unit, char *bank) {
    const sp_pass *pass = job->passes;
    const sp_host_states all = sp_bank_part(pass, bank);
    /* So far an index is a position among the sorted rows. */
    for (size_t column = 0; job->sorted && pass->banked->index_offset && column < (size_t)unit->width;
         column++) {
        int64_t *index = (int64_t *)((char *)all.states + (column * pass->banked->state_size) +
                                     pass->banked->index_offset);
        *index = *index < 0 ? *index : job->sorted[*index];
    }
    sp_results_write(job, pass, pass->banked,
                     (sp_host_results){all.states, all.counts, 1, 1, (size_t)unit->width}, unit->group,
                     unit->first_result);
}

const sp_host_route sp_by_loader = {
    "blocks through the loader", prepare, NULL, fold_leaf, finish, sp_run_gathered};
const sp_host_route sp_by_sorted_blocks = {
    "blocks through the loader, after a sort of the keys", prepare, NULL, fold_leaf, finish, sp_run_gathered};
