#include "kernels/host/select/load.h"

#include "kernels/host/cursor.h"

static bool are_rows_evenly_spaced(const sp_loader *loader) {
    return loader->plan->reduced.ndim == 1 && !loader->sorted && !loader->plan->index.first;
}

/* If they are. */
static const char *first_item(const sp_grouped *plan, const sp_block *block) {
    return (const char *)plan->in + sp_offset_at(&plan->kept, block->first_result) +
           (block->first_row * plan->reduced.dims[0].stride);
}

/* A slice's columns follow one another. */
static const char *load_columns(const sp_loader *loader, int array, const sp_block *slice, int64_t size,
                                void *as_rows, void *as_columns) {
    if (slice->width == 1)
        return sp_load_block(loader, array, slice, as_rows);
    const sp_grouped *plan = loader->plan;
    const bool in_place =
        array == SP_ITEMS && plan->kept.dims[0].stride == size && are_rows_evenly_spaced(loader);
    const sp_host_tile tile = {.first = in_place ? first_item(plan, slice)
                                                 : sp_load_block(loader, array, slice, as_rows),
                               .pitch = in_place ? plan->reduced.dims[0].stride : slice->width * size,
                               .height = (int32_t)slice->height,
                               .width = (size_t)slice->width};
    loader->target->transpose(as_columns, slice->height * size, &tile, (size_t)size);
    return as_columns;
}

static void add_keys(const sp_loader *loader, const sp_key_order *order, const void *items, int64_t count,
                     sp_key_column *column) {
    column->nans +=
        loader->target->make_keys(order, column->keys + (column->count * order->key_size), items, count);
    column->count += count;
}

static void add_slice(const sp_loader *loader, const sp_key_order *order, const sp_block *slice,
                      sp_key_stage *stage, sp_key_column *columns) {
    const int64_t size = order->item_size;
    const char *items = load_columns(loader, SP_ITEMS, slice, size, stage->items[0], stage->items[1]);
    const bool has_mask = loader->plan->companions[SP_WHERE].first;
    const char *mask =
        has_mask ? load_columns(loader, SP_WHERE, slice, 1, stage->mask[0], stage->mask[1]) : NULL;
    for (int64_t c = 0; c < slice->width; c++) {
        const void *run = items + (c * slice->height * size);
        int64_t count = slice->height;
        if (has_mask) {
            count = sp_compact(stage->items[0], run, (const uint8_t *)mask + (c * count), count, 1, size);
            run = stage->items[0];
        }
        add_keys(loader, order, run, count, &columns[c]);
    }
}

void sp_load_keys(const sp_loader *loader, const sp_key_order *order, sp_block block, sp_key_stage *stage,
                  sp_key_column *columns) {
    const sp_grouped *plan = loader->plan;
    for (int64_t c = 0; c < block.width; c++)
        columns[c].count = columns[c].nans = 0;
    if (block.height > 0 && are_rows_evenly_spaced(loader) &&
        plan->reduced.dims[0].stride == order->item_size && !plan->companions[SP_WHERE].first) {
        const char *first_run = first_item(plan, &block);
        for (int64_t c = 0; c < block.width; c++)
            add_keys(loader, order, first_run + (c * plan->kept.dims[0].stride), block.height, &columns[c]);
        return;
    }
    const int64_t end = block.first_row + block.height;
    for (sp_block slice = block; slice.first_row < end; slice.first_row += slice.height) {
        slice.height = sp_smaller(SP_STAGED_KEYS / block.width, end - slice.first_row);
        add_slice(loader, order, &slice, stage, columns);
    }
}
