#include "kernels/host/shares.h"

#include <math.h>
#include <string.h>

#include "kernels/host/cast.h"
#include "kernels/host/cursor.h"
#include "kernels/host/grouped/labels.h"

enum { BLOCK_ITEMS = 512 };

typedef struct block {
    alignas(64) double raw[BLOCK_ITEMS], items[BLOCK_ITEMS], peaks[BLOCK_ITEMS], scales[BLOCK_ITEMS];
} block;

/* A run along the innermost dimension. */
typedef struct run {
    const char *normalizers;
    char *out;
    int64_t row, count;
} run;

static run run_at(const sp_shares *shares, const sp_cursor *at, int64_t most) {
    run found = {shares->normalizers, shares->out, shares->row_dim < 0 ? 0 : at->steps[shares->row_dim],
                 sp_smaller(most, shares->dims[0].extent - at->steps[0])};
    for (int d = 0; d < shares->ndim; d++) {
        found.normalizers += at->steps[d] * shares->dims[d].normalizers;
        found.out += at->steps[d] * shares->dims[d].out;
    }
    return found;
}

/* Negative for none. For segments, `*last` is that of an earlier row, and mostly still serves. */
static int64_t group_of(const sp_shares *shares, int64_t row, int64_t *last) {
    if (shares->grouping != SP_BY_OFFSETS)
        return shares->grouping == SP_BY_KEYS ? sp_label_at(&shares->labels, row) : 0;
    int64_t low = *last >= 0 && sp_label_at(&shares->labels, *last) <= row ? *last : -1;
    int64_t step = 1;
    for (; low + step <= shares->groups && sp_label_at(&shares->labels, low + step) <= row; step *= 2)
        low += step;
    for (step /= 2; step > 0; step /= 2)
        low += low + step <= shares->groups && sp_label_at(&shares->labels, low + step) <= row ? step : 0;
    *last = low;
    return low < shares->groups ? low : -1;
}

/* Puts each item's normalizer beside it, from place `first` of the block on. A row in no group becomes -inf.
 */
static inline void find_normalizers(const sp_shares *shares, run items, int64_t *last, block *to,
                                    int64_t first, size_t size) {
    static const float narrow_stand_ins[] = {0, 1, -INFINITY};
    static const double wide_stand_ins[] = {0, 1, -INFINITY};
    const char *stand_ins =
        size == sizeof(float) ? (const char *)narrow_stand_ins : (const char *)wide_stand_ins;
    const int64_t step = shares->dims[0].normalizers;
    int64_t group = 0;
    for (int64_t i = 0; i < items.count; i++) {
        if (i == 0 || shares->row_dim == 0)
            group = group_of(shares, items.row + i, last);
        const char *pair =
            group < 0 ? stand_ins : items.normalizers + (group * shares->group_stride) + (i * step);
        const size_t place = (size_t)(first + i) * size;
        // NOLINTBEGIN(clang-analyzer-unix.cstring.UninitializedRead): the reduction has written them
        memcpy((char *)to->peaks + place, pair, size);
        memcpy((char *)to->scales + place, pair + size, size);
        // NOLINTEND(clang-analyzer-unix.cstring.UninitializedRead)
        if (group < 0)
            memcpy((char *)to->items + place, stand_ins + (2 * size), size);
    }
}

static void compute(const sp_host_target *target, const sp_shares *shares, const sp_layout *layout,
                    sp_cursor at, int64_t count, int64_t *last, block *to) {
    sp_cursor reader = at;
    const bool converts = shares->item != shares->value;
    sp_cursor_gather(&reader, layout, target, shares->in, (size_t)sp_size_of(shares->item), count,
                     converts ? to->raw : to->items);
    if (converts)
        sp_convert(target, to->items, shares->value, to->raw, shares->item, (size_t)count);
    for (int64_t done = 0; done < count;) {
        const run items = run_at(shares, &at, count - done);
        if (shares->value == SP_TYPE_F32)
            find_normalizers(shares, items, last, to, done, sizeof(float));
        else
            find_normalizers(shares, items, last, to, done, sizeof(double));
        sp_cursor_advance(&at, layout, 0, items.count);
        done += items.count;
    }
    target->share(to->items, to->peaks, to->scales, shares->value, (size_t)count, shares->is_log);
}

void sp_write_shares(const sp_host_target *target, const sp_shares *shares, int64_t first, int64_t end) {
    sp_layout layout = {.ndim = shares->ndim};
    for (int d = 0; d < layout.ndim; d++)
        layout.dims[d] = (sp_dim){shares->dims[d].extent, shares->dims[d].in, 0};
    block room;
    memset(&room, 0xff, sizeof room); /* NaNs in either type */
    int64_t last = -1;
    sp_cursor at = {0};
    sp_cursor_seek(&at, &layout, first);
    for (int64_t count; first < end; first += count) {
        count = sp_smaller(BLOCK_ITEMS, end - first);
        if (target)
            compute(target, shares, &layout, at, count, &last, &room);
        for (int64_t done = 0; done < count;) {
            const run items = run_at(shares, &at, count - done);
            sp_host_store_floats(items.out, shares->dims[0].out, shares->out_type,
                                 (char *)room.items + (done * sp_size_of(shares->value)), shares->value,
                                 (size_t)items.count);
            sp_cursor_advance(&at, &layout, 0, items.count);
            done += items.count;
        }
    }
}
