#include "call/types.h"

#include "base/error.h"

streampol_status sp_type_from_dtype(streampol_dtype dtype, const char *role, sp_type *type) {
    for (int candidate = 0; candidate < SP_TYPE_COUNT && dtype.lanes == 1; candidate++) {
        if (sp_types[candidate].dtype.code == dtype.code && sp_types[candidate].dtype.bits == dtype.bits) {
            *type = (sp_type)candidate;
            return STREAMPOL_OK;
        }
    }
    if (sp_dtype_is_struct(dtype))
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "%s has structs for items, which only a custom op supports",
                       role);
    return SP_FAIL(STREAMPOL_ERROR_TYPE,
                   "%s has an unsupported type (DLPack code %d, %d bits, %d lanes); the types are bool, int8 "
                   "to int64, uint8 to uint64, float8_e4m3fn, float8_e5m2, float16, bfloat16, float32, "
                   "float64, complex64 and complex128",
                   role, dtype.code, dtype.bits, dtype.lanes);
}

uint64_t sp_type_largest(sp_type type) {
    if (type == SP_TYPE_B8)
        return 1;
    return UINT64_MAX >> (64 - sp_types[type].dtype.bits + sp_type_is_signed_integer(type));
}

static bool holds(sp_type wide, sp_type narrow) {
    const sp_type_info *outer = &sp_types[wide];
    const sp_type_info *inner = &sp_types[narrow];
    if (wide == narrow || narrow == SP_TYPE_B8)
        return true;
    if (outer->kind < inner->kind ||
        (outer->dtype.code == STREAMPOL_DTYPE_UINT && sp_type_is_signed_integer(narrow)))
        return false;
    /* A complex type's alignment is the size of a part. */
    if (outer->kind == SP_KIND_INTEGER || outer->alignment < 8)
        return outer->alignment > inner->alignment || (wide == SP_TYPE_C64 && narrow == SP_TYPE_F32);
    return true;
}

sp_type sp_type_common(sp_type_set types) {
    static const sp_type by_size[] = {SP_TYPE_B8,   SP_TYPE_I8,   SP_TYPE_U8,   SP_TYPE_I16,
                                      SP_TYPE_U16,  SP_TYPE_I32,  SP_TYPE_U32,  SP_TYPE_I64,
                                      SP_TYPE_U64,  SP_TYPE_E4M3, SP_TYPE_E5M2, SP_TYPE_F16,
                                      SP_TYPE_BF16, SP_TYPE_F32,  SP_TYPE_F64,  SP_TYPE_C64};
    /* float8 works in float32, where float16 would overflow. */
    if (types & ((1U << SP_TYPE_E4M3) | (1U << SP_TYPE_E5M2)) && __builtin_popcount(types) > 1)
        types |= 1U << SP_TYPE_F32;
    for (size_t i = 0; i < sizeof by_size / sizeof *by_size; i++) {
        bool holds_all = true;
        for (int type = 0; type < SP_TYPE_COUNT; type++)
            holds_all &= !((types >> type) & 1) || holds(by_size[i], (sp_type)type);
        if (holds_all)
            return by_size[i];
    }
    return SP_TYPE_C128;
}

streampol_status streampol_promote_dtypes(streampol_dtype a, streampol_dtype b, streampol_dtype *result) {
    SP_REQUIRE(result);
    sp_type first;
    sp_type second;
    SP_TRY(sp_type_from_dtype(a, "an array", &first));
    SP_TRY(sp_type_from_dtype(b, "an array", &second));
    *result = sp_types[sp_type_common((1U << first) | (1U << second))].dtype;
    return STREAMPOL_OK;
}
