#include "compiler/toolkit.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"

enum { OLDEST_MAJOR = 12 };

typedef struct symbol {
    const char *name;
    void *slot;
} symbol;

typedef struct wanted {
    const char *title, *stem;
    const char *wheel, *wheel_folder; /* from CUDA 13 on, all the wheels share one folder */
    const symbol *symbols;
    size_t num_symbols;
} wanted;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sp_nvrtc the_nvrtc;
static sp_linker the_linker;

static void *open_in(const char *root, const char *folder, const char *file) {
    char path[PATH_MAX];
    if (!root || !*root || snprintf(path, sizeof path, "%s/%s/%s", root, folder, file) >= (int)sizeof path)
        return NULL;
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static void *open_in_toolkit(const char *root, const char *file) {
    void *library = open_in(root, "lib64", file);
    return library ? library : open_in(root, "lib", file);
}

/* Where pip has put NVIDIA's wheels, if it has put this library there too. */
static void *open_in_wheel(const wanted *tool, int major, const char *file) {
    Dl_info self;
    char root[PATH_MAX];
    char folder[64];
    if (!dladdr(&lock, &self) || !realpath(self.dli_fname, root))
        return NULL;
    *strrchr(root, '/') = '\0';
    if (major == OLDEST_MAJOR)
        (void)snprintf(folder, sizeof folder, "../nvidia/%s/lib", tool->wheel_folder);
    else
        (void)snprintf(folder, sizeof folder, "../nvidia/cu%d/lib", major);
    return open_in(root, folder, file);
}

enum { TOOLKIT_ROOTS = 4 };

/* Where a toolkit may be, the likeliest first, or NULL. */
static const char *toolkit_root(int place) {
    static const char *const variables[TOOLKIT_ROOTS - 1] = {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"};
    return place < TOOLKIT_ROOTS - 1 ? secure_getenv(variables[place]) : "/usr/local/cuda";
}

static const char *chosen_root(void) {
    const char *root = secure_getenv("STREAMPOL_CUDA_HOME");
    return root && *root ? root : NULL;
}

static void *open_version(const wanted *tool, int major, const char *only_root) {
    char file[64];
    (void)snprintf(file, sizeof file, "%s.so.%d", tool->stem, major);
    if (only_root)
        return open_in_toolkit(only_root, file);
    void *library = open_in_wheel(tool, major, file);
    if (!library)
        library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    for (int place = 0; !library && place < TOOLKIT_ROOTS; place++)
        library = open_in_toolkit(toolkit_root(place), file);
    return library;
}

static streampol_status read_symbols(void *library, const wanted *tool, sp_tool *found) {
    void *address = NULL;
    for (size_t i = 0; i < tool->num_symbols; i++) {
        char versioned[64]; /* the only name in nvJitLink 12.0 to 12.2 */
        (void)snprintf(versioned, sizeof versioned, "__%s_12_0", tool->symbols[i].name);
        address = dlsym(library, tool->symbols[i].name);
        address = address ? address : dlsym(library, versioned);
        if (!address)
            return SP_FAIL(STREAMPOL_ERROR_UNAVAILABLE, "%s is too old: it has no %s", tool->title,
                           tool->symbols[i].name);
        memcpy(tool->symbols[i].slot, (const void *)&address, sizeof address);
    }
    Dl_info info;
    char path[PATH_MAX];
    struct stat facts;
    if (!dladdr(address, &info) || !realpath(info.dli_fname, path) || stat(path, &facts) != 0)
        return SP_FAIL(STREAMPOL_ERROR_UNAVAILABLE, "the file of %s is gone: restart the process",
                       tool->title);
    memcpy(found->path, path, strlen(path) + 1);
    found->size = facts.st_size;
    found->changed = facts.st_mtime;
    return STREAMPOL_OK;
}

/* A failure is not remembered, so that a tool can be installed meanwhile. */
static streampol_status open_tool(const wanted *tool, int driver_major, sp_tool *found) {
    const char *only_root = chosen_root();
    for (int major = driver_major; major >= OLDEST_MAJOR; major--) {
        void *library = open_version(tool, major, only_root);
        if (library)
            return read_symbols(library, tool, found);
    }
    if (only_root)
        return SP_FAIL(STREAMPOL_ERROR_UNAVAILABLE,
                       "this custom op needs %s, and STREAMPOL_CUDA_HOME (%s) has no lib64/%s.so.%d",
                       tool->title, only_root, tool->stem, driver_major);
    return SP_FAIL(
        STREAMPOL_ERROR_UNAVAILABLE,
        "this custom op needs %s, and %s.so.%d was not found: install the CUDA Toolkit or the Python "
        "package %s%s, or set STREAMPOL_CUDA_HOME",
        tool->title, tool->stem, driver_major, tool->wheel, driver_major == OLDEST_MAJOR ? "-cu12" : "");
}

/* NVRTC opens this by its name alone, which would not find it outside the loader's path. */
static void open_builtins(void) {
    int major = 0;
    int minor = 0;
    char file[64];
    char folder[PATH_MAX];
    (void)the_nvrtc.Version(&major, &minor);
    the_nvrtc.version = (100 * major) + minor;
    (void)snprintf(file, sizeof file, "libnvrtc-builtins.so.%d.%d", major, minor);
    memcpy(folder, the_nvrtc.tool.path, sizeof folder);
    *strrchr(folder, '/') = '\0';
    (void)open_in(folder, ".", file);
}

static void find_headers(void) {
    char path[PATH_MAX];
    struct stat facts;
    for (int place = 0; place < TOOLKIT_ROOTS && !*the_nvrtc.toolkit; place++) {
        const char *root = chosen_root() ? chosen_root() : toolkit_root(place);
        if (root && *root &&
            snprintf(path, sizeof path, "%s/include/cuda_runtime.h", root) < (int)sizeof path &&
            stat(path, &facts) == 0 && !realpath(root, the_nvrtc.toolkit))
            *the_nvrtc.toolkit = '\0';
    }
}

#define COUNTED(array) array, sizeof(array) / sizeof *(array)

streampol_status sp_toolkit_nvrtc(int driver_major, const sp_nvrtc **nvrtc) {
#define SYMBOL(name)                           \
    {                                          \
        "nvrtc" #name, (void *)&the_nvrtc.name \
    }
    static const symbol symbols[] = {
        SYMBOL(Version),        SYMBOL(GetErrorString),    SYMBOL(CreateProgram), SYMBOL(CompileProgram),
        SYMBOL(DestroyProgram), SYMBOL(GetProgramLogSize), SYMBOL(GetProgramLog), SYMBOL(GetCUBINSize),
        SYMBOL(GetCUBIN),       SYMBOL(GetLTOIRSize),      SYMBOL(GetLTOIR)};
#undef SYMBOL
    static const wanted tool = {"NVRTC", "libnvrtc", "nvidia-cuda-nvrtc", "cuda_nvrtc", COUNTED(symbols)};
    streampol_status status = STREAMPOL_OK;
    pthread_mutex_lock(&lock);
    if (!*the_nvrtc.tool.path) {
        status = open_tool(&tool, driver_major, &the_nvrtc.tool);
        if (status == STREAMPOL_OK) {
            open_builtins();
            find_headers();
        }
    }
    pthread_mutex_unlock(&lock);
    *nvrtc = &the_nvrtc;
    return status;
}

streampol_status sp_toolkit_linker(int driver_major, const sp_linker **linker) {
#define SYMBOL(name)                                \
    {                                               \
        "nvJitLink" #name, (void *)&the_linker.name \
    }
    static const symbol symbols[] = {SYMBOL(Create),
                                     SYMBOL(Destroy),
                                     SYMBOL(AddData),
                                     SYMBOL(Complete),
                                     SYMBOL(GetErrorLogSize),
                                     SYMBOL(GetErrorLog),
                                     SYMBOL(GetLinkedCubinSize),
                                     SYMBOL(GetLinkedCubin)};
#undef SYMBOL
    static const wanted tool = {"nvJitLink", "libnvJitLink", "nvidia-nvjitlink", "nvjitlink",
                                COUNTED(symbols)};
    pthread_mutex_lock(&lock);
    const streampol_status status =
        *the_linker.tool.path ? STREAMPOL_OK : open_tool(&tool, driver_major, &the_linker.tool);
    pthread_mutex_unlock(&lock);
    *linker = &the_linker;
    return status;
}
