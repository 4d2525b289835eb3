/* A place in a TOML text, and the reading of what lies between its tokens. */
#ifndef SP_CONFIG_TOML_CURSOR_H
#define SP_CONFIG_TOML_CURSOR_H

#include "base/error.h"
#include "config/text.h"

enum { SP_TOML_END = -1 };

typedef struct sp_toml_cursor {
    const char *name; /* of the file, for messages */
    const char *at, *end;
    int line;
    char *strings; /* where the next string's content goes; it is never longer than its source */
} sp_toml_cursor;

/* STREAMPOL_ERROR_CONFIG, as "name:line: message". */
#define SP_TOML_FAIL(cursor, ...) \
    (sp_set_error(__VA_ARGS__),   \
     SP_FAIL(STREAMPOL_ERROR_CONFIG, "%s:%d: %s", (cursor)->name, (cursor)->line, streampol_last_error()))

/* The same, with the message "expected `wanted`, but found ...". */
#define SP_TOML_EXPECTED(cursor, wanted) \
    SP_TOML_FAIL(cursor, "expected %s, but found %s", wanted, sp_toml_describe_next(cursor).text)

sp_shown sp_toml_describe_next(const sp_toml_cursor *cursor);

static inline int sp_toml_peek(const sp_toml_cursor *cursor) {
    return cursor->at < cursor->end ? (unsigned char)*cursor->at : SP_TOML_END;
}

static inline bool sp_toml_is_digit(int c) {
    return c >= '0' && c <= '9';
}

static inline bool sp_toml_is_bare(int c) {
    return sp_toml_is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '-';
}

/* Whether a comment or a string may hold `c`. SP_TOML_END is not such a character. */
static inline bool sp_toml_is_printable(int c) {
    return c == '\t' || (c >= ' ' && c != 0x7F);
}

/* The value of a hexadecimal digit, else 16. */
int sp_toml_digit_value(int c);

/* Each steps over what it names, if that comes next. */
bool sp_toml_take(sp_toml_cursor *cursor, const char *token);
bool sp_toml_take_newline(sp_toml_cursor *cursor);
void sp_toml_skip_spaces(sp_toml_cursor *cursor);
void sp_toml_skip_spaces_and_comment(sp_toml_cursor *cursor);
void sp_toml_skip_blank_lines(sp_toml_cursor *cursor);

#endif
