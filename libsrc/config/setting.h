/* The settings: their names, their defaults and the values that each takes. */
#ifndef SP_CONFIG_SETTING_H
#define SP_CONFIG_SETTING_H

#include "config/text.h"
#include "streampol.h"

/* The largest max_streams. */
enum { SP_MAX_SLOTS = 1024 };

typedef enum sp_setting {
    SP_SETTING_POLICY,
    SP_SETTING_MAX_STREAMS,
    SP_SETTING_PRIORITY,
    SP_SETTING_ORDERING,
    SP_SETTING_COUNT
} sp_setting;

typedef struct sp_setting_rule {
    const char *key;
    const char *variable;
    int32_t default_value, least, most;
    const char *const *words; /* the name of each value from 0 to `most`, or NULL for a number */
} sp_setting_rule;

extern const sp_setting_rule sp_setting_rules[SP_SETTING_COUNT];

/* A value for each setting, and where it came from. */
typedef struct sp_settings {
    char *path; /* of the file that was read, or NULL; owned */
    struct {
        int32_t value;
        int line; /* in that file, or 0 */
        bool from_environment;
    } of[SP_SETTING_COUNT];
} sp_settings;

/* False if there is no such key, in any spelling that sp_text_spells allows. */
bool sp_setting_find(sp_text key, sp_setting *setting);

/* Reads a word or a decimal number, whatever its case and outer spaces, and with `_` for `-`. */
bool sp_setting_parse(sp_setting setting, sp_text text, int32_t *value);

/* False unless the setting is a number and may be this one. */
bool sp_setting_from_integer(sp_setting setting, int64_t integer, int32_t *value);

/* For messages: all the keys, and the values that one setting takes. */
sp_shown sp_setting_keys(void);
sp_shown sp_setting_choices(sp_setting setting);

#endif
