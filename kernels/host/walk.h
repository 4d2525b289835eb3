/* Takes an input of any layout to a kernel, as runs of adjacent items.
 *
 * The items are numbered in the order of the walk and cut into leaves of one size, which depends on
 * the item type alone. A leaf's state is the same whichever thread computes it. Along one dimension, the
 * runs are cut as sp_cut allows, so it is also the same for any stride. */
#ifndef SP_KERNELS_HOST_WALK_H
#define SP_KERNELS_HOST_WALK_H

#include "kernels/host/kernels.h"

typedef struct sp_walk {
    const sp_host_target *target;
    sp_type item;
    streampol_op op;
    bool skip_nan;

    sp_fold fold_code;
    sp_type value;
    sp_cut cut;
    const sp_host_fold *fold;
    sp_host_kernel *kernel;
    sp_host_runs_kernel *tree_kernel; /* in its place, for SP_CUT_TREE */
    sp_type loaded;                   /* the type that the kernel reads: the item's, or a wider one */
    bool drops_nans;
    int64_t room;  /* for a staged run, in items. It is a power of two, and the length of a block. */
    int64_t count; /* of the items that are read */
    /* Arg folds need indices that rise along a run. They do within each `span` items. Other folds
     * have one span. */
    int64_t span;

    /* For a whole array. Its broadcast dimensions are not walked, except the only one of a fold that
     * rounds. Each size of subtree is then folded once. */
    const void *in;
    bool has_equal_leaves; /* but for a shorter one at the end */
    int64_t repeats;       /* how often the input holds each item */
    int64_t leaf_items, leaves;

    sp_layout layout;
} sp_walk;

/* Sets up a walk whose first four fields and layout the caller has set. Without a direct kernel for
 * `value`, the states are those of the widest type. */
void sp_walk_prepare(sp_walk *walk, sp_fold fold, sp_type value);

/* The state of the items from position `first` to `end`, of an input that starts at `in`. They are a
 * leaf at most. */
void sp_walk_fold(const sp_walk *walk, const void *in, int64_t first, int64_t end, sp_host_partial *partial);

/* A walk over a whole array. */
void sp_walk_init(sp_walk *walk, const sp_host_target *target, const sp_reduction *reduction);

void sp_walk_fold_leaf(const sp_walk *walk, int64_t leaf, sp_host_partial *partial);

/* Writes the result, given the merged states of the leaves. */
void sp_walk_finish(const sp_walk *walk, sp_host_partial *partial, const sp_finish *finish);

#endif
