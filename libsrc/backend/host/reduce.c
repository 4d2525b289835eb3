/* The leaves' states merge as one binary tree, whose shape depends on their number alone. Threads take
 * whole subtrees, so the bits are the same however many there are. */
#include "backend/host/reduce.h"

#include <stdatomic.h>

#include "backend/host/workers.h"
#include "kernels/host/float_mode.h"
#include "kernels/host/walk.h"

enum {
    /* A worker is worth waking for about a megabyte. */
    LEAVES_FOR_A_THREAD = 4,
    /* Enough to even out the threads' loads. Their states take 12 KiB of the caller's stack. */
    MOST_SUBTREES = 128,
};

/* The left subtree's share of `leaves`: the largest power of two below it. */
static int64_t left_share(int64_t leaves) {
    return INT64_C(1) << (63 - __builtin_clzll((uint64_t)leaves - 1));
}

static void fold_subtree(const sp_walk *walk, int64_t first, int64_t leaves, sp_host_partial *partial) {
    if (leaves == 1) {
        sp_walk_fold_leaf(walk, first, partial);
        return;
    }
    const int64_t left = left_share(leaves);
    fold_subtree(walk, first, left, partial);
    if (walk->has_equal_leaves && leaves == 2 * left && first + leaves < walk->leaves) {
        walk->fold->merge(partial, partial);
    } else if (!partial->is_settled) {
        sp_host_partial right;
        fold_subtree(walk, first + left, leaves - left, &right);
        walk->fold->merge(partial, &right);
    }
}

typedef struct shared_tree {
    const sp_walk *walk;
    int64_t subtree_leaves; /* a power of two */
    int subtrees;
    atomic_int next;
    sp_host_partial partials[MOST_SUBTREES];
} shared_tree;

static void take_subtrees(void *argument) {
    shared_tree *tree = argument;
    const sp_float_mode mode = sp_float_mode_reset();
    for (int taken; (taken = atomic_fetch_add(&tree->next, 1)) < tree->subtrees;) {
        const int64_t first = taken * tree->subtree_leaves;
        const int64_t left = tree->walk->leaves - first;
        sp_host_partial partial;
        fold_subtree(tree->walk, first, left < tree->subtree_leaves ? left : tree->subtree_leaves, &partial);
        tree->partials[taken] = partial;
        if (partial.is_settled)
            atomic_store(&tree->next, tree->subtrees);
    }
    sp_float_mode_restore(&mode);
}

/* Whether a few items are often enough, as they are for `any`. */
static bool may_settle_early(const sp_walk *walk) {
    return walk->item == SP_TYPE_B8 || walk->op == STREAMPOL_OP_ANY || walk->op == STREAMPOL_OP_ALL;
}

/* Not inlined, so that small reductions do without its frame. */
__attribute__((noinline)) static void fold_on_threads(const sp_walk *walk, int threads,
                                                      sp_host_partial *partial) {
    if (may_settle_early(walk)) {
        sp_walk_fold_leaf(walk, 0, partial);
        if (partial->is_settled)
            return;
    }

    shared_tree tree;
    tree.walk = walk;
    tree.subtree_leaves = 1;
    while (tree.subtree_leaves * MOST_SUBTREES < walk->leaves)
        tree.subtree_leaves *= 2;
    tree.subtrees = (int)((walk->leaves - 1) / tree.subtree_leaves) + 1;
    atomic_init(&tree.next, 0);
    sp_workers_share(take_subtrees, &tree, (threads < tree.subtrees ? threads : tree.subtrees) - 1);

    /* Subtrees are taken in order, so any that was left out comes after a settled one. */
    int needed = 1;
    while (needed < tree.subtrees && !tree.partials[needed - 1].is_settled)
        needed++;
    for (int width = 1; width < needed; width *= 2)
        for (int left = 0; left + width < needed; left += 2 * width)
            walk->fold->merge(&tree.partials[left], &tree.partials[left + width]);
    *partial = tree.partials[0];
}

void sp_host_reduce(const sp_host_settings *settings, const sp_reduction *reduction) {
    const sp_float_mode mode = sp_float_mode_reset();
    sp_walk walk;
    sp_walk_init(&walk, settings->target, reduction);

    const int64_t useful = walk.has_equal_leaves ? 1 : walk.leaves / LEAVES_FOR_A_THREAD;
    const int threads = useful < settings->threads ? (int)useful : settings->threads;
    sp_host_partial partial;
    if (threads > 1)
        fold_on_threads(&walk, threads, &partial);
    else if (walk.leaves > 0)
        fold_subtree(&walk, 0, walk.leaves, &partial);
    else
        walk.fold->clear(&partial);
    sp_walk_finish(&walk, &partial, &reduction->finish);
    sp_float_mode_restore(&mode);
}
