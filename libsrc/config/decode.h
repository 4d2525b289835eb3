/* From the bytes of a text file, as editors and shells save it, to checked UTF-8. */
#ifndef SP_CONFIG_DECODE_H
#define SP_CONFIG_DECODE_H

#include "config/text.h"
#include "streampol.h"

/* Takes UTF-8 or UTF-16, and keeps a byte order mark. `text` is for the caller to free.
 * STREAMPOL_ERROR_CONFIG starts with "`name`:line:". */
streampol_status sp_decode(const char *name, sp_text bytes, char **text, size_t *length);

#endif
