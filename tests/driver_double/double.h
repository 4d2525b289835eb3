/* A stand-in for libcuda.so.1 with two GPUs, so that the CUDA back end can be tested anywhere.
 *
 * The library finds it as it would the driver, on the loader's path. Streams, events and captures order
 * work as CUDA does, and work runs as soon as nothing holds it back. Kernels compute nothing.
 *
 * It is stricter than a driver. A call that a driver would refuse, or that would ruin a capture or
 * corrupt memory, ends the process with the rule that it broke.
 *
 * These functions play the application. Handles 1 and 2 are those of the current GPU, else of GPU 0. */
#ifndef TESTS_DRIVER_DOUBLE_DOUBLE_H
#define TESTS_DRIVER_DOUBLE_DOUBLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { DOUBLE_DEVICES = 2, DOUBLE_MULTIPROCESSORS = 8 };

/* ---- Calls ---- */

/* How often the function `name`, such as "cuMemAlloc", has been called. NULL counts them all. */
long double_calls(const char *name);
void double_forget_calls(void);

/* After `skipped` more calls of `name` (NULL: of any function), the next fails with `error`. */
void double_fail(const char *name, long skipped, int error);

/* The function that failed that way, or NULL if none has yet. */
const char *double_failed_call(void);

/* The next call of `name` does nothing until double_resume, while other threads' calls go on. */
void double_pause(const char *name);
bool double_is_paused(void);
void double_resume(void);

void double_set_version(int version);
void double_hide_function(const char *name);
void double_remove_pools(void);

/* ---- Devices ---- */

/* Makes a GPU's primary context this thread's, or with -1 none. */
void double_set_device(int device);

/* The device of this thread's context, or -1. */
int double_current_device(void);

/* Whether this thread has popped each context that it pushed, and has its default capture mode. */
bool double_thread_is_restored(void);

/* A kernel faults: pending work is dropped, and the GPU's calls fail from here on. */
void double_fault(int device);

/* As cudaDeviceReset, after which the application may start the context anew. The library has nothing left
 * that it could use in that context, so any call that needs it breaks a rule. */
void double_reset(int device, bool restarts);

void *double_allocate(int device, size_t bytes, bool managed);
size_t double_allocated_bytes(int device);

/* The allocations from memory pools that have not gone back yet. */
long double_pool_loans(void);

/* The next kernel for segments that is launched finds offsets[position] outside the input, when it runs. */
void double_spoil_offset(int64_t position, int64_t value);

/* ---- Streams ---- */

/* Takes the lowest free handle, so a destroyed stream's is reused at once. */
void *double_stream_create(int device, bool blocking);
void double_stream_destroy(void *handle);
uint64_t double_stream_id(void *handle);
int double_stream_priority(void *handle);
int double_live_streams(void);

/* Queues work that lasts until the stream, or every stream, is released. */
void double_hold(void *handle);
void double_release(void *handle);
void double_release_all(void);

/* The stream callbacks that are queued or running. */
int double_pending_callbacks(void);

/* No callback runs from here on. A driver can hold them back for many seconds after a fault. */
void double_withhold_callbacks(void);

/* Queues a trifle, and tells whether it had to wait for anything. */
bool double_is_held_up(void *handle);

/* How much was ever queued on this very stream. */
uint64_t double_work_queued(void *handle);

/* The stream of this thread's last launch, its GPU, and whether the launch has run. */
uint64_t double_launch_stream_id(void);
int double_launch_device(void);
bool double_launch_is_done(void);

/* ---- Graphs ---- */

/* In the global mode, which restricts every thread. */
void double_begin_capture(void *handle);
void *double_end_capture(void *handle);
int double_graph_kernels(void *graph);
/* It does nothing but find the offset of double_spoil_offset, if it has a kernel for segments. */
void double_graph_launch(void *graph, void *handle);
void double_graph_destroy(void *graph);

#endif
