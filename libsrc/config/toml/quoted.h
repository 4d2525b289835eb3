/* TOML's four kinds of string. */
#ifndef SP_CONFIG_TOML_QUOTED_H
#define SP_CONFIG_TOML_QUOTED_H

#include "config/toml/cursor.h"

static inline bool sp_toml_is_quote(int c) {
    return c == '"' || c == '\'';
}

/* Reads the string whose opening quote comes next. A key may not span lines. */
streampol_status sp_toml_read_quoted(sp_toml_cursor *cursor, bool may_span_lines, sp_text *content);

#endif
