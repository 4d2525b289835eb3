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

enum { SP_FLOAT_OVERFLOW = _MM_EXCEPT_OVERFLOW, SP_FLOAT_UNDERFLOW = _MM_EXCEPT_UNDERFLOW };

/* Whether an operation of this thread has raised the flag since it was last taken. */
static inline bool sp_float_take(unsigned flag) {
    const unsigned status = _mm_getcsr();
    if (status & flag)
        _mm_setcsr(status & ~flag);
    return (status & flag) != 0;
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

enum { SP_FLOAT_OVERFLOW = FE_OVERFLOW, SP_FLOAT_UNDERFLOW = FE_UNDERFLOW };

static inline bool sp_float_take(unsigned flag) {
    const bool is_raised = fetestexcept((int)flag) != 0;
    if (is_raised)
        (void)feclearexcept((int)flag);
    return is_raised;
}
#endif

#endif
