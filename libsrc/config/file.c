#include "config/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "config/tables.h"

enum { MAX_FILE_BYTES = 1 << 20 };

static streampol_status refuse(const char *name, const char *reason) {
    return SP_FAIL(STREAMPOL_ERROR_CONFIG, "%s: cannot read the configuration file: %s", name, reason);
}

static streampol_status refuse_for_errno(const char *name) {
    char text[128];
    return refuse(name, strerror_r(errno, text, sizeof text));
}

/* The size that stat gives is not trusted: the file may be growing. `bytes` holds one over the limit. */
static streampol_status read_all(const char *name, int file, char *bytes, size_t *length) {
    for (*length = 0; *length <= MAX_FILE_BYTES;) {
        ssize_t count = read(file, bytes + *length, MAX_FILE_BYTES + 1 - *length);
        if (count == 0)
            return STREAMPOL_OK;
        if (count > 0)
            *length += (size_t)count;
        else if (errno != EINTR)
            return refuse_for_errno(name);
    }
    return refuse(name, "it is larger than 1 MiB");
}

static streampol_status read_bytes(const char *name, const char *path, char *bytes, size_t *length) {
    struct stat about;
    if (stat(path, &about) != 0)
        return refuse_for_errno(name);
    /* /dev/null is the usual way to ask for no file at all. */
    if (!S_ISREG(about.st_mode) && strcmp(path, "/dev/null") != 0)
        return refuse(name, S_ISDIR(about.st_mode) ? "it is a directory" : "it is not a regular file");

    /* O_NONBLOCK, in case a pipe has taken the file's place since. */
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
    if (file < 0)
        return refuse_for_errno(name);
    streampol_status status = read_all(name, file, bytes, length);
    close(file);
    return status;
}

streampol_status sp_config_file_read(const char *path, sp_settings *settings) {
    if (!*path)
        return SP_FAIL(STREAMPOL_ERROR_CONFIG, "the path of the configuration file is empty");
    settings->path = strdup(path);
    char *bytes = settings->path ? malloc(MAX_FILE_BYTES + 1) : NULL;
    if (!bytes)
        return SP_FAIL_MEMORY("the configuration file");

    sp_shown name = sp_show_path(path);
    size_t length = 0;
    streampol_status status = read_bytes(name.text, path, bytes, &length);
    if (status == STREAMPOL_OK)
        status = sp_config_tables_read(name.text, (sp_text){bytes, length}, settings);
    free(bytes);
    return status;
}

streampol_status sp_config_file_read_nearest(sp_settings *settings) {
    static const char file_name[] = "/streampol.toml";
    char *directory = getcwd(NULL, 0);
    /* A working directory that was deleted has no file, and no parents. */
    if (!directory)
        return errno == ENOMEM ? SP_FAIL_MEMORY("a path") : STREAMPOL_OK;
    size_t length = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    char *path = realloc(directory, length + sizeof file_name);
    if (!path) {
        free(directory);
        return SP_FAIL_MEMORY("a path");
    }

    streampol_status status = STREAMPOL_OK;
    for (char *end = path + length; end; end = memrchr(path, '/', (size_t)(end - path))) {
        memcpy(end, file_name, sizeof file_name);
        if (access(path, F_OK) == 0) {
            status = sp_config_file_read(path, settings);
            break;
        }
    }
    free(path);
    return status;
}
