#include "config/toml/cursor.h"

#include <stdio.h>

int sp_toml_digit_value(int c) {
    if (sp_toml_is_digit(c))
        return c - '0';
    if (c >= 'a' && c <= 'f')
        return c - 'a' + 10;
    return c >= 'A' && c <= 'F' ? c - 'A' + 10 : 16;
}

bool sp_toml_take(sp_toml_cursor *cursor, const char *token) {
    const char *at = cursor->at;
    for (; *token; token++, at++)
        if (at == cursor->end || *at != *token)
            return false;
    cursor->at = at;
    return true;
}

bool sp_toml_take_newline(sp_toml_cursor *cursor) {
    if (!sp_toml_take(cursor, "\n") && !sp_toml_take(cursor, "\r\n"))
        return false;
    cursor->line++;
    return true;
}

void sp_toml_skip_spaces(sp_toml_cursor *cursor) {
    while (sp_toml_peek(cursor) == ' ' || sp_toml_peek(cursor) == '\t')
        cursor->at++;
}

void sp_toml_skip_spaces_and_comment(sp_toml_cursor *cursor) {
    sp_toml_skip_spaces(cursor);
    if (sp_toml_take(cursor, "#"))
        while (sp_toml_is_printable(sp_toml_peek(cursor)))
            cursor->at++;
}

void sp_toml_skip_blank_lines(sp_toml_cursor *cursor) {
    do
        sp_toml_skip_spaces_and_comment(cursor);
    while (sp_toml_take_newline(cursor));
}

/* Characters that look right on the screen, or cannot be seen, so that quoting them would not help. */
static const char *name_next(sp_toml_cursor cursor) {
    static const struct {
        const char *token, *name;
    } named[] = {
        {"\n", "the end of the line"},
        {"\r\n", "the end of the line"},
        {"\r", "a carriage return alone; save the file with LF or CRLF line ends"},
        {"\xC2\xA0", "a no-break space; use an ordinary one"},
        {"\xE2\x80\x8B", "a zero-width space"},
        {"\xE2\x80\x98", "a curly quote; use a straight one"},
        {"\xE2\x80\x99", "a curly quote; use a straight one"},
        {"\xE2\x80\x9C", "a curly quote; use a straight one"},
        {"\xE2\x80\x9D", "a curly quote; use a straight one"},
        {"\xEF\xBB\xBF", "a byte order mark inside the file"},
    };
    for (size_t at = 0; at < sizeof named / sizeof named[0]; at++)
        if (sp_toml_take(&cursor, named[at].token))
            return named[at].name;
    return cursor.at == cursor.end ? "the end of the file" : NULL;
}

sp_shown sp_toml_describe_next(const sp_toml_cursor *cursor) {
    sp_shown description;
    const char *name = name_next(*cursor);
    sp_toml_cursor rest = *cursor;
    while (sp_toml_is_printable(sp_toml_peek(&rest)))
        rest.at++;

    if (name)
        (void)snprintf(description.text, sizeof description.text, "%s", name);
    else if (rest.at == cursor->at)
        (void)snprintf(description.text, sizeof description.text, "the control character U+%04X",
                       (unsigned)sp_toml_peek(cursor));
    else
        (void)snprintf(description.text, sizeof description.text, "`%.380s`",
                       sp_show(sp_text_between(cursor->at, rest.at)).text);
    return description;
}
