/* From the bytes of a text file, as editors and shells save it, to checked UTF-8. */
#ifndef SP_CONFIG_UTF8_H
#define SP_CONFIG_UTF8_H

#include "config/text.h"
#include "streampol.h"

/* Whether UTF-8 can hold `code`: it is in range, and not half of a UTF-16 pair. */
static inline bool sp_is_character(uint32_t code) {
    return code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
}

/* Writes one to four bytes, and returns their end. */
char *sp_utf8_put(char *out, uint32_t code);

/* Takes UTF-8 or UTF-16, with or without a byte order mark. `text` is for the caller to free.
 * STREAMPOL_ERROR_CONFIG starts with "`name`:line:". */
streampol_status sp_utf8_from_file(const char *name, sp_text bytes, char **text, size_t *length);

#endif
