/* From the content of a configuration file to settings. */
#ifndef SP_POLICY_CONFIG_TEXT_H
#define SP_POLICY_CONFIG_TEXT_H

#include "policy/setting.h"

/* Sets the value and the line of each setting that the file has. `name` is for messages. */
streampol_status sp_config_text_read(const char *name, sp_text bytes, sp_settings *settings);

#endif
