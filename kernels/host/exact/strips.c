#include "kernels/host/exact/strips.h"

#include <string.h>

#include "kernels/host/cursor.h"
#include "kernels/host/grouped/labels.h"
#include "kernels/host/loader.h"
#include "kernels/matrix.h"
#include "kernels/spoil.h"

typedef struct block {
    alignas(64) double parts[2 * SP_EXACT_BLOCK_ITEMS];
} block;

static bool is_complex(const sp_exact_pass *pass) {
    return pass->plan->item >= SP_TYPE_C64;
}

int64_t sp_strip_count(const sp_grouped *plan) {
    return plan->groups * sp_pieces(plan->kept_count, SP_STRIP_RESULTS);
}

sp_strip sp_strip_at(const sp_exact_pass *pass, int64_t number) {
    const sp_grouped *plan = pass->plan;
    const int64_t across = sp_larger(sp_pieces(plan->kept_count, SP_STRIP_RESULTS), 1);
    sp_strip strip = {.group = number / across,
                      .end_row = plan->reduced_count,
                      .first_result = number % across * SP_STRIP_RESULTS};
    strip.width = sp_smaller(SP_STRIP_RESULTS, plan->kept_count - strip.first_result);
    if (pass->offsets.first) {
        strip.first_row = sp_label_at(&pass->offsets, strip.group);
        strip.end_row = sp_label_at(&pass->offsets, strip.group + 1);
    }
    return strip;
}

static bool has_products(const sp_exact_pass *pass) {
    return pass->fold == SP_FOLD_ExactProducts;
}

/* In place, or in `room`. Only the widest integers stay as they are. */
static sp_factors factors_of(const sp_exact_pass *pass, const void *numbers, sp_type type, size_t count,
                             void *room) {
    if (type == SP_TYPE_F64 || type == SP_TYPE_I64 || type == SP_TYPE_U64)
        return (sp_factors){numbers, type};
    sp_convert(pass->target, room, SP_TYPE_F64, numbers, type, count);
    return (sp_factors){room, SP_TYPE_F64};
}

/* Adds at most a block of adjacent items to one result. */
static void add_items(const sp_exact_pass *pass, const void *items, sp_type item, size_t count,
                      sp_strip_sums *sums, int64_t result) {
    const sp_host_target *target = pass->target;
    const sp_type value = sp_widest_of(pass->plan->item);
    const bool takes_magnitudes = pass->fold == SP_FOLD_Norm1;
    sp_exact_sum *real = &sums->results[result].real;
    block wide;
    if (has_products(pass) && value != SP_TYPE_C128) {
        const sp_factors factors = factors_of(pass, items, item, count, wide.parts);
        sums->results[result].count += sp_products_add(&sums->results[result].products, factors, factors,
                                                       count, pass->plan->skip_nan, false);
        return;
    }
    if (item != value) {
        sp_convert(target, wide.parts, value, items, item, count);
        items = wide.parts;
    }
    if (pass->plan->skip_nan) {
        count = target->drop_nans(wide.parts, items, value, count);
        items = wide.parts;
    }
    sums->results[result].count += count;
    if (has_products(pass)) {
        const sp_factors parts = {items, SP_TYPE_F64};
        sp_products_add(&sums->results[result].products, parts, parts, 2 * count, false, false);
    } else if (value == SP_TYPE_F64) {
        target->add_exactly(real, items, count, takes_magnitudes);
    } else if (value == SP_TYPE_C128) {
        double parts[SP_EXACT_BLOCK_ITEMS];
        for (size_t part = 0; part < 2 && count > 0; part++) {
            for (size_t i = 0; i < count; i++)
                parts[i] = ((const double *)items)[(2 * i) + part];
            target->add_exactly(part ? &sums->results[result].imag : real, parts, count, false);
        }
    } else {
        sp_exact_add_integers(real, items, value, count, takes_magnitudes);
    }
}

/* The items from position `first` of a layout: in place, or in `gathered`. */
static const void *adjacent(const sp_exact_pass *pass, const char *in, sp_type item, const sp_layout *layout,
                            int64_t first, int64_t count, block *gathered) {
    const size_t size = (size_t)sp_size_of(item);
    if (pass->order) {
        for (int64_t i = 0; i < count; i++)
            memcpy((char *)gathered + ((size_t)i * size),
                   in + (pass->order[first + i] * layout->dims[0].stride), size);
        return gathered;
    }
    if (layout->ndim == 1 && layout->dims[0].stride == (int64_t)size)
        return in + (first * (int64_t)size);
    sp_cursor at;
    sp_cursor_seek(&at, layout, first);
    sp_cursor_gather(&at, layout, pass->target, in, size, count, gathered);
    return gathered;
}

static void add_rows(const sp_exact_pass *pass, const sp_strip *strip, const char *in, sp_type item,
                     const sp_layout *layout, sp_strip_sums *sums) {
    block gathered;
    /* A wide strip's rows must all stay in the cache, even if they fall in few of its sets. */
    const int64_t most = strip->width > 1 && layout->dims[0].stride != sp_size_of(item)
                             ? SP_EXACT_BLOCK_ITEMS / 4
                             : SP_EXACT_BLOCK_ITEMS;
    for (int64_t row = strip->first_row; row < strip->end_row; row += most) {
        const int64_t count = sp_smaller(most, strip->end_row - row);
        for (int64_t i = 0; i < strip->width; i++) {
            const char *first = in + sp_offset_at(&pass->plan->kept, strip->first_result + i);
            add_items(pass, adjacent(pass, first, item, layout, row, count, &gathered), item, (size_t)count,
                      sums, i);
        }
    }
}

enum { LOADED_ROWS = 256 };

typedef struct loaded_rows {
    double items[2 * LOADED_ROWS], weights[LOADED_ROWS], factors[2][LOADED_ROWS];
    uint8_t mask[LOADED_ROWS];
} loaded_rows;

/* Returns the items that the mask leaves, and sets their number. */
static const void *load_left(const sp_loader *loader, int array, sp_type type, const sp_block *column,
                             const uint8_t *mask, void *room, int64_t *count) {
    const void *all = sp_load_block(loader, array, column, room);
    *count = mask ? sp_compact(room, all, mask, column->height, 1, sp_size_of(type)) : column->height;
    return mask ? room : all;
}

static void add_column(const sp_exact_pass *pass, const sp_loader *loader, const sp_block *column,
                       sp_strip_sums *sums, int64_t result) {
    const sp_grouped *plan = pass->plan;
    const sp_companion *weights = &plan->companions[SP_WEIGHTS];
    loaded_rows room;
    int64_t count;
    const uint8_t *mask =
        plan->companions[SP_WHERE].first ? sp_load_block(loader, SP_WHERE, column, room.mask) : NULL;
    const void *items = load_left(loader, SP_ITEMS, plan->item, column, mask, room.items, &count);
    if (count == 0)
        return;
    if (!weights->first) {
        add_items(pass, items, plan->item, (size_t)count, sums, result);
        return;
    }
    bool for_mean = false;
    for (int32_t i = 0; i < plan->num_outputs; i++)
        for_mean |= plan->outputs[i].finish.op == STREAMPOL_OP_MEAN;
    const void *theirs = load_left(loader, SP_WEIGHTS, weights->type, column, mask, room.weights, &count);
    sums->results[result].count += sp_products_add(
        &sums->results[result].products, factors_of(pass, items, plan->item, (size_t)count, room.factors[0]),
        factors_of(pass, theirs, weights->type, (size_t)count, room.factors[1]), (size_t)count,
        plan->skip_nan, for_mean);
}

static void add_loaded_rows(const sp_exact_pass *pass, const sp_strip *strip, sp_strip_sums *sums) {
    const sp_grouped *plan = pass->plan;
    const sp_loader loader = {plan, pass->target, pass->order,
                              pass->order ? sp_label_at(&pass->offsets, plan->groups) : plan->reduced_count};
    for (int64_t row = strip->first_row; row < strip->end_row; row += LOADED_ROWS)
        for (int64_t i = 0; i < strip->width; i++)
            add_column(
                pass, &loader,
                &(sp_block){row, sp_smaller(LOADED_ROWS, strip->end_row - row), strip->first_result + i, 1},
                sums, i);
}

static void add_parts(const sp_exact_pass *pass, const sp_strip *strip, sp_strip_sums *sums) {
    const sp_grouped *plan = pass->plan;
    for (const sp_part *part = plan->parts; part < plan->parts + plan->num_parts; part++) {
        const sp_strip own = {.first_row = sp_larger(strip->first_row - part->first_index, 0),
                              .end_row = sp_smaller(strip->end_row - part->first_index, part->count),
                              .width = 1};
        sp_layout layout;
        layout.ndim = part->ndim;
        memcpy(layout.dims, plan->part_dims + part->first_dim, (size_t)part->ndim * sizeof(sp_dim));
        add_rows(pass, &own, part->in, part->item, &layout, sums);
    }
}

void sp_strip_sum(const sp_exact_pass *pass, const sp_strip *strip, sp_strip_sums *sums) {
    const sp_grouped *plan = pass->plan;
    for (int64_t i = 0; i < strip->width; i++) {
        if (has_products(pass)) {
            sp_products_clear(&sums->results[i].products);
        } else {
            sp_exact_clear(&sums->results[i].real);
            sp_exact_clear(&sums->results[i].imag);
        }
        sums->results[i].count = 0;
    }
    if (plan->grouping == SP_BY_LIST)
        add_parts(pass, strip, sums);
    else if (sp_has_operands(plan))
        add_loaded_rows(pass, strip, sums);
    else
        add_rows(pass, strip, plan->in, plan->item, &plan->reduced, sums);
}

void sp_strip_merge(const sp_exact_pass *pass, const sp_strip *strip, sp_strip_sums *sums,
                    const sp_strip_sums *other) {
    for (int64_t i = 0; i < strip->width; i++) {
        if (has_products(pass)) {
            sp_products_merge(&sums->results[i].products, &other->results[i].products);
        } else {
            sp_exact_merge(&sums->results[i].real, &other->results[i].real);
            sp_exact_merge(&sums->results[i].imag, &other->results[i].imag);
        }
        sums->results[i].count += other->results[i].count;
    }
}

static int64_t offset_in(const sp_output *output, const sp_layout *kept, int64_t position) {
    sp_cursor at;
    sp_cursor_seek(&at, kept, position);
    int64_t offset = 0;
    for (int32_t d = 0; d < kept->ndim; d++)
        offset += at.steps[d] * output->strides[d];
    return offset;
}

void sp_strip_write(const sp_exact_pass *pass, const sp_strip *strip, const sp_strip_sums *sums) {
    const sp_grouped *plan = pass->plan;
    for (const sp_output *output = plan->outputs; output < plan->outputs + plan->num_outputs; output++) {
        for (int64_t i = 0; i < strip->width && output->fold == pass->fold; i++) {
            sp_finish finish = output->finish;
            finish.out = (char *)finish.out + (strip->group * output->group_stride) +
                         offset_in(output, &plan->kept, strip->first_result + i);
            const uint64_t count = sums->results[i].count;
            if (finish.has_fill && count == 0)
                sp_store_fill(finish.out, finish.out_size, output->fill);
            else if (has_products(pass))
                sp_products_deliver(&sums->results[i].products, count, &finish);
            else
                sp_exact_deliver(&sums->results[i].real, is_complex(pass) ? &sums->results[i].imag : NULL,
                                 count, &finish);
        }
    }
}
