/* Shows what the TOML reader makes of each document on standard input, as one line of JSON each: a string
 * for an error, else the document with each plain value as [kind, text]. A document is its length as a
 * native uint32_t, then its bytes. The public API shows only [streaming], so this is built from source. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/decode.h"
#include "config/toml/parser.h"

static void print_string(sp_text text) {
    putchar('"');
    for (size_t at = 0; at < text.length; at++) {
        unsigned char byte = (unsigned char)text.data[at];
        printf(byte < ' ' || byte == '"' || byte == '\\' ? "\\u%04x" : "%c", byte);
    }
    putchar('"');
}

static void print_node(const sp_toml_node *node) {
    static const char *const kinds[] = {[SP_TOML_STRING] = "string",
                                        [SP_TOML_FLOAT] = "float",
                                        [SP_TOML_BOOLEAN] = "boolean",
                                        [SP_TOML_DATE_OR_TIME] = "date or time"};
    bool is_table = node->kind == SP_TOML_TABLE;
    if (is_table || node->kind == SP_TOML_ARRAY) {
        printf(is_table ? "{" : "[\"array\",[");
        for (const sp_toml_node *child = node->first; child; child = child->next) {
            if (is_table) {
                print_string(child->key);
                putchar(':');
            }
            print_node(child);
            if (child->next)
                putchar(',');
        }
        printf(is_table ? "}" : "]]");
    } else if (node->kind == SP_TOML_INTEGER) {
        printf("[\"integer\",%" PRId64 "]", node->integer);
    } else {
        printf("[\"%s\",", kinds[node->kind]);
        print_string(node->text);
        putchar(']');
    }
}

static void print_document(sp_text bytes) {
    char *text = NULL;
    size_t length;
    sp_toml_tree tree;
    if (sp_decode("doc", bytes, &text, &length) == STREAMPOL_OK &&
        sp_toml_parse("doc", (sp_text){text, length}, &tree) == STREAMPOL_OK) {
        print_node(&tree.root);
        sp_toml_free(&tree);
    } else {
        print_string(sp_text_of(streampol_last_error()));
    }
    putchar('\n');
    free(text);
}

int main(void) {
    static char bytes[1 << 20];
    for (uint32_t length; fread(&length, sizeof length, 1, stdin) == 1;) {
        if (length > sizeof bytes || fread(bytes, 1, length, stdin) != length)
            return EXIT_FAILURE;
        print_document((sp_text){bytes, length});
    }
    return EXIT_SUCCESS;
}
