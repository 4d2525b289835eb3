/* The host device, and what a process without CUDA is told. */
#include "support/objects.h"
#ifdef WITH_DOUBLE
#include "support/on_double.h"
#endif

static streampol_device_info host_info(void) {
    streampol_device_info info = {.size = sizeof info};
    CHECK_OK(streampol_device_get_info(HOST, &info));
    return info;
}

static void describes_the_host(void) {
    streampol_device_info info = host_info();
    CHECK_STR(info.name, "host");
    CHECK_CONTAINS("avx512 avx2 portable", info.architecture);
    CHECK(info.architecture[0] && info.memory_bytes > 0 && info.processors > 0);
    CHECK_EQ(info.driver_version, 0);
}

static void the_environment_sets_simd_and_threads(void) {
    setenv("STREAMPOL_HOST_SIMD", "portable", 1);
    setenv("STREAMPOL_HOST_THREADS", "5", 1);
    streampol_device_info info = host_info();
    CHECK_STR(info.architecture, "portable");
    CHECK_EQ(info.processors, 5);
}

static void check_is_refused(const char *variable, const char *value) {
    float items[1] = {1};
    float result = 99;
    streampol_array in = scalar_of(items, DTYPE(FLOAT, 32));
    streampol_array out = scalar_of(&result, DTYPE(FLOAT, 32));
    setenv(variable, value, 1);
    CHECK_FAILS(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, NULL, NULL), STREAMPOL_ERROR_CONFIG,
                variable);
    CHECK(result == 99);
}

static void an_unknown_simd_is_refused(void) {
    check_is_refused("STREAMPOL_HOST_SIMD", "mmx");
}

static void a_bad_thread_count_is_refused(void) {
    check_is_refused("STREAMPOL_HOST_THREADS", "4x");
}

static void pinned_memory_is_the_hosts(void) {
    streampol_stream *stream = new_stream((streampol_device){STREAMPOL_DEVICE_CUDA_HOST, 0});
    CHECK_EQ(streampol_stream_device(stream).device_type, STREAMPOL_DEVICE_CPU);
    streampol_stream_release(stream);
}

static void without_a_gpu_the_host_is_current_and_cuda_says_why(void) {
    const char *cause = streampol_cuda_architectures()[0] ? "NVIDIA driver" : "host-only";
    const streampol_status unavailable = STREAMPOL_ERROR_UNAVAILABLE;
    streampol_device device;
    streampol_stream *stream = NULL;
    int32_t count = 99;
    float values[2] = {1, 99};
    streampol_array in = {.data = &values[0], .device = GPU(0), .dtype = DTYPE(FLOAT, 32)};
    streampol_array out = {.data = &values[1], .device = GPU(0), .dtype = DTYPE(FLOAT, 32)};
#ifdef WITH_DOUBLE
    double_fail("cuInit", 0, CUDA_ERROR_NO_DEVICE);
#else
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
#endif
    CHECK_OK(streampol_current_device(&device));
    CHECK_EQ(device.device_type, STREAMPOL_DEVICE_CPU);
    CHECK_FAILS(streampol_cuda_device_count(&count), unavailable, cause);
    CHECK_FAILS(streampol_stream_create(GPU(0), 0, &stream), unavailable, cause);
    CHECK_FAILS(streampol_stream_wrap(GPU(-1), NULL, &stream), unavailable, cause);
    CHECK_FAILS(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, NULL, NULL), unavailable, cause);
    CHECK(count == 99 && stream == NULL && values[1] == 99);
}

static void refuses_null_and_unknown_devices(void) {
    streampol_device_info info = {.size = sizeof info};
    CHECK_FAILS(streampol_device_get_info((streampol_device){10, 0}, &info), STREAMPOL_ERROR_VALUE, "10");
    CHECK_FAILS(streampol_device_get_info(HOST, NULL), STREAMPOL_ERROR_VALUE, "info");
    CHECK_FAILS(streampol_cuda_device_count(NULL), STREAMPOL_ERROR_VALUE, "count");
    CHECK_FAILS(streampol_current_device(NULL), STREAMPOL_ERROR_VALUE, "device");
    CHECK_FAILS(streampol_pointer_device(&info, NULL), STREAMPOL_ERROR_VALUE, "device");
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(describes_the_host), CASE(the_environment_sets_simd_and_threads),
                     CASE(an_unknown_simd_is_refused), CASE(a_bad_thread_count_is_refused),
                     CASE(pinned_memory_is_the_hosts),
                     CASE(without_a_gpu_the_host_is_current_and_cuda_says_why),
                     CASE(refuses_null_and_unknown_devices));
}
