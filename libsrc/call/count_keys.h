/* How many groups some keys need. */
#ifndef SP_CALL_COUNT_KEYS_H
#define SP_CALL_COUNT_KEYS_H

#include "call/view.h"

/* As streampol_count_keys, where each key would get `row_items` results. The keys have been checked. `stream`
 * is NULL on the host, and is not capturing. */
streampol_status sp_count_keys(const streampol_array *keys, int64_t row_items, streampol_stream *stream,
                               int64_t *count);

#endif
