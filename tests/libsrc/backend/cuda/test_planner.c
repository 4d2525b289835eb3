/* What the planner chooses for a GPU. Planning needs none, so these arrays are only descriptions. */
#include <math.h>

#include "kernels/cuda/launch.h"
#include "ops/reduce/plan.h"
#include "support/objects.h"

enum { MOST = 5, ITEMS = 1 << 27 };

/* Zero is the default: a float32 sum in C order. `shape` ends at its first zero, and strides are in items. */
typedef struct request {
    int64_t shape[MOST + 1], strides[MOST], out_strides[MOST];
    uint32_t axes; /* a bit for each */
    int64_t segments, keys;
    streampol_op ops[4];
    size_t num_ops;
    streampol_dtype dtype, out;
    uint64_t flags;
} request;

static streampol_plan plan;
static const sp_route *const route = plan.grouped.routes;

static streampol_array array_at(uintptr_t place, streampol_dtype dtype, int ndim, const int64_t *shape,
                                const int64_t *strides) {
    void *data = (void *)(place << 48); // NOLINT(performance-no-int-to-ptr): nothing follows it
    return (streampol_array){data,  GPU(0),
                             ndim,  dtype.bits ? dtype : DTYPE(FLOAT, 32),
                             shape, strides && strides[0] ? strides : NULL,
                             0};
}

static void fill_plan(request asked) {
    const int64_t groups = asked.segments + asked.keys;
    int32_t axes[MOST];
    int64_t out_shape[MOST];
    streampol_reduce_options options = {
        .size = sizeof options, .flags = asked.flags, .axes = asked.axes ? axes : NULL};
    int ndim = 0;
    int out_ndim = 0;
    for (; asked.shape[ndim]; ndim++) {
        if (asked.axes >> ndim & 1)
            axes[options.num_axes++] = ndim;
        else if (asked.axes || groups)
            out_shape[out_ndim++] = ndim == 0 && groups ? groups : asked.shape[ndim];
    }
    const int64_t num_labels = asked.keys ? asked.shape[0] : groups + 1;
    const streampol_array in = array_at(1, asked.dtype, ndim, asked.shape, asked.strides);
    const streampol_array labels = array_at(2, DTYPE(INT, 32), 1, &num_labels, NULL);
    options.offsets = asked.segments ? &labels : NULL;
    options.keys = asked.keys ? &labels : NULL;
    streampol_array outs[4];
    for (uintptr_t i = 0; i < 4; i++)
        outs[i] = array_at(3 + i, asked.out, out_ndim, out_shape, asked.out_strides);
    const size_t num_ops = asked.num_ops ? asked.num_ops : 1;
    CHECK_OK(sp_plan_fill(&(sp_arguments){&in, 1, outs, asked.ops, num_ops, &options, NULL}, &plan));
}

#define PLAN(...) fill_plan((request){.shape = __VA_ARGS__})

static bool are_alike(const sp_layout *a, const sp_layout *b) {
    bool alike = a->ndim == b->ndim;
    for (int d = 0; alike && d < a->ndim; d++)
        alike = a->dims[d].extent == b->dims[d].extent && a->dims[d].stride == b->dims[d].stride;
    return alike;
}

/* An extent and a stride in bytes for each dimension, innermost first. */
#define DIM(extent, stride) {extent, stride, 0}
#define LAYOUT(...) (&(sp_layout){sizeof((sp_dim[]){__VA_ARGS__}) / sizeof(sp_dim), {__VA_ARGS__}})
#define REDUCES(...) are_alike(&plan.grouped.reduced, LAYOUT(__VA_ARGS__))
#define KEEPS(...) are_alike(&plan.grouped.kept, LAYOUT(__VA_ARGS__))

static void dimensions_are_merged_and_put_in_memory_order(void) {
    PLAN({10, 20, 30}, .axes = 2 | 4);
    CHECK(REDUCES(DIM(600, 4)) && KEEPS(DIM(10, 2400)));
    PLAN({10, 20, 30}, .axes = 1);
    CHECK(REDUCES(DIM(10, 2400)) && KEEPS(DIM(600, 4)));
    PLAN({10, 20, 30}, .axes = 2);
    CHECK(REDUCES(DIM(20, 120)) && KEEPS(DIM(30, 4), DIM(10, 2400)));
    PLAN({8, 3, 5, 7}, .axes = 1 | 4 | 8);
    CHECK(REDUCES(DIM(35, 4), DIM(8, 420)) && KEEPS(DIM(3, 140)));
    PLAN({10, 20, 30}, .axes = 1 | 2, .strides = {1, 10, 200});
    CHECK(REDUCES(DIM(200, 4)) && KEEPS(DIM(30, 800)));
    PLAN({10, 1, 20, 1}, .axes = 2 | 4, .strides = {20, 999, 1, 7});
    CHECK(REDUCES(DIM(20, 4)) && KEEPS(DIM(10, 80)));
    PLAN({10, 20, 30}, .axes = 2 | 4, .strides = {-600, -30, -1});
    CHECK(REDUCES(DIM(600, 4)) && KEEPS(DIM(10, 2400)));
    PLAN({10, 20, 30}, .axes = 4, .strides = {600, 30, -1});
    CHECK(REDUCES(DIM(30, -4)));
    PLAN({10, 20, 30}, .axes = 2 | 4, .strides = {640, 32, 1});
    CHECK(REDUCES(DIM(30, 4), DIM(20, 128)) && KEEPS(DIM(10, 2560)));
}

static void outputs_and_indices_keep_dimensions_apart(void) {
    PLAN({10, 20, 30}, .axes = 1, .out_strides = {32, 1});
    CHECK(KEEPS(DIM(30, 4), DIM(20, 120)));
    PLAN({10, 20, 30}, .axes = 1 | 2, .strides = {1, 10, 200}, .ops = {STREAMPOL_OP_ARGMAX},
         .out = DTYPE(INT, 64));
    CHECK(REDUCES(DIM(10, 4), DIM(20, 40)));
}

static void fortran_order_is_planned_like_its_transpose(void) {
    const int64_t widths[] = {2, 3, 32, 100, 1024, 65536};
    for (size_t i = 0; i < sizeof widths / sizeof *widths; i++) {
        for (uint32_t axes = 1; axes <= 2; axes++) {
            const int64_t rows = ITEMS / widths[i];
            PLAN({rows, widths[i]}, .axes = axes, .strides = {1, rows});
            const sp_grouped fortran = plan.grouped;
            PLAN({widths[i], rows}, .axes = 3 - axes);
            CHECK(are_alike(&fortran.reduced, &plan.grouped.reduced) &&
                  are_alike(&fortran.kept, &plan.grouped.kept));
            CHECK(fortran.routes[0].family == route->family && fortran.routes[0].columns == route->columns &&
                  fortran.routes[0].lanes == route->lanes);
        }
    }
}

static void one_result_takes_the_whole_array_kernel(void) {
    PLAN({1, 1000, 70}, .axes = 2 | 4);
    CHECK(plan.kind == SP_PLAN_WHOLE && plan.whole.contiguous);
    PLAN({1000, 70}, .strides = {140, 2});
    CHECK(plan.kind == SP_PLAN_WHOLE && !plan.whole.contiguous);
    PLAN({1000, 70}, .flags = STREAMPOL_REDUCE_EXACT);
    CHECK_EQ(plan.kind, SP_PLAN_WHOLE);
    PLAN({1000, 70}, .strides = {140, 2}, .flags = STREAMPOL_REDUCE_EXACT);
    CHECK_EQ(plan.kind, SP_PLAN_GROUPED);
}

static void an_empty_output_takes_no_kernel(void) {
    const int64_t shape[] = {0, 5};
    const streampol_array in = array_at(1, DTYPE(FLOAT, 32), 2, shape, NULL);
    const streampol_array out = array_at(2, DTYPE(FLOAT, 32), 1, shape, NULL);
    const streampol_reduce_options options = {.size = sizeof options, .axes = &(int32_t){1}, .num_axes = 1};
    plan.kind = SP_PLAN_WHOLE;
    CHECK_OK(sp_plan_fill(&(sp_arguments){&in, 1, &out, &(streampol_op){STREAMPOL_OP_SUM}, 1, &options, NULL},
                          &plan));
    CHECK_EQ(plan.kind, SP_PLAN_NOTHING);
}

static void lanes_suit_the_width(void) {
    const int widths[] = {2, 3, 8, 32, 100};
    for (size_t i = 0; i < sizeof widths / sizeof *widths; i++) {
        PLAN({ITEMS / widths[i], widths[i]}, .axes = 2);
        CHECK(widths[i] <= 8 ? route->family == SP_FAMILY_PACKED_ROWS : route->is_short && route->lanes <= 8);
        PLAN({ITEMS / widths[i], widths[i]}, .axes = 1);
        CHECK(route->columns < 2 * widths[i] && 4 * route->columns >= (widths[i] < 32 ? widths[i] : 32));
    }
    PLAN({8, 1 << 24}, .axes = 2);
    CHECK_EQ(route->lanes, 32);
}

static void aligned_pairs_of_narrow_columns_are_twins(void) {
    const streampol_dtype half = DTYPE(FLOAT, 16);
    PLAN({1000, 64}, .axes = 1, .dtype = half, .out = half);
    CHECK(route->has_twins);
    PLAN({1000, 64}, .axes = 1, .dtype = half, .out = half, .strides = {65, 1});
    CHECK(!route->has_twins);
    PLAN({1000, 63}, .axes = 1, .dtype = half, .out = half, .strides = {64, 1});
    CHECK(!route->has_twins);
    PLAN({1000, 64}, .axes = 1, .dtype = half, .out = half, .flags = STREAMPOL_REDUCE_SKIP_NAN);
    CHECK(!route->has_twins);
}

static void several_ops_share_one_kernel(void) {
    PLAN({100000, 1000}, .axes = 1, .num_ops = 4,
         .ops = {STREAMPOL_OP_ARGMIN, STREAMPOL_OP_LOGSUMEXP, STREAMPOL_OP_MEAN, STREAMPOL_OP_VAR});
    CHECK_EQ(plan.grouped.num_routes, 1);
}

static void sums_by_keys_are_rounded_once_at_any_width(void) {
    PLAN({100000, 1}, .keys = 10);
    CHECK(route->family == SP_FAMILY_BINS && route->exact);
    PLAN({100000, 64}, .keys = 10);
    CHECK(route->family == SP_FAMILY_ROWS && route->exact);
}

static void folds_with_large_states_merge_less(void) {
    PLAN({1 << 24, 8}, .axes = 2, .flags = STREAMPOL_REDUCE_EXACT);
    CHECK_EQ(route->lanes, 1);
}

static void floats_accumulate_wide_enough(void) {
    for (uint32_t axes = 0; axes <= 2; axes++) {
        const int64_t segments = axes ? 0 : 9;
        PLAN({1000, 8}, .axes = axes, .segments = segments, .dtype = DTYPE(FLOAT, 16),
             .out = DTYPE(FLOAT, 16));
        CHECK_EQ(route->value, SP_TYPE_F32);
        PLAN({1000, 8}, .axes = axes, .segments = segments, .out = DTYPE(FLOAT, 64));
        CHECK_EQ(route->value, SP_TYPE_F64);
    }
}

static void segments_and_keys_keep_their_rows_in_order(void) {
    PLAN({1000, 4, 5}, .strides = {-20, 5, 1}, .segments = 9);
    CHECK(REDUCES(DIM(1000, -80)) && KEEPS(DIM(20, 4)));
    PLAN({1000, 4, 5}, .strides = {-20, 5, 1}, .keys = 9);
    CHECK(REDUCES(DIM(1000, -80)) && KEEPS(DIM(20, 4)));
}

static uint32_t draw(uint32_t choices) {
    static uint64_t state = 1;
    state = (state * 6364136223846793005U) + 1442695040888963407U;
    return (uint32_t)(state >> 33) % choices;
}

static int64_t items_in(const sp_layout *layout) {
    int64_t items = 1;
    for (int d = 0; d < layout->ndim; d++)
        items *= layout->dims[d].extent;
    return items;
}

static void every_choice_fits_a_block_and_covers_the_input(void) {
    for (int round = 0; round < 1000; round++) {
        const uint32_t ndim = 2 + draw(MOST - 1);
        request asked = {.axes = 1 + draw((1U << ndim) - 2), .dtype = DTYPE(FLOAT, (uint8_t)(16 << draw(3)))};
        int64_t reduced = 1;
        int64_t kept = 1;
        uint32_t tenths_of_bits = draw(360);
        for (uint32_t axis = 0; axis < ndim; axis++) {
            const uint32_t share = draw(tenths_of_bits + 1);
            tenths_of_bits -= share;
            asked.shape[axis] = 2 + (int64_t)exp2(share / 10.0);
            *(asked.axes >> axis & 1 ? &reduced : &kept) *= asked.shape[axis];
        }
        fill_plan(asked);
        CHECK(route->columns >= 1 && route->lanes >= 1 && route->columns * route->lanes <= SP_BLOCK_THREADS);
        CHECK_EQ(items_in(&plan.grouped.reduced), reduced);
        CHECK_EQ(items_in(&plan.grouped.kept), kept);
    }
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(dimensions_are_merged_and_put_in_memory_order),
                     CASE(outputs_and_indices_keep_dimensions_apart),
                     CASE(fortran_order_is_planned_like_its_transpose),
                     CASE(one_result_takes_the_whole_array_kernel), CASE(an_empty_output_takes_no_kernel),
                     CASE(lanes_suit_the_width), CASE(sums_by_keys_are_rounded_once_at_any_width),
                     CASE(aligned_pairs_of_narrow_columns_are_twins), CASE(several_ops_share_one_kernel),
                     CASE(folds_with_large_states_merge_less), CASE(floats_accumulate_wide_enough),
                     CASE(segments_and_keys_keep_their_rows_in_order),
                     CASE(every_choice_fits_a_block_and_covers_the_input));
}
