/* Results must not depend on the caller's rounding or flush-to-zero mode, nor raise the caller's traps. */
#ifndef SP_KERNELS_HOST_FLOAT_MODE_H
#define SP_KERNELS_HOST_FLOAT_MODE_H

#include <stdbool.h>

#ifdef __x86_64__
#include <xmmintrin.h>

/* Far cheaper than <fenv.h>, which also saves the x87 unit. */
typedef unsigned sp_float_mode;

/* Sets IEEE 754's defaults and returns the mode that was in force. */
static inline sp_float_mode sp_float_mode_reset(void) {
    const sp_float_mode callers = _mm_getcsr();
    if ((callers & ~(unsigned)_MM_EXCEPT_MASK) != _MM_MASK_MASK)
        _mm_setcsr(_MM_MASK_MASK);
    return callers;
}

static inline void sp_float_mode_restore(const sp_float_mode *mode) {
    if (_mm_getcsr() != *mode)
        _mm_setcsr(*mode);
}

/* Whether an operation of this thread has overflowed since the last call. */
static inline bool sp_float_take_overflow(void) {
    const unsigned status = _mm_getcsr();
    if (status & _MM_EXCEPT_OVERFLOW)
        _mm_setcsr(status & ~(unsigned)_MM_EXCEPT_OVERFLOW);
    return (status & _MM_EXCEPT_OVERFLOW) != 0;
}
#else
#include <fenv.h>

typedef fenv_t sp_float_mode;

static inline sp_float_mode sp_float_mode_reset(void) {
    sp_float_mode callers;
    (void)fegetenv(&callers);
    (void)fesetenv(FE_DFL_ENV);
    return callers;
}

static inline void sp_float_mode_restore(const sp_float_mode *mode) {
    (void)fesetenv(mode);
}

static inline bool sp_float_take_overflow(void) {
    const bool has_overflowed = fetestexcept(FE_OVERFLOW) != 0;
    if (has_overflowed)
        (void)feclearexcept(FE_OVERFLOW);
    return has_overflowed;
}
#endif

#endif
