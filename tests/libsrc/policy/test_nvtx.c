/* Streams' names reach a profiler. */
#include "fixtures.h"
#include "nvtx_profiler.h"
#include "support/on_double.h"

static void a_profiler_learns_the_names_of_pooled_and_named_streams(void) {
    /* This program links it, so it is found by name. */
    setenv("NVTX_INJECTION64_PATH", "libnvtx_profiler.so", 1);
    streampol_stream *pooled = current_stream(GPU(1));
    CHECK(profiler_last_stream() == streampol_stream_handle(pooled));
    CHECK_STR(profiler_last_name(), "streampol cuda:1 slot 0");

    streampol_stream *own = new_stream(GPU(0));
    CHECK_OK(streampol_stream_set_name(own, "loader"));
    CHECK(profiler_last_stream() == streampol_stream_handle(own));
    CHECK_STR(profiler_last_name(), "loader");
    streampol_stream_release(own);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(a_profiler_learns_the_names_of_pooled_and_named_streams));
}
