/* The policy layer's locks. They are all here so that fork can take them all. Each is a leaf: while
 * holding one, do not take another, call a back end or log. */
#ifndef SP_POLICY_LOCK_H
#define SP_POLICY_LOCK_H

typedef enum sp_lock_id {
    SP_LOCK_POOL,
    SP_LOCK_MARKS,
    SP_LOCK_OPEN_STREAMS,
    SP_LOCK_FIRST_TASK /* tasks share the rest */
} sp_lock_id;

/* The lock for a new task. Successive tasks get different ones, so threads rarely meet. */
sp_lock_id sp_lock_for_task(void);

void sp_lock(sp_lock_id lock);
void sp_unlock(sp_lock_id lock);

#endif
