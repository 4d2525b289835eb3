/* Groups, an index, weights, a mask and softmax on the host, against plain loops. Every array is an
 * allocation of just its size, so that the sanitizers see a step past it. */
#include <math.h>

#include "support/objects.h"

enum { NODES = 23, EDGES = 3001, GROUPS = 11 };

static const int64_t edges = EDGES;
static const int64_t groups = GROUPS;
static const int64_t sorted_length = EDGES + GROUPS + 2;

typedef struct graph {
    int64_t width;
    float *features, *weights; /* small whole numbers, so every sum is exact */
    int32_t *sources;
    int64_t *ids, *keys, *sorted;
    bool *kept;
} graph;

static void *allocate(int64_t count, size_t size) {
    void *memory = calloc((size_t)count, size);
    CHECK(memory != NULL);
    return memory;
}

static int64_t key_of(int64_t edge) {
    return edge % 3 ? edge * 7 % GROUPS : 4;
}

static int64_t id_of(int64_t key) {
    return (key - 5) * INT64_C(1000000000000);
}

static graph make_graph(int64_t width) {
    const graph made = {width,
                        allocate(NODES * width, sizeof(float)),
                        allocate(EDGES, sizeof(float)),
                        allocate(EDGES, sizeof(int32_t)),
                        allocate(EDGES, sizeof(int64_t)),
                        allocate(EDGES, sizeof(int64_t)),
                        allocate(sorted_length, sizeof(int64_t)),
                        allocate(EDGES, sizeof(bool))};
    for (int64_t i = 0; i < NODES * width; i++)
        made.features[i] = (float)((i * 2654435761 >> 7) % 19) - 9;
    for (int64_t edge = 0; edge < EDGES; edge++) {
        made.weights[edge] = (float)(edge % 4);
        made.sources[edge] = (int32_t)(edge * 13 % NODES);
        made.ids[edge] = id_of(key_of(edge));
        made.kept[edge] = edge % 5 != 0 && key_of(edge) != 2;
    }
    return made;
}

static void free_graph(const graph *self) {
    void *arrays[] = {self->features, self->weights, self->sources, self->ids,
                      self->keys,     self->sorted,  self->kept};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
}

static void sort_edges(const graph *self, streampol_stream *stream) {
    int64_t counts[GROUPS];
    int64_t distinct[GROUPS];
    int64_t count = 0;
    const streampol_array ids = vector_of(self->ids, DTYPE(INT, 64), &edges);
    const streampol_array keys = vector_of(self->keys, DTYPE(INT, 64), &edges);
    const streampol_array outs[] = {vector_of(counts, DTYPE(INT, 64), &groups),
                                    vector_of(self->sorted, DTYPE(INT, 64), &sorted_length),
                                    vector_of(distinct, DTYPE(INT, 64), &groups)};
    CHECK_OK(streampol_number_ids(&ids, &keys, &count, stream));
    CHECK_EQ(count, GROUPS);
    CHECK_OK(streampol_count_keys(&keys, &count, stream));
    CHECK_EQ(count, GROUPS);
    const streampol_groups sort = {sizeof sort, outs, outs + 1, outs + 2, &ids};
    CHECK_OK(streampol_sort_keys(&keys, &sort, stream));
    if (stream)
        CHECK_OK(streampol_stream_synchronize(stream));
    for (int64_t edge = 0; edge < EDGES; edge++) {
        CHECK_EQ(self->keys[edge], key_of(edge));
        counts[key_of(edge)]--;
    }
    for (int64_t key = 0; key < GROUPS; key++)
        CHECK(counts[key] == 0 && distinct[key] == id_of(key));
}

static streampol_status aggregate(const graph *self, bool is_masked, float *sums, streampol_stream *stream) {
    const streampol_dtype f32 = DTYPE(FLOAT, 32);
    const streampol_array in = {self->features, HOST, 2, f32, (int64_t[]){NODES, self->width}, NULL, 0};
    const streampol_array out = {sums, HOST, 2, f32, (int64_t[]){GROUPS, self->width}, NULL, 0};
    const streampol_array where = {self->kept, HOST, 2, DTYPE(BOOL, 8), (int64_t[]){EDGES, 1}, NULL, 0};
    const streampol_array keys = vector_of(self->keys, DTYPE(INT, 64), &edges);
    const streampol_array sorted = vector_of(self->sorted, DTYPE(INT, 64), &sorted_length);
    const streampol_array index = vector_of(self->sources, DTYPE(INT, 32), &edges);
    const streampol_array weights = vector_of(self->weights, f32, &edges);
    const streampol_array fill = scalar_of(&(float){-1}, f32);
    const streampol_reduce_options options = {.size = sizeof options,
                                              .keys = &keys,
                                              .sorted_keys = &sorted,
                                              .index = &index,
                                              .where = is_masked ? &where : NULL,
                                              .weights = &weights,
                                              .fills = (const streampol_array *[]){&fill}};
    return streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, &options, stream);
}

static void check_aggregate(const graph *self, bool is_masked, streampol_stream *stream) {
    const int64_t width = self->width;
    float *sums = allocate(GROUPS * width, sizeof *sums);
    CHECK_OK(aggregate(self, is_masked, sums, stream));
    if (stream)
        CHECK_OK(streampol_stream_synchronize(stream));
    for (int64_t edge = 0; edge < EDGES; edge++)
        for (int64_t column = 0; column < width && (self->kept[edge] || !is_masked); column++)
            sums[(key_of(edge) * width) + column] -=
                self->weights[edge] * self->features[(self->sources[edge] * width) + column];
    for (int64_t i = 0; i < GROUPS * width; i++)
        CHECK_EQ(sums[i], is_masked && i / width == 2 ? -1 : 0);
    free(sums);
}

static void gathers_weighs_and_masks_by_groups(void) {
    static const int64_t widths[] = {1, 3, 8, 17, 300};
    for (size_t i = 0; i < sizeof widths / sizeof *widths; i++) {
        const graph made = make_graph(widths[i]);
        streampol_stream *stream = i % 2 ? new_stream(HOST) : NULL;
        sort_edges(&made, stream);
        check_aggregate(&made, false, stream);
        check_aggregate(&made, true, stream);
        streampol_stream_release(stream);
        free_graph(&made);
    }
}

static void a_bad_index_writes_nothing(void) {
    const graph made = make_graph(1);
    float sums[GROUPS] = {7};
    sort_edges(&made, NULL);
    made.sources[EDGES - 1] = NODES;
    CHECK_FAILS(aggregate(&made, false, sums, NULL), STREAMPOL_ERROR_VALUE, "index[3000] is 23");
    CHECK_EQ(sums[0], 7);
    free_graph(&made);
}

static void a_softmax_by_keys(void) {
    const graph made = make_graph(1);
    double *shares = allocate(EDGES, sizeof *shares);
    double sums[GROUPS] = {0};
    const streampol_array in = vector_of(made.weights, DTYPE(FLOAT, 32), &edges);
    const streampol_array out = vector_of(shares, DTYPE(FLOAT, 64), &edges);
    const streampol_array keys = vector_of(made.keys, DTYPE(INT, 64), &edges);
    const streampol_reduce_options options = {
        .size = sizeof options, .flags = STREAMPOL_REDUCE_SOFTMAX, .keys = &keys, .num_keys = &groups};
    sort_edges(&made, NULL);
    CHECK_FAILS(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, &options, NULL), STREAMPOL_ERROR_VALUE,
                "logsumexp");
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_LOGSUMEXP, &options, NULL));
    for (int64_t edge = 0; edge < EDGES; edge++)
        sums[key_of(edge)] += exp((double)made.weights[edge]);
    for (int64_t edge = 0; edge < EDGES; edge++)
        CHECK(fabs((shares[edge] * sums[key_of(edge)] / exp((double)made.weights[edge])) - 1) < 1e-12);
    free(shares);
    free_graph(&made);
}

static void copies_of_rows(void) {
    const graph made = make_graph(3);
    float *copies = allocate(3 * edges, sizeof *copies);
    streampol_array rows = vector_of(made.features, DTYPE(FLOAT, 32), (int64_t[]){NODES, 3});
    streampol_array out = vector_of(copies, DTYPE(FLOAT, 32), (int64_t[]){EDGES, 3});
    const streampol_array index = vector_of(made.keys, DTYPE(INT, 64), &edges);
    for (int64_t edge = 0; edge < EDGES; edge++) {
        made.keys[edge] = (edge % (NODES + 2)) - 1;
        copies[3 * edge] = 7;
    }
    out.ndim = 2;
    CHECK_FAILS(streampol_take_rows(&rows, &index, &out, NULL), STREAMPOL_ERROR_VALUE, "(rows, 3)");
    rows.ndim = 2;
    rows.strides = (int64_t[]){1, NODES};
    CHECK_FAILS(streampol_take_rows(&rows, &index, &out, NULL), STREAMPOL_ERROR_VALUE, "adjacent");
    rows.strides = NULL;
    CHECK_OK(streampol_take_rows(&rows, &index, &out, NULL));
    for (int64_t i = 0; i < 3 * edges; i++) {
        const int64_t row = made.keys[i / 3];
        CHECK(copies[i] == (row >= 0 && row < NODES ? made.features[(3 * row) + (i % 3)] : 0));
    }
    free(copies);
    free_graph(&made);
}

static void products_of_rows(void) {
    for (int64_t width = 1; width < 30; width += 9) {
        const graph made = make_graph(2 * width);
        float *products = allocate(2 * edges, sizeof *products);
        streampol_stream *stream = width % 2 ? new_stream(HOST) : NULL;
        streampol_array rows = vector_of(made.features, DTYPE(FLOAT, 32), (int64_t[]){NODES, 2, width});
        streampol_array out = vector_of(products, DTYPE(FLOAT, 32), (int64_t[]){EDGES, 2});
        const streampol_array sources = vector_of(made.sources, DTYPE(INT, 32), &edges);
        const streampol_array others = vector_of(made.keys, DTYPE(INT, 64), &edges);
        for (int64_t edge = 0; edge < EDGES; edge++)
            made.keys[edge] = (edge % (NODES + 2)) - 1;
        rows.ndim = 3;
        CHECK_FAILS(streampol_dot_rows(&rows, &sources, &rows, &others, &out, stream), STREAMPOL_ERROR_VALUE,
                    "two dimensions");
        out.ndim = 2;
        CHECK_OK(streampol_dot_rows(&rows, &sources, &rows, &others, &out, stream));
        if (stream)
            CHECK_OK(streampol_stream_synchronize(stream));
        for (int64_t i = 0; i < 2 * edges; i++) {
            const int64_t other = made.keys[i / 2];
            float right = 0;
            for (int64_t d = i % 2 * width; other >= 0 && other < NODES && d < (i % 2 + 1) * width; d++)
                right += made.features[(made.sources[i / 2] * made.width) + d] *
                         made.features[(other * made.width) + d];
            CHECK(products[i] == right);
        }
        streampol_stream_release(stream);
        free(products);
        free_graph(&made);
    }
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(gathers_weighs_and_masks_by_groups), CASE(a_bad_index_writes_nothing),
                     CASE(a_softmax_by_keys), CASE(copies_of_rows), CASE(products_of_rows));
}
