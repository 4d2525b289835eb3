/* An exact reduction on the host, a strip of adjacent results at a time. Its results take turns over
 * blocks of rows, so those that lie side by side share the cache lines that the first has fetched. */
#ifndef SP_KERNELS_HOST_EXACT_STRIPS_H
#define SP_KERNELS_HOST_EXACT_STRIPS_H

#include "kernels/grouped.h"
#include "kernels/host/exact/sums.h"
#include "kernels/host/kernels.h"

enum { SP_STRIP_RESULTS = 16 };

/* One read of the input, for the outputs of one fold: Sum, Norm1 or ExactProducts. */
typedef struct sp_exact_pass {
    const sp_grouped *plan;
    const sp_host_target *target;
    sp_fold fold;
    sp_labels offsets;    /* of the groups' rows; `first` is NULL if each has them all */
    const int64_t *order; /* NULL, or the rows sorted by key, which `offsets` then divide */
} sp_exact_pass;

typedef struct sp_strip {
    int64_t group, first_row, end_row;
    int64_t first_result, width; /* in kept positions */
} sp_strip;

typedef struct sp_strip_sums {
    struct {
        union {
            struct {
                sp_exact_sum real, imag;
            };
            sp_exact_products products;
        };
        uint64_t count;
    } results[SP_STRIP_RESULTS];
} sp_strip_sums;

int64_t sp_strip_count(const sp_grouped *plan);
sp_strip sp_strip_at(const sp_exact_pass *pass, int64_t number);

/* Sets `sums` to those of the strip's rows. */
void sp_strip_sum(const sp_exact_pass *pass, const sp_strip *strip, sp_strip_sums *sums);
void sp_strip_merge(const sp_exact_pass *pass, const sp_strip *strip, sp_strip_sums *sums,
                    const sp_strip_sums *other);
void sp_strip_write(const sp_exact_pass *pass, const sp_strip *strip, const sp_strip_sums *sums);

#endif
