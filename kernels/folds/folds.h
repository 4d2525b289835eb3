// The folds: each operation written once, for every back end and every shape of work.
//
// A fold is a template over the value type that it works in, with
//   State                        what it knows about some of the items; plain data
//   identity()                   the state of no items
//   of(items[N], index_of)       the state of a batch. N is a power of two, and a batch is at most 64
//                                bytes of items. index_of(i) is item i's index, and rises with i.
//   merge(a, b)                  the state of both. Its last bits may depend on which is `a`
//   finish(state, count, how)    joins h_init and writes the result; `count` leaves out skipped NaNs
//
// A back end decides how items are grouped. Where it has a quicker way to a State, such as SIMD or
// packed bytes, it overrides that part and shares the rest.
#ifndef SP_KERNELS_FOLDS_FOLDS_H
#define SP_KERNELS_FOLDS_FOLDS_H

#include "kernels/folds/extreme.h"
#include "kernels/folds/logic.h"
#include "kernels/folds/logsumexp.h"
#include "kernels/folds/moments.h"
#include "kernels/folds/norm2.h"
#include "kernels/folds/prod.h"
#include "kernels/folds/sum.h"

namespace SP_TARGET {

// A fold's state with the number of items in it.
template <class Fold>
struct Partial {
    using Value = typename Fold::Value;

    typename Fold::State state;
    U64 count;

    SP_INLINE static Partial none() { return {Fold::identity(), 0}; }
    SP_INLINE Partial operator+(const Partial &other) const {
        return {Fold::merge(state, other.state), count + other.count};
    }

    SP_INLINE void add_item(Value item, I64 index, bool skip_nan) {
        const Value batch[] = {item};
        if (!(skip_nan && is_nan(item)))
            *this = *this + Partial{Fold::of(batch, [&](int) { return index; }), 1};
    }
};

// Calls visit(Item()) for the one of these types that `type` names, or else for the last.
template <class Item, class... Others, class Visit>
SP_INLINE void with_one_of(sp_type type, Visit visit) {
    if constexpr (sizeof...(Others) > 0) {
        if (type != code_of<Item>) {
            with_one_of<Others...>(type, visit);
            return;
        }
    }
    visit(Item());
}

// The same, among the types that a general kernel converts to V.
template <class V, class Visit>
SP_INLINE void with_item_type(sp_type type, Visit visit) {
    if constexpr (is_complex<V>)
        with_one_of<C64, C128>(type, visit);
    else if constexpr (is_float<V>)
        with_one_of<F32, F64, F16, BF16, I64, I32, I16, I8, U64, U32, U16, U8, B8>(type, visit);
    else if constexpr (is_signed<V>)
        with_one_of<I64, I32, I16, I8>(type, visit);
    else
        with_one_of<U8, B8, U64, U32, U16>(type, visit);
}

} // namespace SP_TARGET

#endif
