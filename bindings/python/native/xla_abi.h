/* The layouts of XLA's foreign function interface, as far as xla.c uses them. They only ever grow at their
 * ends, so nothing is compiled against JAX. */
#ifndef STREAMPOL_PYTHON_NATIVE_XLA_ABI_H
#define STREAMPOL_PYTHON_NATIVE_XLA_ABI_H

#include <stddef.h>
#include <stdint.h>

/* XLA refuses a handler that declares a newer version than its own. */
enum { XLA_MAJOR = 0, XLA_MINOR = 1 };
enum { XLA_ASKS_FOR_METADATA = 1 };
enum { XLA_MOST_ALIGNMENT = 16 };
enum { XLA_INVALID_ARGUMENT = 3, XLA_RESOURCE_EXHAUSTED = 8, XLA_INTERNAL = 13 };

typedef struct xla_error xla_error;
typedef struct xla_context xla_context;

/* How most structs begin. */
typedef struct xla_head {
    size_t size;
    struct xla_extension *extension;
} xla_head;

typedef struct xla_version {
    xla_head head;
    int major, minor;
} xla_version;

typedef struct xla_metadata {
    size_t size;
    xla_version version;
    uint32_t traits;
} xla_metadata;

typedef struct xla_extension {
    size_t size;
    int kind;
    struct xla_extension *next;
    xla_metadata *metadata; /* for XLA_ASKS_FOR_METADATA */
} xla_extension;

typedef struct xla_error_request {
    xla_head head;
    const char *message;
    int code;
} xla_error_request;

typedef struct xla_stream_request {
    xla_head head;
    xla_context *context;
    void *stream;
} xla_stream_request;

typedef struct xla_allocation {
    xla_head head;
    xla_context *context;
    size_t size, alignment;
    void *memory;
} xla_allocation;

typedef struct xla_release {
    xla_head head;
    xla_context *context;
    size_t size;
    void *memory;
} xla_release;

typedef struct xla_api {
    xla_head head;
    xla_version version;
    const void *internal;
    xla_error *(*create_error)(xla_error_request *request);
    void (*for_errors_and_handlers[3])(void);
    xla_error *(*get_stream)(xla_stream_request *request);
    void (*for_state[4])(void);
    xla_error *(*allocate)(xla_allocation *request);
    xla_error *(*release)(xla_release *request);
} xla_api;

/* Always in C order. */
typedef struct xla_buffer {
    xla_head head;
    int type;
    void *data;
    int64_t ndim;
    const int64_t *shape;
} xla_buffer;

typedef struct xla_buffers {
    xla_head head;
    int64_t count;
    const int *kinds;
    const xla_buffer *const *items;
} xla_buffers;

typedef struct xla_string {
    const char *bytes;
    size_t size;
} xla_string;

typedef struct xla_attributes {
    xla_head head;
    int64_t count;
    const int *kinds;
    const xla_string *const *names;
    const void *const *values;
} xla_attributes;

typedef struct xla_frame {
    xla_head head;
    const xla_api *api;
    xla_context *context;
    int stage;
    xla_buffers arguments, results;
    xla_attributes attributes;
} xla_frame;

#endif
