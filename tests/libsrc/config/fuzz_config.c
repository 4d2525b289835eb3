/* The libFuzzer target for configuration files. test_config_fuzz.py builds and runs it. */
#include <stdlib.h>

#include "config/decode.h"
#include "config/tables.h"

/* NOLINTNEXTLINE(misc-use-internal-linkage): libFuzzer calls this, and has no C header to declare it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Python decodes the message, so cutting it short must not split a character. */
static bool is_one_line_of_utf8(const char *message) {
    char *copy = NULL;
    size_t length;
    bool is_good =
        !strchr(message, '\n') && sp_decode("", sp_text_of(message), &copy, &length) == STREAMPOL_OK;
    free(copy);
    return is_good;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sp_settings settings = {0};
    streampol_status status = sp_config_tables_read("fuzz", (sp_text){(const char *)data, size}, &settings);
    if (status != STREAMPOL_OK) {
        const char *message = streampol_last_error();
        if (status != STREAMPOL_ERROR_CONFIG || strncmp(message, "fuzz:", 5) != 0 ||
            !is_one_line_of_utf8(message))
            abort();
    }
    for (sp_setting setting = 0; setting < SP_SETTING_COUNT; setting++) {
        int32_t value = settings.of[setting].value;
        const sp_setting_rule *rule = &sp_setting_rules[setting];
        if (settings.of[setting].line && (value < rule->least || value > rule->most))
            abort();
    }
    return 0;
}
