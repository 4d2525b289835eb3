/* TOML's numbers, booleans, dates and times. */
#ifndef SP_CONFIG_TOML_UNQUOTED_H
#define SP_CONFIG_TOML_UNQUOTED_H

#include "config/toml/cursor.h"
#include "config/toml/tree.h"

/* Reads the one that comes next into the `kind`, `text` and `integer` of `node`. */
streampol_status sp_toml_read_unquoted(sp_toml_cursor *cursor, sp_toml_node *node);

#endif
