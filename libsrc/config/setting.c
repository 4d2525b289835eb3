#include "config/setting.h"

#include <stdio.h>

static const char *const policy_words[] = {
    [STREAMPOL_POLICY_PER_THREAD] = "per-thread",
    [STREAMPOL_POLICY_PER_TASK] = "per-task",
    [STREAMPOL_POLICY_SINGLE] = "single",
};

static const char *const ordering_words[] = {
    [STREAMPOL_ORDERING_EXPLICIT] = "explicit",
    [STREAMPOL_ORDERING_HOST] = "host",
};

const sp_setting_rule sp_setting_rules[SP_SETTING_COUNT] = {
    [SP_SETTING_POLICY] = {"policy", "STREAMPOL_POLICY", STREAMPOL_POLICY_PER_THREAD, 0,
                           STREAMPOL_POLICY_SINGLE, policy_words},
    [SP_SETTING_MAX_STREAMS] = {"max_streams", "STREAMPOL_MAX_STREAMS", 128, 1, SP_MAX_SLOTS, NULL},
    [SP_SETTING_PRIORITY] = {"priority", "STREAMPOL_PRIORITY", 0, INT32_MIN, INT32_MAX, NULL},
    [SP_SETTING_ORDERING] = {"ordering", "STREAMPOL_ORDERING", STREAMPOL_ORDERING_HOST, 0,
                             STREAMPOL_ORDERING_HOST, ordering_words},
};

bool sp_setting_find(sp_text key, sp_setting *setting) {
    for (sp_setting each = 0; each < SP_SETTING_COUNT; each++)
        if (sp_text_spells(key, sp_setting_rules[each].key)) {
            *setting = each;
            return true;
        }
    return false;
}

static bool parse_decimal(sp_text text, int64_t *integer) {
    size_t at = text.length && (text.data[0] == '-' || text.data[0] == '+');
    if (at == text.length)
        return false;
    int64_t magnitude = 0;
    for (; at < text.length; at++) {
        if (text.data[at] < '0' || text.data[at] > '9' || magnitude > INT32_MAX)
            return false;
        magnitude = magnitude * 10 + (text.data[at] - '0');
    }
    *integer = text.data[0] == '-' ? -magnitude : magnitude;
    return true;
}

bool sp_setting_from_integer(sp_setting setting, int64_t integer, int32_t *value) {
    const sp_setting_rule *rule = &sp_setting_rules[setting];
    if (rule->words || integer < rule->least || integer > rule->most)
        return false;
    *value = (int32_t)integer;
    return true;
}

bool sp_setting_parse(sp_setting setting, sp_text text, int32_t *value) {
    const sp_setting_rule *rule = &sp_setting_rules[setting];
    text = sp_text_trim(text);
    if (!rule->words) {
        int64_t integer;
        return parse_decimal(text, &integer) && sp_setting_from_integer(setting, integer, value);
    }
    for (int32_t word = 0; word <= rule->most; word++)
        if (sp_text_spells(text, rule->words[word])) {
            *value = word;
            return true;
        }
    return false;
}

static void append_choice(sp_shown *list, const char *choice, int index, int last) {
    size_t used = strlen(list->text);
    const char *joint = index == last ? " or " : ", ";
    (void)snprintf(list->text + used, sizeof list->text - used, "%s\"%s\"", index ? joint : "", choice);
}

sp_shown sp_setting_keys(void) {
    sp_shown list = {""};
    for (int setting = 0; setting < SP_SETTING_COUNT; setting++)
        append_choice(&list, sp_setting_rules[setting].key, setting, SP_SETTING_COUNT - 1);
    return list;
}

sp_shown sp_setting_choices(sp_setting setting) {
    const sp_setting_rule *rule = &sp_setting_rules[setting];
    sp_shown list = {""};
    if (rule->words)
        for (int word = 0; word <= rule->most; word++)
            append_choice(&list, rule->words[word], word, rule->most);
    else
        (void)snprintf(list.text, sizeof list.text, "an integer from %d to %d", rule->least, rule->most);
    return list;
}
