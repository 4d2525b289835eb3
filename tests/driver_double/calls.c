/* Records calls, checks the state that each needs, and fails the one that a test names. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "state.h"

enum { MOST_FUNCTIONS = 64, NAME_BYTES = 48 };

pthread_mutex_t double_lock = PTHREAD_MUTEX_INITIALIZER;
_Thread_local bool in_callback;

static struct tally {
    char name[NAME_BYTES];
    long calls;
} tallies[MOST_FUNCTIONS];

static struct {
    char name[NAME_BYTES];
    long skipped;
    CUresult error;
    const char *failed;
} planned;

static pthread_cond_t resumed = PTHREAD_COND_INITIALIZER;
static char name_to_pause[NAME_BYTES];
static bool is_paused;

static _Thread_local const char *running = "";

void broken_rule(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "driver double: %s: ", running);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

void *allocate_zeroed(size_t bytes) {
    void *memory = calloc(1, bytes);
    if (!memory)
        broken_rule("the test is out of memory");
    return memory;
}

/* A function's symbol may end in a version, as in cuMemAlloc_v2. */
static struct tally *tally_of(const char *symbol) {
    int length = (int)strcspn(symbol, "_");
    struct tally *tally = tallies;
    while (tally->name[0] && (strncmp(tally->name, symbol, length) != 0 || tally->name[length]))
        tally++;
    if (!tally->name[0]) /* only once: tests read it with no lock */
        snprintf(tally->name, NAME_BYTES, "%.*s", length, symbol);
    return tally;
}

static void check_state(need needs) {
    if (in_callback)
        broken_rule("a callback may not call the driver");
    if (needs >= NEEDS_INIT && !is_initialized)
        broken_rule("cuInit has not succeeded");
    if (needs >= NEEDS_CONTEXT && !current_context())
        broken_rule("this thread has no current context");
    if (needs >= NEEDS_CONTEXT && current_context()->resets > 0)
        broken_rule("the context was reset, and its handles are dead");
    if (needs == NEEDS_NO_CAPTURE && active_captures > 0 && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED)
        broken_rule("this ruins a capture, because the thread's capture mode is not relaxed");
}

CUresult begin_call(const char *function, need needs) {
    struct tally *tally = tally_of(function);
    running = tally->name;
    tally->calls++;
    if (strcmp(name_to_pause, running) == 0) {
        name_to_pause[0] = '\0';
        for (is_paused = true; is_paused;)
            pthread_cond_wait(&resumed, &double_lock);
    }
    check_state(needs);
    bool is_named = !planned.name[0] || strcmp(planned.name, running) == 0;
    if (planned.error && !planned.failed && is_named && planned.skipped-- == 0) {
        planned.failed = running;
        return planned.error;
    }
    return needs >= NEEDS_CONTEXT ? current_context()->fault : CUDA_SUCCESS;
}

long double_calls(const char *name) {
    LOCK();
    long total = 0;
    for (int i = 0; i < MOST_FUNCTIONS; i++)
        if (!name || strcmp(name, tallies[i].name) == 0)
            total += tallies[i].calls;
    return total;
}

void double_forget_calls(void) {
    LOCK();
    for (int i = 0; i < MOST_FUNCTIONS; i++)
        tallies[i].calls = 0;
}

void double_fail(const char *name, long skipped, int error) {
    LOCK();
    snprintf(planned.name, NAME_BYTES, "%s", name ? name : "");
    planned.skipped = skipped;
    planned.error = (CUresult)error;
    planned.failed = NULL;
}

const char *double_failed_call(void) {
    LOCK();
    return planned.failed;
}

void double_pause(const char *name) {
    LOCK();
    snprintf(name_to_pause, NAME_BYTES, "%s", name);
}

bool double_is_paused(void) {
    LOCK();
    return is_paused;
}

void double_resume(void) {
    LOCK();
    is_paused = false;
    pthread_cond_signal(&resumed);
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
#define NAME(code) \
    case code: *pStr = #code; return CUDA_SUCCESS
    switch (error) {
        NAME(CUDA_ERROR_OUT_OF_MEMORY);
        NAME(CUDA_ERROR_NO_DEVICE);
        NAME(CUDA_ERROR_NO_BINARY_FOR_GPU);
        NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
        NAME(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        NAME(CUDA_ERROR_UNKNOWN);
    default: *pStr = NULL; return CUDA_ERROR_INVALID_VALUE;
    }
#undef NAME
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
    return cuGetErrorName(error, pStr);
}
