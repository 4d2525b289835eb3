// Nonzero (any, all, count_nonzero, count), BitAnd, BitOr and BitXor.
#ifndef SP_KERNELS_FOLDS_LOGIC_H
#define SP_KERNELS_FOLDS_LOGIC_H

#include "kernels/folds/output.h"

namespace SP_TARGET {

template <class V>
struct Nonzero {
    using Value = V;
    using State = U64;

    SP_INLINE static State identity() { return 0; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const V (&items)[N], IndexOf /*index_of*/) {
        return tree<N>([&](int i) { return U32(is_nonzero(items[i])); }, Plus());
    }
    SP_INLINE static State merge(State a, State b) { return a + b; }
    SP_INLINE static void finish(State state, U64 count, const sp_finish &finish) {
        const bool init = finish.init_real != 0 || finish.init_imag != 0;
        if (finish.op == STREAMPOL_OP_ANY)
            store_integer(finish, state > 0 || init);
        else if (finish.op == STREAMPOL_OP_ALL)
            store_integer(finish, state == count && (init || !finish.has_init));
        else
            store_integer(finish, (finish.op == STREAMPOL_OP_COUNT ? count : state) + integer_init(finish));
    }

private:
    SP_INLINE static bool is_nonzero(V item) {
        if constexpr (is_complex<V>)
            return item.real != 0 || item.imag != 0;
        else
            return item != 0;
    }
};

template <streampol_op Op>
struct BitOperator {
    template <class Bits>
    SP_INLINE Bits operator()(Bits a, Bits b) const {
        if constexpr (Op == STREAMPOL_OP_BIT_AND)
            return Bits(a & b);
        else if constexpr (Op == STREAMPOL_OP_BIT_OR)
            return Bits(a | b);
        else
            return Bits(a ^ b);
    }
};

template <class V, streampol_op Op>
struct Bitwise {
    using Value = V;
    using State = V;
    using Join = BitOperator<Op>;

    SP_INLINE static State identity() { return Op == STREAMPOL_OP_BIT_AND ? V(~V(0)) : V(0); }
    template <int N, class IndexOf>
    SP_INLINE static State of(const V (&items)[N], IndexOf /*index_of*/) {
        return tree<N>([&](int i) { return items[i]; }, Join());
    }
    SP_INLINE static State merge(State a, State b) { return Join()(a, b); }
    SP_INLINE static void finish(State state, U64 count, const sp_finish &finish) {
        if (!finish.has_init)
            store_integer(finish, state);
        else
            store_integer(finish,
                          count > 0 ? Join()(I128(state), integer_init(finish)) : integer_init(finish));
    }
};

template <class V>
using BitAnd = Bitwise<V, STREAMPOL_OP_BIT_AND>;
template <class V>
using BitOr = Bitwise<V, STREAMPOL_OP_BIT_OR>;
template <class V>
using BitXor = Bitwise<V, STREAMPOL_OP_BIT_XOR>;

} // namespace SP_TARGET

#endif
