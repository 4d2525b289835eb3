driver_double = shared_library(
    'cuda',
    ['calls.c', 'contexts.c', 'entry_points.c', 'events.c', 'graphs.c', 'kernels.c', 'memory.c', 'pools.c', 'queues.c', 'streams.c'],
    include_directories: [private_include, cuda_include],
    dependencies: threads,
    soversion: 1,
)
# A program that links the double has it loaded when the library asks for libcuda.so.1. The linker
# must keep it even where the program calls none of its functions. The old kind of run path comes
# before LD_LIBRARY_PATH, which may lead to a real driver.
driver_double_dep = declare_dependency(
    link_with: driver_double,
    link_args: [
        '-Wl,--push-state,--no-as-needed,' + driver_double.full_path() + ',--pop-state',
        '-Wl,--disable-new-dtags',
    ],
    include_directories: cuda_include,
)
