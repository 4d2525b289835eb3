#include "config/text.h"

#include <stdio.h>

/* Even if all are escaped, this many bytes fit in an sp_shown. */
enum { SHOWN_BYTES = 80 };

/* <ctype.h> is avoided: its answers depend on the program's locale. */
static bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

sp_text sp_text_trim(sp_text text) {
    while (text.length && is_space(text.data[0]))
        text = (sp_text){text.data + 1, text.length - 1};
    while (text.length && is_space(text.data[text.length - 1]))
        text.length--;
    return text;
}

static int fold(char c) {
    if (c >= 'A' && c <= 'Z')
        return c - 'A' + 'a';
    return c == '-' || c == ' ' ? '_' : c;
}

/* The recursion is as deep as `slips`. */
static bool is_within(const char *at, const char *end, const char *word, int slips) {
    while (at < end && *word && fold(*at) == fold(*word)) {
        at++;
        word++;
    }
    if (at == end || !*word)
        return (size_t)(end - at) + strlen(word) <= (size_t)slips;
    if (slips == 0)
        return false;
    const bool is_swap =
        end - at > 1 && word[1] && fold(at[0]) == fold(word[1]) && fold(at[1]) == fold(word[0]);
    return is_within(at, end, word + 1, slips - 1) || is_within(at + 1, end, word, slips - 1) ||
           is_within(at + 1, end, word + 1, slips - 1) ||
           (is_swap && is_within(at + 2, end, word + 2, slips - 1));
}

bool sp_text_spells(sp_text text, const char *word) {
    text = sp_text_trim(text);
    return is_within(text.data, text.data + text.length, word, 0);
}

bool sp_text_resembles(sp_text text, const char *word) {
    text = sp_text_trim(text);
    return is_within(text.data, text.data + text.length, word, 2);
}

static bool continues_character(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

sp_shown sp_show(sp_text text) {
    size_t length = text.length;
    if (length > SHOWN_BYTES)
        for (length = SHOWN_BYTES; length > 0 && continues_character(text.data[length]);)
            length--;

    sp_shown shown;
    size_t used = 0;
    for (size_t at = 0; at < length; at++) {
        unsigned char byte = (unsigned char)text.data[at];
        if (byte < ' ' || byte == 0x7F)
            used += (size_t)snprintf(shown.text + used, sizeof shown.text - used, "\\x%02x", byte);
        else
            shown.text[used++] = (char)byte;
    }
    (void)snprintf(shown.text + used, sizeof shown.text - used, "%s", length < text.length ? "..." : "");
    return shown;
}

sp_shown sp_show_path(const char *path) {
    sp_shown shown;
    size_t length = strlen(path), room = sizeof shown.text - sizeof "...";
    const char *tail = length > room ? path + length - room : path;
    while (tail != path && continues_character(*tail))
        tail++;
    (void)snprintf(shown.text, sizeof shown.text, "%s%s", tail != path ? "..." : "", tail);
    return shown;
}
