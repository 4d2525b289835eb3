/* Finding the configuration file and reading its bytes. Neither waits for a pipe or a device. */
#ifndef SP_CONFIG_FILE_H
#define SP_CONFIG_FILE_H

#include "config/setting.h"

/* Lays the file's settings over `settings`, and sets its path. A failure may leave it half changed. */
streampol_status sp_config_file_read(const char *path, sp_settings *settings);

/* The same for the nearest streampol.toml at or above the working directory, if there is one. */
streampol_status sp_config_file_read_nearest(sp_settings *settings);

#endif
