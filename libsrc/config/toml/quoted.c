#include "config/toml/quoted.h"

static void put_as_utf8(sp_toml_cursor *cursor, uint32_t code) {
    static const unsigned char lead_bits[] = {0x00, 0xC0, 0xE0, 0xF0};
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *cursor->strings++ = (char)(lead_bits[following] | code >> (6 * following));
    while (following-- > 0)
        *cursor->strings++ = (char)(0x80 | (code >> (6 * following) & 0x3F));
}

static streampol_status read_code_point(sp_toml_cursor *cursor, int digits) {
    uint32_t code = 0;
    for (int taken = 0; taken < digits; taken++, cursor->at++) {
        int digit = sp_toml_digit_value(sp_toml_peek(cursor));
        if (digit == 16)
            return SP_TOML_EXPECTED(cursor, "4 hexadecimal digits after \\u, or 8 after \\U");
        code = code << 4 | (uint32_t)digit;
    }
    if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
        return SP_TOML_FAIL(cursor, "the escape U+%04X is not a Unicode character", code);
    put_as_utf8(cursor, code);
    return STREAMPOL_OK;
}

/* A backslash that ends a line takes away all white space up to the next text. */
static bool take_continuation(sp_toml_cursor *cursor) {
    sp_toml_cursor ahead = *cursor;
    do
        sp_toml_skip_spaces(&ahead);
    while (sp_toml_take_newline(&ahead));
    if (ahead.line == cursor->line)
        return false;
    *cursor = ahead;
    return true;
}

static streampol_status read_escape(sp_toml_cursor *cursor, bool is_multiline) {
    static const char letters[] = "btnfr\"\\", meanings[] = "\b\t\n\f\r\"\\";
    if (is_multiline && take_continuation(cursor))
        return STREAMPOL_OK;
    if (sp_toml_take(cursor, "u"))
        return read_code_point(cursor, 4);
    if (sp_toml_take(cursor, "U"))
        return read_code_point(cursor, 8);
    const char *letter = memchr(letters, sp_toml_peek(cursor), sizeof letters - 1);
    if (!letter)
        return SP_TOML_EXPECTED(cursor, "one of b t n f r u U \" \\ after a backslash");
    *cursor->strings++ = meanings[letter - letters];
    cursor->at++;
    return STREAMPOL_OK;
}

static streampol_status read_content(sp_toml_cursor *cursor, const char *delimiter) {
    bool is_multiline = delimiter[1] != '\0', has_escapes = delimiter[0] == '"';
    sp_toml_cursor opening = *cursor;
    if (is_multiline)
        sp_toml_take_newline(cursor);

    while (!sp_toml_take(cursor, delimiter)) {
        if (has_escapes && sp_toml_take(cursor, "\\"))
            SP_TRY(read_escape(cursor, is_multiline));
        else if (is_multiline && sp_toml_take_newline(cursor))
            *cursor->strings++ = '\n';
        else if (sp_toml_is_printable(sp_toml_peek(cursor)))
            *cursor->strings++ = *cursor->at++;
        else if (is_multiline && cursor->at == cursor->end)
            return SP_TOML_FAIL(&opening, "the string that starts here has no closing %s", delimiter);
        else
            return SP_TOML_EXPECTED(cursor, "a closing quote");
    }
    /* Up to two quotes just inside the closing three belong to the content. */
    for (int extra = 0; is_multiline && extra < 2 && sp_toml_peek(cursor) == delimiter[0]; extra++)
        *cursor->strings++ = *cursor->at++;
    return STREAMPOL_OK;
}

streampol_status sp_toml_read_quoted(sp_toml_cursor *cursor, bool may_span_lines, sp_text *content) {
    const char *delimiter = sp_toml_peek(cursor) == '"' ? "\"\"\"" : "'''";
    if (!may_span_lines || !sp_toml_take(cursor, delimiter)) {
        delimiter += 2;
        cursor->at++;
    }
    const char *start = cursor->strings;
    SP_TRY(read_content(cursor, delimiter));
    *content = sp_text_between(start, cursor->strings);
    return STREAMPOL_OK;
}
