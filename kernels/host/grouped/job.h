/* A grouped reduction on the host, cut up for threads.
 *
 * The kept positions are cut into strips. A unit is one group's rows in one strip, and a leaf is as many
 * of a unit's rows as stay in the cache while every op reads them. A leaf's states fill a bank, and a
 * unit's banks merge as one binary tree. None of these cuts depends on the threads, so nor do the bits.
 * Where a result must not depend on its batch either, the leaves are cut as sp_cut allows.
 *
 * A route is one way to fill banks. routes.c chooses it and the outputs that share a job, and each route's
 * file explains. */
#ifndef SP_KERNELS_HOST_GROUPED_JOB_H
#define SP_KERNELS_HOST_GROUPED_JOB_H

#include <stdatomic.h>
#include <string.h>

#include "kernels/grouped.h"
#include "kernels/host/choice.h"
#include "kernels/host/walk.h"

/* Short runs are folded and finished this many at a time. */
enum { SP_BATCH = 256 };

/* One fold over the items, for all the outputs that can share it. */
typedef struct sp_pass {
    sp_fold fold;
    sp_type value;
    sp_cut cut;
    streampol_op op;  /* of its first output */
    uint32_t outputs; /* a bit for each */

    /* Its part of a bank. */
    const sp_host_fold *banked;
    bool has_counts;
    size_t states_at, counts_at;

    /* What fills it with columns, or with rows by key. The items are converted to `loaded` first. */
    sp_type loaded;
    sp_host_column_kernel *columns;
    sp_host_scatter_kernel *scatter;
    sp_host_column_kernel *block_columns; /* NULL where long columns are transposed */

    sp_choice short_runs;
    sp_walk walk; /* for long runs */
} sp_pass;

typedef struct sp_job {
    const sp_grouped *plan;
    const sp_host_target *target;
    const struct sp_host_route *route;
    int64_t item_size;
    sp_cut cut; /* the strictest of the passes'; several reduced axes may be cut anywhere */

    /* The kept positions form lines, and each line is cut into strips of `strip_width` or fewer. */
    int64_t line, strip_width, strips_in_line, strips;
    int64_t groups; /* that have units of their own */
    int64_t rows;
    sp_labels offsets;     /* of the groups' rows; `first` is NULL if each has them all */
    const int64_t *sorted; /* NULL, or the rows sorted by key, which `offsets` then divide */
    int64_t short_rows;    /* segments up to this long are folded in batches */
    int64_t leaf_rows;     /* a unit may take a multiple */
    int64_t bank_states;   /* the most that a unit has */
    int64_t stage_items;

    /* By columns. */
    sp_layout down, across; /* where the rows start, and where a row's columns are */
    int64_t inner;          /* adjacent columns that make one result */
    int64_t most_copies;
    size_t lane_bytes;
    int64_t listed_rows; /* the most whose addresses a worker holds */
    bool has_only_trees, transposes;

    /* By tables. */
    int64_t sizes; /* a bank starts with this many counts of each key's rows */
    atomic_bool has_bad_key;

    size_t bank_bytes;
    int32_t num_passes;
    sp_pass *passes;
    sp_layout *places; /* `kept` in each output */
} sp_job;

typedef struct sp_unit {
    int64_t group, first_row, end_row;
    int64_t first_result, width; /* in kept positions */
    int64_t copies;              /* rows that lie side by side in a bank */
    int64_t states;              /* in a bank, for each pass */
    int64_t leaf_rows, leaves;
} sp_unit;

/* One thread's scratch memory. */
typedef struct sp_worker {
    sp_job *job;
    char *gathered, *widened; /* `stage_items` each */
    sp_host_states batch;
    void *lanes;
    const char **rows;
    char *banks; /* one for each level of a tree, and a spare one if rows have copies */
} sp_worker;

typedef struct sp_host_route {
    const char *name;
    /* Cuts up the work and finds each pass's kernels. */
    void (*prepare)(sp_job *job);
    /* If not NULL, amends what the unit has by default: one copy, and one state for each result. */
    void (*shape)(const sp_job *job, sp_unit *unit);
    void (*fold_leaf)(const sp_worker *worker, const sp_unit *unit, int64_t first_row, int64_t end_row,
                      char *bank);
    /* May change the bank. */
    void (*finish)(const sp_job *job, const sp_unit *unit, char *bank);
    /* Does the units from `first` to `end`, which are numbered strip by strip. */
    void (*run)(const sp_worker *worker, int64_t first, int64_t end);
} sp_host_route;

static inline bool sp_needs_loader(const sp_grouped *plan, const sp_output *output) {
    return sp_has_operands(plan) || output->fold > SP_FOLD_Custom;
}

/* The kernels for any, all and the counts each learn only what their op needs. */
static inline bool sp_share_a_pass(const sp_output *a, const sp_output *b) {
    return a->fold == b->fold && a->value == b->value &&
           (a->fold != SP_FOLD_Nonzero || a->finish.op == b->finish.op);
}

/* The job's memory, which sp_job_init needs. */
size_t sp_job_bytes(const sp_grouped *plan);
/* Borrows the plan. `outputs` has a bit for each one that the job writes. */
void sp_job_init(sp_job *job, const sp_grouped *plan, uint32_t outputs, const sp_host_target *target,
                 const sp_host_route *route);
/* For `prepare`: cuts each line into equal strips. */
void sp_job_cut(sp_job *job, int64_t line, int64_t widest_strip);

/* For `prepare` too. The second also sets `loaded` and `banked`. */
void sp_pass_start_walk(const sp_job *job, const sp_pass *pass, sp_type item, const sp_dim *dims,
                        int32_t ndim, sp_walk *walk);
void sp_pass_find_scatter(sp_pass *pass);

/* A multiple of 64, to which the memory must be aligned. */
size_t sp_worker_bytes(const sp_job *job);
void sp_worker_init(sp_worker *worker, sp_job *job, char *memory);

sp_unit sp_unit_at(const sp_job *job, int64_t number);
/* The same, where the caller has read the offsets. */
sp_unit sp_unit_of(const sp_job *job, int64_t strip, int64_t group, int64_t first_row, int64_t end_row);

static inline sp_host_states sp_bank_part(const sp_pass *pass, char *bank) {
    return (sp_host_states){bank + pass->states_at,
                            pass->has_counts ? (uint64_t *)(bank + pass->counts_at) : NULL};
}

/* Places must be filled in rising order. */
static inline void sp_pass_keep(const sp_pass *pass, const sp_host_partial *partial, sp_host_states to,
                                size_t place) {
    /* A whole word at a time, with no call. A smaller state's neighbour is written after it. */
    const size_t size = pass->banked->state_size;
    for (size_t at = 0; at < size; at += sizeof(uint64_t))
        memcpy((char *)to.states + (place * size) + at, partial->state + at, sizeof(uint64_t));
    if (to.counts)
        to.counts[place] = partial->count;
}

void sp_bank_clear(const sp_job *job, const sp_unit *unit, char *bank);
void sp_bank_merge(const sp_job *job, const sp_unit *unit, char *bank, char *later);
/* Leaves the states of these leaves in the worker's first bank. */
void sp_fold_leaves(const sp_worker *worker, const sp_unit *unit, int64_t first, int64_t leaves);
void sp_run_unit(const sp_worker *worker, const sp_unit *unit);
/* A route's `run`, where it has no quicker one. */
void sp_run_units(const sp_worker *worker, int64_t first, int64_t end);

/* Copies some rows of the column that starts at `in`, in their sorted order if the job has one. */
void sp_gather_column(const sp_job *job, char *to, const char *in, int64_t first_row, int64_t count);

/* Puts the addresses of some sorted rows in the worker's `rows`, and then those that a kernel prefetches. */
void sp_list_sorted_rows(const sp_worker *worker, const char *in, int64_t first_row, int64_t count);

/* The items as `type`: in place, or in the worker's `widened`. */
const void *sp_worker_convert(const sp_worker *worker, const void *items, sp_type type, int64_t count);

#endif
