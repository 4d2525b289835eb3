#include "config/decode.h"

#include <iconv.h>
#include <stdlib.h>

#include "base/error.h"
#include "config/lock.h"

/* glibc has UTF-8 and UCS-2 built in. UTF-16 is a module, which a minimal container lacks, and differs from
 * UCS-2 only beyond U+FFFF. */
typedef struct encoding {
    const char *name, *built_in;
} encoding;

static bool starts_with(sp_text bytes, const char *start, size_t length) {
    return bytes.length >= length && memcmp(bytes.data, start, length) == 0;
}

/* With no mark, a zero byte gives UTF-16 away: a TOML file starts with an ASCII character other than NUL. */
static encoding encoding_of(sp_text bytes) {
    const bool has_one_zero = bytes.length >= 2 && !bytes.data[0] != !bytes.data[1];
    if (starts_with(bytes, "\xFF\xFE", 2) || (has_one_zero && bytes.data[0]))
        return (encoding){"UTF-16LE", "UCS-2LE"};
    if (starts_with(bytes, "\xFE\xFF", 2) || has_one_zero)
        return (encoding){"UTF-16BE", "UCS-2BE"};
    return (encoding){"UTF-8", "UTF-8"};
}

/* Writes the text up to its first fault at `*out`, and takes that much from `bytes`. Returns the name of the
 * encoding that it read, or NULL for lack of memory. */
static const char *convert(sp_text *bytes, char **out, size_t room) {
    const encoding from = encoding_of(*bytes);
    const char *name = from.name;
    iconv_t converter = iconv_open("UTF-8", name);
    if ((intptr_t)converter == -1)
        converter = iconv_open("UTF-8", name = from.built_in);
    if ((intptr_t)converter == -1)
        return NULL;
    (void)iconv(converter, (char **)&bytes->data, &bytes->length, out, &room);
    iconv_close(converter);
    return name;
}

streampol_status sp_decode(const char *name, sp_text bytes, char **text, size_t *length) {
    if (starts_with(bytes, "\xFF\xFE\0\0", 4) || starts_with(bytes, "\0\0\xFE\xFF", 4))
        return SP_FAIL(STREAMPOL_ERROR_CONFIG, "%s:1: the file is UTF-32; save it as UTF-8", name);
    /* Two bytes of UTF-16 become at most three. */
    const size_t room = bytes.length + bytes.length / 2;
    char *start = calloc(room + 1, 1), *end = start;
    /* iconv has a lock that a fork would leave held in the child. A fork waits for ours. */
    sp_config_lock();
    const char *read_as = start ? convert(&bytes, &end, room) : NULL;
    sp_config_unlock();
    if (!read_as) {
        free(start);
        return SP_FAIL_MEMORY("the configuration file");
    }

    /* glibc lets codes beyond U+10FFFF through. */
    int line = 1;
    const char *at = start;
    for (; at < end && memcmp(at, "\xF4\x90", 2) < 0; at++)
        line += *at == '\n';
    if (at < end || bytes.length > 0) {
        free(start);
        return SP_FAIL(STREAMPOL_ERROR_CONFIG, "%s:%d: this line is not valid %s; save the file as UTF-8",
                       name, line, read_as);
    }
    *text = start;
    *length = (size_t)(end - start);
    return STREAMPOL_OK;
}
