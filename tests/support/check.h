/* The harness of the C tests:
 *
 *     static void adds_up(void) { CHECK_EQ(1 + 1, 2); }
 *     int main(int argc, char **argv) { return RUN_CASES(argc, argv, CASE(adds_up)); }
 *
 * Each case runs in a process of its own, so it meets a library that nothing has used yet, and may set
 * environment variables first. A failed check, on any thread, ends its case. Arguments pick cases by
 * name; a single one runs without the fork, for a debugger. */
#ifndef TESTS_SUPPORT_CHECK_H
#define TESTS_SUPPORT_CHECK_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "streampol.h"

/* Only a deadlock takes this long. */
enum { CHECK_SECONDS_PER_CASE = 60 };

#ifdef __SANITIZE_THREAD__
/* By default each process that has started a thread sleeps for a second at exit, and some tests fork
 * hundreds. */
const char *__tsan_default_options(void);
const char *__tsan_default_options(void) {
    return "atexit_sleep_ms=0";
}
#endif

typedef struct check_case {
    const char *name;
    void (*run)(void);
} check_case;

#define CASE(function) ((check_case){#function, function})
#define RUN_CASES(argc, argv, ...)                           \
    check_run(argc, argv, (const check_case[]){__VA_ARGS__}, \
              sizeof((const check_case[]){__VA_ARGS__}) / sizeof(check_case))

#define CHECK(condition) check_true(condition, #condition, __FILE__, __LINE__)
/* Integers of any type. */
#define CHECK_EQ(actual, expected) \
    check_integer((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define CHECK_NEAR(actual, expected, tolerance) \
    check_near(actual, expected, tolerance, #actual, __FILE__, __LINE__)
#define CHECK_STR(actual, expected) check_text(actual, expected, true, #actual, __FILE__, __LINE__)
#define CHECK_CONTAINS(actual, part) check_text(actual, part, false, #actual, __FILE__, __LINE__)
#define CHECK_OK(call) check_integer(call, STREAMPOL_OK, #call, __FILE__, __LINE__)
/* The call returns `status`, and its message contains `part`. */
#define CHECK_FAILS(call, status, part) check_failure(call, status, part, #call, __FILE__, __LINE__)

__attribute__((noreturn)) static inline void check_stop(void) {
    (void)fprintf(stderr, "    last error: \"%s\"\n", streampol_last_error());
    _exit(EXIT_FAILURE);
}

static inline void check_true(bool holds, const char *source, const char *file, int line) {
    if (!holds) {
        (void)fprintf(stderr, "%s:%d: false: %s\n", file, line, source);
        check_stop();
    }
}

static inline void check_integer(long long actual, long long expected, const char *source, const char *file,
                                 int line) {
    if (actual != expected) {
        (void)fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, source, actual, expected);
        check_stop();
    }
}

static inline void check_near(double actual, double expected, double tolerance, const char *source,
                              const char *file, int line) {
    if (!(actual == expected || (actual >= expected - tolerance && actual <= expected + tolerance))) {
        (void)fprintf(stderr, "%s:%d: %s is %.17g, not %.17g\n", file, line, source, actual, expected);
        check_stop();
    }
}

static inline void check_text(const char *actual, const char *expected, bool whole, const char *source,
                              const char *file, int line) {
    if (!actual || (whole ? strcmp(actual, expected) != 0 : !strstr(actual, expected))) {
        (void)fprintf(stderr, "%s:%d: %s is \"%s\", %s \"%s\"\n", file, line, source,
                      actual ? actual : "(null)", whole ? "not" : "without", expected);
        check_stop();
    }
}

static inline void check_failure(streampol_status actual, streampol_status expected, const char *part,
                                 const char *source, const char *file, int line) {
    check_integer(actual, expected, source, file, line);
    check_true(streampol_last_error()[0] != '\0', "the failure has a message", file, line);
    check_text(streampol_last_error(), part, false, "the message", file, line);
}

/* Runs `function` in a forked child, and tells whether all its checks held. */
static inline bool check_in_child(void (*function)(void)) {
    (void)fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        alarm(CHECK_SECONDS_PER_CASE);
        function();
        exit(EXIT_SUCCESS); /* not _exit: the sanitizers report at exit */
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return false;
    /* A case may run hundreds of children, and is not stuck while they end. */
    if (alarm(0) > 0)
        alarm(CHECK_SECONDS_PER_CASE);
    if (WIFSIGNALED(status))
        (void)fprintf(stderr, "ended by signal %d\n", WTERMSIG(status));
    return status == 0;
}

static inline int check_run(int argc, char **argv, const check_case *cases, size_t count) {
    int passed = 0;
    int failed = 0;
    for (size_t i = 0; i < count; i++) {
        bool picked = argc < 2;
        for (int arg = 1; arg < argc; arg++)
            picked = picked || strcmp(argv[arg], cases[i].name) == 0;
        if (!picked)
            continue;
        if (argc == 2)
            cases[i].run();
        bool held = argc == 2 || check_in_child(cases[i].run);
        (void)printf("%s %s\n", held ? "ok    " : "FAILED", cases[i].name);
        *(held ? &passed : &failed) += 1;
    }
    (void)printf("%d passed, %d failed\n", passed, failed);
    return passed > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

#endif
