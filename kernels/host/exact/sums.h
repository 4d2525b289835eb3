/* kernels/exact for C: a running sum, and an accumulator's states. Compiled once, for any processor. */
#ifndef SP_KERNELS_HOST_EXACT_SUMS_H
#define SP_KERNELS_HOST_EXACT_SUMS_H

#include <stddef.h>

#include "kernels/exact/words.h"
#include "kernels/reduction.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The most that a target's `add_exactly` takes. The block and its rests stay in the L1 cache. */
enum { SP_EXACT_BLOCK_BITS = 10, SP_EXACT_BLOCK_ITEMS = 1 << SP_EXACT_BLOCK_BITS };

/* Room for an exact::Running. */
typedef struct sp_exact_sum {
    int32_t opaque[SP_EXACT_LIMBS + 1];
} sp_exact_sum;

void sp_exact_clear(sp_exact_sum *sum);
void sp_exact_add_floats(sp_exact_sum *sum, const double *items, size_t count, bool takes_magnitudes);
/* `type` is int64 or uint64. */
void sp_exact_add_integers(sp_exact_sum *sum, const void *items, sp_type type, size_t count,
                           bool takes_magnitudes);
void sp_exact_merge(sp_exact_sum *sum, const sp_exact_sum *other);
/* `imag` is NULL for real items. */
void sp_exact_deliver(const sp_exact_sum *real, const sp_exact_sum *imag, uint64_t count,
                      const sp_finish *finish);

/* Room for an exact::Products. */
typedef struct sp_exact_products {
    int32_t opaque[(3 * SP_EXACT_LIMBS) + 2];
} sp_exact_products;

/* Adjacent numbers: float64, int64 or uint64. */
typedef struct sp_factors {
    const void *first;
    sp_type type;
} sp_factors;

void sp_products_clear(sp_exact_products *sum);
/* Adds items[i] * weights[i], and for a mean the weights too. Returns how many pairs it took. */
size_t sp_products_add(sp_exact_products *sum, sp_factors items, sp_factors weights, size_t count,
                       bool skip_nan, bool for_mean);
void sp_products_merge(sp_exact_products *sum, const sp_exact_products *other);
void sp_products_deliver(const sp_exact_products *sum, uint64_t count, const sp_finish *finish);

void sp_exact_merge_states(int64_t *into, const int64_t *from, int64_t count);
void sp_exact_finish_states(const int64_t *states, int64_t count, const sp_finish *finish,
                            const sp_layout *layout);

#ifdef __cplusplus
}
#endif

#endif
