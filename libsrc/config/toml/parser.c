#include "config/toml/parser.h"

#include <stdlib.h>

#include "config/toml/quoted.h"
#include "config/toml/unquoted.h"

static const sp_text no_key = {"", 0};

static streampol_status add_node(sp_toml_cursor *cursor, sp_toml_tree *tree, sp_toml_node *parent,
                                 sp_text key, sp_toml_node **node) {
    *node = sp_toml_add(tree, parent, key);
    if (!*node)
        return SP_FAIL_MEMORY("the configuration file");
    (*node)->line = cursor->line;
    return STREAMPOL_OK;
}

static streampol_status make_container(sp_toml_cursor *cursor, sp_toml_node *node, sp_toml_kind kind,
                                       sp_toml_origin origin) {
    if (node->depth > SP_TOML_MAX_DEPTH)
        return SP_TOML_FAIL(cursor, "tables and arrays nest more than %d levels deep", SP_TOML_MAX_DEPTH);
    node->kind = (uint8_t)kind;
    node->origin = (uint8_t)origin;
    return STREAMPOL_OK;
}

static streampol_status add_container(sp_toml_cursor *cursor, sp_toml_tree *tree, sp_toml_node *parent,
                                      sp_text key, sp_toml_kind kind, sp_toml_origin origin,
                                      sp_toml_node **node) {
    SP_TRY(add_node(cursor, tree, parent, key, node));
    return make_container(cursor, *node, kind, origin);
}

static streampol_status refuse_redefinition(sp_toml_cursor *cursor, const sp_toml_node *node) {
    return SP_TOML_FAIL(cursor, "`%s` was already defined on line %d", sp_show(node->key).text, node->line);
}

static streampol_status read_key_part(sp_toml_cursor *cursor, sp_text *key) {
    sp_toml_skip_spaces(cursor);
    if (sp_toml_is_quote(sp_toml_peek(cursor))) {
        SP_TRY(sp_toml_read_quoted(cursor, false, key));
    } else {
        const char *start = cursor->at;
        while (sp_toml_is_bare(sp_toml_peek(cursor)))
            cursor->at++;
        if (cursor->at == start)
            return SP_TOML_EXPECTED(cursor, "a key");
        *key = sp_text_between(start, cursor->at);
    }
    sp_toml_skip_spaces(cursor);
    return STREAMPOL_OK;
}

/* Steps from `table` to its child `key`, on the way along a header's path or a dotted key. */
static streampol_status descend(sp_toml_cursor *cursor, sp_toml_tree *tree, sp_toml_origin way, sp_text key,
                                sp_toml_node **table) {
    sp_toml_node *child = sp_toml_find(*table, key);
    if (!child)
        return add_container(cursor, tree, *table, key, SP_TOML_TABLE, way, table);
    if (child->origin == SP_TOML_BY_VALUE ||
        (child->origin == SP_TOML_BY_HEADER && way == SP_TOML_BY_DOTTED_KEY))
        return refuse_redefinition(cursor, child);
    if (child->origin == SP_TOML_BY_HEADER_PATH)
        child->origin = (uint8_t)way;
    *table = child->kind == SP_TOML_ARRAY ? child->last : child;
    return STREAMPOL_OK;
}

/* Reads `a.b.c`: moves `table` to a.b, and sets `key` to c. */
static streampol_status read_key(sp_toml_cursor *cursor, sp_toml_tree *tree, sp_toml_origin way,
                                 sp_toml_node **table, sp_text *key) {
    SP_TRY(read_key_part(cursor, key));
    while (sp_toml_take(cursor, ".")) {
        SP_TRY(descend(cursor, tree, way, *key, table));
        SP_TRY(read_key_part(cursor, key));
    }
    return STREAMPOL_OK;
}

/* SP_TOML_MAX_DEPTH bounds the recursion. */
static streampol_status read_value(sp_toml_cursor *cursor, sp_toml_tree *tree, sp_toml_node *node);

static streampol_status read_pair(sp_toml_cursor *cursor, sp_toml_tree *tree, sp_toml_node *table) {
    sp_text key;
    SP_TRY(read_key(cursor, tree, SP_TOML_BY_DOTTED_KEY, &table, &key));
    if (!sp_toml_take(cursor, "="))
        return SP_TOML_EXPECTED(cursor, "`=` after the key");
    sp_toml_node *node = sp_toml_find(table, key);
    if (node)
        return refuse_redefinition(cursor, node);
    SP_TRY(add_node(cursor, tree, table, key, &node));
    sp_toml_skip_spaces(cursor);
    return read_value(cursor, tree, node);
}

static streampol_status read_array(sp_toml_cursor *cursor, sp_toml_tree *tree, sp_toml_node *array) {
    SP_TRY(make_container(cursor, array, SP_TOML_ARRAY, SP_TOML_BY_VALUE));
    do {
        sp_toml_skip_blank_lines(cursor);
        if (sp_toml_peek(cursor) == ']')
            break;
        sp_toml_node *item;
        SP_TRY(add_node(cursor, tree, array, no_key, &item));
        SP_TRY(read_value(cursor, tree, item));
        sp_toml_skip_blank_lines(cursor);
    } while (sp_toml_take(cursor, ","));
    return sp_toml_take(cursor, "]") ? STREAMPOL_OK : SP_TOML_EXPECTED(cursor, "`,` or `]` in an array");
}

static streampol_status read_inline_table(sp_toml_cursor *cursor, sp_toml_tree *tree, sp_toml_node *table) {
    SP_TRY(make_container(cursor, table, SP_TOML_TABLE, SP_TOML_BY_VALUE));
    sp_toml_skip_spaces(cursor);
    if (sp_toml_take(cursor, "}"))
        return STREAMPOL_OK;
    do {
        SP_TRY(read_pair(cursor, tree, table));
        sp_toml_skip_spaces(cursor);
    } while (sp_toml_take(cursor, ","));
    return sp_toml_take(cursor, "}") ? STREAMPOL_OK
                                     : SP_TOML_EXPECTED(cursor, "`,` or `}` in an inline table");
}

static streampol_status read_value(sp_toml_cursor *cursor, sp_toml_tree *tree, sp_toml_node *node) {
    if (sp_toml_take(cursor, "["))
        return read_array(cursor, tree, node);
    if (sp_toml_take(cursor, "{"))
        return read_inline_table(cursor, tree, node);
    if (!sp_toml_is_quote(sp_toml_peek(cursor)))
        return sp_toml_read_unquoted(cursor, node);
    node->kind = SP_TOML_STRING;
    return sp_toml_read_quoted(cursor, true, &node->text);
}

/* Reads the rest of [a.b], and sets `section` to that table. */
static streampol_status read_table_header(sp_toml_cursor *cursor, sp_toml_tree *tree,
                                          sp_toml_node **section) {
    sp_toml_node *parent = &tree->root;
    sp_text key;
    SP_TRY(read_key(cursor, tree, SP_TOML_BY_HEADER_PATH, &parent, &key));
    if (!sp_toml_take(cursor, "]"))
        return SP_TOML_EXPECTED(cursor, "`]` after the table's name");
    sp_toml_node *table = sp_toml_find(parent, key);
    if (!table)
        return add_container(cursor, tree, parent, key, SP_TOML_TABLE, SP_TOML_BY_HEADER, section);
    if (table->origin != SP_TOML_BY_HEADER_PATH)
        return refuse_redefinition(cursor, table);
    table->origin = SP_TOML_BY_HEADER;
    table->line = cursor->line;
    *section = table;
    return STREAMPOL_OK;
}

/* Reads the rest of [[a.b]], and sets `section` to a new table at the end of that array. */
static streampol_status read_array_header(sp_toml_cursor *cursor, sp_toml_tree *tree,
                                          sp_toml_node **section) {
    sp_toml_node *parent = &tree->root;
    sp_text key;
    SP_TRY(read_key(cursor, tree, SP_TOML_BY_HEADER_PATH, &parent, &key));
    if (!sp_toml_take(cursor, "]]"))
        return SP_TOML_EXPECTED(cursor, "`]]` after the array's name");
    sp_toml_node *array = sp_toml_find(parent, key);
    if (!array)
        SP_TRY(add_container(cursor, tree, parent, key, SP_TOML_ARRAY, SP_TOML_BY_HEADER, &array));
    else if (array->kind != SP_TOML_ARRAY || array->origin != SP_TOML_BY_HEADER)
        return refuse_redefinition(cursor, array);
    return add_container(cursor, tree, array, no_key, SP_TOML_TABLE, SP_TOML_BY_HEADER, section);
}

static streampol_status read_document(sp_toml_cursor *cursor, sp_toml_tree *tree) {
    sp_toml_node *section = &tree->root;
    for (sp_toml_skip_blank_lines(cursor); cursor->at < cursor->end; sp_toml_skip_blank_lines(cursor)) {
        if (sp_toml_take(cursor, "[["))
            SP_TRY(read_array_header(cursor, tree, &section));
        else if (sp_toml_take(cursor, "["))
            SP_TRY(read_table_header(cursor, tree, &section));
        else
            SP_TRY(read_pair(cursor, tree, section));
        sp_toml_skip_spaces_and_comment(cursor);
        if (cursor->at < cursor->end && !sp_toml_take_newline(cursor))
            return SP_TOML_EXPECTED(cursor, "the end of the line");
    }
    return STREAMPOL_OK;
}

streampol_status sp_toml_parse(const char *name, sp_text text, sp_toml_tree *tree) {
    *tree = (sp_toml_tree){.strings = malloc(text.length + 1)};
    if (!tree->strings)
        return SP_FAIL_MEMORY("the configuration file");
    sp_toml_cursor cursor = {name, text.data, text.data + text.length, 1, tree->strings};
    while (sp_toml_take(&cursor, "\xEF\xBB\xBF")) /* a byte order mark */
        continue;
    streampol_status status = read_document(&cursor, tree);
    if (status != STREAMPOL_OK)
        sp_toml_free(tree);
    return status;
}
