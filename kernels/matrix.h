/* The kernel matrix: the (fold, item, value) triples that a back end compiles. `item` is the type in
 * memory, and `value` is the type that the fold works in.
 *
 * SP_DIRECT_<fold>(X) lists the triples that get a kernel of their own for contiguous input: each item
 * type in its natural value type, and the widenings that people ask for.
 *
 * SP_WIDEST_<fold>(X) lists one triple for each kind: int64, uint64, float64 and complex128. A general
 * kernel converts items of any type to these as it loads them, so the few of them cover whatever has no
 * direct kernel. That keeps the build small: a new shape adds direct kernels only where they pay.
 *
 * SP_LINE_<fold>(X) lists the (fold, value) pairs that have a GPU kernel for one dimension with any stride.
 * It gives the bits of the direct kernel, which a general one does not.
 *
 * For axes, segments and lists, a GPU has a kernel of each family for each of SP_VALUE_TYPES, which learns
 * the folds and the item type when it runs. SP_GROUPED_<fold>(X) lists the pairs that also have quicker ones
 * of their own, for a call with that fold alone. SP_TWINS_<fold>(X) lists those that also have them for two
 * adjacent results of narrow items at a time.
 *
 * With `where`, weights, an index or float8 items, a call works in float32 or one of the widest types, whose
 * kernels for any folds can also load those. The weighted folds have such kernels in SP_WEIGHTED_TYPES. */
#ifndef SP_KERNELS_MATRIX_H
#define SP_KERNELS_MATRIX_H

/* clang-format off */
#define SP_FOLDS(X) \
    X(Sum) X(Prod) X(Min) X(Max) X(ArgMin) X(ArgMax) X(Moments) X(Norm1) X(Norm2) X(LogSumExp) \
    X(Nonzero) X(AbsMax) X(BitAnd) X(BitOr) X(BitXor)
#define SP_WEIGHTED_FOLDS(X) X(WeightedMean) X(WeightedMoments) X(WeightedLogSumExp)

#define SP_ON_INTEGERS(X, F) \
    X(F, B8, U8) X(F, I8, I8) X(F, I16, I16) X(F, I32, I32) X(F, I64, I64) \
    X(F, U8, U8) X(F, U16, U16) X(F, U32, U32) X(F, U64, U64)
#define SP_ON_REALS(X, F) SP_ON_INTEGERS(X, F) X(F, F16, F32) X(F, BF16, F32) X(F, F32, F32) X(F, F64, F64)
#define SP_ON_ALL(X, F) SP_ON_REALS(X, F) X(F, C64, C64) X(F, C128, C128)

#define SP_DIRECT_Sum(X) \
    SP_ON_ALL(X, Sum) X(Sum, F16, F64) X(Sum, BF16, F64) X(Sum, F32, F64) X(Sum, C64, C128)
#define SP_DIRECT_Prod(X)      SP_ON_ALL(X, Prod)
#define SP_DIRECT_Min(X)       SP_ON_ALL(X, Min)
#define SP_DIRECT_Max(X)       SP_ON_ALL(X, Max)
#define SP_DIRECT_ArgMin(X)    SP_ON_ALL(X, ArgMin)
#define SP_DIRECT_ArgMax(X)    SP_ON_ALL(X, ArgMax)
#define SP_DIRECT_Moments(X)   SP_ON_ALL(X, Moments) X(Moments, F32, F64)
#define SP_DIRECT_Norm1(X)     SP_ON_ALL(X, Norm1) X(Norm1, F32, F64)
#define SP_DIRECT_Norm2(X)     SP_ON_ALL(X, Norm2) X(Norm2, F32, F64)
#define SP_DIRECT_LogSumExp(X) SP_ON_REALS(X, LogSumExp)
#define SP_DIRECT_Nonzero(X)   SP_ON_ALL(X, Nonzero)
#define SP_DIRECT_AbsMax(X)    SP_ON_ALL(X, AbsMax)
#define SP_DIRECT_BitAnd(X)    SP_ON_INTEGERS(X, BitAnd)
#define SP_DIRECT_BitOr(X)     SP_ON_INTEGERS(X, BitOr)
#define SP_DIRECT_BitXor(X)    SP_ON_INTEGERS(X, BitXor)

#define SP_ON_WIDEST_INTEGERS(X, F) X(F, I64, I64) X(F, U64, U64)
#define SP_ON_WIDEST_REALS(X, F)    SP_ON_WIDEST_INTEGERS(X, F) X(F, F64, F64)
#define SP_ON_WIDEST(X, F)          SP_ON_WIDEST_REALS(X, F) X(F, C128, C128)

#define SP_WIDEST_Sum(X)       SP_ON_WIDEST(X, Sum)
#define SP_WIDEST_Prod(X)      SP_ON_WIDEST(X, Prod)
#define SP_WIDEST_Min(X)       SP_ON_WIDEST(X, Min)
#define SP_WIDEST_Max(X)       SP_ON_WIDEST(X, Max)
#define SP_WIDEST_ArgMin(X)    SP_ON_WIDEST(X, ArgMin)
#define SP_WIDEST_ArgMax(X)    SP_ON_WIDEST(X, ArgMax)
#define SP_WIDEST_Moments(X)   SP_ON_WIDEST(X, Moments)
#define SP_WIDEST_Norm1(X)     SP_ON_WIDEST(X, Norm1)
#define SP_WIDEST_Norm2(X)     SP_ON_WIDEST(X, Norm2)
#define SP_WIDEST_LogSumExp(X) SP_ON_WIDEST_REALS(X, LogSumExp)
#define SP_WIDEST_Nonzero(X)   SP_ON_WIDEST(X, Nonzero)
#define SP_WIDEST_AbsMax(X)    SP_ON_WIDEST(X, AbsMax)
#define SP_WIDEST_BitAnd(X)    SP_ON_WIDEST_INTEGERS(X, BitAnd)
#define SP_WIDEST_BitOr(X)     SP_ON_WIDEST_INTEGERS(X, BitOr)
#define SP_WIDEST_BitXor(X)    SP_ON_WIDEST_INTEGERS(X, BitXor)

#define SP_IN_FLOATS(X, F)  X(F, F32) X(F, F64)
#define SP_IN_COMPLEX(X, F) X(F, C64) X(F, C128)
#define SP_IN_REALS(X, F)   X(F, I32) X(F, U32) X(F, I64) X(F, U64) SP_IN_FLOATS(X, F)

#define SP_LINE_Sum(X)       SP_IN_FLOATS(X, Sum) SP_IN_COMPLEX(X, Sum)
#define SP_LINE_Prod(X)      SP_IN_FLOATS(X, Prod) SP_IN_COMPLEX(X, Prod)
#define SP_LINE_Min(X)       SP_IN_COMPLEX(X, Min)
#define SP_LINE_Max(X)       SP_IN_COMPLEX(X, Max)
#define SP_LINE_ArgMin(X)
#define SP_LINE_ArgMax(X)
#define SP_LINE_Moments(X)   SP_IN_REALS(X, Moments) SP_IN_COMPLEX(X, Moments)
#define SP_LINE_Norm1(X)     SP_IN_FLOATS(X, Norm1) SP_IN_COMPLEX(X, Norm1)
#define SP_LINE_Norm2(X)     SP_IN_REALS(X, Norm2) SP_IN_COMPLEX(X, Norm2)
#define SP_LINE_LogSumExp(X) SP_IN_REALS(X, LogSumExp)
#define SP_LINE_Nonzero(X)
#define SP_LINE_AbsMax(X)
#define SP_LINE_BitAnd(X)
#define SP_LINE_BitOr(X)
#define SP_LINE_BitXor(X)

#define SP_IN_COMMON(X, F) X(F, I32) X(F, I64) SP_IN_FLOATS(X, F)

#define SP_GROUPED_Sum(X)       SP_IN_COMMON(X, Sum) X(Sum, C64)
#define SP_GROUPED_Prod(X)
#define SP_GROUPED_Min(X)       SP_IN_COMMON(X, Min)
#define SP_GROUPED_Max(X)       SP_IN_COMMON(X, Max)
#define SP_GROUPED_ArgMin(X)    X(ArgMin, I32) SP_IN_FLOATS(X, ArgMin)
#define SP_GROUPED_ArgMax(X)    X(ArgMax, I32) SP_IN_FLOATS(X, ArgMax)
#define SP_GROUPED_Moments(X)   SP_IN_FLOATS(X, Moments)
#define SP_GROUPED_Norm1(X)     SP_IN_FLOATS(X, Norm1)
#define SP_GROUPED_Norm2(X)     SP_IN_FLOATS(X, Norm2)
#define SP_GROUPED_LogSumExp(X) SP_IN_FLOATS(X, LogSumExp)
#define SP_GROUPED_Nonzero(X)   X(Nonzero, I32) X(Nonzero, F32)
#define SP_GROUPED_AbsMax(X)    X(AbsMax, F32)
#define SP_GROUPED_BitAnd(X)
#define SP_GROUPED_BitOr(X)
#define SP_GROUPED_BitXor(X)

#define SP_TWINS_Sum(X)       X(Sum, I32) X(Sum, F32)
#define SP_TWINS_Prod(X)
#define SP_TWINS_Min(X)       X(Min, I32) X(Min, F32)
#define SP_TWINS_Max(X)       X(Max, I32) X(Max, F32)
#define SP_TWINS_ArgMin(X)
#define SP_TWINS_ArgMax(X)
#define SP_TWINS_Moments(X)
#define SP_TWINS_Norm1(X)     X(Norm1, F32)
#define SP_TWINS_Norm2(X)     X(Norm2, F32)
#define SP_TWINS_LogSumExp(X)
#define SP_TWINS_Nonzero(X)   X(Nonzero, I32)
#define SP_TWINS_AbsMax(X)
#define SP_TWINS_BitAnd(X)
#define SP_TWINS_BitOr(X)
#define SP_TWINS_BitXor(X)

#define SP_VALUE_TYPES(X) X(I32) X(U32) X(I64) X(U64) X(F32) X(F64) X(C64) X(C128)
#define SP_EXACT_TYPES(X) X(I64) X(U64) X(F32) X(F64) X(C128)
#define SP_WEIGHTED_TYPES(X) X(F32) X(F64) X(C128)

/* Whether an sp_fold works in an sp_type. */
#define SP_TAKES(fold, value) \
    ((fold) >= SP_FOLD_BitAnd && (fold) <= SP_FOLD_BitXor \
         ? (value) < SP_TYPE_F16 \
         : ((fold) != SP_FOLD_LogSumExp && (fold) != SP_FOLD_WeightedLogSumExp) || (value) < SP_TYPE_C64)
/* clang-format on */

#include "kernels/reduction.h"

/* The value type of the general kernel that stands in for `value`. */
static inline sp_type sp_widest_of(sp_type value) {
    if (value >= SP_TYPE_C64)
        return SP_TYPE_C128;
    if (value >= SP_TYPE_F16)
        return SP_TYPE_F64;
    return value >= SP_TYPE_U8 ? SP_TYPE_U64 : SP_TYPE_I64;
}

#endif
