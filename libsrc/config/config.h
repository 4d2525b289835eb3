/* The settings in force: streampol_set_policy over the environment over the file over the defaults. */
#ifndef SP_CONFIG_CONFIG_H
#define SP_CONFIG_CONFIG_H

#include <stdatomic.h>

#include "config/setting.h"

/* Grows after each change of a setting, and is never 0. */
extern _Atomic uint64_t sp_config_generation __attribute__((visibility("hidden")));

/* Reads the file and the environment on first use, and takes no lock after that. A failure is not
 * remembered, so the next call sees a file that was corrected. */
streampol_status sp_config_require(void);

/* Valid once sp_config_require has succeeded. Takes no lock. */
int32_t sp_config_value(sp_setting setting);

#endif
