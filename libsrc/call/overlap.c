/* Both questions ask whether some multiples of the strides can add up to a given distance. */
#include "call/overlap.h"

#include <stdlib.h>

/* About a millisecond. Slices, transposes and broadcasts need a few steps for each dimension. */
enum { MOST_STEPS = 1 << 17, MOST_TERMS = 2 * STREAMPOL_MAX_DIMS };

/* Any multiple of `stride` up to `most`. */
typedef struct term {
    int64_t stride, most;
} term;

typedef struct search {
    int count;
    term terms[MOST_TERMS];        /* by rising stride */
    int64_t reach[MOST_TERMS + 1]; /* the largest sum of the terms below each */
    int steps;
} search;

static void add_terms(search *state, const sp_view *view) {
    for (int axis = 0; axis < view->ndim; axis++) {
        if (view->strides[axis] == 0)
            continue;
        term added = {llabs(view->strides[axis]), view->shape[axis] - 1};
        int at = state->count++;
        for (; at > 0 && state->terms[at - 1].stride > added.stride; at--)
            state->terms[at] = state->terms[at - 1];
        state->terms[at] = added;
    }
}

/* Two terms are one if the smaller fills every gap of the larger. That leaves few choices for two
 * slices of one array, however long they are. */
static void merge_terms(search *state) {
    int kept = 0;
    for (int next = 0; next < state->count; next++) {
        term added = state->terms[next];
        term *last = &state->terms[kept > 0 ? kept - 1 : 0];
        if (kept > 0 && added.stride % last->stride == 0 && added.stride / last->stride <= last->most + 1)
            last->most += added.most * (added.stride / last->stride);
        else
            state->terms[kept++] = added;
    }
    state->count = kept;
}

static void sum_reaches(search *state) {
    state->steps = 0;
    state->reach[0] = 0;
    for (int i = 0; i < state->count; i++)
        state->reach[i + 1] = state->reach[i] + (state->terms[i].stride * state->terms[i].most);
}

static int64_t common_divisor(const search *state, int count) {
    int64_t divisor = 0;
    for (int i = 0; i < count; i++) {
        for (int64_t other = state->terms[i].stride; other != 0;) {
            int64_t rest = divisor % other;
            divisor = other;
            other = rest;
        }
    }
    return divisor;
}

/* Whether the first `count` terms can add up to something from `low` to `high`. */
static bool reaches(search *state, int count, int64_t low, int64_t high) { // NOLINT(misc-no-recursion)
    if (high < 0 || low > state->reach[count])
        return false;
    if (low <= 0 || ++state->steps > MOST_STEPS)
        return true;
    if (high - (high % common_divisor(state, count)) < low)
        return false;
    term top = state->terms[count - 1];
    int64_t shortfall = low - state->reach[count - 1];
    int64_t step = shortfall > 0 ? (shortfall + top.stride - 1) / top.stride : 0;
    for (; step <= top.most && step * top.stride <= high; step++)
        if (++state->steps > MOST_STEPS ||
            reaches(state, count - 1, low - (step * top.stride), high - (step * top.stride)))
            return true;
    return false;
}

/* The addresses of the lowest and the highest item. */
static void find_ends(const sp_view *view, uintptr_t *lowest, uintptr_t *highest) {
    *lowest = *highest = (uintptr_t)view->first;
    for (int axis = 0; axis < view->ndim; axis++)
        *(view->strides[axis] < 0 ? lowest : highest) +=
            (uintptr_t)(view->strides[axis] * (view->shape[axis] - 1));
}

bool sp_views_overlap(const sp_view *a, const sp_view *b) {
    if (a->count == 0 || b->count == 0)
        return false;
    const int a_size = a->item_size;
    const int b_size = b->item_size;
    uintptr_t a_lowest;
    uintptr_t a_highest;
    uintptr_t b_lowest;
    uintptr_t b_highest;
    find_ends(a, &a_lowest, &a_highest);
    find_ends(b, &b_lowest, &b_highest);
    if (a_highest + a_size <= b_lowest || b_highest + b_size <= a_lowest)
        return false;

    /* Step up from a's lowest item and down from b's highest, until the two meet. */
    search state;
    state.count = 0;
    add_terms(&state, a);
    add_terms(&state, b);
    merge_terms(&state);
    sum_reaches(&state);
    const int64_t distance = (int64_t)(b_highest - a_lowest);
    return reaches(&state, state.count, distance - a_size + 1, distance + b_size - 1);
}

bool sp_view_overlaps_itself(const sp_view *view) {
    if (view->count <= 1)
        return false;
    for (int axis = 0; axis < view->ndim; axis++)
        if (view->shape[axis] > 1 && view->strides[axis] == 0)
            return true;
    search state;
    state.count = 0;
    add_terms(&state, view);
    /* Two items differ by up to `most` steps either way, so count from the far end of that range. */
    for (int i = 0; i < state.count; i++)
        state.terms[i].most *= 2;
    sum_reaches(&state);
    /* Strides are multiples of the size, so items that share a byte share them all. */
    for (int top = 0; top < state.count; top++) {
        const term highest = state.terms[top];
        const int64_t middle = state.reach[top] / 2;
        for (int64_t step = 1; step <= highest.most / 2 && step * highest.stride <= middle; step++) {
            const int64_t target = middle - (step * highest.stride);
            if (++state.steps > MOST_STEPS || reaches(&state, top, target, target))
                return true;
        }
    }
    return false;
}
