/* A thread copies a result's keys to a buffer of its own, and selects there. Adjacent columns are copied
 * together. Results that are too long for that wait until the end, and then have all the threads. */
#include "backend/host/select.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "backend/host/labels.h"
#include "backend/host/outputs.h"
#include "backend/host/select_long.h"
#include "backend/host/workers.h"
#include "backend/selection.h"
#include "base/error.h"
#include "kernels/host/float_mode.h"
#include "kernels/host/grouped/routes.h"
#include "kernels/host/select/load.h"

enum {
    /* Past this the buffers leave the cache, and two reads of the input are quicker. */
    MOST_COPIED = 1 << 20,
    /* Long columns are copied a few at a time, to stay within this. */
    MOST_BUFFER_BYTES = (MOST_COPIED * 8) + 1024,
    CACHED_BYTES = 256 << 10,
    MOST_SHARED_SCRATCH_BYTES = 256 << 20,
    /* A worker is worth waking for so many, and a result counts as a few more than it has. */
    ITEMS_FOR_A_THREAD = 1 << 17,
    RESULT_WORK = 32,
    /* Segments may be uneven, so the threads take small turns. */
    TURNS_FOR_A_THREAD = 64,
    CACHE_LINE = 64
};

/* A unit is one group's results in a strip: up to `width` adjacent places along the first kept dimension. */
typedef struct team {
    sp_loader loader;
    sp_labels offsets; /* `first` is NULL by axes */
    const sp_output *output;
    sp_ranks wanted; /* without its arrays */
    int64_t width, line_strips, strips, turn_units;
    int64_t buffer_bytes, spare_bytes, worker_bytes;
    char *memory;
    atomic_int next_worker;
    _Atomic int64_t next_unit;
    atomic_bool has_long_results;
} team;

typedef struct worker {
    sp_key_stage *stage;
    char *buffer, *spare;
    sp_ranks ranks;
} worker;

static worker worker_at(const team *all, int number) {
    char *memory = all->memory + (number * all->worker_bytes);
    worker self = {.stage = (sp_key_stage *)memory, .ranks = all->wanted};
    self.buffer = memory + sizeof *self.stage;
    self.spare = self.buffer + all->buffer_bytes;
    self.ranks.ranks = (int64_t *)(self.spare + all->spare_bytes);
    self.ranks.keys = (uint64_t *)self.ranks.ranks + (2 * all->wanted.num_quantiles);
    return self;
}

/* An odd number of lines, so that the columns do not compete for the same places in the cache. */
static int64_t room_for(int64_t keys, int64_t key_size) {
    return (sp_pieces((keys * key_size) + SP_HOST_KEY_MARGIN, CACHE_LINE) | 1) * CACHE_LINE;
}

static sp_block rows_of(const team *all, int64_t group) {
    if (!all->offsets.first)
        return (sp_block){.height = all->loader.plan->reduced_count};
    const int64_t first = sp_label_at(&all->offsets, group);
    return (sp_block){.first_row = first, .height = sp_label_at(&all->offsets, group + 1) - first};
}

static void select_in_block(const team *all, worker *self, int64_t group, sp_block block, int64_t pitch) {
    const sp_key_order *order = &all->wanted.selection->order;
    sp_ranks *ranks = &self->ranks;
    sp_key_column columns[SP_MOST_KEY_COLUMNS];
    for (int64_t c = 0; c < block.width; c++)
        columns[c].keys = self->buffer + (c * pitch);
    sp_load_keys(&all->loader, order, block, self->stage, columns);
    char *out = sp_host_result_at(all->loader.plan, all->output, group, block.first_result);
    for (int64_t c = 0; c < block.width; c++) {
        if (c == 0 || columns[c].count != ranks->items || columns[c].nans != ranks->nans) {
            ranks->items = columns[c].count;
            ranks->nans = columns[c].nans;
            sp_ranks_list(ranks);
        }
        if (ranks->count > 0)
            all->loader.target->find_ranks(columns[c].keys, self->spare, ranks->items, order->key_size, 0,
                                           ranks->ranks, ranks->count, ranks->keys);
        sp_ranks_write(ranks, out + (c * all->output->strides[0]));
    }
}

static void select_in_unit(team *all, worker *self, int64_t unit) {
    const int64_t group = unit / all->strips;
    const int64_t strip = unit % all->strips;
    sp_block block = rows_of(all, group);
    if (block.height > MOST_COPIED) {
        atomic_store(&all->has_long_results, true);
        return;
    }
    const int64_t line = all->loader.plan->kept.dims[0].extent;
    const int64_t start = strip % all->line_strips * all->width;
    const int64_t pitch = room_for(block.height, all->wanted.selection->order.key_size);
    block.first_result = (strip / all->line_strips * line) + start;
    for (int64_t left = sp_smaller(all->width, line - start); left > 0; left -= block.width) {
        block.width = left * pitch <= all->buffer_bytes ? left : all->buffer_bytes / pitch;
        select_in_block(all, self, group, block, pitch);
        block.first_result += block.width;
    }
}

static void take_units(void *argument) {
    team *all = argument;
    const sp_float_mode mode = sp_float_mode_reset();
    const int64_t units = all->loader.plan->groups * all->strips;
    worker self = worker_at(all, atomic_fetch_add(&all->next_worker, 1));
    for (int64_t first; (first = atomic_fetch_add(&all->next_unit, all->turn_units)) < units;)
        for (int64_t unit = first; unit < sp_smaller(first + all->turn_units, units); unit++)
            select_in_unit(all, &self, unit);
    sp_float_mode_restore(&mode);
}

/* Columns share cache lines, and short rows the cost of finding them. */
static int64_t best_width(const sp_grouped *plan) {
    const int64_t size = sp_size_of(plan->item);
    const int64_t rows = sp_larger(plan->reduced_count / plan->groups, 1);
    const int64_t width = sp_has_columns(plan)
                              ? sp_larger(CACHED_BYTES / size / rows, 2 * (int64_t)CACHE_LINE / size)
                              : SP_STAGED_KEYS / 4 / rows;
    return sp_smaller(width, SP_MOST_KEY_COLUMNS);
}

/* Returns the number of threads. */
static int share_out(team *all, int allowed_threads) {
    const sp_grouped *plan = all->loader.plan;
    const double work =
        (double)plan->kept_count * ((double)plan->reduced_count + (RESULT_WORK * (double)plan->groups));
    int64_t threads = allowed_threads;
    if (work < (double)threads * ITEMS_FOR_A_THREAD)
        threads = sp_larger((int64_t)(work / ITEMS_FOR_A_THREAD), 1);

    const int64_t line = plan->kept.dims[0].extent;
    const int64_t lines = plan->kept_count / line;
    const int64_t strips_wanted = ((threads - 1) / (plan->groups * lines)) + 1;
    all->width = sp_larger(sp_smaller(line / strips_wanted, best_width(plan)), 1);
    all->line_strips = sp_pieces(line, all->width);
    all->strips = lines * all->line_strips;

    const bool copies_none = !all->offsets.first && plan->reduced_count > MOST_COPIED;
    const int64_t longest = copies_none ? 0 : sp_smaller(plan->reduced_count, MOST_COPIED);
    all->spare_bytes = room_for(longest, all->wanted.selection->order.key_size);
    all->buffer_bytes = sp_smaller(all->width * all->spare_bytes, MOST_BUFFER_BYTES);
    all->worker_bytes = (int64_t)sizeof(sp_key_stage) + all->buffer_bytes + all->spare_bytes +
                        room_for(4 * all->wanted.num_quantiles, sizeof(int64_t));
    const int64_t units = plan->groups * all->strips;
    threads =
        sp_larger(sp_smaller(sp_smaller(threads, units), MOST_SHARED_SCRATCH_BYTES / all->worker_bytes), 1);
    all->turn_units = sp_pieces(units, threads * TURNS_FOR_A_THREAD);
    return (int)threads;
}

static streampol_status select_long_results(const team *all, int threads) {
    const sp_grouped *plan = all->loader.plan;
    worker self = worker_at(all, 0);
    for (int64_t group = 0; group < plan->groups; group++) {
        sp_block block = rows_of(all, group);
        block.width = 1;
        for (; block.height > MOST_COPIED && block.first_result < plan->kept_count; block.first_result++) {
            SP_TRY(sp_host_select_long(&all->loader, block, threads, &self.ranks));
            sp_ranks_write(&self.ranks, sp_host_result_at(plan, all->output, group, block.first_result));
        }
    }
    return STREAMPOL_OK;
}

static streampol_status select_output(const sp_host_settings *settings, const sp_loader *loader,
                                      sp_labels offsets, const sp_output *output) {
    const sp_selection selection = sp_selection_of(loader->plan, output);
    team all = {.loader = *loader, .offsets = offsets, .output = output, .wanted.selection = &selection};
    all.wanted.num_quantiles = sp_quantiles_of(loader->plan, output, &all.wanted.quantiles);
    const int threads = share_out(&all, settings->threads);
    char *memory = malloc((size_t)(threads * all.worker_bytes) + CACHE_LINE);
    if (!memory)
        return SP_FAIL_MEMORY("a selection's scratch");
    all.memory = memory + (-(uintptr_t)memory % CACHE_LINE);
    if (threads > 1)
        sp_workers_share(take_units, &all, threads - 1);
    else
        take_units(&all);
    const streampol_status status =
        atomic_load(&all.has_long_results) ? select_long_results(&all, settings->threads) : STREAMPOL_OK;
    free(memory);
    return status;
}

static streampol_status select_outputs(const sp_host_settings *settings, const sp_loader *loader,
                                       sp_labels offsets) {
    const sp_grouped *plan = loader->plan;
    for (const sp_output *output = plan->outputs; output < plan->outputs + plan->num_outputs; output++)
        if (output->fold == SP_FOLD_Select)
            SP_TRY(select_output(settings, loader, offsets, output));
    return STREAMPOL_OK;
}

static streampol_status select_by_keys(const sp_host_settings *settings, const sp_grouped *plan) {
    /* Sorted items are segments. Fetching them by sorted row numbers would miss the cache at every one. */
    const bool moves_items = plan->kept_count == 1 && !sp_has_operands(plan) && !plan->sorted;
    const int64_t *bounds;
    SP_TRY(
        sp_host_sort_keys(settings->target, plan, moves_items ? SP_SORTED_ITEMS : SP_SORTED_ROWS, &bounds));
    sp_loader loader = {plan, settings->target, sp_host_sorted_rows(plan, bounds), bounds[plan->groups]};
    sp_grouped segments;
    if (moves_items) {
        loader.plan = memcpy(&segments, plan, sp_grouped_size(plan));
        segments.in = loader.sorted;
        segments.reduced.dims[0].stride = sp_size_of(plan->item);
        loader.sorted = NULL;
    }
    const streampol_status status =
        select_outputs(settings, &loader, (sp_labels){bounds, sizeof *bounds, SP_TYPE_I64});
    sp_host_free_sort(plan, bounds);
    return status;
}

streampol_status sp_host_select(const sp_host_settings *settings, const sp_grouped *plan) {
    SP_TRY(sp_host_check_index(settings->target, plan));
    if (plan->grouping == SP_BY_KEYS)
        return select_by_keys(settings, plan);
    if (plan->grouping == SP_BY_OFFSETS)
        SP_TRY(sp_host_check_labels(settings->target, plan));
    const sp_loader loader = {plan, settings->target, NULL, plan->reduced_count};
    return select_outputs(settings, &loader, plan->labels);
}
