#include "kernels/host/cast.h"

#include "kernels/folds/folds.h"

using namespace SP_TARGET; // NOLINT(google-build-using-namespace)

void sp_host_cast(sp_type from_type, const void *from, sp_type to_type, void *to) {
    sp_finish finish = {};
    finish.out = to;
    finish.out_type = U8(to_type);
    if (SP_IS_FLOAT8(from_type)) {
        store_any_float(finish, float8_to_float(*static_cast<const U8 *>(from), from_type));
        return;
    }
    with_one_of<F32, F64, I32, I64, C64, C128, F16, BF16, I16, I8, U64, U32, U16, U8, B8>(
        from_type, [&](auto item) {
            using Item = decltype(item);
            memcpy(&item, from, sizeof item);
            if (from_type == to_type && !is_same<Item, B8>)
                memcpy(to, &item, sizeof item);
            else if (SP_IS_FLOAT8(to_type))
                store_any_float(finish, convert<C128>(item).real);
            else if constexpr (is_integer<Item> || is_same<Item, B8>)
                store_integer(finish, convert<I128>(item));
            else
                store_float(finish, convert<C128>(item).real, convert<C128>(item).imag);
        });
}

namespace {
struct Float8Table {
    F32 values[UINT8_MAX + 1];

    explicit Float8Table(sp_type type) : values() {
        for (U32 byte = 0; byte <= UINT8_MAX; byte++)
            values[byte] = float8_to_float(byte, type);
    }
};
} // namespace

void sp_host_widen_small(void *to, sp_type value, const void *from, sp_type item, size_t count) {
    with_one_of<F32, F64>(value, [&](auto zero) {
        using V = decltype(zero);
        if (item != SP_TYPE_E4M3 && item != SP_TYPE_E5M2) {
            with_one_of<U8, I8, B8, I16, U16>(item, [&](auto narrow) {
                for (size_t i = 0; i < count; i++)
                    static_cast<V *>(to)[i] = convert<V>(static_cast<const decltype(narrow) *>(from)[i]);
            });
            return;
        }
        const auto *bytes = static_cast<const U8 *>(from);
        if (count <= UINT8_MAX) {
            for (size_t i = 0; i < count; i++)
                static_cast<V *>(to)[i] = float8_to_float(bytes[i], item);
            return;
        }
        const Float8Table table(item); // looking up spares the branches, which such bytes would mispredict
        for (size_t i = 0; i < count; i++)
            static_cast<V *>(to)[i] = table.values[bytes[i]];
    });
}

void sp_host_store_floats(void *to, int64_t stride, sp_type type, const void *from, sp_type value,
                          size_t count) {
    with_one_of<F32, F64>(value, [&](auto wide) {
        with_one_of<F32, F64, F16, BF16>(type, [&](auto narrow) {
            using Item = decltype(narrow);
            for (size_t i = 0; i < count; i++)
                *reinterpret_cast<Item *>(static_cast<char *>(to) + (I64(i) * stride)) =
                    rounded_to<Item>(static_cast<const decltype(wide) *>(from)[i]);
        });
    });
}
