/* This program's allocator acts as a statically linked jemalloc does: its first call registers fork
 * handlers, and it is locked between them. Where jemalloc would hang, it fails. */
#include "support/objects.h"

void *__libc_malloc(size_t size);
void __libc_free(void *memory);

static _Thread_local bool is_locked;

static void lock(void) {
    is_locked = true;
}

static void unlock(void) {
    is_locked = false;
}

static void enter_allocator(void) {
    static bool has_started;
    if (!has_started) {
        has_started = true;
        CHECK_EQ(pthread_atfork(lock, unlock, unlock), 0);
    }
    if (is_locked)
        abort();
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) void *malloc(size_t size) {
    enter_allocator();
    return __libc_malloc(size);
}

__attribute__((visibility("default"))) void free(void *memory) {
    enter_allocator();
    __libc_free(memory);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void do_nothing(void *unused) {
    (void)unused;
}

static void end_at_once(void) {
    _exit(EXIT_SUCCESS);
}

static void a_child_frees_its_parents_jobs_once_the_allocator_is_unlocked(void) {
    streampol_stream *stream = new_stream(HOST);
    sem_t gate;
    close_gate(stream, &gate);
    for (int job = 0; job < 1000; job++)
        CHECK_OK(streampol_stream_submit(stream, do_nothing, NULL));
    CHECK(check_in_child(end_at_once));
    open_gate(&gate);
    finish_and_release(stream);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(a_child_frees_its_parents_jobs_once_the_allocator_is_unlocked));
}
