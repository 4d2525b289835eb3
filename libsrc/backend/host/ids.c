/* A hash table numbers the ids as they first come. The distinct ones are then sorted, and a second pass puts
 * each one's rank in place of that number. */
#include "backend/host/ids.h"

#include <stdlib.h>

#include "backend/host/reduce.h"
#include "backend/type_info.h"
#include "base/error.h"
#include "kernels/host/grouped/labels.h"

enum {
    FIRST_SLOT_BITS = 10,
    /* Such a table stays in the second cache. */
    MOST_CACHED_BITS = 15
};

typedef struct slot {
    uint64_t word;  /* it rises as the ids do */
    int64_t number; /* from 1; 0 where the slot is free */
} slot;

typedef struct table {
    slot *slots;
    int bits;
    int64_t count;
} table;

static size_t home_of(const table *self, uint64_t word) {
    const uint64_t golden = 0x9e3779b97f4a7c15;
    const uint64_t mixed = word * golden;
    return (mixed ^ (mixed >> 32)) * golden >> (64 - self->bits);
}

static slot *slot_of(const table *self, uint64_t word, size_t place) {
    while (self->slots[place].word != word && self->slots[place].number != 0)
        place = (place + 1) & (((size_t)1 << self->bits) - 1);
    return &self->slots[place];
}

/* A small table is kept emptier, which spares mispredicted probes. */
static int64_t slots_for_a_word(int bits) {
    if (bits < MOST_CACHED_BITS)
        return 16;
    return bits < 19 ? 4 : 2;
}

/* Leaves it at most half full after `more` words. */
static bool make_room(table *self, int64_t more) {
    const int64_t wanted = (self->count + more) * slots_for_a_word(self->bits);
    if (self->slots && wanted <= INT64_C(1) << self->bits)
        return true;
    table larger = {NULL, self->bits + 1, self->count};
    while (INT64_C(1) << larger.bits < wanted)
        larger.bits++;
    larger.slots = calloc((size_t)1 << larger.bits, sizeof *larger.slots);
    for (size_t i = 0; larger.slots && self->slots && i < (size_t)1 << self->bits; i++)
        if (self->slots[i].number != 0)
            *slot_of(&larger, self->slots[i].word, home_of(&larger, self->slots[i].word)) = self->slots[i];
    free(self->slots);
    *self = larger;
    return self->slots != NULL;
}

static bool number_as_they_come(const sp_host_target *target, sp_labels ids, int64_t rows, int64_t *keys,
                                table *self) {
    const uint64_t bias = (uint64_t)(sp_types[ids.type].dtype.code == STREAMPOL_DTYPE_INT) << 63;
    ids.type = ids.type == SP_TYPE_U64 ? SP_TYPE_I64 : ids.type; /* the same bits, with none saturated */
    sp_label_buffer buffer;
    for (int64_t first = 0; first < rows; first += SP_LABELS_AT_ONCE) {
        const int64_t count = sp_smaller(SP_LABELS_AT_ONCE, rows - first);
        const int64_t *some = sp_labels_read(target, &ids, first, count, &buffer);
        if (!make_room(self, count))
            return false;
        for (int64_t i = 0; i < count && self->bits > MOST_CACHED_BITS; i++)
            __builtin_prefetch(&self->slots[home_of(self, (uint64_t)some[i] ^ bias)], 0, 2);
        table seen = *self; /* which the keys cannot alias */
        for (int64_t i = 0; i < count; i++) {
            const uint64_t word = (uint64_t)some[i] ^ bias;
            sp_fetch_next_block(some + i, sizeof *some);
            sp_fetch_next_block(keys + first + i, sizeof *keys);
            slot *own = slot_of(&seen, word, home_of(&seen, word));
            if (own->number == 0)
                *own = (slot){word, ++seen.count};
            keys[first + i] = own->number - 1;
        }
        self->count = seen.count;
    }
    return true;
}

static int by_word(const void *a, const void *b) {
    const uint64_t left = ((const slot *)a)->word;
    const uint64_t right = ((const slot *)b)->word;
    return (left > right) - (left < right);
}

/* The table's free half holds the ranks. */
static void replace_by_ranks(const table *self, int64_t rows, int64_t *keys) {
    size_t used = 0;
    for (size_t i = 0; i < (size_t)1 << self->bits; i++)
        if (self->slots[i].number != 0)
            self->slots[used++] = self->slots[i];
    qsort(self->slots, used, sizeof *self->slots, by_word);
    int64_t *ranks = &self->slots[used].number;
    for (size_t rank = 0; rank < used; rank++)
        ranks[self->slots[rank].number - 1] = (int64_t)rank;
    for (int64_t row = 0; row < rows; row++) {
        sp_fetch_next_block(keys + row, sizeof *keys);
        keys[row] = ranks[keys[row]];
    }
}

streampol_status sp_host_number_ids(streampol_stream *stream, const sp_labels *ids, int64_t rows,
                                    int64_t *keys, int64_t *count) {
    (void)stream;
    const sp_host_settings *settings;
    SP_TRY(sp_host_get_settings(&settings));
    table seen = {.bits = FIRST_SLOT_BITS};
    if (!number_as_they_come(settings->target, *ids, rows, keys, &seen))
        return SP_FAIL_MEMORY("a table of the distinct ids");
    if (seen.slots)
        replace_by_ranks(&seen, rows, keys);
    free(seen.slots);
    *count = seen.count;
    return STREAMPOL_OK;
}
