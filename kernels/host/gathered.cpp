// Sums a short segment of scattered rows straight from memory. See sp_host_gathered.
#include "kernels/folds/folds.h"
#include "kernels/host/staging.h"
#include "kernels/host/vector.h"

namespace SP_TARGET {

namespace {

// `Count` adjacent columns.
template <size_t Count>
struct GatheredColumns {
    using Floats = Vec<F32, Count>;
    // In halves, since a vector that is wider than the machine's is not kept in registers.
    static constexpr size_t halves = Count == lanes<F32> ? 2 : 1;
    using Half = Vec<F64, Count / halves>;
    static constexpr int leaf = 16, group = 4;

    struct Sums {
        Half of[halves];

        static Sums widened(Floats floats) {
            Sums sums;
            const auto wide = __builtin_convertvector(floats, Vec<F64, Count>);
            memcpy(&sums, &wide, sizeof sums);
            return sums;
        }
        Sums operator+(Sums other) const {
            for (size_t i = 0; i < halves; i++)
                other.of[i] += of[i];
            return other;
        }
    };

    const sp_host_gathered &segment;
    size_t offset;

    Floats product(int row) const {
        Floats items;
        if constexpr (Count > 1) {
            const char *ahead = segment.rows[row + SP_HOST_GATHERED_AHEAD] + offset;
            __builtin_prefetch(ahead);
            __builtin_prefetch(ahead + sizeof items - 1);
        }
        memcpy(&items, segment.rows[row] + offset, sizeof items);
        return items * segment.weights[row];
    }

    // Zero past the last row, with no branch to mispredict.
    Floats padded_product(int row) const {
        const Floats own = product(smaller(row, segment.count - 1));
        return bit_cast<Floats>(bit_cast<Vec<I32, Count>>(own) & -I32(row < segment.count));
    }

    Sums in_order() const {
        Sums sums = {};
        for (int row = 0; row < segment.count; row++)
            sums = sums + Sums::widened(product(row));
        return sums;
    }

    Sums along_the_tree() const {
        const auto plus = [](Floats a, Floats b) { return a + b; };
        if (segment.count <= leaf / 2)
            return Sums::widened(halving<leaf / 2>([&](int slot) { return padded_product(slot); }, plus));
        const int leaves = (segment.count + leaf - 1) / leaf;
        Sums waiting[6];
        int depth = 0;
        for (int number = 0; number < leaves; number++) {
            const auto term = [&](int slot) {
                const int row = ((number + (slot / group * leaves)) * group) + (slot % group);
                return slot < leaf / 2 ? product(row) : padded_product(row);
            };
            Sums sums = Sums::widened(halving<leaf>(term, plus));
            for (int bits = number; bits & 1; bits >>= 1)
                sums = waiting[--depth] + sums;
            waiting[depth++] = sums;
        }
        Sums sums = {};
        while (depth > 0)
            sums = waiting[--depth] + sums;
        return sums;
    }

    // The last columns overlap the ones before them.
    SP_LOOP static bool sum(const sp_host_gathered &segment, F32 *out) {
        Floats checks = {};
        for (size_t done = 0; done < size_t(segment.width); done += Count) {
            const size_t first = smaller(done, size_t(segment.width) - Count);
            const GatheredColumns columns = {segment, first * sizeof(F32)};
            Sums sums = Sums() + (segment.is_running ? columns.in_order() : columns.along_the_tree());
            for (size_t i = 0; i < halves && segment.is_mean; i++)
                sums.of[i] /= F64(segment.count);
            Vec<F64, Count> wide;
            memcpy(&wide, &sums, sizeof wide);
            const Floats results = __builtin_convertvector(wide, Floats);
            memcpy(out + first, &results, sizeof results);
            checks += results * 0;
        }
        return tree<Count>([&](int i) { return checks[i]; }, Plus()) == 0;
    }
};

} // namespace

bool sum_gathered(const sp_host_gathered *segment, float *out) {
    if (size_t(segment->width) >= lanes<F32>)
        return GatheredColumns<lanes<F32>>::sum(*segment, out);
    return segment->width >= 4 ? GatheredColumns<4>::sum(*segment, out)
                               : GatheredColumns<1>::sum(*segment, out);
}

} // namespace SP_TARGET
