host_tests = [
    'accumulator', 'cache', 'custom', 'deferred', 'device', 'event', 'log', 'notifier', 'outputs', 'plan', 'reduce',
    'shapes', 'sized', 'stream',
]
# ThreadSanitizer cannot follow threads that start after a fork.
if 'thread' not in get_option('b_sanitize')
    host_tests += 'fork'
endif
# It replaces malloc, as these sanitizers do.
if 'thread' not in get_option('b_sanitize') and 'address' not in get_option('b_sanitize')
    host_tests += 'fork_allocator'
endif
foreach name : host_tests
    program = executable('test_' + name, f'test_@name@.c', dependencies: [check_dep, cc.find_library('m')])
    test(name, program, suite: 'host', timeout: 300)
endforeach

# It reads the inside of a plan, so it takes the library's private headers and its objects.
planner = executable(
    'test_planner',
    'test_planner.c',
    include_directories: [tests_include, private_include],
    objects: libstreampol.extract_all_objects(recursive: false),
    link_whole: library_parts,
    link_language: 'c',
    dependencies: library_dependencies,
)
test('planner', planner, suite: 'host', timeout: 300)

double_tests = [
    'accumulator', 'capture', 'custom', 'deferred', 'device', 'failures', 'grouped', 'operands', 'reduce', 'scratch',
    'stream', 'watch',
]
foreach name : cuda_enabled ? double_tests : []
    program = executable('test_cuda_' + name, f'test_cuda_@name@.c', dependencies: [check_dep, driver_double_dep])
    test('cuda ' + name, program, suite: 'double', timeout: 300)
endforeach

foreach language, standard : {'c': 'c99', 'cpp': 'c++11'}
    program = executable(
        'header_alone_' + language,
        'header_alone.' + language,
        dependencies: streampol_dep,
        c_args: '-Wpadded',
        cpp_args: '-Wpadded',
        override_options: [f'@language@_std=@standard@', 'warning_level=3', 'werror=true'],
    )
    test('header as ' + standard, program, suite: 'host')
endforeach
