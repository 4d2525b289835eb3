/* The debug log. A handler may call back into the library or wait for Python's lock, so never log
 * while holding a lock, or from a driver callback. */
#ifndef SP_BASE_LOG_H
#define SP_BASE_LOG_H

#include <stdatomic.h>
#include <stdbool.h>

#include "streampol.h"

/* The most detailed level that is wanted. Above every level until STREAMPOL_LOG has given one. */
extern atomic_int sp_log_threshold;

/* Reads a value of STREAMPOL_LOG, which may be NULL. False for a word that is no level. */
bool sp_log_parse_level(const char *text, streampol_log_level *level);

void sp_log_write(streampol_log_level level, const char *format, ...)
    __attribute__((cold, format(printf, 2, 3)));

/* Costs one load while `level` is off: the arguments are not evaluated. */
#define SP_LOG(level, ...)                                                                          \
    do {                                                                                            \
        if (atomic_load_explicit(&sp_log_threshold, memory_order_relaxed) >= STREAMPOL_LOG_##level) \
            sp_log_write(STREAMPOL_LOG_##level, __VA_ARGS__);                                       \
    } while (0)

#endif
