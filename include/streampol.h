/* streampol: one answer to "which stream does this run on?", and reductions on that stream.
 *
 * Objects
 *   stream    An ordered queue of work on one device: a CUDA stream, or a host queue.
 *   event     A fixed point in a stream. It is done once the work queued before it is.
 *   notifier  A file descriptor that becomes readable when a watched event is done.
 *   task      A unit of work that can move between threads. It carries its stream and its scopes.
 *   scope     A stretch of code in which one stream is current.
 *   hand-off  The work that a thread or task had queued at some moment, for other streams to wait for.
 *   plan      A reduction that was checked and planned once, to be run many times.
 *   custom op  A caller's own operator: CUDA code that is compiled on first use, or host functions.
 *   accumulator  Exact running sums, which can be merged, saved and read at any time.
 *
 * Ownership
 *   A function gives a new object through its last parameter, which it leaves alone on failure.
 *   Streams, events and tasks are counted: `_retain` adds a reference and `_release` drops one.
 *   "Borrowed" means that the caller gets no reference. `_release` and `_destroy` accept NULL.
 *
 * Errors
 *   A call that fails returns a status other than STREAMPOL_OK and leaves its reason in
 *   streampol_last_error(). It changes nothing, unless its contract says so or the driver fails between
 *   two of its launches. NULL in place of a required pointer is STREAMPOL_ERROR_VALUE. Nothing aborts,
 *   exits or prints.
 *
 * Threads
 *   Any thread may call any function, on the same objects too, but not from a signal handler or on an
 *   object that another thread is ending. A scope belongs to its thread or task. No call waits for a GPU
 *   unless its name says "synchronize", or it reads an accumulator on another device. The driver may
 *   itself pause a call while it loads an op's kernels, creates a stream or has a full queue. In a forked
 *   child the host works, and so does CUDA if the parent had not used it; otherwise CUDA is
 *   STREAMPOL_ERROR_UNAVAILABLE.
 *
 * Contexts
 *   Streams and memory are those of each GPU's primary context, as in the CUDA runtime. The caller's
 *   current context is left as it was. A reset of a GPU that streampol has used destroys its streams:
 *   from then on, work for that GPU is STREAMPOL_ERROR_CUDA, and objects can still be released. Do not
 *   reset a GPU during a call for it, or before the watches of its events are delivered.
 *
 * Compatibility
 *   Enumerators keep their values. Later releases add new ones, so give each `switch` a default. Those
 *   that end in _32_BITS only fix the size of their enum, and are never a value.
 *   A struct that starts with `size` may grow. Zero it, then set `size` to its sizeof. Zero in a field
 *   means the default. A larger struct than the library knows is accepted if the unknown tail is zero.
 */
#ifndef STREAMPOL_H
#define STREAMPOL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define STREAMPOL_API __attribute__((visibility("default")))
#else
#define STREAMPOL_API
#endif

/* ---- Version and errors ---------------------------------------------------------------------- */

#define STREAMPOL_VERSION_MAJOR 1
#define STREAMPOL_VERSION_MINOR 1
#define STREAMPOL_VERSION_PATCH 0
#define STREAMPOL_VERSION \
    (STREAMPOL_VERSION_MAJOR * 1000000 + STREAMPOL_VERSION_MINOR * 1000 + STREAMPOL_VERSION_PATCH)

typedef enum streampol_status {
    STREAMPOL_OK = 0,
    STREAMPOL_ERROR_VALUE = 1,       /* a bad pointer, shape, name, range or device */
    STREAMPOL_ERROR_TYPE = 2,        /* an item type that the call cannot take */
    STREAMPOL_ERROR_STATE = 3,       /* a call out of turn, such as leaving a scope that is not open */
    STREAMPOL_ERROR_CONFIG = 4,      /* a bad setting in the file or the environment */
    STREAMPOL_ERROR_MEMORY = 5,      /* out of host memory */
    STREAMPOL_ERROR_SYSTEM = 6,      /* the operating system refused a thread or a descriptor */
    STREAMPOL_ERROR_CUDA = 7,        /* the driver failed; the message has its name for the error */
    STREAMPOL_ERROR_UNAVAILABLE = 8, /* no CUDA here: a host-only build, or no driver, GPU or compiler */
    STREAMPOL_ERROR_COMPILE = 9,     /* a custom op's code does not compile or link */
    STREAMPOL_ERROR_DEFERRED = 10,   /* work that was queued earlier has failed; this call may be repeated */
    STREAMPOL_STATUS_32_BITS = 0x7fffffff
} streampol_status;

/* The version of the loaded library, encoded like STREAMPOL_VERSION. */
STREAMPOL_API uint32_t streampol_version(void);

/* This thread's last failure in words, or "". Borrowed until this thread's next failure. */
STREAMPOL_API const char *streampol_last_error(void);

/* ---- Logging --------------------------------------------------------------------------------- */

typedef enum streampol_log_level {
    STREAMPOL_LOG_OFF = 0,
    STREAMPOL_LOG_WARNING = 1, /* something that may cost speed, such as a shared stream */
    STREAMPOL_LOG_INFO = 2,    /* one-time events: settings, devices, new streams */
    STREAMPOL_LOG_DEBUG = 3,   /* every lease, scope, wait and reduction */
    STREAMPOL_LOG_LEVEL_32_BITS = 0x7fffffff
} streampol_log_level;

/* Runs on the thread that logs, never in a driver callback. `message` is borrowed for the call.
 * What the library would log during the call is dropped. */
typedef void (*streampol_log_fn)(streampol_log_level level, const char *message, void *user_data);

/* Sends messages up to `level` to `handler`, in place of any earlier one, which has stopped running
 * when this returns. NULL restores the default: standard error, up to the level that the
 * STREAMPOL_LOG environment variable names, or silence. STREAMPOL_ERROR_STATE inside a handler. */
STREAMPOL_API streampol_status streampol_set_log_handler(streampol_log_level level, streampol_log_fn handler,
                                                         void *user_data);

/* ---- Devices --------------------------------------------------------------------------------- */

/* DLPack's codes. Pinned memory counts as the host's, and managed memory as its GPU's. */
typedef enum streampol_device_type {
    STREAMPOL_DEVICE_CPU = 1,
    STREAMPOL_DEVICE_CUDA = 2,
    STREAMPOL_DEVICE_CUDA_HOST = 3,
    STREAMPOL_DEVICE_CUDA_MANAGED = 13
} streampol_device_type;

/* The layout of DLPack's DLDevice. */
typedef struct streampol_device {
    int32_t device_type; /* a streampol_device_type */
    int32_t device_id;
} streampol_device;

typedef struct streampol_device_info {
    size_t size;
    char name[128];        /* a GPU's model, or "host" */
    char architecture[32]; /* "sm_90"; on the host the SIMD in use: "avx512", "avx2" or "portable" */
    uint64_t memory_bytes;
    int32_t processors;     /* a GPU's multiprocessors, or the threads that a host reduction may use */
    int32_t driver_version; /* 13000 for a CUDA 13.0 driver; 0 on the host */
} streampol_device_info;

/* The architectures that this build has kernels for, such as "sm_80 sm_90 compute_90", or "" in a
 * host-only build. A static string. Touches no GPU. */
STREAMPOL_API const char *streampol_cuda_architectures(void);

/* Counts the GPUs. Where there is none to use, STREAMPOL_ERROR_UNAVAILABLE says why. */
STREAMPOL_API streampol_status streampol_cuda_device_count(int32_t *count);

/* The GPU of this thread's CUDA context, else GPU 0, else the host where there is no GPU. */
STREAMPOL_API streampol_status streampol_current_device(streampol_device *device);

/* Asks the driver where `pointer` lives. Memory that it does not know is the host's. */
STREAMPOL_API streampol_status streampol_pointer_device(const void *pointer, streampol_device *device);

/* Fills `info`, whose `size` the caller has set. */
STREAMPOL_API streampol_status streampol_device_get_info(streampol_device device,
                                                         streampol_device_info *info);

/* ---- Streams --------------------------------------------------------------------------------- */

typedef struct streampol_stream streampol_stream;
typedef struct streampol_event streampol_event;

typedef enum streampol_stream_trait {
    STREAMPOL_STREAM_LEGACY = 1,   /* CUDA's legacy default stream */
    STREAMPOL_STREAM_BLOCKING = 2, /* CUDA keeps it ordered with the legacy default stream */
    STREAMPOL_STREAM_CAPTURING = 4 /* its work goes into a CUDA graph at this moment */
} streampol_stream_trait;

typedef void (*streampol_host_fn)(void *user_data);

/* A new stream; on a GPU, a blocking one. A lower `priority` is more urgent; the host ignores it.
 * Its CUstream is never destroyed: once it is released, a later stream may get that handle. */
STREAMPOL_API streampol_status streampol_stream_create(streampol_device device, int32_t priority,
                                                       streampol_stream **stream);

/* A new reference that stands for the CUstream `handle`, which stays the caller's and must be alive
 * whenever the result is used. Handles 0 and 1 are the legacy default stream. Handle 2 is the
 * per-thread default stream of whichever thread uses the result. A `device_id` of -1 asks the driver
 * for the stream's device, or takes the current one for those three handles. */
STREAMPOL_API streampol_status streampol_stream_wrap(streampol_device device, void *handle,
                                                     streampol_stream **stream);

/* Returns `stream`. */
STREAMPOL_API streampol_stream *streampol_stream_retain(streampol_stream *stream);

/* Never waits: work that is queued still runs. */
STREAMPOL_API void streampol_stream_release(streampol_stream *stream);

/* Equal for the same stream, and never reused in the process. 0 for NULL, and for a wrapped stream
 * that has been capturing ever since it was wrapped, because the driver cannot be asked then. */
STREAMPOL_API uint64_t streampol_stream_id(const streampol_stream *stream);

/* The CUstream, with 1 for the legacy default stream. NULL for a host stream. */
STREAMPOL_API void *streampol_stream_handle(const streampol_stream *stream);

/* STREAMPOL_DEVICE_CPU or STREAMPOL_DEVICE_CUDA. All zero for NULL. */
STREAMPOL_API streampol_device streampol_stream_device(const streampol_stream *stream);

/* Gives the streampol_stream_trait bits that hold now. A host stream has none. */
STREAMPOL_API streampol_status streampol_stream_get_traits(streampol_stream *stream, uint32_t *traits);

/* Names a CUDA stream for Nsight, through NVTX, and any stream in the log. `name` is copied. */
STREAMPOL_API streampol_status streampol_stream_set_name(streampol_stream *stream, const char *name);

/* Waits for the work queued so far. STREAMPOL_ERROR_STATE from a function that this stream runs.
 * Here and in the next, STREAMPOL_ERROR_DEFERRED is as under "Deferred errors". */
STREAMPOL_API streampol_status streampol_stream_synchronize(streampol_stream *stream);

/* Sets `done` to 1 if all queued work has run, else to 0. */
STREAMPOL_API streampol_status streampol_stream_query(streampol_stream *stream, int *done);

/* Makes later work on `stream` wait for `event`; the caller does not wait. A CUDA stream cannot wait
 * for a host event that is not yet done: that is STREAMPOL_ERROR_VALUE. */
STREAMPOL_API streampol_status streampol_stream_wait_event(streampol_stream *stream, streampol_event *event);

/* The same, for the work queued so far on `other`. Does nothing if the two are one stream. */
STREAMPOL_API streampol_status streampol_stream_wait_stream(streampol_stream *stream,
                                                            streampol_stream *other);

/* Host streams only: calls `function(user_data)` in order, on the stream's thread. */
STREAMPOL_API streampol_status streampol_stream_submit(streampol_stream *stream, streampol_host_fn function,
                                                       void *user_data);

/* Queues work that only takes time, up to a minute. In a test it turns a rare race into a sure one.
 * Meanwhile the policy leases other free streams before this one. */
STREAMPOL_API streampol_status streampol_stream_delay(streampol_stream *stream, uint64_t microseconds);

/* ---- Events ---------------------------------------------------------------------------------- */

/* A new event that marks the work queued on `stream` so far. It may outlive the stream. */
STREAMPOL_API streampol_status streampol_stream_record(streampol_stream *stream, streampol_event **event);

/* Returns `event`. */
STREAMPOL_API streampol_event *streampol_event_retain(streampol_event *event);

/* Never waits, and cancels no wait or watch. */
STREAMPOL_API void streampol_event_release(streampol_event *event);

/* Waits until the event is done, and then returns the caller's deferred error. An event recorded during
 * graph capture only orders streams: here, in streampol_event_query and in streampol_notifier_watch it is
 * STREAMPOL_ERROR_STATE. */
STREAMPOL_API streampol_status streampol_event_synchronize(streampol_event *event);

/* Sets `done` to 1 if the event is done, else to 0. It returns a deferred error only once it is done. */
STREAMPOL_API streampol_status streampol_event_query(streampol_event *event, int *done);

/* ---- Notifiers: events for an event loop ----------------------------------------------------- */

typedef struct streampol_notifier streampol_notifier;

STREAMPOL_API streampol_status streampol_notifier_create(streampol_notifier **notifier);

/* Closes the descriptor. Watches that are still pending are dropped. */
STREAMPOL_API void streampol_notifier_destroy(streampol_notifier *notifier);

/* A borrowed descriptor for poll or epoll, readable while there are tokens to take. Do not read it.
 * -1 for NULL. A forked child must make a notifier of its own. */
STREAMPOL_API int streampol_notifier_fd(const streampol_notifier *notifier);

/* Delivers `token` once, when `event` is done or its GPU is unusable, as after a fault or during exit;
 * streampol_event_query then tells which. It queues nothing on the event's stream. */
STREAMPOL_API streampol_status streampol_notifier_watch(streampol_notifier *notifier, streampol_event *event,
                                                        uint64_t token);

/* Moves up to `capacity` delivered tokens to `tokens`, oldest first, and sets `count`. Never waits. */
STREAMPOL_API streampol_status streampol_notifier_take(streampol_notifier *notifier, uint64_t *tokens,
                                                       size_t capacity, size_t *count);

/* ---- Policy and configuration ---------------------------------------------------------------- */

typedef enum streampol_policy {
    STREAMPOL_POLICY_PER_THREAD = 0, /* each thread leases a stream; the default */
    STREAMPOL_POLICY_PER_TASK = 1,   /* each task does; outside a task, the thread */
    STREAMPOL_POLICY_SINGLE = 2,     /* the whole process uses slot 0 */
    STREAMPOL_POLICY_32_BITS = 0x7fffffff
} streampol_policy;

/* Under STREAMPOL_ORDERING_HOST, the default, only scopes that are open at the same time are concurrent:
 *
 * - Work that is queued on a device after a scope there has ended runs after that scope's work, in scopes
 * that are already open too. A scope also starts after those that have ended on other GPUs, and one on the
 * host after all. A scope that stays on the stream of the one around it is part of that one.
 * - A reduction on the policy's stream outside any scope counts as a scope that ends at once, and so does
 *   the end of a thread or task. For work of your own outside a scope, ask for the stream each time.
 * - A task starts after the work that its creator had queued.
 * - A stream that is capturing a CUDA graph neither waits nor is waited for. */
typedef enum streampol_ordering {
    STREAMPOL_ORDERING_EXPLICIT = 0, /* scopes on different streams are ordered only by waits */
    STREAMPOL_ORDERING_HOST = 1,
    STREAMPOL_ORDERING_32_BITS = 0x7fffffff
} streampol_ordering;

typedef struct streampol_config {
    size_t size;
    streampol_policy policy;
    streampol_ordering ordering;
    int32_t max_streams; /* policy streams for each device; threads never share one of a GPU's */
    int32_t priority;    /* of the policy streams made from now on */
} streampol_config;

/* Beats the environment and the file. Open scopes and streams already handed out stay as they are. */
STREAMPOL_API streampol_status streampol_set_policy(streampol_policy policy);

/* The policy in force. A bad configuration gives the default here, and an error from
 * streampol_get_config and from every call that needs a policy stream. */
STREAMPOL_API streampol_policy streampol_get_policy(void);

/* Reads the [streaming] table of a TOML file, in place of the file that first use would find. The
 * environment and streampol_set_policy still beat it. STREAMPOL_ERROR_CONFIG names the file, the line
 * and the choices. */
STREAMPOL_API streampol_status streampol_load_config(const char *path);

/* Fills `config`, whose `size` the caller has set, with the settings in force. */
STREAMPOL_API streampol_status streampol_get_config(streampol_config *config);

/* Says where the setting `key` ("policy", "max_streams", ...) came from: "default", "set_policy", the
 * name of an environment variable, or "path:line".
 *
 * The text is cut to `capacity` bytes with its NUL, and may be NULL if that is 0. `size`, unless it is NULL,
 * gets the capacity that the whole text needs. */
STREAMPOL_API streampol_status streampol_config_origin(const char *key, char *text, size_t capacity,
                                                       size_t *size);

/* The innermost scope's stream on `device`, else the policy's. Borrowed: a policy stream lives as long
 * as the process, and a scope's at least until the scope ends. Takes no lock once warm. */
STREAMPOL_API streampol_status streampol_current_stream(streampol_device device, streampol_stream **stream);

/* Says in words which stream streampol_current_stream gives, and why. The wording may change in any
 * release. The last three parameters are as for streampol_config_origin. */
STREAMPOL_API streampol_status streampol_explain_stream(streampol_device device, char *text, size_t capacity,
                                                        size_t *size);

/* ---- Tasks ----------------------------------------------------------------------------------- */

typedef struct streampol_task streampol_task;

/* A new task with no scope open. Under the per-task policy it leases a stream on first use. Under
 * STREAMPOL_ORDERING_HOST its work comes after what streampol_handoff_create would mark now. */
STREAMPOL_API streampol_status streampol_task_create(streampol_task **task);

/* Returns `task`. */
STREAMPOL_API streampol_task *streampol_task_retain(streampol_task *task);

/* The last reference ends the task: its open scopes end, and its leases go back to the pool. */
STREAMPOL_API void streampol_task_release(streampol_task *task);

/* Makes `task` the one that runs on this thread, and hides the thread's scopes behind the task's own
 * until streampol_task_leave. Calls nest. The thread holds a reference in between.
 * STREAMPOL_ERROR_STATE if the task is running already, here or on another thread. */
STREAMPOL_API streampol_status streampol_task_enter(streampol_task *task);

/* Suspends `task`, with its scopes still open. Any thread may enter it next. STREAMPOL_ERROR_STATE
 * unless it is the innermost task on this thread. */
STREAMPOL_API streampol_status streampol_task_leave(streampol_task *task);

/* The task that runs on this thread, borrowed, or NULL. */
STREAMPOL_API streampol_task *streampol_current_task(void);

/* For a thread that works on behalf of `task` without entering it: a new reference to the stream that
 * streampol_current_stream would give if this thread entered the task now. */
STREAMPOL_API streampol_status streampol_task_get_stream(streampol_task *task, streampol_device device,
                                                         streampol_stream **stream);

/* ---- Scopes ---------------------------------------------------------------------------------- */

typedef struct streampol_scope streampol_scope;

/* What a scope does when its caller already has a stream other than the legacy default one. */
typedef enum streampol_outer {
    STREAMPOL_OUTER_ORDER = 0,   /* use the scope's: after the caller's on entry, before it on exit */
    STREAMPOL_OUTER_RESPECT = 1, /* stay on the caller's */
    STREAMPOL_OUTER_IGNORE = 2,  /* use the scope's, with no ordering */
    STREAMPOL_OUTER_32_BITS = 0x7fffffff
} streampol_outer;

typedef enum streampol_scope_flag {
    /* CUDA's per-thread default stream; on the host, the thread's stream. Unless `outer` is "ignore", it is
     * kept in order with the caller's work on the policy's stream, before the scope and after it. */
    STREAMPOL_SCOPE_PTDS = 1
} streampol_scope_flag;

typedef struct streampol_scope_options {
    size_t size;
    streampol_stream *stream; /* NULL: the enclosing scope's on this device, else the policy's */
    streampol_device device;  /* all zero: the device of `stream`, else streampol_current_device */
    streampol_outer outer;
    uint32_t flags; /* streampol_scope_flag bits */
    /* The streams that the caller has current in other libraries. An enclosing scope's counts as the
     * caller's without being listed. "Respect" stays on the first that is not the legacy stream. */
    streampol_stream *const *caller_streams;
    size_t num_caller_streams;
} streampol_scope_options;

/* Opens a scope in the running task, or else on this thread. NULL options are the defaults. The scope
 * holds a reference to each stream that it needs. It never makes the caller wait. */
STREAMPOL_API streampol_status streampol_scope_enter(const streampol_scope_options *options,
                                                     streampol_scope **scope);

/* Ends and frees `scope`, even if the driver then fails to order the streams. STREAMPOL_ERROR_STATE,
 * with nothing changed, unless it is the innermost scope of the running task or thread. */
STREAMPOL_API streampol_status streampol_scope_exit(streampol_scope *scope);

/* The scope's stream, borrowed until the scope ends. NULL for NULL. */
STREAMPOL_API streampol_stream *streampol_scope_stream(const streampol_scope *scope);

/* The innermost scope of the running task or thread, borrowed, or NULL. */
STREAMPOL_API streampol_scope *streampol_current_scope(void);

/* ---- Hand-offs ------------------------------------------------------------------------------- */

typedef struct streampol_handoff streampol_handoff;

/* Marks the work so far of the running task, or else of this thread: that on the streams of its open scopes,
 * on the policy's streams that it has been given outside them, and on `streams`, which may be NULL if there
 * are none. Gives NULL if all of that is done. STREAMPOL_ERROR_STATE if one of them is capturing. */
STREAMPOL_API streampol_status streampol_handoff_create(streampol_stream *const *streams, size_t num_streams,
                                                        streampol_handoff **handoff);

/* Makes later work on `stream` wait for the marked work on its own side: the host's, or that of any GPU.
 * The caller does not wait. A NULL `handoff` has no work. */
STREAMPOL_API streampol_status streampol_handoff_wait(const streampol_handoff *handoff,
                                                      streampol_stream *stream);

/* Cancels no wait. */
STREAMPOL_API void streampol_handoff_destroy(streampol_handoff *handoff);

/* Counts what the running task or thread has queued on the policy's streams outside scopes as a scope that
 * ends now. Its own end does the same, so this is for work that others learn of sooner, as from a `join` that
 * returns before the thread's destructors have run. */
STREAMPOL_API streampol_status streampol_publish_work(void);

/* ---- Deferred errors ------------------------------------------------------------------------- */

/* Queued work finds a bad offset, key or index only when it runs. The error belongs to the task that made the
 * call, or else to the thread, and for a captured call that holds for every run of the graph. It comes as
 * STREAMPOL_ERROR_DEFERRED from that caller's next reduction, accumulator call, or synchronize or query of a
 * stream or an event, on any device. It comes once, and stands for all of the caller's that are known by
 * then. A reduction that is being captured leaves it for later.
 *
 * No other user of the stream gets it, with one exception. A stream from streampol_stream_create also gives
 * the errors of its calls to the first to synchronize or query it, if that is sooner. A forked child starts
 * with none, and so does each function that a host stream runs. */

/* Returns the caller's error. Otherwise `done` gets 0 if it has queued calls that may yet give one, or 1.
 * With no such calls and no error it takes no lock and calls no driver, and neither does the next. */
STREAMPOL_API streampol_status streampol_errors_query(int *done);

/* Waits for just those calls, and returns the caller's error. */
STREAMPOL_API streampol_status streampol_errors_synchronize(void);

/* For the end of a program: waits up to `microseconds` in all for everybody's such calls. Then it returns one
 * error that nobody has collected, also of a thread or task that has ended. Repeat it until there is none. */
STREAMPOL_API streampol_status streampol_errors_synchronize_any(uint64_t microseconds);

/* From now on `task` has the same errors as the task that runs on this thread, or else as the thread: each
 * goes to whichever of them collects first. Those of its earlier calls stay with whoever shared them.
 * STREAMPOL_ERROR_STATE if `task` is running. */
STREAMPOL_API streampol_status streampol_task_share_errors(streampol_task *task);

/* ---- Arrays ---------------------------------------------------------------------------------- */

#define STREAMPOL_MAX_DIMS 32
#define STREAMPOL_MAX_STRUCT_BYTES 256

/* DLPack's codes, with the widths that streampol takes. */
typedef enum streampol_dtype_code {
    STREAMPOL_DTYPE_INT = 0,     /* 8, 16, 32, 64 bits */
    STREAMPOL_DTYPE_UINT = 1,    /* 8, 16, 32, 64 */
    STREAMPOL_DTYPE_FLOAT = 2,   /* 16, 32, 64 */
    STREAMPOL_DTYPE_STRUCT = 3,  /* 8, with the struct's size in `lanes`; for custom ops */
    STREAMPOL_DTYPE_BFLOAT = 4,  /* 16 */
    STREAMPOL_DTYPE_COMPLEX = 5, /* 64, 128 */
    STREAMPOL_DTYPE_BOOL = 6,    /* 8; any byte but zero is true */
    /* 8 bits each. Results are float32, but for those that are an item, which alone can have these types. */
    STREAMPOL_DTYPE_FLOAT8_E4M3FN = 10,
    STREAMPOL_DTYPE_FLOAT8_E5M2 = 12
} streampol_dtype_code;

/* The layout of DLPack's DLDataType. */
typedef struct streampol_dtype {
    uint8_t code; /* a streampol_dtype_code */
    uint8_t bits;
    uint16_t lanes; /* 1, except in a struct */
} streampol_dtype;

/* The layout of DLPack's DLTensor, so a pointer to one can be cast to this. The first item is at
 * `data + byte_offset`, aligned to its size (a complex one, to the size of a part; a struct, to
 * nothing). */
typedef struct streampol_array {
    void *data;
    streampol_device device;
    int32_t ndim; /* 0 to STREAMPOL_MAX_DIMS */
    streampol_dtype dtype;
    const int64_t *shape;
    const int64_t *strides; /* in items, of any sign; NULL for C order */
    uint64_t byte_offset;
} streampol_array;

/* ---- Operands on other streams --------------------------------------------------------------- */

typedef enum streampol_operand_flag {
    /* `stream` is the current stream of the array's library, which reuses the array's memory in that stream's
     * order, as CuPy and PyTorch do. */
    STREAMPOL_OPERAND_CURRENT = 1
} streampol_operand_flag;

/* Where an array's library works with it. */
typedef struct streampol_operand {
    /* A CUstream, numbered as in the array protocols: NULL for none, 1 for the legacy default stream and 2
     * for the per-thread one. It must be alive until streampol_operands_end returns. */
    void *stream;
    streampol_device device; /* the array's */
    uint32_t flags;          /* streampol_operand_flag bits */
    uint32_t is_joined;      /* streampol's own, between the two calls below */
} streampol_operand;

typedef enum streampol_order_flag {
    /* The user named the call's stream. Like a framework's `with stream:`, that adds no waits for the
     * operands that are STREAMPOL_OPERAND_CURRENT. */
    STREAMPOL_ORDER_NAMED_STREAM = 1
} streampol_order_flag;

/* Makes later work on `stream` wait for the operands' streams, once for each. Queue the work, and then call
 * streampol_operands_end with the same array, even if the work was refused. The caller does not wait.
 * `flags` are streampol_order_flag bits.
 *
 * There is no wait on the host, for an operand on another device, or from a capture for a stream outside it.
 * Nor is there one where CUDA orders the legacy stream with a blocking one, except for an operand that is
 * STREAMPOL_OPERAND_CURRENT on the legacy stream.
 *
 * `must_hold`, unless it is NULL, gets 1 if the caller has to keep the operands that are not
 * STREAMPOL_OPERAND_CURRENT alive until the work has run. It gets 0 if there are none, and in a capture,
 * where that falls to the graph's owner. After a failure there is nothing to end. */
STREAMPOL_API streampol_status streampol_operands_begin(streampol_stream *stream, uint32_t flags,
                                                        streampol_operand *operands, size_t num_operands,
                                                        int *must_hold);

/* Makes each stream that `stream` waited for wait for it in turn. If one fails, the others still wait. A
 * second call does nothing. */
STREAMPOL_API streampol_status streampol_operands_end(streampol_stream *stream, streampol_operand *operands,
                                                      size_t num_operands);

/* ---- Reductions ------------------------------------------------------------------------------ */

typedef enum streampol_op {
    STREAMPOL_OP_SUM = 0,
    STREAMPOL_OP_PROD = 1,
    STREAMPOL_OP_MIN = 2,
    STREAMPOL_OP_MAX = 3,
    STREAMPOL_OP_ARGMIN = 4,
    STREAMPOL_OP_ARGMAX = 5,
    STREAMPOL_OP_MEAN = 6,
    STREAMPOL_OP_VAR = 7,
    STREAMPOL_OP_STD = 8,
    STREAMPOL_OP_NORM1 = 9,
    STREAMPOL_OP_NORM2 = 10,
    STREAMPOL_OP_LOGSUMEXP = 11,
    STREAMPOL_OP_ANY = 12,
    STREAMPOL_OP_ALL = 13,
    STREAMPOL_OP_COUNT_NONZERO = 14,
    STREAMPOL_OP_BIT_AND = 15,
    STREAMPOL_OP_BIT_OR = 16,
    STREAMPOL_OP_BIT_XOR = 17,
    STREAMPOL_OP_COUNT = 18,  /* the items that are not left out */
    STREAMPOL_OP_ABSMAX = 19, /* the largest magnitude, or 0 */
    /* These two take one real array, or each of a list, and no h_init. No items give NaN, or integer 0. */
    STREAMPOL_OP_MEDIAN = 20,
    STREAMPOL_OP_QUANTILE = 21, /* with the options `q` and `method` */
    STREAMPOL_OP_32_BITS = 0x7fffffff
} streampol_op;

/* What a quantile is where it falls between two items, as in NumPy. */
typedef enum streampol_quantile_method {
    STREAMPOL_QUANTILE_LINEAR = 0,
    /* The next three give one of the items, in the input's type. */
    STREAMPOL_QUANTILE_LOWER = 1,
    STREAMPOL_QUANTILE_HIGHER = 2,
    STREAMPOL_QUANTILE_NEAREST = 3, /* a tie goes to the even rank */
    STREAMPOL_QUANTILE_MIDPOINT = 4,
    STREAMPOL_QUANTILE_32_BITS = 0x7fffffff
} streampol_quantile_method;

/* The most ops in one call. */
#define STREAMPOL_MAX_OPS 24
#define STREAMPOL_MAX_CONTEXT_BYTES 1024
#define STREAMPOL_SCRATCH_ALIGNMENT 256

typedef enum streampol_reduce_flag {
    STREAMPOL_REDUCE_SKIP_NAN = 1, /* leave out every item that is NaN or has a NaN part */
    STREAMPOL_REDUCE_EXACT = 2,    /* sum, mean, norm1 and norm2: the true result, rounded once */
    STREAMPOL_REDUCE_LIST = 4,     /* the inputs follow the rules for a list, even if there is just one */
    STREAMPOL_REDUCE_EACH = 8,     /* a list's arrays have a result each, in a one-dimensional output */
    /* With STREAMPOL_OP_LOGSUMEXP alone: the output has the input's shape, and gets exp(item - result), or
     * the logarithm of that. A row that is in no segment or has a negative key gets 0, or -inf. The only
     * other options are `axes`, `offsets`, `keys`, `num_keys`, `sorted_keys` and `scratch`. */
    STREAMPOL_REDUCE_SOFTMAX = 16,
    STREAMPOL_REDUCE_LOG_SOFTMAX = 32
} streampol_reduce_flag;

typedef struct streampol_reduce_options {
    size_t size;
    uint64_t flags;           /* streampol_reduce_flag bits */
    const int64_t *num_items; /* NULL: all. Else the first items of a 1-D or C-contiguous input */
    /* NULL, or a host array of one item, copied at once: before any wait, so queued work must not be
     * writing it. It is one more item, ahead of the others: arg ops give -1 where it wins. For
     * count and count_nonzero it is the count to start from. Its weight is 1. */
    const streampol_array *h_init;
    double ddof; /* var and std divide by the number of items less this */

    /* At most one of `num_items`, `axes`, `offsets` and `keys` may be set, except that the last two take one
     * axis to divide in place of axis 0. With none, the output is any array of one item. h_init joins each
     * result. */

    /* The axes to reduce, of which there may be none; -1 is the last. The output has the input's shape,
     * with those axes left out or of extent 1. Arg ops count in C order over the reduced axes. */
    const int32_t *axes;
    size_t num_axes;
    /* The n + 1 boundaries of n segments of axis 0: integers that never decrease, from 0 at least to the
     * number of rows at most. The output has the input's shape, with n rows. Arg ops give a row. */
    const streampol_array *offsets;
    /* An integer for each row of axis 0, in any order, that names the output's row which it joins. Rows
     * with a negative key are left out. The other axes are the input's. Arg ops give a row. */
    const streampol_array *keys;

    /* For a custom op: up to STREAMPOL_MAX_CONTEXT_BYTES, copied during the call, which its functions get
     * from streampol_custom_context. Unlike a constant in the source, they change with no compiler run. */
    const void *context;
    size_t context_size;

    /* NULL, or memory on the arrays' GPU that the call uses in place of streampol's pool. It may hold
     * anything, and is the call's until the work has run, so later work on the same stream may reuse it. A
     * plan or a graph keeps the address, and its runs must then not overlap. The host does not use it.
     *
     * STREAMPOL_ERROR_VALUE, with nothing queued: it is smaller than streampol_reduce_get_scratch_size says,
     * is not at a multiple of STREAMPOL_SCRATCH_ALIGNMENT, or overlaps an array of the call. */
    void *scratch;
    size_t scratch_size;

    /* The number of results by keys, or by a custom op's bounds. NULL: as the output or `sorted_keys` has it.
     * With neither, for keys on the host, it is what streampol_count_keys gives. That reads them as a host
     * call with no stream does, so first synchronize any other stream that writes them. */
    const int64_t *num_keys;
    /* NULL, or what streampol_sort_keys has made of these very `keys`. It saves time, and changes no bit. */
    const streampol_array *sorted_keys;

    /* The next three are for one input, with built-in ops and without `num_items`. */

    /* With `offsets` or `keys`: integers that name rows of the input. The call reduces those rows, in that
     * order, and the other operands and the arg ops count them. One outside the input is like a bad key. */
    const streampol_array *index;
    /* Bools that broadcast to the input. An item whose bool is false is left out, though arg ops count it. */
    const streampol_array *where;
    /* For sum, mean, var, std and logsumexp. They have the input's dimensions, of which some may have extent
     * 1, or else just those that are reduced. The result's type follows from that of item * weight. */
    const streampol_array *weights;

    /* NULL, or a pointer for each op: NULL, or a host array of one item, copied at once. It is the result
     * where no item is left. */
    const streampol_array *const *fills;

    /* For STREAMPOL_OP_QUANTILE. NULL is 0.5. Otherwise a host array of numbers from 0 to 1, copied at once.
     * If it has a dimension, that is one more axis of the output, ahead of the others. The quantile must then
     * be the call's only op, and a result between two items has the type that holds both them and `q`. */
    const streampol_array *q;
    uint64_t method; /* a streampol_quantile_method */
} streampol_reduce_options;

typedef struct streampol_plan streampol_plan;

/* The op's name ("sum") as a static string, or NULL if this library has no such op. */
STREAMPOL_API const char *streampol_op_name(streampol_op op);

/* The op called `name`. STREAMPOL_ERROR_VALUE lists the names. */
STREAMPOL_API streampol_status streampol_op_from_name(const char *name, streampol_op *op);

/* The type of the op's result, as NumPy has it. STREAMPOL_ERROR_TYPE if the op does not take `in`. */
STREAMPOL_API streampol_status streampol_result_dtype(streampol_op op, streampol_dtype in,
                                                      streampol_dtype *result);

/* The type that holds both `a` and `b`, as NumPy has it. A list of arrays is reduced as that type. */
STREAMPOL_API streampol_status streampol_promote_dtypes(streampol_dtype a, streampol_dtype b,
                                                        streampol_dtype *result);

/* Reduces `in` into `out`, on the same device. NULL options are the defaults, which reduce all of `in`.
 * The descriptions are read during the call; the memory must live until the work has run.
 *
 * The work is queued on `stream`, or on streampol_current_stream for NULL. Host arrays with NULL are
 * the exception: the call waits for the current host stream's earlier work and finishes before it
 * returns. On a GPU it can be captured in a CUDA graph, and a whole array takes one kernel launch.
 *
 * STREAMPOL_ERROR_TYPE: an unknown type, an op that does not take the input's type, or an output or
 *   h_init of a type that loses the kind of the value (complex, float, integer, bool).
 * STREAMPOL_ERROR_VALUE: a bad shape or axis, a misaligned array, an output that overlaps itself or
 *   another operand, operands on different devices, or min, max or an arg op over no items and with no
 *   h_init. An empty segment or key is no error: it gets the op's identity.
 *
 * Offsets that decrease or leave the input, keys past the output and bad indices are STREAMPOL_ERROR_VALUE
 * too, and never touch memory outside the arrays. Queued work finds them only when it runs, and gives a
 * deferred error. It then spoils every result: a float is NaN, a signed integer the least of its type, an
 * unsigned one the greatest, a bool false, and a struct has all its bits set. */
STREAMPOL_API streampol_status streampol_reduce_into(const streampol_array *in, const streampol_array *out,
                                                     streampol_op op, const streampol_reduce_options *options,
                                                     streampol_stream *stream);

/* The same for a list of inputs, or for several ops in one read of the input, or both: `ops[i]` goes to
 * `outs[i]`. Two or more inputs are reduced whole, as if flattened in C order and joined; they may differ
 * in type and shape. `ddof` needs var or std among the ops, and h_init joins every op. */
STREAMPOL_API streampol_status streampol_reduce_many_into(const streampol_array *ins, size_t num_ins,
                                                          const streampol_array *outs,
                                                          const streampol_op *ops, size_t num_ops,
                                                          const streampol_reduce_options *options,
                                                          streampol_stream *stream);

/* Checks and plans what streampol_reduce_into would do, with the same errors, and runs nothing. The
 * plan keeps the arrays' addresses and a copy of everything else. */
STREAMPOL_API streampol_status streampol_plan_create(const streampol_array *in, const streampol_array *out,
                                                     streampol_op op, const streampol_reduce_options *options,
                                                     streampol_plan **plan);

/* The same for streampol_reduce_many_into. */
STREAMPOL_API streampol_status streampol_plan_create_many(const streampol_array *ins, size_t num_ins,
                                                          const streampol_array *outs,
                                                          const streampol_op *ops, size_t num_ops,
                                                          const streampol_reduce_options *options,
                                                          streampol_plan **plan);

/* Says in words how the dimensions were merged and which kernel will run. The wording may change in
 * any release. The last three parameters are as for streampol_config_origin. Touches no GPU. */
STREAMPOL_API streampol_status streampol_plan_describe(const streampol_plan *plan, char *text,
                                                       size_t capacity, size_t *size);

/* Runs the plan on what its arrays then hold. `stream` is as for streampol_reduce_into. */
STREAMPOL_API streampol_status streampol_plan_run(const streampol_plan *plan, streampol_stream *stream);

/* Runs that are still queued are not affected. */
STREAMPOL_API void streampol_plan_destroy(streampol_plan *plan);

/* ---- Custom ops ------------------------------------------------------------------------------ */

/* A reduction by the caller's functions. It works on values of the output's type.
 *
 *   combine    Joins two values. It must be associative and commutative. The only one that is required.
 *   transform  Makes a value of an item. Without it, a number is converted as by a cast.
 *   load       Makes the value at a C-order position of the input, of which only the device and the shape
 *              are then read. It takes the place of `transform`.
 *   store      Takes the result at a C-order position of the output, of which only the device, the shape
 *              and the type are then read.
 *   bounds     Gives the rows of a segment, in place of `offsets`: one segment for each row of the output.
 *              They may overlap and come in any order. One that does not end after it begins is empty.
 *
 * On the host, one call runs them on one thread, and their values are aligned to 16 bytes and never overlap.
 * Several calls may run them at once. They must stay loaded until the queued work has run. */
typedef struct streampol_custom_op streampol_custom_op;

typedef void (*streampol_combine_fn)(const void *a, const void *b, void *value);
typedef void (*streampol_transform_fn)(const void *item, void *value);
typedef void (*streampol_load_fn)(int64_t position, void *value);
typedef void (*streampol_store_fn)(int64_t position, const void *value);
typedef void (*streampol_bounds_fn)(int64_t segment, int64_t *begin, int64_t *end);

typedef struct streampol_bytes {
    const void *data;
    size_t size;
} streampol_bytes;

typedef struct streampol_custom_op_options {
    size_t size;

    /* The only types that the output, and the input of a transform, may have. All zero allows any. Set them
     * where a function takes void pointers, because nothing else can tell that it does not fit an array. */
    streampol_dtype value_type, item_type;

    /* For GPUs: CUDA C++, or LTO-IR, or source that declares what the LTO-IR defines. */
    const char *source;
    const char *source_name;             /* the file name in the compiler's messages */
    const char *const *compiler_options; /* for NVRTC, such as "-DSCALE=2" */
    size_t num_compiler_options;
    const streampol_bytes *lto_ir;
    size_t num_lto_ir;
    /* The names of device functions of the types above, with `long long` for int64_t. In LTO-IR they have C
     * linkage. In source, `combine` and `transform` may instead take values and return one. */
    const char *combine, *transform, *load, *store, *bounds;

    /* For the host. An op for both has the same functions on both. */
    streampol_combine_fn host_combine;
    streampol_transform_fn host_transform;
    streampol_load_fn host_load;
    streampol_store_fn host_store;
    streampol_bounds_fn host_bounds;
} streampol_custom_op_options;

/* Copies the options. Compiles nothing and touches no GPU. */
STREAMPOL_API streampol_status streampol_custom_op_create(const streampol_custom_op_options *options,
                                                          streampol_custom_op **op);

/* Plans, graphs and queued work are not affected. Loaded kernels stay for the life of the process. */
STREAMPOL_API void streampol_custom_op_destroy(streampol_custom_op *op);

/* streampol_reduce_into with a custom op. It takes no flags. Having no identity, it needs an h_init for
 * segments, keys and empty inputs: a number, or a struct of the output's size.
 *
 * On a GPU, the first call with each combination of types and kernel compiles it, unless the disk cache has
 * it. STREAMPOL_ERROR_COMPILE quotes the compiler. STREAMPOL_ERROR_TYPE: a function does not fit the arrays'
 * types. STREAMPOL_ERROR_UNAVAILABLE: NVRTC is missing, or nvJitLink where there is LTO-IR. */
STREAMPOL_API streampol_status streampol_reduce_custom_into(const streampol_array *in,
                                                            const streampol_array *out,
                                                            streampol_custom_op *op,
                                                            const streampol_reduce_options *options,
                                                            streampol_stream *stream);

/* streampol_plan_create for that call. It compiles and loads the kernel. */
STREAMPOL_API streampol_status streampol_plan_create_custom(const streampol_array *in,
                                                            const streampol_array *out,
                                                            streampol_custom_op *op,
                                                            const streampol_reduce_options *options,
                                                            streampol_plan **plan);

/* In a custom op's function, on a GPU too: the call's context, aligned to 16 bytes and borrowed until the
 * function returns. Anywhere else, NULL. */
STREAMPOL_API const void *streampol_custom_context(void);

/* In a custom op's function, on a GPU too: whether `index` is in [0, length). If not, the function must not
 * use it, and the call fails as for a bad key. Its results are spoiled, in a host call with no stream too.
 *
 * For a GPU, this name must stand in the op's `source`, and the op needs a load, store or bounds function. */
STREAMPOL_API int streampol_custom_check_index(int64_t index, int64_t length);

/* In `store`, on a GPU too: whether the value is a spoiled one, after a bad offset, key or index. It may
 * replace a result that was stored at the same position before. */
STREAMPOL_API int streampol_custom_is_spoiled(void);

/* The disk cache, for a front end that compiles another language to LTO-IR. `key` must hold all that the
 * entry depends on. An entry may vanish at any time, and a cache that cannot be used is no error.
 *
 * Loading sets `*size`, to 0 if there is no entry, and fills `bytes` if that much fits in `capacity`. */
STREAMPOL_API streampol_status streampol_cache_load(streampol_bytes key, void *bytes, size_t capacity,
                                                    size_t *size);
STREAMPOL_API streampol_status streampol_cache_store(streampol_bytes key, streampol_bytes entry);

/* ---- What a reduction needs ------------------------------------------------------------------ */

/* These take the arguments of streampol_reduce_many_into. With `custom` they take those of
 * streampol_reduce_custom_into: `num_ins` and `num_ops` are then 1, and `ops` is not read. */

typedef enum streampol_output_flag {
    /* Each reduced axis stays, with an extent of 1. A list has one axis. */
    STREAMPOL_OUTPUT_KEEP_DIMS = 1
} streampol_output_flag;

typedef struct streampol_output_options {
    size_t size;
    uint64_t flags; /* streampol_output_flag bits */
    /* NULL, or a type for each op. All zero is the default: streampol_result_dtype of the inputs' common
     * type, or a custom op's `value_type`, else its input's type. */
    const streampol_dtype *dtypes;
} streampol_output_options;

/* Describes the outputs to allocate. Each of the `num_ops` entries of `outs` is in C order and lacks only its
 * `data`. They all point to `shape`, which needs room for STREAMPOL_MAX_DIMS. NULL options are the defaults.
 *
 * It touches no GPU, and an array's `data` may be NULL unless the keys are to be read. It has the call's
 * errors for the inputs, ops, options and types. Those about h_init, overlaps, the range of an index and a
 * custom op's functions are left to the call. */
STREAMPOL_API streampol_status streampol_reduce_get_outputs(const streampol_array *ins, size_t num_ins,
                                                            const streampol_op *ops, size_t num_ops,
                                                            streampol_custom_op *custom,
                                                            const streampol_reduce_options *options,
                                                            const streampol_output_options *output_options,
                                                            int64_t *shape, streampol_array *outs);

/* The bytes of `scratch` that this call or its plan needs, whatever `options` lend now. It has the errors of
 * streampol_plan_create, and queues nothing. The size depends on the arrays' layouts, on the input's
 * address modulo 4, and on the model of the GPU.
 *
 * It is 0 on the host. So it is for a whole-array kernel, which has a small fixed place for each stream. */
STREAMPOL_API streampol_status streampol_reduce_get_scratch_size(
    const streampol_array *ins, size_t num_ins, const streampol_array *outs, const streampol_op *ops,
    size_t num_ops, streampol_custom_op *custom, const streampol_reduce_options *options, size_t *size);

/* ---- Groups ---------------------------------------------------------------------------------- */

/* Keys, ids and indices are one-dimensional arrays of integers. `stream` is as for streampol_reduce_into. */

/* The largest key plus one, or 0. It waits for the stream, so it cannot be captured in a CUDA graph.
 * STREAMPOL_ERROR_VALUE: that is over 2^28 and over 16 for each key, so they are ids that need numbering. */
STREAMPOL_API streampol_status streampol_count_keys(const streampol_array *keys, int64_t *num_keys,
                                                    streampol_stream *stream);

/* Numbers the distinct `ids` from 0, in rising order, and writes each one's number to `keys`: as many
 * adjacent int64. It waits as streampol_count_keys does, and they are written when it returns. */
STREAMPOL_API streampol_status streampol_number_ids(const streampol_array *ids, const streampol_array *keys,
                                                    int64_t *num_keys, streampol_stream *stream);

/* The caller's arrays, which streampol_sort_keys fills. The items of each are adjacent. */
typedef struct streampol_groups {
    size_t size;
    const streampol_array *counts; /* an int64 for each possible key: the rows that have it */
    /* As many as `keys` and `counts` together and 2 more: int32 on a GPU, and int64 on the host. What they
     * hold is private to this version of the library. They must not change while calls use them. */
    const streampol_array *sorted_keys;
    /* NULL, or one for each count. It gets the item of `row_ids` in that key's first row, in the same type,
     * and 0 for a key with no rows. Without `row_ids` it gets the key itself, as an int64. */
    const streampol_array *ids;
    const streampol_array *row_ids; /* NULL, or one for each row. It is only read. */
} streampol_groups;

/* Sorts `keys` once, for any number of later reductions. A key past `counts` is a bad key here, and again in
 * each of those. On a GPU it takes fewer than 2^32 rows and keys, and can be captured in a CUDA graph. */
STREAMPOL_API streampol_status streampol_sort_keys(const streampol_array *keys,
                                                   const streampol_groups *groups, streampol_stream *stream);

/* Copies row index[e] of `in` to row e of `out`, or zeros where that index is outside `in`. That is the
 * gradient of a sum by keys. Both are two-dimensional, of one type, and the items of a row are adjacent. Like
 * the next, it takes no scratch memory, and can be captured in a CUDA graph. */
STREAMPOL_API streampol_status streampol_take_rows(const streampol_array *in, const streampol_array *index,
                                                   const streampol_array *out, streampol_stream *stream);

/* Products of pairs of rows: out[e][h] is the sum over d of u[u_index[e]][h][d] * v[v_index[e]][h][d], or 0
 * where an index is outside its array. That is the gradient of the weights of a sum with `index` and `keys`.
 *
 * `u`, `v` and `out` have one type: float16, bfloat16, float32 or float64. Products are added in at least
 * float32, in an order that depends only on their number and on the kind of device. */
STREAMPOL_API streampol_status streampol_dot_rows(const streampol_array *u, const streampol_array *u_index,
                                                  const streampol_array *v, const streampol_array *v_index,
                                                  const streampol_array *out, streampol_stream *stream);

/* ---- Accumulators ---------------------------------------------------------------------------- */

/* An array of exact running sums. No order of additions and merges, and no device, changes a bit.
 *
 * Each call below works on the device of its array, and takes `stream` as streampol_reduce_into does. It
 * comes after the accumulator's earlier calls, whatever their streams, and cannot be captured in a CUDA
 * graph. A call that reads waits for the additions on other devices, and so for their GPUs. */
typedef struct streampol_accumulator streampol_accumulator;

/* The int64 words in the state of one sum. Their number and their meaning never change. */
#define STREAMPOL_STATE_WORDS 73

/* With no dimensions it is one sum. It may have STREAMPOL_MAX_DIMS - 1. Touches no GPU. */
STREAMPOL_API streampol_status streampol_accumulator_create(const int64_t *shape, size_t ndim,
                                                            streampol_accumulator **accumulator);

/* Work that is still queued is not affected. */
STREAMPOL_API void streampol_accumulator_destroy(streampol_accumulator *accumulator);

/* `*shape` is borrowed from the accumulator. */
STREAMPOL_API streampol_status streampol_accumulator_get_shape(const streampol_accumulator *accumulator,
                                                               const int64_t **shape, size_t *ndim);

/* Adds real items, as an exact sum with these options would into an output of the accumulator's shape.
 * There may be no h_init, weights, fills or scratch. Once queued work has met a bad offset or key, every call
 * that reads the accumulator is STREAMPOL_ERROR_VALUE. A read that was queued before that gives NaNs. */
STREAMPOL_API streampol_status streampol_accumulator_add(streampol_accumulator *accumulator,
                                                         const streampol_array *in,
                                                         const streampol_reduce_options *options,
                                                         streampol_stream *stream);

/* Adds what `other`, of the same shape, holds. A NULL `stream` is the current one of the device on which
 * `other` has added, or the host if there are several. */
STREAMPOL_API streampol_status streampol_accumulator_merge(streampol_accumulator *accumulator,
                                                           streampol_accumulator *other,
                                                           streampol_stream *stream);

/* Rounds each STREAMPOL_OP_SUM or STREAMPOL_OP_MEAN into `out`, an array of floats of the same shape. */
STREAMPOL_API streampol_status streampol_accumulator_result(streampol_accumulator *accumulator,
                                                            const streampol_array *out, streampol_op op,
                                                            streampol_stream *stream);

/* `state` is a C-contiguous int64 array of the accumulator's shape, with one more axis of
 * STREAMPOL_STATE_WORDS. The sum of up to 2^31 such arrays, word by word, is the state of all their items,
 * so an integer all-reduce merges accumulators. Add that sum to an empty accumulator to go on. */
STREAMPOL_API streampol_status streampol_accumulator_get_state(streampol_accumulator *accumulator,
                                                               const streampol_array *state,
                                                               streampol_stream *stream);
STREAMPOL_API streampol_status streampol_accumulator_add_state(streampol_accumulator *accumulator,
                                                               const streampol_array *state,
                                                               streampol_stream *stream);

/* Saves it in a versioned, checksummed format that every later release reads, and sets `*size`, which
 * depends on the shape alone. With NULL `bytes` it only sets that. It reads as on the host. */
STREAMPOL_API streampol_status streampol_accumulator_to_bytes(streampol_accumulator *accumulator, void *bytes,
                                                              size_t capacity, size_t *size);

/* STREAMPOL_ERROR_VALUE says whether the bytes are cut short, damaged or of a newer format. */
STREAMPOL_API streampol_status streampol_accumulator_from_bytes(const void *bytes, size_t size,
                                                                streampol_accumulator **accumulator);

#ifdef __cplusplus
}
#endif

#endif
