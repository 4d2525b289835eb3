/* The disk cache's rules. test_cache.py tries it with many processes. */
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include "support/folder.h"

static const char *folder;

static streampol_bytes text(const char *words) {
    return (streampol_bytes){words, strlen(words)};
}

static size_t size_of(const char *key) {
    size_t size = 99;
    CHECK_OK(streampol_cache_load(text(key), NULL, 0, &size));
    return size;
}

static glob_t entries(void) {
    glob_t found = {0};
    CHECK_EQ(chdir(folder), 0);
    (void)glob("*.spcache", 0, NULL, &found);
    return found;
}

static void an_entry_comes_back_whole_or_only_its_size(void) {
    char room[8] = "";
    size_t size = 0;
    folder = use_new_cache();
    CHECK_EQ(size_of("key"), 0);
    CHECK_OK(streampol_cache_store(text("key"), text("old")));
    CHECK_OK(streampol_cache_store(text("key"), text("entry")));
    CHECK_OK(streampol_cache_load(text("key"), room, 4, &size));
    CHECK(size == 5 && room[0] == '\0');
    CHECK_OK(streampol_cache_load(text("key"), room, 5, &size));
    CHECK_STR(room, "entry");
    CHECK_EQ(size_of("kez"), 0);
    CHECK_FAILS(streampol_cache_store(text(""), text("entry")), STREAMPOL_ERROR_VALUE, "key");
}

static void keys_of_one_checksum_are_not_confused(void) {
    folder = use_new_cache();
    CHECK_OK(streampol_cache_store(text("plumless"), text("entry")));
    CHECK_EQ(size_of("buckeroo"), 0);
    CHECK_OK(streampol_cache_store(text("buckeroo"), text("two")));
    glob_t found = entries();
    CHECK_EQ(found.gl_pathc, 1); /* so they did have one name */
    globfree(&found);
}

static void any_damage_is_a_miss(void) {
    char sound[64];
    folder = use_new_cache();
    CHECK_OK(streampol_cache_store(text("key"), text("entry")));
    glob_t found = entries();
    const int file = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
    const ssize_t size = read(file, sound, sizeof sound);
    CHECK(size > 8);
    for (ssize_t at = 0; at < size; at++) {
        CHECK_EQ(pwrite(file, &(char){(char)(sound[at] ^ 0x80)}, 1, at), 1);
        CHECK_EQ(size_of("key"), 0);
        CHECK_EQ(ftruncate(file, at), 0);
        CHECK_EQ(size_of("key"), 0);
        CHECK_EQ(pwrite(file, sound, (size_t)size, 0), size);
        CHECK_EQ(size_of("key"), 5);
    }
    close(file);
    globfree(&found);
}

static void it_is_private(void) {
    struct stat facts;
    folder = use_new_cache();
    umask(0);
    CHECK_OK(streampol_cache_store(text("key"), text("entry")));
    glob_t found = entries();
    CHECK(stat(".", &facts) == 0 && (facts.st_mode & 0777) == 0700);
    CHECK(stat(found.gl_pathv[0], &facts) == 0 && (facts.st_mode & 0777) == 0600);
    globfree(&found);

    CHECK_EQ(chmod(".", 0707), 0);
    CHECK_EQ(size_of("key"), 0);
    CHECK_OK(streampol_cache_store(text("other"), text("entry")));
    CHECK_EQ(chmod(".", 0700), 0);
    CHECK(size_of("key") == 5 && size_of("other") == 0);
}

static void the_entry_that_was_used_longest_ago_goes_first(void) {
    static char bytes[2 << 20];
    const streampol_bytes third = {bytes, 340000};
    folder = use_new_cache();
    setenv("STREAMPOL_CACHE_MB", "1", 1);
    for (const char *key = "abc"; *key; key++)
        CHECK_OK(streampol_cache_store((streampol_bytes){key, 1}, third));
    glob_t found = entries();
    for (size_t i = 0; i < found.gl_pathc; i++)
        CHECK_EQ(utimensat(AT_FDCWD, found.gl_pathv[i], (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
    globfree(&found);
    const int foreign = creat("notes.txt", 0600);
    CHECK(ftruncate(foreign, sizeof bytes) == 0 && close(foreign) == 0);

    CHECK(size_of("a") && size_of("c"));
    CHECK_OK(streampol_cache_store(text("d"), third));
    CHECK_OK(streampol_cache_store(text("too large"), (streampol_bytes){bytes, sizeof bytes}));
    CHECK(size_of("a") && !size_of("b") && size_of("c") && size_of("d") && !size_of("too large"));
    CHECK_EQ(access("notes.txt", F_OK), 0);
}

static void the_bound_may_be_zero_but_not_nonsense(void) {
    folder = use_new_cache();
    setenv("STREAMPOL_CACHE_MB", "0", 1);
    CHECK_OK(streampol_cache_store(text("key"), text("entry")));
    CHECK(access(folder, F_OK) != 0);
    setenv("STREAMPOL_CACHE_MB", "1GB", 1);
    CHECK_FAILS(streampol_cache_store(text("key"), text("entry")), STREAMPOL_ERROR_CONFIG,
                "STREAMPOL_CACHE_MB");
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(an_entry_comes_back_whole_or_only_its_size),
                     CASE(keys_of_one_checksum_are_not_confused), CASE(any_damage_is_a_miss),
                     CASE(it_is_private), CASE(the_entry_that_was_used_longest_ago_goes_first),
                     CASE(the_bound_may_be_zero_but_not_nonsense));
}
