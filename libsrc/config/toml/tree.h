/* A TOML document in memory. Floats, booleans and dates are checked, and kept only as written. */
#ifndef SP_CONFIG_TOML_TREE_H
#define SP_CONFIG_TOML_TREE_H

#include <stdint.h>

#include "config/text.h"

typedef enum sp_toml_kind {
    SP_TOML_TABLE,
    SP_TOML_ARRAY,
    SP_TOML_STRING,
    SP_TOML_INTEGER,
    SP_TOML_FLOAT,
    SP_TOML_BOOLEAN,
    SP_TOML_DATE_OR_TIME
} sp_toml_kind;

/* How a node came to be, which decides what may add to it later. */
typedef enum sp_toml_origin {
    SP_TOML_BY_VALUE,       /* key = value: nothing may */
    SP_TOML_BY_HEADER,      /* [table] or [[array]] */
    SP_TOML_BY_HEADER_PATH, /* `a` in [a.b], which a header may yet define */
    SP_TOML_BY_DOTTED_KEY   /* `a` in a.b = 1 */
} sp_toml_origin;

typedef struct sp_toml_node sp_toml_node;
struct sp_toml_node {
    sp_text key;        /* empty in an array */
    sp_toml_node *next; /* its parent's next child */
    union {
        struct {
            sp_toml_node *first, *last; /* a table's or an array's children, in the order written */
            sp_toml_node *by_key;       /* a table's again, as a search tree */
        };
        struct {
            sp_text text;    /* a string's content; any other value as it was written */
            int64_t integer; /* the nearest, if the number does not fit */
        };
    };
    sp_toml_node *smaller, *larger; /* its place in the parent's search tree */
    int line;
    uint8_t kind;   /* an sp_toml_kind */
    uint8_t origin; /* an sp_toml_origin */
    uint8_t depth;  /* 0 for the root */
    uint8_t rank;   /* for balancing the search tree */
};

/* All zero is an empty document. */
typedef struct sp_toml_tree {
    sp_toml_node root;
    struct sp_toml_block *blocks;
    char *strings; /* what quoted keys and strings point into */
} sp_toml_tree;

void sp_toml_free(sp_toml_tree *tree);

/* The child of `table` that is called `key`, or NULL. Takes logarithmic time, whatever the keys. */
sp_toml_node *sp_toml_find(const sp_toml_node *table, sp_text key);

/* Adds an empty table as the last child of `parent`, where `key` is new. NULL if out of memory. */
sp_toml_node *sp_toml_add(sp_toml_tree *tree, sp_toml_node *parent, sp_text key);

#endif
