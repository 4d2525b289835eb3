/* A reader of TOML 1.0 that checks the whole document. */
#ifndef SP_CONFIG_TOML_PARSER_H
#define SP_CONFIG_TOML_PARSER_H

#include "config/toml/tree.h"
#include "streampol.h"

/* How deep tables and arrays may nest. It bounds the parser's use of the stack. */
enum { SP_TOML_MAX_DEPTH = 64 };

/* Reads `text`, which is valid UTF-8 and must outlive the tree. On success, the caller frees `tree` with
 * sp_toml_free. STREAMPOL_ERROR_CONFIG starts with "`name`:line:". */
streampol_status sp_toml_parse(const char *name, sp_text text, sp_toml_tree *tree);

#endif
