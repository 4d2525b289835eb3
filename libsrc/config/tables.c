/* Settings belong in [streaming], which is read strictly. The file may also serve other programs, so a
 * setting elsewhere is taken or refused only where it is plainly meant for us. */
#include "config/tables.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/log.h"
#include "config/decode.h"
#include "config/toml/parser.h"

typedef struct reader {
    const char *name; /* of the file, for messages */
    sp_settings *settings;
    const sp_toml_node *own_table; /* [streaming], or NULL */
    bool is_in_own_table[SP_SETTING_COUNT];
} reader;

static bool is_container(const sp_toml_node *node) {
    return node->kind == SP_TOML_TABLE || node->kind == SP_TOML_ARRAY;
}

static sp_shown show_value(const sp_toml_node *node) {
    if (node->kind == SP_TOML_TABLE)
        return (sp_shown){"a table"};
    return node->kind == SP_TOML_ARRAY ? (sp_shown){"an array"} : sp_show(node->text);
}

static bool read_value(const sp_toml_node *node, sp_setting setting, int32_t *value) {
    if (node->kind == SP_TOML_STRING)
        return sp_setting_parse(setting, node->text, value);
    return node->kind == SP_TOML_INTEGER && sp_setting_from_integer(setting, node->integer, value);
}

static streampol_status refuse_key(const reader *self, const sp_toml_node *node) {
    return SP_FAIL(STREAMPOL_ERROR_CONFIG, "%s:%d: unknown key \"%s\": [streaming] takes %s", self->name,
                   node->line, sp_show(node->key).text, sp_setting_keys().text);
}

static streampol_status take(const reader *self, const sp_toml_node *node, sp_setting setting) {
    const char *key = sp_setting_rules[setting].key;
    int32_t value;
    if (!read_value(node, setting, &value)) {
        const char *quote = node->kind == SP_TOML_STRING ? "\"" : "";
        return SP_FAIL(STREAMPOL_ERROR_CONFIG, "%s:%d: %s cannot be %s%s%s: use %s", self->name, node->line,
                       key, quote, show_value(node).text, quote, sp_setting_choices(setting).text);
    }
    const int earlier_line = self->settings->of[setting].line;
    if (earlier_line && self->settings->of[setting].value != value)
        return SP_FAIL(STREAMPOL_ERROR_CONFIG, "%s:%d: %s has another value on line %d: keep one of them",
                       self->name, node->line, key, earlier_line);
    self->settings->of[setting].value = value;
    self->settings->of[setting].line = node->line;
    return STREAMPOL_OK;
}

static streampol_status read_own_table(reader *self, const sp_toml_node *table) {
    if (table->kind != SP_TOML_TABLE)
        return SP_FAIL(STREAMPOL_ERROR_CONFIG, "%s:%d: `streaming` must be one table, as in [streaming]",
                       self->name, table->line);
    for (const sp_toml_node *node = table->first; node; node = node->next) {
        sp_setting setting;
        if (!sp_setting_find(node->key, &setting))
            return refuse_key(self, node);
        SP_TRY(take(self, node, setting));
        self->is_in_own_table[setting] = true;
    }
    return STREAMPOL_OK;
}

/* The first table or array among `node` and the siblings after it, or NULL. */
static const sp_toml_node *container_from(const sp_toml_node *node) {
    while (node && !is_container(node))
        node = node->next;
    return node;
}

static bool resembles_a_key(sp_text key) {
    for (sp_setting setting = 0; setting < SP_SETTING_COUNT; setting++)
        if (sp_text_resembles(key, sp_setting_rules[setting].key))
            return true;
    return false;
}

static bool is_good_setting(const sp_toml_node *node, sp_setting *setting) {
    return sp_setting_find(node->key, setting) && read_value(node, *setting, &(int32_t){0});
}

/* What a table holds, apart from tables and arrays. */
typedef struct contents {
    int keys, familiar_keys, good_settings;
    bool has[SP_SETTING_COUNT];
} contents;

static contents contents_of(const sp_toml_node *table) {
    contents found = {0};
    for (const sp_toml_node *node = table->first; node; node = node->next) {
        sp_setting setting;
        if (is_container(node))
            continue;
        found.keys++;
        found.familiar_keys += resembles_a_key(node->key);
        if (is_good_setting(node, &setting)) {
            found.good_settings++;
            found.has[setting] = true;
        }
    }
    return found;
}

/* Many programs have a priority, so one among keys that are not ours proves nothing. */
static bool holds_our_settings(const sp_toml_node *table) {
    const contents found = contents_of(table);
    return found.familiar_keys == found.keys || found.good_settings > found.has[SP_SETTING_PRIORITY];
}

/* A table that may have been meant for [streaming]. Beside that one, only a table with our very name is
 * certain enough to be refused for a mistake. */
static streampol_status read_stand_in(const reader *self, const sp_toml_node *table, bool has_our_name) {
    if (table->kind == SP_TOML_ARRAY) {
        for (const sp_toml_node *item = container_from(table->first); item; item = container_from(item->next))
            SP_TRY(read_stand_in(self, item, has_our_name));
        return STREAMPOL_OK;
    }
    if (!has_our_name && !holds_our_settings(table))
        return STREAMPOL_OK;
    const bool refuses = has_our_name || !self->own_table;
    for (const sp_toml_node *node = table->first; node; node = node->next) {
        sp_setting setting;
        if (is_container(node) && !has_our_name)
            continue;
        if (!sp_setting_find(node->key, &setting)) {
            if (refuses && !is_container(node) && resembles_a_key(node->key))
                return refuse_key(self, node);
        } else if (self->is_in_own_table[setting]) {
            SP_LOG(WARNING, "%s:%d: this gives way to line %d, in [streaming]", self->name, node->line,
                   self->settings->of[setting].line);
        } else if (take(self, node, setting) != STREAMPOL_OK && refuses) {
            return STREAMPOL_ERROR_CONFIG;
        }
    }
    return STREAMPOL_OK;
}

/* [stream] and [streams] are common elsewhere, so they must have nothing but good settings. */
static bool is_named_like_ours(const sp_toml_node *node) {
    if (sp_text_spells(node->key, "stream") || sp_text_spells(node->key, "streams")) {
        const contents found = contents_of(node);
        return found.keys > 0 && found.good_settings == found.keys;
    }
    return sp_text_resembles(node->key, "streampol") || sp_text_resembles(node->key, "streaming");
}

/* Reads the tables in `parent` that are named like ours, as in [streampol] and [tool.streampol.streaming]. */
static streampol_status read_stand_ins(const reader *self, const sp_toml_node *parent, bool is_in_tool) {
    for (const sp_toml_node *node = container_from(parent->first); node; node = container_from(node->next)) {
        if (node == self->own_table)
            continue;
        if (is_named_like_ours(node)) {
            /* [tool.streaming] may be another tool's. */
            const bool has_our_name = sp_text_spells(node->key, "streampol") ||
                                      (sp_text_spells(node->key, "streaming") && !is_in_tool);
            SP_TRY(read_stand_in(self, node, has_our_name));
        }
        if (sp_text_spells(node->key, "streampol"))
            SP_TRY(read_stand_ins(self, node, false));
        else if (parent->depth == 0 && sp_text_spells(node->key, "tool"))
            SP_TRY(read_stand_ins(self, node, true));
    }
    return STREAMPOL_OK;
}

static const sp_toml_node *find_own_table(const sp_toml_node *root) {
    const sp_toml_node *found = sp_toml_find(root, sp_text_of("streaming"));
    for (const sp_toml_node *node = root->first; node && !found; node = node->next)
        if (node->kind == SP_TOML_TABLE && sp_text_spells(node->key, "streaming"))
            found = node;
    return found;
}

static streampol_status read_settings(const char *name, const sp_toml_node *root, sp_settings *settings) {
    reader self = {.name = name, .settings = settings, .own_table = find_own_table(root)};
    if (self.own_table)
        SP_TRY(read_own_table(&self, self.own_table));
    SP_TRY(read_stand_in(&self, root, false));
    SP_TRY(read_stand_ins(&self, root, false));

    bool has_set_nothing = !self.own_table && root->first;
    for (sp_setting setting = 0; setting < SP_SETTING_COUNT; setting++)
        has_set_nothing &= settings->of[setting].line == 0;
    if (has_set_nothing)
        SP_LOG(WARNING, "%s has no [streaming] table, so it sets nothing", name);
    return STREAMPOL_OK;
}

streampol_status sp_config_tables_read(const char *name, sp_text bytes, sp_settings *settings) {
    char *text;
    size_t length;
    SP_TRY(sp_decode(name, bytes, &text, &length));
    sp_toml_tree tree;
    streampol_status status = sp_toml_parse(name, (sp_text){text, length}, &tree);
    if (status == STREAMPOL_OK) {
        status = read_settings(name, &tree.root, settings);
        sp_toml_free(&tree);
    }
    free(text);
    return status;
}
