/* From the content of a configuration file to settings. */
#ifndef SP_CONFIG_TABLES_H
#define SP_CONFIG_TABLES_H

#include "config/setting.h"

/* Sets the value and the line of each setting that the file has. `name` is for messages. */
streampol_status sp_config_tables_read(const char *name, sp_text bytes, sp_settings *settings);

#endif
