#include "config/lock.h"

#include "base/fork.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void sp_config_lock(void) {
    pthread_mutex_lock(&mutex);
}

void sp_config_unlock(void) {
    pthread_mutex_unlock(&mutex);
}

SP_WATCHES_FOR_FORK static void watch_for_fork(void) {
    (void)sp_on_fork(sp_config_lock, sp_config_unlock, sp_config_unlock);
}
