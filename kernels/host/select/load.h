/* Loads the keys of a block's columns, each to adjacent places, without those that `where` leaves out. */
#ifndef SP_KERNELS_HOST_SELECT_LOAD_H
#define SP_KERNELS_HOST_SELECT_LOAD_H

#include "kernels/host/loader.h"

enum { SP_STAGED_KEYS = 4096, SP_MOST_KEY_COLUMNS = 64 };

/* Where items wait on their way: as rows, and then as columns. */
typedef struct sp_key_stage {
    int64_t items[2][SP_STAGED_KEYS];
    uint8_t mask[2][SP_STAGED_KEYS];
} sp_key_stage;

typedef struct sp_key_column {
    char *keys; /* with room for the block's height */
    int64_t count, nans;
} sp_key_column;

/* The block has fewer than 2^31 rows, or none. */
void sp_load_keys(const sp_loader *loader, const sp_key_order *order, sp_block block, sp_key_stage *stage,
                  sp_key_column *columns);

#endif
