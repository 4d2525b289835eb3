#include "kernels/host/select/ranks.h"

#include "kernels/select/quantile.h"

using namespace SP_TARGET;

static Census census_of(const sp_ranks *ranks) {
    return {ranks->items, ranks->items - ranks->nans};
}

void sp_ranks_list(sp_ranks *ranks) {
    const Census census = census_of(ranks);
    ranks->count = 0;
    if (!has_ranks(*ranks->selection, census))
        return;
    for (I64 i = 0; i < ranks->num_quantiles; i++) {
        const Rank<I64> rank = rank_of(ranks->selection->method, ranks->quantiles[i].q, census.numbers);
        for (I64 needed = rank.below; needed <= rank.below + (rank.fraction > 0); needed++)
            if (ranks->count == 0 || needed > ranks->ranks[ranks->count - 1])
                ranks->ranks[ranks->count++] = needed;
    }
}

__attribute__((flatten)) void sp_ranks_write(const sp_ranks *ranks, char *out) {
    const sp_selection &selection = *ranks->selection;
    const Census census = census_of(ranks);
    I64 place = 0;
    for (I64 i = 0; i < ranks->num_quantiles; i++) {
        char *to = out + ranks->quantiles[i].offset;
        if (ranks->count == 0) {
            write_without_rank(selection, census, to);
            continue;
        }
        const Rank<I64> rank = rank_of(selection.method, ranks->quantiles[i].q, census.numbers);
        while (ranks->ranks[place] < rank.below)
            place++;
        const U64 key = ranks->keys[place];
        const U64 next = ranks->keys[place + (rank.fraction > 0)];
        if (selection.order.key_size == 4)
            write_quantile(selection, U32(key), U32(next), rank.fraction, to);
        else
            write_quantile(selection, key, next, rank.fraction, to);
    }
}
