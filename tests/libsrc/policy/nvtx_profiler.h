/* A stand-in for Nsight: a library that NVTX loads, and tells of each stream's name. */
#ifndef TESTS_POLICY_NVTX_PROFILER_H
#define TESTS_POLICY_NVTX_PROFILER_H

/* The stream that was named last, and its name. For one thread only. */
void *profiler_last_stream(void);
const char *profiler_last_name(void);

#endif
