host_tests = {
    'base': ['log', 'sized'],
    'compiler': ['cache'],
    'backend': ['deferred', 'device', 'event', 'notifier', 'stream'],
    'ops': ['accumulator', 'custom', 'operands', 'outputs', 'plan', 'quantiles', 'reduce', 'shapes'],
}
# ThreadSanitizer cannot follow threads that start after a fork. Both sanitizers replace malloc, as the last does.
if 'thread' not in get_option('b_sanitize')
    forks = 'address' in get_option('b_sanitize') ? ['fork'] : ['fork', 'fork_allocator']
    host_tests += {'backend': host_tests['backend'] + forks}
endif

double_tests = {
    'backend/cuda': [
        'blocks', 'capture', 'custom', 'deferred', 'device', 'failures', 'grouped', 'reduce', 'scratch', 'stream',
        'watch',
    ],
    'call': ['cuda_operands'],
    'ops': ['cuda_accumulator'],
}

foreach suite, tests : {'host': host_tests, 'double': cuda_enabled ? double_tests : {}}
    foreach folder, names : tests
        foreach name : names
            program = executable(
                f'test_@folder@_@name@'.underscorify(),
                folder / f'test_@name@.c',
                dependencies: [check_dep, suite == 'host' ? cc.find_library('m') : driver_double_dep],
            )
            test(folder / name, program, suite: suite, timeout: 300)
        endforeach
    endforeach
endforeach

# It reads the inside of a plan, so it takes the library's private headers and its objects.
planner = executable(
    'test_planner',
    'backend/cuda/test_planner.c',
    include_directories: [tests_include, private_include],
    objects: libstreampol.extract_all_objects(recursive: false),
    link_whole: library_parts,
    link_language: 'c',
    dependencies: library_dependencies,
)
test('backend/cuda/planner', planner, suite: 'host', timeout: 300)

subdir('config')
subdir('policy')
