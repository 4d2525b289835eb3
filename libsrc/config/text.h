/* Pieces of text that need not end in NUL, and how to show them in a message. */
#ifndef SP_CONFIG_TEXT_H
#define SP_CONFIG_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef struct sp_text {
    const char *data;
    size_t length;
} sp_text;

static inline sp_text sp_text_of(const char *string) {
    return (sp_text){string, strlen(string)};
}

static inline sp_text sp_text_between(const char *start, const char *end) {
    return (sp_text){start, (size_t)(end - start)};
}

sp_text sp_text_trim(sp_text text);

/* Whether `text` is `word`, whatever its case and outer spaces. `_`, `-` and a space stand for each other. */
bool sp_text_spells(sp_text text, const char *word);

/* The same, but for up to two letters that are missing, added, wrong or swapped. */
bool sp_text_resembles(sp_text text, const char *word);

/* Short enough to leave room for the rest of a message. Use as printf("%s", sp_show(text).text). */
typedef struct sp_shown {
    char text[400];
} sp_shown;

/* The start of `text`, on one line, with control characters escaped. */
sp_shown sp_show(sp_text text);

/* The end of `path`. */
sp_shown sp_show_path(const char *path);

#endif
