#include "kernels/host/row_dots.h"

#include "kernels/folds/folds.h"

namespace SP_TARGET {

// Enough sums, independent of each other, for the compiler to fill its vectors.
static constexpr int running_sums = 8;

template <class Item, class Value>
static SP_INLINE Value dot(const char *u, I64 u_stride, const char *v, I64 v_stride, I64 width) {
    const auto product = [&](I64 i) {
        return convert<Value>(*reinterpret_cast<const Item *>(u + (i * u_stride))) *
               convert<Value>(*reinterpret_cast<const Item *>(v + (i * v_stride)));
    };
    Value sums[running_sums] = {};
    I64 first = 0;
    for (; first + running_sums <= width; first += running_sums)
        for (int i = 0; i < running_sums; i++)
            sums[i] += product(first + i);
    Value total = 0;
    for (; first < width; first++)
        total += product(first);
    for (const Value sum : sums)
        total += sum;
    return total;
}

template <class Item>
static void dot_pair(const sp_row_dots &dots, I64 pair, I64 u_row, I64 v_row) {
    using Value = Choose<is_same<Item, F64>, F64, F32>;
    constexpr I64 size = sizeof(Item);
    const bool is_inside = U64(u_row) < U64(dots.u.rows) && U64(v_row) < U64(dots.v.rows);
    for (I64 head = 0; head < dots.heads; head++) {
        Value sum = 0;
        if (is_inside && dots.width > 0) {
            const char *u = dots.u.first + (u_row * dots.u.row_stride) + (head * dots.u.head_stride);
            const char *v = dots.v.first + (v_row * dots.v.row_stride) + (head * dots.v.head_stride);
            sum = dots.u.item_stride == size && dots.v.item_stride == size
                      ? dot<Item, Value>(u, size, v, size, dots.width)
                      : dot<Item, Value>(u, dots.u.item_stride, v, dots.v.item_stride, dots.width);
        }
        *reinterpret_cast<Item *>(dots.out + (pair * dots.pair_stride) + (head * dots.head_stride)) =
            rounded_to<Item>(sum);
    }
}

} // namespace SP_TARGET

void sp_host_dot_pair(const sp_row_dots *dots, int64_t pair, int64_t u_row, int64_t v_row) {
    using namespace SP_TARGET;
    with_one_of<F32, F64, F16, BF16>(dots->type,
                                     [&](auto zero) { dot_pair<decltype(zero)>(*dots, pair, u_row, v_row); });
}
