#include "config/toml/tree.h"

#include <stdlib.h>

enum { NODES_IN_BLOCK = 128 };

struct sp_toml_block {
    struct sp_toml_block *previous;
    int used;
    sp_toml_node nodes[NODES_IN_BLOCK];
};

void sp_toml_free(sp_toml_tree *tree) {
    for (struct sp_toml_block *block = tree->blocks, *previous; block; block = previous) {
        previous = block->previous;
        free(block);
    }
    free(tree->strings);
    *tree = (sp_toml_tree){0};
}

static int compare(sp_text a, sp_text b) {
    if (a.length != b.length)
        return a.length < b.length ? -1 : 1;
    return memcmp(a.data, b.data, a.length);
}

sp_toml_node *sp_toml_find(const sp_toml_node *table, sp_text key) {
    sp_toml_node *node = table->by_key;
    while (node) {
        int order = compare(key, node->key);
        if (order == 0)
            break;
        node = order < 0 ? node->smaller : node->larger;
    }
    return node;
}

/* An AA tree: unlike a hash table, no choice of keys makes it slow. Returns the new top. */
static sp_toml_node *insert(sp_toml_node *top, sp_toml_node *node) {
    if (!top)
        return node;
    if (compare(node->key, top->key) < 0)
        top->smaller = insert(top->smaller, node);
    else
        top->larger = insert(top->larger, node);

    sp_toml_node *smaller = top->smaller;
    if (smaller && smaller->rank == top->rank) {
        top->smaller = smaller->larger;
        smaller->larger = top;
        top = smaller;
    }
    sp_toml_node *larger = top->larger;
    if (larger && larger->larger && larger->larger->rank == top->rank) {
        top->larger = larger->smaller;
        larger->smaller = top;
        larger->rank++;
        top = larger;
    }
    return top;
}

sp_toml_node *sp_toml_add(sp_toml_tree *tree, sp_toml_node *parent, sp_text key) {
    if (!tree->blocks || tree->blocks->used == NODES_IN_BLOCK) {
        struct sp_toml_block *block = calloc(1, sizeof *block);
        if (!block)
            return NULL;
        block->previous = tree->blocks;
        tree->blocks = block;
    }
    sp_toml_node *node = &tree->blocks->nodes[tree->blocks->used++];
    node->key = key;
    node->depth = (uint8_t)(parent->depth + 1);
    *(parent->last ? &parent->last->next : &parent->first) = node;
    parent->last = node;
    if (parent->kind == SP_TOML_TABLE)
        parent->by_key = insert(parent->by_key, node);
    return node;
}
