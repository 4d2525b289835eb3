/* One read counts the keys in a histogram, which confines each rank to a narrow range. The next copies the
 * keys of those ranges, and they are selected from as any others. A range with too many is counted again. */
#include "backend/host/select_long.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "backend/host/workers.h"
#include "base/error.h"
#include "kernels/host/select/load.h"

enum {
    /* A float64's sign and exponent leave four of these to tell numbers of one magnitude apart. */
    BIN_BITS = 16,
    BINS = 1 << BIN_BITS,
    MOST_COPIED_BYTES = 16 << 20,
    /* A thread clears a histogram of its own, and that is then added to the others. */
    ITEMS_FOR_A_THREAD = 1 << 19,
    TURN_ITEMS = 16 * SP_STAGED_KEYS
};

/* The keys around one rank. Ranks that are close may have the same. */
typedef struct candidates {
    sp_key_range range;
    int64_t before, count; /* the keys below the range, and in it */
    /* In the first of those that are the same, during a copy. */
    char *copy;
    _Atomic int64_t copied;
} candidates;

typedef struct worker {
    sp_key_stage stage;
    uint64_t keys[SP_STAGED_KEYS], kept[SP_STAGED_KEYS];
    int64_t items, nans;
    sp_key_range seen;
    int64_t bins[BINS];
} worker;

typedef struct search {
    const sp_loader *loader;
    const sp_key_order *order;
    sp_block block;
    int threads;
    worker *workers;
    char *copies, *spare;

    /* A read counts the keys of `range`, unless it has ranges to copy. */
    sp_key_range range;
    int shift;
    candidates *to_copy;
    int64_t num_to_copy;
    atomic_int next_worker;
    _Atomic int64_t next_row;
} search;

static void count_keys(const search *all, worker *self, const sp_key_column *column) {
    const sp_host_target *target = all->loader->target;
    const int size = all->order->key_size;
    const uint64_t low = all->range.low;
    const int shift = all->shift;
    self->items += column->count;
    self->nans += column->nans;
    int64_t count = column->count;
    if (column->nans > 0 || low > 0 || all->range.high < all->order->top)
        count = target->keep_keys(column->keys, column->keys, count, size, all->range);
    if (count == 0)
        return;
    sp_key_range seen = {UINT64_MAX, 0};
    target->span_keys(column->keys, count, size, &seen);
    self->seen.low = seen.low < self->seen.low ? seen.low : self->seen.low;
    self->seen.high = seen.high > self->seen.high ? seen.high : self->seen.high;
    /* In sorted or equal items, each addition would wait for the one before. */
    if ((seen.low - low) >> shift == (seen.high - low) >> shift)
        self->bins[(seen.low - low) >> shift] += count;
    else if (size == sizeof(uint32_t))
        for (int64_t i = 0; i < count; i++)
            self->bins[(((const uint32_t *)column->keys)[i] - low) >> shift]++;
    else
        for (int64_t i = 0; i < count; i++)
            self->bins[(((const uint64_t *)column->keys)[i] - low) >> shift]++;
}

static void copy_keys(const search *all, worker *self, const sp_key_column *column) {
    const int size = all->order->key_size;
    for (candidates *each = all->to_copy; each < all->to_copy + all->num_to_copy; each++) {
        if (!each->copy)
            continue;
        const int64_t count =
            all->loader->target->keep_keys(self->kept, column->keys, column->count, size, each->range);
        const int64_t place = count > 0 ? atomic_fetch_add(&each->copied, count) : 0;
        if (place + count <= each->count) /* unless another thread has changed the input */
            memcpy(each->copy + (place * size), self->kept, (size_t)(count * size));
    }
}

static void take_rows(void *argument) {
    search *all = argument;
    worker *self = &all->workers[atomic_fetch_add(&all->next_worker, 1)];
    if (all->num_to_copy == 0) {
        memset(self->bins, 0, sizeof self->bins);
        self->items = self->nans = 0;
        self->seen = (sp_key_range){UINT64_MAX, 0};
    }
    for (int64_t first; (first = atomic_fetch_add(&all->next_row, TURN_ITEMS)) < all->block.height;) {
        const int64_t end = sp_smaller(first + TURN_ITEMS, all->block.height);
        for (int64_t row = first; row < end; row += SP_STAGED_KEYS) {
            const sp_block slice = {all->block.first_row + row, sp_smaller(SP_STAGED_KEYS, end - row),
                                    all->block.first_result, 1};
            sp_key_column column = {.keys = (char *)self->keys};
            sp_load_keys(all->loader, all->order, slice, &self->stage, &column);
            (all->num_to_copy == 0 ? count_keys : copy_keys)(all, self, &column);
        }
    }
}

static void read_all(search *all) {
    atomic_store(&all->next_worker, 0);
    atomic_store(&all->next_row, 0);
    if (all->threads > 1)
        sp_workers_share(take_rows, all, all->threads - 1);
    else
        take_rows(all);
}

/* Leaves the sums with the first worker. */
static void count_range(search *all, sp_key_range range) {
    const int bits = 64 - __builtin_clzll(range.high - range.low);
    all->range = range;
    all->shift = bits > BIN_BITS ? bits - BIN_BITS : 0;
    all->num_to_copy = 0;
    read_all(all);
    worker *sums = all->workers;
    for (const worker *other = sums + 1; other < sums + atomic_load(&all->next_worker); other++) {
        sums->items += other->items;
        sums->nans += other->nans;
        sums->seen.low = other->seen.low < sums->seen.low ? other->seen.low : sums->seen.low;
        sums->seen.high = other->seen.high > sums->seen.high ? other->seen.high : sums->seen.high;
        for (int bin = 0; bin < BINS; bin++)
            sums->bins[bin] += other->bins[bin];
    }
}

/* After a count of the range that these ranks share, which has `before` keys below it. */
static void narrow(const search *all, const int64_t *ranks, int64_t num_ranks, int64_t before,
                   candidates *found) {
    const worker *sums = all->workers;
    int bin = 0;
    for (int64_t i = 0; i < num_ranks; i++) {
        for (; bin < BINS - 1 && before + sums->bins[bin] <= ranks[i]; bin++)
            before += sums->bins[bin];
        const uint64_t low = all->range.low + ((uint64_t)bin << all->shift);
        const uint64_t span = (UINT64_C(1) << all->shift) - 1;
        const uint64_t high = sums->seen.high - low < span ? sums->seen.high : low + span;
        found[i].range = (sp_key_range){low > sums->seen.low ? low : sums->seen.low, high};
        found[i].before = before;
        found[i].count = sums->bins[bin];
    }
}

static bool is_settled(const candidates *found) {
    return found->range.low >= found->range.high || found->count == 0;
}

/* How many ranks from `first` on have its candidates. */
static int64_t count_sharers(const candidates *found, int64_t first, int64_t end) {
    int64_t count = 1;
    while (first + count < end && found[first + count].range.low == found[first].range.low)
        count++;
    return count;
}

/* Finds the keys of as many ranks from `first` on as one copy has room for. Returns the next. */
static int64_t copy_and_select(search *all, sp_ranks *ranks, candidates *found, int64_t first) {
    const int size = all->order->key_size;
    int64_t end = first;
    bool has_copies = false;
    for (int64_t room = MOST_COPIED_BYTES / size; end < ranks->count;) {
        const int64_t count = is_settled(&found[end]) ? 0 : found[end].count;
        if (count > room)
            break;
        room -= count;
        has_copies |= count > 0;
        found[end].copy = count > 0 ? all->copies + (room * size) : NULL;
        end += count_sharers(found, end, ranks->count);
    }
    all->to_copy = found + first;
    all->num_to_copy = end - first;
    if (has_copies)
        read_all(all);
    for (int64_t i = first, sharers; i < end; i += sharers) {
        sharers = count_sharers(found, i, end);
        for (int64_t each = i; each < i + sharers; each++)
            ranks->keys[each] = found[i].range.low;
        if (found[i].copy)
            all->loader->target->find_ranks(found[i].copy, all->spare, found[i].count, size, found[i].before,
                                            ranks->ranks + i, sharers, ranks->keys + i);
    }
    return end;
}

static void find_keys(search *all, sp_ranks *ranks, candidates *found) {
    count_range(all, (sp_key_range){0, all->order->top});
    ranks->items = all->workers->items;
    ranks->nans = all->workers->nans;
    sp_ranks_list(ranks);
    narrow(all, ranks->ranks, ranks->count, 0, found);
    for (int64_t i = 0; i < ranks->count; i++) {
        while (!is_settled(&found[i]) && found[i].count > MOST_COPIED_BYTES / all->order->key_size) {
            count_range(all, found[i].range);
            narrow(all, ranks->ranks + i, count_sharers(found, i, ranks->count), found[i].before, found + i);
        }
    }
    for (int64_t i = 0; i < ranks->count;)
        i = copy_and_select(all, ranks, found, i);
}

streampol_status sp_host_select_long(const sp_loader *loader, sp_block block, int allowed_threads,
                                     sp_ranks *ranks) {
    search all = {.loader = loader, .order = &ranks->selection->order, .block = block};
    all.threads = (int)sp_larger(sp_smaller(allowed_threads, block.height / ITEMS_FOR_A_THREAD), 1);
    const size_t buffer_bytes = MOST_COPIED_BYTES + SP_HOST_KEY_MARGIN;
    all.workers = malloc(((size_t)all.threads * sizeof *all.workers) + (2 * buffer_bytes));
    candidates *found = calloc(2 * (size_t)ranks->num_quantiles, sizeof *found);
    const bool has_memory = all.workers && found;
    if (has_memory) {
        all.copies = (char *)(all.workers + all.threads);
        all.spare = all.copies + buffer_bytes;
        find_keys(&all, ranks, found);
    }
    free(found);
    free(all.workers);
    return has_memory ? STREAMPOL_OK : SP_FAIL_MEMORY("a selection's scratch");
}
