#include "kernels/host/loader.h"

#include <string.h>

#include "kernels/host/cursor.h"
#include "kernels/host/grouped/labels.h"

enum {
    /* Scattered rows are sent for this far ahead, also past the end of a block, and their indices twice as
       far. */
    ROWS_AHEAD = 8,
    ITEMS_AHEAD = 32,
    CACHE_LINE = 64
};

/* One array, from a block's first column on. */
typedef struct source {
    const char *first;
    int64_t size;
    sp_dim row;
    const sp_labels *index; /* or NULL */
    sp_layout down;
} source;

static void find_source(const sp_grouped *plan, int array, const sp_block *block, source *from) {
    const sp_companion *companion = array == SP_ITEMS ? NULL : &plan->companions[array];
    from->first = array == SP_ITEMS ? plan->in : companion->first;
    from->size = sp_size_of(companion ? companion->type : plan->item);
    from->row = (sp_dim){block->width, companion ? companion->kept[0] : plan->kept.dims[0].stride, 0};
    from->index = !companion && plan->index.first ? &plan->index : NULL;
    int64_t position = block->first_result;
    for (int d = 0; position > 0; position /= plan->kept.dims[d++].extent)
        from->first += position % plan->kept.dims[d].extent *
                       (companion ? companion->kept[d] : plan->kept.dims[d].stride);
    from->down.ndim = plan->reduced.ndim;
    for (int d = 0; d < plan->reduced.ndim; d++) {
        from->down.dims[d] = plan->reduced.dims[d];
        from->down.dims[d].stride = companion ? companion->reduced[d] : plan->reduced.dims[d].stride;
    }
}

static inline const char *row_at(const sp_loader *loader, const source *from, int64_t position) {
    int64_t row = loader->sorted ? loader->sorted[position] : position;
    if (from->index && from->index->type == SP_TYPE_I64)
        row = *(const int64_t *)((const char *)from->index->first + (row * from->index->stride));
    else if (from->index)
        row = sp_label_at(from->index, row);
    return from->first + (row * from->down.dims[0].stride);
}

static inline const char *row_ahead(const sp_loader *loader, const source *from, int64_t position,
                                    int64_t lead) {
    const int64_t last = loader->positions - 1;
    if (loader->sorted && from->index)
        __builtin_prefetch((const char *)from->index->first +
                           (loader->sorted[sp_smaller(position + (3 * lead), last)] * from->index->stride));
    return row_at(loader, from, sp_smaller(position + lead, last));
}

static inline void pick_items(const sp_loader *loader, const source *from, const sp_block *block, char *to,
                              size_t size) {
    for (int64_t i = 0; i < block->height; i++) {
        __builtin_prefetch(row_ahead(loader, from, block->first_row + i, ITEMS_AHEAD));
        memcpy(to + ((size_t)i * size), row_at(loader, from, block->first_row + i), size);
    }
}

static void pick_rows(const sp_loader *loader, const source *from, const sp_block *block, char *to) {
    const int64_t bytes = block->width * from->size;
    const bool are_adjacent = from->row.stride == from->size;
    for (int64_t i = 0; i < block->height; i++, to += bytes) {
        const char *ahead = row_ahead(loader, from, block->first_row + i, ROWS_AHEAD);
        for (int64_t line = 0; line < (are_adjacent ? bytes + CACHE_LINE - 1 : 1); line += CACHE_LINE)
            __builtin_prefetch(ahead + sp_smaller(line, bytes - 1));
        const char *row = row_at(loader, from, block->first_row + i);
        if (are_adjacent)
            memcpy(to, row, (size_t)bytes);
        else
            loader->target->gather(to, row, (size_t)from->size, &from->row, 1, 0);
    }
}

static void pick(const sp_loader *loader, const source *from, const sp_block *block, char *to) {
    switch (block->width > 1 ? 0 : from->size) {
    case 1: pick_items(loader, from, block, to, 1); break;
    case 2: pick_items(loader, from, block, to, 2); break;
    case 4: pick_items(loader, from, block, to, 4); break;
    case 8: pick_items(loader, from, block, to, 8); break;
    default: pick_rows(loader, from, block, to);
    }
}

const void *sp_load_sorted_index(const sp_loader *loader, const sp_block *block, void *to) {
    const sp_labels *index = &loader->plan->index;
    const source from = {.first = index->first,
                         .size = sp_size_of(index->type),
                         .row = {1, 0, 0},
                         .down = {1, {{loader->positions, index->stride, 0}}}};
    pick(loader, &from, block, to);
    return to;
}

const void *sp_load_block(const sp_loader *loader, int array, const sp_block *block, void *to) {
    source from = {0};
    find_source(loader->plan, array, block, &from);
    if (loader->sorted || from.index) {
        pick(loader, &from, block, to);
        return to;
    }
    const sp_dim down = from.down.dims[0];
    const int64_t row_bytes = block->width * from.size;
    sp_cursor at;
    sp_cursor_seek(&at, &from.down, block->first_row);
    if (down.stride == row_bytes && (block->width == 1 || from.row.stride == from.size) &&
        at.steps[0] + block->height <= down.extent)
        return from.first + at.offset;
    if (block->width == 1) {
        sp_cursor_gather(&at, &from.down, loader->target, from.first, (size_t)from.size, block->height, to);
        return to;
    }
    for (int64_t done = 0, rows; done < block->height; done += rows) {
        rows = sp_smaller(block->height - done, down.extent - at.steps[0]);
        loader->target->gather((char *)to + (done * row_bytes), from.first + at.offset, (size_t)from.size,
                               &from.row, (size_t)rows, down.stride);
        sp_cursor_advance(&at, &from.down, 0, rows);
    }
    return to;
}

static inline int64_t compact(char *to, const char *from, const uint8_t *mask, int64_t count, int64_t step,
                              size_t size) {
    int64_t kept = 0;
    for (int64_t i = 0; i < count * step; i += step) {
        memmove(to + ((size_t)kept * size), from + ((size_t)i * size), size);
        kept += !mask || mask[i];
    }
    return kept;
}

int64_t sp_compact(void *to, const void *from, const uint8_t *mask, int64_t count, int64_t step,
                   int64_t size) {
    switch (size) {
    case 1: return compact(to, from, mask, count, step, 1);
    case 2: return compact(to, from, mask, count, step, 2);
    case 4: return compact(to, from, mask, count, step, 4);
    case 8: return compact(to, from, mask, count, step, 8);
    default: return compact(to, from, mask, count, step, 16);
    }
}
