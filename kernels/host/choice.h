/* Picks a fold's kernels for many results at once: the target's where it has them, or else the scalar ones.
 */
#ifndef SP_KERNELS_HOST_CHOICE_H
#define SP_KERNELS_HOST_CHOICE_H

#include "kernels/host/kernels.h"

typedef struct sp_choice {
    sp_type loaded; /* the type that the kernels read: the item's, or a wider one */
    sp_type value;  /* and the one that they work in */
    const sp_host_fold *fold;
    sp_host_batch_kernels kernels;
} sp_choice;

/* The type in which the scalar kernels work, in place of `value`. */
sp_type sp_scalar_type(sp_fold fold, sp_type value);

sp_choice sp_choose_scalar(sp_fold fold, sp_type value);

/* There is always a column kernel. A fold that rounds also has the one for runs, and its states are those
 * of a walk. */
sp_choice sp_choose_batch(const sp_host_target *target, sp_fold fold, sp_type item, sp_type value,
                          bool skip_nan);

#endif
