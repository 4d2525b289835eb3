/* Results that lie side by side in memory. A leaf is a tile of rows, and each lane of a vector folds one
 * of its columns.
 *
 * Three things keep the vectors full whatever the shape. Narrow rows are laid side by side, as copies of
 * the strip whose states merge at the end. Short runs are transposed into the stage, and become columns.
 * Rows by key are taken in sorted order, and become segments.
 *
 * Copies change the order of a fold that rounds, so along one axis it gets none. A tree's kernel fills its
 * vectors without them, and long columns of the other folds go to transposed.c. */
#include "kernels/host/grouped/by_columns.h"

#include <string.h>

#include "kernels/host/cursor.h"
#include "kernels/host/grouped/results.h"
#include "kernels/host/grouped/routes.h"
#include "kernels/host/grouped/segments.h"
#include "kernels/host/grouped/transposed.h"

enum {
    /* Enough of each row for the hardware to prefetch. The lanes stay in the L1 cache. */
    STRIP_BYTES = 8192,
    WIDEST_STRIP = 2048,
    /* A staged tile of few rows stays in the L1 cache, and one of many rows in the L2. */
    SHALLOW_STAGE_ITEMS = 4096,
    NARROWEST_STAGED_STRIP = 256,
    DEEP_STAGE_ITEMS = 16384,
    /* A tree's tiles cannot be shallow. */
    NARROWEST_STAGED_TREE_STRIP = 64,
    /* Copies make a row about this long, so long as each copy gets enough rows to pay for its states. */
    COPIED_ROW_BYTES = 4096,
    ROWS_FOR_A_COPY = 16,
    /* A smaller unit would spend its time starting and stopping, so its strip spans several lines. */
    SMALLEST_UNIT_ITEMS = 256,
    LONGEST_INNER_RUN = 512,
    /* Short segments of narrower rows go column by column. */
    NARROWEST_SEGMENT_STRIP = 8,
};

int64_t sp_inner_columns(const sp_grouped *plan) {
    const sp_dim run = plan->reduced.dims[0];
    const bool fits = plan->grouping == SP_BY_AXES && plan->reduced.ndim > 1 &&
                      run.stride == sp_size_of(plan->item) && run.extent <= LONGEST_INNER_RUN &&
                      plan->kept.dims[0].stride == run.extent * run.stride &&
                      plan->reduced_count >= ROWS_FOR_A_COPY * run.extent;
    return fits ? run.extent : 1;
}

static void find_kernel(const sp_job *job, sp_pass *pass) {
    const sp_choice choice =
        sp_choose_batch(job->target, pass->fold, job->plan->item, pass->value, job->plan->skip_nan);
    pass->loaded = choice.loaded;
    pass->columns = choice.kernels.columns;
    pass->banked = choice.fold;
}

/* A kernel takes the first of equal items, so arg ops need the rows in the order of their indices. */
static void lay_out(sp_job *job) {
    const sp_grouped *plan = job->plan;
    job->inner = sp_inner_columns(plan);
    job->rows = plan->reduced_count / job->inner;
    sp_dim *down = job->down.dims;
    for (int32_t d = job->inner > 1; d < plan->reduced.ndim; d++) {
        int32_t place = job->down.ndim++;
        for (; place > 0 && down[place - 1].index_stride > plan->reduced.dims[d].index_stride; place--)
            down[place] = down[place - 1];
        down[place] = plan->reduced.dims[d];
    }
    job->across = plan->kept;
    job->across.dims[0].extent *= job->inner;
    job->across.dims[0].stride /= job->inner;
}

static bool allows_copies(const sp_job *job) {
    /* Of complex items that tie, min and max give the first, and their zeros may differ in sign. */
    return job->cut == SP_CUT_ANYWHERE && (job->plan->item < SP_TYPE_C64 || job->plan->reduced.ndim > 1);
}

static void cut_rows(sp_job *job, bool stages) {
    const int64_t columns = job->strip_width * job->inner;
    job->most_copies = 1;
    while (allows_copies(job) && job->most_copies * columns * job->item_size * 2 <= COPIED_ROW_BYTES &&
           job->most_copies * 2 * ROWS_FOR_A_COPY <= job->rows)
        job->most_copies *= 2;
    job->bank_states = job->most_copies * columns;

    int64_t least = SP_HOST_ROWS_AT_ONCE;
    job->leaf_rows = SP_HOST_TILE_ROWS;
    if (job->cut == SP_CUT_TREE) {
        least = SP_HOST_TREE_ITEMS;
        job->leaf_rows = SP_HOST_TREE_ROWS;
    } else if (job->cut == SP_CUT_BLOCKS) {
        least = job->leaf_rows = SP_HOST_SHORT_BLOCK_ITEMS;
    }
    const int64_t tile_items = stages ? DEEP_STAGE_ITEMS : SP_HOST_RUN_BYTES / job->item_size;
    while (job->leaf_rows > least && job->leaf_rows * job->bank_states > tile_items)
        job->leaf_rows /= 2;
    job->listed_rows = sp_smaller(job->leaf_rows, job->rows) + SP_HOST_ROWS_AT_ONCE;
    /* Of a tree's tall tiles, only narrow ones may need the stage. */
    const bool stays = !stages && job->cut == SP_CUT_TREE && job->rows > SP_HOST_SHORT_BLOCK_ITEMS;
    job->stage_items = sp_smaller(job->leaf_rows * job->most_copies, job->rows) *
                       (stays ? sp_smaller(columns, SP_HOST_WIDEST_VECTOR / job->item_size) : columns);
}

static size_t lane_bytes_of(const sp_job *job, const sp_pass *pass) {
    const size_t parts =
        ((size_t)job->bank_states * (pass->loaded >= SP_TYPE_C64 ? 2 : 1)) + SP_HOST_WIDEST_VECTOR;
    return pass->cut == SP_CUT_TREE || job->transposes
               ? (parts * SP_HOST_TREE_LANE_BYTES) + SP_HOST_TREE_SPARE_BYTES
               : parts * SP_HOST_LANE_BYTES;
}

static void prepare(sp_job *job) {
    const sp_grouped *plan = job->plan;
    lay_out(job);
    bool widens = false;
    job->has_only_trees = true;
    for (sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        find_kernel(job, pass);
        widens = widens || pass->loaded != plan->item;
        job->has_only_trees = job->has_only_trees && pass->cut == SP_CUT_TREE;
    }
    job->transposes = job->cut == SP_CUT_BLOCKS && job->rows > SP_HOST_SHORT_BLOCK_ITEMS;

    const sp_dim line = job->across.dims[0];
    const int64_t usual_rows = sp_larger(job->rows / sp_larger(job->groups, 1), 1);
    const bool spans = plan->kept.ndim > 1 && job->inner == 1 && !job->transposes &&
                       line.extent * usual_rows < SMALLEST_UNIT_ITEMS;
    const bool stages = widens || spans || line.stride != job->item_size;
    int64_t widest = sp_smaller(STRIP_BYTES / job->item_size, WIDEST_STRIP);
    if (job->cut == SP_CUT_TREE && job->rows > SP_HOST_SHORT_BLOCK_ITEMS)
        widest /= 2; /* its kernel keeps four rows of terms */
    if (stages) {
        const int64_t narrowest = job->cut == SP_CUT_TREE && job->rows > SP_HOST_TILE_ROWS
                                      ? NARROWEST_STAGED_TREE_STRIP
                                      : NARROWEST_STAGED_STRIP;
        widest = sp_smaller(widest, sp_larger(SHALLOW_STAGE_ITEMS / usual_rows / 64 * 64, narrowest));
    }
    sp_job_cut(job, spans ? plan->kept_count : plan->kept.dims[0].extent, sp_larger(widest / job->inner, 1));

    cut_rows(job, stages);
    for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++)
        job->lane_bytes = (size_t)sp_larger((int64_t)job->lane_bytes, (int64_t)lane_bytes_of(job, pass));
    if (job->transposes)
        sp_transposed_prepare(job);
    /* An arg op would take a place among sorted rows for an index. */
    if ((plan->grouping == SP_BY_OFFSETS || (plan->grouping == SP_BY_KEYS && job->transposes)) &&
        job->strip_width < NARROWEST_SEGMENT_STRIP)
        sp_segments_prepare(job);
}

static bool fills_a_vector(const sp_job *job, int64_t columns) {
    return columns * job->item_size >= SP_HOST_WIDEST_VECTOR;
}

/* Whether a row's columns are evenly spaced. */
static bool is_in_one_line(const sp_job *job) {
    return job->line == job->plan->kept.dims[0].extent;
}

static bool has_adjacent_columns(const sp_job *job) {
    return is_in_one_line(job) && job->across.dims[0].stride == job->item_size;
}

static bool has_adjacent_rows(const sp_job *job, int64_t columns) {
    return has_adjacent_columns(job) && !job->sorted && job->down.ndim == 1 &&
           job->down.dims[0].stride == columns * job->item_size;
}

static void shape(const sp_job *job, sp_unit *unit) {
    const int64_t columns = unit->width * job->inner;
    /* Copies of such rows would have to be staged. */
    const bool stays =
        has_adjacent_columns(job) && fills_a_vector(job, columns) && !has_adjacent_rows(job, columns);
    while (!stays && unit->copies < job->most_copies &&
           unit->copies * 2 * ROWS_FOR_A_COPY <= unit->end_row - unit->first_row)
        unit->copies *= 2;
    unit->states = unit->copies * columns;
    unit->leaf_rows *= unit->copies;
}

/* Copies the rows to the stage, one after another. */
static void gather_rows(const sp_worker *worker, const sp_unit *unit, int64_t first_row, int64_t end_row) {
    const sp_job *job = worker->job;
    const char *in = job->plan->in;
    const int64_t columns = unit->width * job->inner;
    const sp_dim line = {columns, job->across.dims[0].stride, 0};
    const sp_dim *step = &job->down.dims[0];
    sp_cursor start;
    sp_cursor_seek(&start, &job->across, unit->first_result * job->inner);
    sp_cursor at;
    sp_cursor_seek(&at, &job->down, first_row);
    for (int64_t row = first_row, taken; row < end_row; row += taken) {
        char *to = worker->gathered + ((row - first_row) * columns * job->item_size);
        const char *from = in + (job->sorted ? job->sorted[row] * step->stride : at.offset);
        taken =
            job->sorted || !is_in_one_line(job) ? 1 : sp_smaller(end_row - row, step->extent - at.steps[0]);
        if (has_adjacent_rows(job, columns)) {
            memcpy(to, from + start.offset, (size_t)(taken * columns * job->item_size));
        } else if (is_in_one_line(job)) {
            job->target->gather(to, from + start.offset, (size_t)job->item_size, &line, (size_t)taken,
                                step->stride);
        } else {
            sp_cursor column = start;
            sp_cursor_gather(&column, &job->across, job->target, from, (size_t)job->item_size, columns, to);
        }
        sp_cursor_advance(&at, &job->down, 0, taken);
    }
}

/* Finds the tile's rows where they are, and those that follow it. False if they must be staged. */
static bool find_in_place(const sp_worker *worker, const sp_unit *unit, sp_host_tile *tile) {
    const sp_job *job = worker->job;
    const bool are_adjacent = has_adjacent_rows(job, unit->width * job->inner);
    /* A tree's kernel runs straight through adjacent rows, and reads nothing past them. */
    const bool is_wide = fills_a_vector(job, (int64_t)tile->width) || (job->has_only_trees && are_adjacent);
    if (!has_adjacent_columns(job) || !is_wide || (unit->copies > 1 && !are_adjacent))
        return false;
    const char *in =
        (const char *)job->plan->in + sp_offset_at(&job->across, unit->first_result * job->inner);
    const int64_t first_row = tile->first_index;
    const int64_t stride = job->down.dims[0].stride;
    if (!job->sorted && job->down.ndim == 1) {
        tile->first = in + (first_row * stride);
        tile->pitch = unit->copies * stride;
        return true;
    }
    tile->rows = worker->rows;
    if (job->sorted) {
        sp_list_sorted_rows(worker, in, first_row, tile->height);
    } else {
        sp_cursor at;
        sp_cursor_seek(&at, &job->down, first_row);
        for (int32_t r = 0; r < tile->height + SP_HOST_ROWS_AT_ONCE;
             r++, sp_cursor_advance(&at, &job->down, 0, 1))
            worker->rows[r] = in + at.offset;
    }
    return true;
}

/* A row of the tile is `copies` of the input's, or else its one row has fewer. */
static void find_rows(const sp_worker *worker, const sp_unit *unit, int64_t end_row, sp_host_tile *tile) {
    if (find_in_place(worker, unit, tile))
        return;
    gather_rows(worker, unit, tile->first_index, end_row);
    tile->first = worker->gathered;
    tile->pitch = (int64_t)tile->width * worker->job->item_size;
}

static void fold_pass(const sp_worker *worker, const sp_pass *pass, sp_host_tile tile, sp_host_states to) {
    const sp_job *job = worker->job;
    if (pass->loaded != job->plan->item) {
        const int64_t pitch = (int64_t)tile.width * sp_size_of(pass->loaded);
        const bool are_adjacent = !tile.rows && tile.pitch == (int64_t)tile.width * job->item_size;
        const int32_t at_once = are_adjacent ? tile.height : 1;
        for (int32_t r = 0; r < tile.height; r += at_once)
            sp_convert(job->target, worker->widened + (r * pitch), pass->loaded, sp_tile_row(&tile, r),
                       job->plan->item, tile.width * (size_t)at_once);
        tile.rows = NULL;
        tile.first = worker->widened;
        tile.pitch = pitch;
    }
    const char *rows[SP_HOST_TILE_ROWS + SP_HOST_ROWS_AT_ONCE];
    if (!tile.rows && pass->cut != SP_CUT_TREE) {
        for (int32_t r = 0; r < tile.height + SP_HOST_ROWS_AT_ONCE; r++)
            rows[r] = sp_tile_row(&tile, r);
        tile.rows = rows;
    }
    pass->columns(&tile, to);
}

static void merge_into(const sp_pass *pass, sp_host_states ours, int64_t at, sp_host_states theirs,
                       int64_t from, int64_t number) {
    const int64_t size = (int64_t)pass->banked->state_size;
    pass->banked->merge_each((char *)ours.states + (at * size), (char *)theirs.states + (from * size),
                             (size_t)number);
    for (int64_t i = 0; pass->has_counts && i < number; i++)
        ours.counts[at + i] += theirs.counts[from + i];
}

/* An arg state's index is the position of its tile row's first row, until `finish`. */
static void fold_leaf(const sp_worker *worker, const sp_unit *unit, int64_t first_row, int64_t end_row,
                      char *bank) {
    const sp_job *job = worker->job;
    if (job->transposes && end_row - first_row > SP_HOST_SHORT_BLOCK_ITEMS) {
        sp_transposed_fold(worker, unit, first_row, end_row, bank);
        return;
    }
    const int64_t rest = (end_row - first_row) & (unit->copies - 1);
    sp_host_tile tile = {.height =
                             (int32_t)((end_row - first_row) >> __builtin_ctzll((uint64_t)unit->copies)),
                         .width = (size_t)unit->states,
                         .first_index = first_row,
                         .index_step = unit->copies,
                         .lanes = worker->lanes};
    if (tile.height > 0) {
        find_rows(worker, unit, end_row - rest, &tile);
        for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++)
            fold_pass(worker, pass, tile, sp_bank_part(pass, bank));
    } else {
        sp_bank_clear(job, unit, bank);
    }
    if (rest == 0)
        return;

    tile = (sp_host_tile){.height = 1,
                          .width = (size_t)(rest * unit->width * job->inner),
                          .first_index = end_row - rest,
                          .lanes = worker->lanes};
    find_rows(worker, unit, end_row, &tile);
    for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        const sp_host_states spare = sp_bank_part(pass, bank + job->bank_bytes);
        fold_pass(worker, pass, tile, spare);
        merge_into(pass, sp_bank_part(pass, bank), 0, spare, 0, (int64_t)tile.width);
    }
}

static void place_indices(const sp_job *job, const sp_unit *unit, const sp_pass *pass, char *states) {
    char *field = states + pass->banked->index_offset;
    const int64_t inner_step = job->plan->reduced.dims[0].index_stride;
    for (int64_t copy = 0; copy < unit->copies; copy++) {
        for (int64_t result = 0; result < unit->width; result++) {
            for (int64_t step = 0; step < job->inner; step++, field += pass->banked->state_size) {
                int64_t *index = (int64_t *)field;
                if (*index >= 0)
                    *index = job->sorted ? job->sorted[*index + copy]
                                         : sp_index_at(&job->down, *index + copy) + (step * inner_step);
            }
        }
    }
}

static void finish(const sp_job *job, const sp_unit *unit, char *bank) {
    const int64_t columns = unit->width * job->inner;
    const uint64_t count = (uint64_t)((unit->end_row - unit->first_row) * job->inner);
    for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        const sp_host_states all = sp_bank_part(pass, bank);
        if (pass->banked->index_offset && (job->sorted || unit->states > unit->width))
            place_indices(job, unit, pass, all.states);
        for (int64_t half = unit->states / 2; half >= columns; half /= 2)
            merge_into(pass, all, 0, all, half, half);
        for (int64_t first = 0; job->inner > 1 && first < columns; first += job->inner)
            for (int64_t left = job->inner; left > 1; left -= left / 2)
                merge_into(pass, all, first, all, first + left - (left / 2), left / 2);

        const size_t step = (size_t)job->inner;
        const sp_host_results results = {all.states, pass->has_counts ? all.counts : &count, step,
                                         pass->has_counts ? step : 0, (size_t)unit->width};
        sp_results_write(job, pass, pass->banked, results, unit->group, unit->first_result);
    }
}

static void run(const sp_worker *worker, int64_t first, int64_t end) {
    if (worker->job->short_rows > 0)
        sp_segments_run(worker, first, end);
    else
        sp_run_units(worker, first, end);
}

const sp_host_route sp_by_columns = {"columns", prepare, shape, fold_leaf, finish, run};
const sp_host_route sp_by_sorted_columns = {
    "columns, after a sort of the keys", prepare, shape, fold_leaf, finish, run};
