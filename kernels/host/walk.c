#include "kernels/host/walk.h"

#include <assert.h>
#include <string.h>

#include "kernels/host/choice.h"
#include "kernels/host/cursor.h"
#include "kernels/matrix.h"

enum {
    /* Items that cannot be read in place are staged here. It stays in the L1 cache, and is most of the
     * stack that a reduction needs. */
    STAGE_BYTES = 16384,
    /* Copying a shorter row costs less than a kernel call of its own. */
    SHORTEST_ROW_IN_PLACE_BYTES = 2048,
    /* For a shorter span, the calls cost more than walking against the order of memory. */
    SHORTEST_SPAN = 32,
    /* Of a leaf's tree. Few of its runs are shorter than SHORTEST_ROW_IN_PLACE_BYTES. */
    MOST_LEVELS = 12,
};

/* Returns the type that the kernel works in. */
static sp_type find_kernel(sp_walk *walk, sp_fold fold, sp_type value) {
    if (sp_cut_of(fold, value) == SP_CUT_TREE) {
        const sp_choice choice = sp_choose_batch(walk->target, fold, walk->item, value, walk->skip_nan);
        walk->loaded = choice.loaded;
        walk->tree_kernel = choice.kernels.runs;
        return choice.value;
    }
    walk->loaded = walk->item;
    walk->kernel = walk->target->find_kernel(fold, walk->loaded, value);
    if (!walk->kernel) {
        const sp_type wide = sp_widest_of(value);
        walk->kernel = walk->target->find_kernel(fold, wide, wide);
        walk->loaded = value = walk->kernel ? wide : sp_scalar_type(fold, value);
    }
    if (!walk->kernel)
        walk->kernel = sp_host_find_scalar_kernels(fold, value)->run;
    return value;
}

static void choose_kernel(sp_walk *walk, sp_fold fold, sp_type value) {
    value = find_kernel(walk, fold, value);
    walk->fold = sp_host_find_fold(fold, value);
    walk->fold_code = fold;
    walk->value = value;
    walk->cut = sp_cut_of(fold, value);

    const bool kernel_skips_nans =
        walk->cut == SP_CUT_TREE || walk->fold->index_offset || fold == SP_FOLD_Min || fold == SP_FOLD_Max;
    walk->drops_nans = walk->skip_nan && !kernel_skips_nans;

    /* Widening goes from the stage's upper half to its lower half. */
    const int64_t bytes = walk->loaded != walk->item ? STAGE_BYTES / 2 : STAGE_BYTES;
    walk->room = bytes >> __builtin_ctzll((uint64_t)sp_size_of(walk->loaded));
    if (walk->cut == SP_CUT_BLOCKS)
        walk->room = sp_smaller(walk->room, SP_HOST_BLOCK_ITEMS);
    static_assert(STAGE_BYTES / 2 / 16 >= SP_HOST_TREE_ITEMS, "a staged run must be a subtree");
}

/* A span is the innermost dimensions, put in the order of their indices. */
static void choose_span(sp_walk *walk) {
    sp_dim *dims = walk->layout.dims;
    int32_t taken = 1;
    walk->span = dims[0].extent;
    for (; taken < walk->layout.ndim; taken++) {
        const sp_dim next = dims[taken];
        int32_t place = taken;
        while (walk->fold->index_offset && place > 0 && dims[place - 1].index_stride > next.index_stride)
            place--;
        if (place < taken && walk->span >= SHORTEST_SPAN)
            break;
        memmove(&dims[place + 1], &dims[place], (size_t)(taken - place) * sizeof next);
        dims[place] = next;
        walk->span *= next.extent;
    }
}

void sp_walk_prepare(sp_walk *walk, sp_fold fold, sp_type value) {
    choose_kernel(walk, fold, value);
    choose_span(walk);
    walk->count = 1;
    for (int32_t d = 0; d < walk->layout.ndim; d++)
        walk->count *= walk->layout.dims[d].extent;
}

/* The next items, at most `*taken` of them, which becomes their number: in place, or in `to`. */
static const void *next_items(const sp_walk *walk, const char *in, sp_cursor *at, int64_t *taken, void *to) {
    const sp_dim *row = &walk->layout.dims[0];
    const int64_t limit = *taken;
    const int64_t item_size = sp_size_of(walk->item);
    const int64_t count = sp_smaller(limit, row->extent - at->steps[0]);
    if (row->stride == item_size &&
        (count == limit || row->extent * item_size >= SHORTEST_ROW_IN_PLACE_BYTES)) {
        const bool is_cut = walk->loaded != walk->item || walk->drops_nans || walk->cut == SP_CUT_BLOCKS;
        const char *items = in + at->offset;
        *taken = is_cut ? sp_smaller(count, walk->room) : count;
        sp_cursor_advance(at, &walk->layout, 0, *taken);
        return items;
    }
    *taken = sp_smaller(limit, walk->room);
    sp_cursor_gather(at, &walk->layout, walk->target, in, (size_t)item_size, *taken, to);
    return to;
}

static void fold_as_batch(const sp_walk *walk, sp_host_runs_kernel *kernel, const void *items, int64_t count,
                          sp_host_partial *partial) {
    const int64_t start = 0;
    kernel(&(sp_host_runs){items, 0, &start, &count, 1, walk->skip_nan, count},
           (sp_host_states){partial->state, &partial->count});
    partial->is_settled = false;
}

static void fold_short_block(const sp_walk *walk, const void *items, int64_t count, unsigned char *stage,
                             sp_host_partial *partial) {
    const sp_choice choice =
        sp_choose_batch(walk->target, walk->fold_code, walk->item, walk->value, walk->skip_nan);
    if (choice.loaded != walk->item) {
        void *widened = stage + (STAGE_BYTES / 4); /* clear of both places where the items may be */
        sp_convert(walk->target, widened, choice.loaded, items, walk->item, (size_t)count);
        items = widened;
    }
    fold_as_batch(walk, choice.kernels.runs, items, count, partial);
}

/* Folds the next run, of at most `*taken` items, which becomes the number taken. */
static void fold_run(const sp_walk *walk, const char *in, sp_cursor *at, int64_t *taken, unsigned char *stage,
                     sp_host_partial *partial) {
    const bool widens = walk->loaded != walk->item;
    const void *items = next_items(walk, in, at, taken, widens ? stage + (STAGE_BYTES / 2) : stage);
    if (walk->cut == SP_CUT_BLOCKS && *taken <= SP_HOST_SHORT_BLOCK_ITEMS) {
        fold_short_block(walk, items, *taken, stage, partial);
        return;
    }
    sp_host_run run = {items, (size_t)*taken, walk->op, walk->skip_nan};
    if (widens) {
        sp_convert(walk->target, stage, walk->loaded, run.items, walk->item, run.count);
        run.items = stage;
    }
    if (walk->drops_nans) {
        run.count = walk->target->drop_nans(stage, run.items, walk->loaded, run.count);
        run.items = stage;
    }
    if (walk->cut == SP_CUT_TREE)
        fold_as_batch(walk, walk->tree_kernel, run.items, *taken, partial);
    else if (run.count > 0)
        walk->kernel(&run, partial);
    else
        walk->fold->clear(partial);
}

/* Turns a position in the run that began at `start` into an index of the input. */
static void place_index(const sp_walk *walk, int64_t start, sp_host_partial *partial) {
    unsigned char *field = partial->state + walk->fold->index_offset;
    int64_t index;
    memcpy(&index, field, sizeof index);
    if (index >= 0)
        index = sp_index_at(&walk->layout, start + index);
    memcpy(field, &index, sizeof index);
    /* A later span may hold an equal item with a lower index. */
    if (walk->span < walk->count)
        partial->is_settled = false;
}

/* Each run joins the ones before it, and may settle the result. */
static void fold_in_turn(const sp_walk *walk, const void *in, sp_cursor *at, int64_t first, int64_t end,
                         unsigned char *stage, sp_host_partial *partial) {
    int64_t span_end = first < walk->span ? 0 : first - (first % walk->span);
    partial->is_settled = false;
    for (int64_t start = first, taken; start < end && !partial->is_settled; start += taken) {
        if (start >= span_end)
            span_end += walk->span;
        taken = sp_smaller(end, span_end) - start;
        sp_host_partial later;
        sp_host_partial *of_run = start == first ? partial : &later;
        fold_run(walk, in, at, &taken, stage, of_run);
        if (walk->fold->index_offset)
            place_index(walk, start, of_run);
        if (of_run != partial)
            walk->fold->merge(partial, of_run);
    }
}

/* Subtrees wait for a neighbour of their size, like the digits of a binary counter. */
static void fold_as_tree(const sp_walk *walk, const void *in, sp_cursor *at, int64_t count,
                         unsigned char *stage, sp_host_partial *partial) {
    sp_host_partial later[MOST_LEVELS];
    int depth = 0;
    for (int64_t run = 0, taken; count > 0; run++, depth++) {
        taken = count;
        fold_run(walk, in, at, &taken, stage, depth > 0 ? &later[depth - 1] : partial);
        count -= taken;
        for (int64_t carries = run; depth > 0 && (carries % 2 == 1 || count == 0); carries /= 2, depth--)
            walk->fold->merge(depth > 1 ? &later[depth - 2] : partial, &later[depth - 1]);
    }
}

void sp_walk_fold(const sp_walk *walk, const void *in, int64_t first, int64_t end, sp_host_partial *partial) {
    alignas(64) unsigned char stage[STAGE_BYTES];
    sp_cursor at;
    sp_cursor_seek(&at, &walk->layout, first);
    if (first >= end)
        walk->fold->clear(partial);
    else if (walk->cut == SP_CUT_ANYWHERE)
        fold_in_turn(walk, in, &at, first, end, stage, partial);
    else
        fold_as_tree(walk, in, &at, end - first, stage, partial);
}

static void drop_broadcast_dims(sp_walk *walk, const sp_reduction *reduction) {
    sp_layout *layout = &walk->layout;
    layout->ndim = 0;
    walk->repeats = 1;
    walk->has_equal_leaves = reduction->layout.ndim == 1 && reduction->layout.dims[0].stride == 0 &&
                             sp_cut_of(reduction->fold, reduction->value) != SP_CUT_ANYWHERE;
    if (walk->has_equal_leaves) {
        layout->dims[layout->ndim++] = reduction->layout.dims[0];
    } else if (!reduction->contiguous && reduction->count > 0) {
        for (int32_t d = 0; d < reduction->layout.ndim; d++) {
            if (reduction->layout.dims[d].stride != 0)
                layout->dims[layout->ndim++] = reduction->layout.dims[d];
            else
                walk->repeats *= reduction->layout.dims[d].extent;
        }
    }
    if (layout->ndim == 0)
        layout->dims[layout->ndim++] =
            (sp_dim){walk->repeats > 1 ? 1 : reduction->count, sp_size_of(walk->item), 1};
}

void sp_walk_init(sp_walk *walk, const sp_host_target *target, const sp_reduction *reduction) {
    walk->target = target;
    walk->item = reduction->item;
    walk->op = (streampol_op)reduction->finish.op;
    walk->skip_nan = reduction->skip_nan;
    walk->in = reduction->in;
    drop_broadcast_dims(walk, reduction);
    sp_walk_prepare(walk, reduction->fold, reduction->value);
    walk->leaf_items = SP_HOST_RUN_BYTES / sp_size_of(walk->loaded);
    walk->leaves = sp_pieces(walk->count, walk->leaf_items);
}

void sp_walk_fold_leaf(const sp_walk *walk, int64_t leaf, sp_host_partial *partial) {
    const int64_t first = leaf * walk->leaf_items;
    sp_walk_fold(walk, walk->in, first, first + sp_smaller(walk->leaf_items, walk->count - first), partial);
}

/* Doubling gives the state of any number of copies in a few merges. */
static void repeat(const sp_walk *walk, sp_host_partial *partial) {
    const sp_host_partial once = *partial;
    for (int bit = 62 - __builtin_clzll((uint64_t)walk->repeats); bit >= 0; bit--) {
        walk->fold->merge(partial, partial);
        if ((walk->repeats >> bit) & 1)
            walk->fold->merge(partial, &once);
    }
}

void sp_walk_finish(const sp_walk *walk, sp_host_partial *partial, const sp_finish *finish) {
    if (walk->repeats > 1)
        repeat(walk, partial);
    walk->fold->finish(partial, finish);
}
