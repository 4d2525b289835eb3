#include "config/config.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/log.h"
#include "base/sized.h"
#include "base/writer.h"
#include "config/file.h"
#include "config/lock.h"

_Atomic uint64_t sp_config_generation = 1;

/* Written under the lock. The atomics may be read without it. */
static sp_settings loaded;
static atomic_bool is_loaded;
static atomic_bool is_policy_chosen;
static _Atomic int32_t in_force[SP_SETTING_COUNT];

/* An empty variable counts as unset, as in `STREAMPOL_POLICY= program`. */
static const char *read_variable(const char *name) {
    const char *text = secure_getenv(name);
    return text && *text ? text : NULL;
}

static streampol_status read_environment(sp_settings *settings) {
    for (sp_setting setting = 0; setting < SP_SETTING_COUNT; setting++) {
        const char *name = sp_setting_rules[setting].variable;
        const char *text = read_variable(name);
        if (!text)
            continue;
        if (!sp_setting_parse(setting, sp_text_of(text), &settings->of[setting].value))
            return SP_FAIL(STREAMPOL_ERROR_CONFIG, "the environment variable %s cannot be \"%s\": use %s",
                           name, sp_show(sp_text_of(text)).text, sp_setting_choices(setting).text);
        settings->of[setting].from_environment = true;
    }
    /* The log reads this itself, but has no caller to tell. */
    const char *level = read_variable("STREAMPOL_LOG");
    if (!sp_log_parse_level(level, &(streampol_log_level){STREAMPOL_LOG_OFF}))
        return SP_FAIL(STREAMPOL_ERROR_CONFIG,
                       "the environment variable STREAMPOL_LOG cannot be \"%s\": "
                       "use \"off\", \"warning\", \"info\" or \"debug\"",
                       sp_show(sp_text_of(level)).text);
    return STREAMPOL_OK;
}

static streampol_status read_default_file(sp_settings *settings) {
    const char *path = read_variable("STREAMPOL_CONFIG");
    if (!path)
        return sp_config_file_read_nearest(settings);
    streampol_status status = sp_config_file_read(path, settings);
    if (status != STREAMPOL_OK)
        return SP_FAIL(status, "%s (STREAMPOL_CONFIG names this file)", streampol_last_error());
    return STREAMPOL_OK;
}

/* Puts `settings` in force, and leaves the old ones in their place for the caller to free. */
static void install(sp_settings *settings) {
    sp_settings old = loaded;
    loaded = *settings;
    *settings = old;
    for (sp_setting setting = 0; setting < SP_SETTING_COUNT; setting++)
        if (setting != SP_SETTING_POLICY || !is_policy_chosen)
            in_force[setting] = loaded.of[setting].value;
    is_loaded = true;
    sp_config_generation++;
}

static const char *word_in_force(sp_setting setting) {
    return sp_setting_rules[setting].words[atomic_load(&in_force[setting])];
}

/* A NULL `path` is first use, which gives way to a load on another thread that got there first. */
static streampol_status load(const char *path) {
    sp_settings settings = {0};
    for (sp_setting setting = 0; setting < SP_SETTING_COUNT; setting++)
        settings.of[setting].value = sp_setting_rules[setting].default_value;
    streampol_status status = path ? sp_config_file_read(path, &settings) : read_default_file(&settings);
    if (status == STREAMPOL_OK)
        status = read_environment(&settings);

    if (status == STREAMPOL_OK) {
        sp_shown file = sp_show_path(settings.path ? settings.path : "none");
        sp_config_lock();
        bool is_wanted = path || !is_loaded;
        if (is_wanted)
            install(&settings);
        sp_config_unlock();
        if (is_wanted)
            SP_LOG(INFO, "settings: policy %s, max_streams %d, priority %d, ordering %s; file: %s",
                   word_in_force(SP_SETTING_POLICY), in_force[SP_SETTING_MAX_STREAMS],
                   in_force[SP_SETTING_PRIORITY], word_in_force(SP_SETTING_ORDERING), file.text);
    }
    free(settings.path);
    return status;
}

streampol_status sp_config_require(void) {
    return is_loaded ? STREAMPOL_OK : load(NULL);
}

int32_t sp_config_value(sp_setting setting) {
    return in_force[setting];
}

streampol_status streampol_set_policy(streampol_policy policy) {
    if ((unsigned)policy > (unsigned)sp_setting_rules[SP_SETTING_POLICY].most)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "unknown policy %d: use the enumerator for %s", (int)policy,
                       sp_setting_choices(SP_SETTING_POLICY).text);
    sp_config_lock();
    in_force[SP_SETTING_POLICY] = (int32_t)policy;
    is_policy_chosen = true;
    sp_config_generation++;
    sp_config_unlock();
    SP_LOG(INFO, "policy set to %s", sp_setting_rules[SP_SETTING_POLICY].words[policy]);
    return STREAMPOL_OK;
}

streampol_policy streampol_get_policy(void) {
    if (!is_policy_chosen && sp_config_require() != STREAMPOL_OK)
        return (streampol_policy)sp_setting_rules[SP_SETTING_POLICY].default_value;
    return (streampol_policy)in_force[SP_SETTING_POLICY];
}

streampol_status streampol_load_config(const char *path) {
    SP_REQUIRE(path);
    return load(path);
}

streampol_status streampol_get_config(streampol_config *config) {
    SP_REQUIRE(config);
    SP_TRY(sp_config_require());
    sp_config_lock();
    streampol_config ours = {
        .policy = (streampol_policy)in_force[SP_SETTING_POLICY],
        .ordering = (streampol_ordering)in_force[SP_SETTING_ORDERING],
        .max_streams = in_force[SP_SETTING_MAX_STREAMS],
        .priority = in_force[SP_SETTING_PRIORITY],
    };
    sp_config_unlock();
    return sp_sized_write("streampol_config", &ours, sizeof ours, config);
}

streampol_status streampol_config_origin(const char *key, char *text, size_t capacity, size_t *size) {
    SP_REQUIRE(key);
    sp_writer writer;
    SP_TRY(sp_writer_open(text, capacity, &writer));
    sp_setting setting;
    if (!sp_setting_find(sp_text_of(key), &setting))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "unknown setting \"%s\": use %s", sp_show(sp_text_of(key)).text,
                       sp_setting_keys().text);
    SP_TRY(sp_config_require());

    sp_config_lock();
    if (setting == SP_SETTING_POLICY && is_policy_chosen)
        sp_write(&writer, "set_policy");
    else if (loaded.of[setting].from_environment)
        sp_write(&writer, "%s", sp_setting_rules[setting].variable);
    else if (loaded.of[setting].line)
        sp_write(&writer, "%s:%d", loaded.path, loaded.of[setting].line);
    else
        sp_write(&writer, "default");
    sp_config_unlock();
    sp_writer_close(&writer, size);
    return STREAMPOL_OK;
}
