#include "backend/cuda/plan/rows.h"

#include "backend/type_info.h"
#include "kernels/cuda/grouped/keys.h"

/* Then a launch's blocks can be counted in 32 bits. */
#define MOST_ITEMS 0x1p36
/* The layers of a grid. */
enum { MOST_HEADS = 65535 };
/* Along an axis of up to so many rows, the kernel for tiles is slower: it has to find each weight. */
enum { MOST_AXIS_ROWS = 512 };
/* The kernel for pieces reads adjacent rows as quickly, unless the segments are so many, short and wide. */
enum { FEWEST_SHORT_SEGMENTS = 1 << 15, MOST_SHORT_ROWS = 32, FEWEST_SHORT_COLUMNS = 64 };

static bool is_float32_or_half(sp_type type) {
    return type == SP_TYPE_F32 || type == SP_TYPE_F16 || type == SP_TYPE_BF16;
}

int sp_rows_vector_bytes(const sp_grouped *grouped) {
    const uint64_t size = sp_types[grouped->item].size;
    const sp_dim *kept = grouped->kept.dims;
    const uint64_t bits = (uintptr_t)grouped->in | (uint64_t)grouped->reduced.dims[0].stride |
                          (grouped->kept.ndim > 1 ? (uint64_t)kept[1].stride : 0) |
                          ((uint64_t)kept[0].extent * size) | (SP_ROWS_LANE_COLUMNS * size);
    return (int)(bits & -bits);
}

/* A second dimension of columns is one of heads, which have weights of their own. */
static bool has_adjacent_columns(const sp_grouped *grouped) {
    const sp_output *output = &grouped->outputs[0];
    const sp_dim *kept = grouped->kept.dims;
    const bool has_heads = grouped->kept.ndim == 2 && grouped->companions[SP_WEIGHTS].first &&
                           kept[0].extent >= SP_ROWS_LANE_COLUMNS && kept[1].extent <= MOST_HEADS;
    return ((grouped->kept.ndim == 1 || has_heads) && kept[0].stride == sp_types[grouped->item].size &&
            output->strides[0] == output->finish.out_size);
}

static bool has_plain_rows(const sp_grouped *grouped) {
    const sp_dim rows = grouped->reduced.dims[0];
    return grouped->in && is_float32_or_half(grouped->item) && has_adjacent_columns(grouped) &&
           sp_rows_vector_bytes(grouped) >= 4 && rows.stride >= 0 && rows.stride <= UINT32_MAX &&
           rows.extent > 0 && rows.extent < SP_ROWS_MOST && grouped->groups < SP_ROWS_MOST &&
           grouped->kept_count < SP_ROWS_MOST &&
           (double)(rows.extent + grouped->groups) * (double)grouped->kept_count < MOST_ITEMS;
}

static bool has_plain_operands(const sp_grouped *grouped) {
    const sp_companion *weights = &grouped->companions[SP_WEIGHTS];
    return !grouped->companions[SP_WHERE].first && !grouped->skip_nan && !grouped->exact &&
           (!weights->first || (is_float32_or_half(weights->type) && weights->kept[0] == 0));
}

/* Whether its results are those of equal segments, laid end to end. */
static bool is_short_weighted_axis(const sp_grouped *grouped) {
    const sp_dim rows = grouped->reduced.dims[0];
    return grouped->companions[SP_WEIGHTS].first && grouped->reduced.ndim == 1 &&
           rows.extent <= MOST_AXIS_ROWS &&
           (grouped->kept.ndim == 1 ||
            (grouped->kept.ndim == 2 && grouped->kept.dims[1].stride == rows.extent * rows.stride));
}

void sp_as_segments(const sp_grouped *grouped, sp_grouped *segments) {
    *segments = *grouped;
    segments->grouping = SP_BY_OFFSETS;
    segments->labels = (sp_labels){.stride = grouped->reduced_count};
    segments->kept.ndim = 1;
    segments->kept_count = grouped->kept.dims[0].extent;
    segments->groups = grouped->kept_count / segments->kept_count;
    segments->reduced_count = segments->reduced.dims[0].extent = segments->groups * grouped->reduced_count;
    segments->outputs[0].group_stride = segments->groups > 1 ? grouped->outputs[0].strides[1] : 0;
}

static bool has_short_segments(const sp_grouped *grouped) {
    return grouped->groups >= FEWEST_SHORT_SEGMENTS && grouped->kept_count >= FEWEST_SHORT_COLUMNS &&
           grouped->reduced_count / MOST_SHORT_ROWS <= grouped->groups;
}

bool sp_suits_rows(const sp_grouped *grouped, const sp_route *route) {
    sp_grouped segments;
    if (grouped->grouping == SP_BY_AXES && is_short_weighted_axis(grouped)) {
        sp_as_segments(grouped, &segments);
        grouped = &segments;
    }
    const sp_output *output = &grouped->outputs[0];
    const sp_fold fold = output->fold;
    const bool is_scattered =
        grouped->grouping == SP_BY_KEYS ||
        (grouped->grouping == SP_BY_OFFSETS && (route->has_operands || has_short_segments(grouped)));
    return is_scattered && grouped->num_outputs == 1 && route->value == SP_TYPE_F32 &&
           (fold == SP_FOLD_Sum || fold == SP_FOLD_WeightedMean || fold == SP_FOLD_Min ||
            fold == SP_FOLD_Max) &&
           !output->finish.has_init && is_float32_or_half((sp_type)output->finish.out_type) &&
           grouped->kept_count > SP_BINS_MOST_COLUMNS && has_plain_rows(grouped) &&
           has_plain_operands(grouped);
}
