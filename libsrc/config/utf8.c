#include "config/utf8.h"

#include <stdlib.h>

#include "base/error.h"

enum { BYTE_ORDER_MARK = 0xFEFF, NOT_A_CHARACTER = 0x110000 };

typedef enum encoding { UTF8, UTF16_LITTLE, UTF16_BIG, UTF32 } encoding;

typedef struct byte_range {
    const unsigned char *at, *end;
} byte_range;

char *sp_utf8_put(char *out, uint32_t code) {
    static const unsigned char lead_bits[] = {0x00, 0xC0, 0xE0, 0xF0};
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(lead_bits[following] | code >> (6 * following));
    while (following-- > 0)
        *out++ = (char)(0x80 | (code >> (6 * following) & 0x3F));
    return out;
}

static bool starts_with(sp_text bytes, const char *start, size_t length) {
    return bytes.length >= length && memcmp(bytes.data, start, length) == 0;
}

/* With no mark, zero bytes give it away: a TOML file starts with an ASCII character other than NUL. */
static encoding detect(sp_text bytes) {
    if (starts_with(bytes, "\xFF\xFE\0\0", 4) || starts_with(bytes, "\0\0\xFE\xFF", 4))
        return UTF32;
    if (starts_with(bytes, "\xFF\xFE", 2))
        return UTF16_LITTLE;
    if (starts_with(bytes, "\xFE\xFF", 2))
        return UTF16_BIG;
    if (bytes.length < 2 || !bytes.data[0] == !bytes.data[1])
        return UTF8;
    return bytes.data[0] ? UTF16_LITTLE : UTF16_BIG;
}

static uint32_t take_utf8(byte_range *bytes) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    uint32_t code = *bytes->at++;
    if (code < 0x80)
        return code;
    int following = (code >= 0xC0) + (code >= 0xE0) + (code >= 0xF0);
    if (following == 0 || code >= 0xF8)
        return NOT_A_CHARACTER;
    code &= 0x3FU >> following;
    for (int taken = 0; taken < following; taken++) {
        if (bytes->at == bytes->end || (*bytes->at & 0xC0) != 0x80)
            return NOT_A_CHARACTER;
        code = code << 6 | (*bytes->at++ & 0x3FU);
    }
    return code >= least[following] ? code : NOT_A_CHARACTER;
}

static uint32_t take_utf16_unit(byte_range *bytes, encoding order) {
    if (bytes->end - bytes->at < 2)
        return NOT_A_CHARACTER;
    uint32_t first = *bytes->at++, second = *bytes->at++;
    return order == UTF16_BIG ? first << 8 | second : second << 8 | first;
}

static uint32_t take_utf16(byte_range *bytes, encoding order) {
    uint32_t high = take_utf16_unit(bytes, order);
    if (high < 0xD800 || high > 0xDBFF)
        return high;
    uint32_t low = take_utf16_unit(bytes, order);
    if (low < 0xDC00 || low > 0xDFFF)
        return NOT_A_CHARACTER;
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

streampol_status sp_utf8_from_file(const char *name, sp_text bytes, char **text, size_t *length) {
    encoding found = detect(bytes);
    if (found == UTF32)
        return SP_FAIL(STREAMPOL_ERROR_CONFIG, "%s:1: the file is UTF-32; save it as UTF-8", name);
    /* Two bytes of UTF-16 become at most three. */
    char *start = malloc(bytes.length + bytes.length / 2 + 1), *out = start;
    if (!start)
        return SP_FAIL_MEMORY("the configuration file");

    byte_range rest = {(const unsigned char *)bytes.data, (const unsigned char *)bytes.data + bytes.length};
    for (int line = 1; rest.at < rest.end;) {
        uint32_t code = found == UTF8 ? take_utf8(&rest) : take_utf16(&rest, found);
        if (!sp_is_character(code)) {
            free(start);
            return SP_FAIL(STREAMPOL_ERROR_CONFIG, "%s:%d: this line is not valid %s; save the file as UTF-8",
                           name, line, found == UTF8 ? "UTF-8" : "UTF-16");
        }
        line += code == '\n';
        if (code != BYTE_ORDER_MARK || out != start)
            out = sp_utf8_put(out, code);
    }
    *text = start;
    *length = (size_t)(out - start);
    return STREAMPOL_OK;
}
