/* A selection works on keys: unsigned integers that are in the order of the items, whatever their type.
 * C, C++ and CUDA. */
#ifndef SP_KERNELS_SELECT_ORDER_H
#define SP_KERNELS_SELECT_ORDER_H

#include <stdint.h>

/* An item is loaded as a signed integer of the key's size. If that is negative, the bits of `flip` change.
 * The key is what is left without `least`. */
typedef struct sp_key_order {
    uint64_t flip, least;
    uint64_t top; /* the greatest key of a number: those of all NaNs are above it */
    int32_t item_size;
    int32_t key_size; /* 4 or 8 */
} sp_key_order;

/* With both ends. */
typedef struct sp_key_range {
    uint64_t low, high;
} sp_key_range;

#endif
