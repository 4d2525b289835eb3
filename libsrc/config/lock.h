/* The reader's lock, which fork takes too. While holding it, do not take another of ours, or log. */
#ifndef SP_CONFIG_LOCK_H
#define SP_CONFIG_LOCK_H

void sp_config_lock(void);
void sp_config_unlock(void);

#endif
