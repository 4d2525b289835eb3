/* An entry is one file: a header, the entry and its whole key, so two keys are never confused. It is written
 * under another name and then renamed, so nobody sees part of one. After a crash, the checksum tells. */
#include "compiler/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/error.h"
#include "base/log.h"
#include "base/thread.h"
#include "compiler/cache_folder.h"

typedef struct header {
    uint32_t format;
    uint32_t checksum; /* of the entry */
    uint64_t size;
} header;

enum { FORMAT = 0x31435053 }; /* "SPC1" */

typedef struct file_name {
    char text[96];
} file_name;

static file_name name_of(streampol_bytes key, const char *mark) {
    file_name name;
    (void)snprintf(name.text, sizeof name.text, "%08" PRIx32 "-%zx%s" SP_CACHE_SUFFIX,
                   sp_checksum(key.data, key.size), key.size, mark);
    return name;
}

static bool read_all(int file, void *to, size_t size) {
    for (char *at = to; size > 0;) {
        const ssize_t got = read(file, at, size);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        at += got > 0 ? got : 0;
        size -= got > 0 ? (size_t)got : 0;
    }
    return true;
}

static bool write_all(int file, const void *from, size_t size) {
    for (const char *at = from; size > 0;) {
        const ssize_t put = write(file, at, size);
        if (put < 0 && errno != EINTR)
            return false;
        at += put > 0 ? put : 0;
        size -= put > 0 ? (size_t)put : 0;
    }
    return true;
}

static sp_buffer read_entry(int file, streampol_bytes key) {
    struct stat facts;
    header head;
    if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode) || facts.st_uid != geteuid() ||
        !read_all(file, &head, sizeof head) || head.format != FORMAT || head.size > (uint64_t)facts.st_size ||
        sizeof head + head.size + key.size != (uint64_t)facts.st_size)
        return (sp_buffer){0};
    char *data = malloc(head.size + key.size);
    if (data && read_all(file, data, head.size + key.size) &&
        memcmp(data + head.size, key.data, key.size) == 0 && sp_checksum(data, head.size) == head.checksum)
        return (sp_buffer){data, head.size};
    free(data);
    return (sp_buffer){0};
}

streampol_status sp_cache_read(streampol_bytes key, sp_buffer *entry) {
    sp_cache_folder folder;
    *entry = (sp_buffer){0};
    SP_TRY(sp_cache_folder_open(false, &folder));
    if (folder.descriptor < 0)
        return STREAMPOL_OK;
    const file_name name = name_of(key, "");
    const int file = openat(folder.descriptor, name.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    close(folder.descriptor);
    if (file < 0)
        return STREAMPOL_OK;
    *entry = read_entry(file, key);
    if (entry->data)
        (void)futimens(file, NULL); /* the last to be removed */
    else
        SP_LOG(WARNING, "the cache entry %s is damaged, and will be built again", name.text);
    close(file);
    return STREAMPOL_OK;
}

static bool write_entry(int folder, streampol_bytes key, streampol_bytes entry) {
    /* Processes on several machines may share the folder, so a thread's number is not enough. */
    char mark[48];
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_REALTIME, &now);
    (void)snprintf(mark, sizeof mark, "-%d-%ld", sp_thread_id(), now.tv_nsec);
    const file_name draft = name_of(key, mark);
    const int file = openat(folder, draft.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return false;
    const header head = {FORMAT, sp_checksum(entry.data, entry.size), entry.size};
    const bool is_whole = write_all(file, &head, sizeof head) && write_all(file, entry.data, entry.size) &&
                          write_all(file, key.data, key.size);
    if (close(file) == 0 && is_whole && renameat(folder, draft.text, folder, name_of(key, "").text) == 0)
        return true;
    (void)unlinkat(folder, draft.text, 0);
    return false;
}

static streampol_status require_bytes(streampol_bytes bytes, const char *name) {
    if (!bytes.data || bytes.size == 0)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the cache's %s is NULL or empty", name);
    return STREAMPOL_OK;
}

streampol_status streampol_cache_store(streampol_bytes key, streampol_bytes entry) {
    sp_cache_folder folder;
    SP_TRY(require_bytes(key, "key"));
    SP_TRY(require_bytes(entry, "entry"));
    SP_TRY(sp_cache_folder_open(true, &folder));
    if (folder.descriptor < 0)
        return STREAMPOL_OK;
    /* One that could never stay must not push all the others out. */
    if (sizeof(header) + key.size + entry.size > folder.most_bytes ||
        !write_entry(folder.descriptor, key, entry))
        SP_LOG(WARNING, "a compiled op is not cached: the folder is read-only, full or too small");
    sp_cache_folder_trim(&folder);
    close(folder.descriptor);
    return STREAMPOL_OK;
}

streampol_status streampol_cache_load(streampol_bytes key, void *bytes, size_t capacity, size_t *size) {
    sp_buffer entry;
    SP_REQUIRE(size);
    SP_TRY(require_bytes(key, "key"));
    SP_TRY(sp_cache_read(key, &entry));
    if (bytes && entry.data && entry.size <= capacity)
        memcpy(bytes, entry.data, entry.size);
    *size = entry.size;
    free(entry.data);
    return STREAMPOL_OK;
}
