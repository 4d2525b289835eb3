# Tests see the public header and "support/check.h", and nothing private unless they say so.
tests_include = include_directories('.')
check_dep = declare_dependency(include_directories: tests_include, dependencies: [streampol_dep, threads])

double_if_any = []
double_args = []
if cuda_enabled
    subdir('driver_double')
    double_if_any = driver_double_dep
    double_args = '-DWITH_DOUBLE'
endif
# NVIDIA's cuInit leaks, so under a sanitizer every test gets the double in place of the machine's driver.
if 'address' in get_option('b_sanitize') or 'thread' in get_option('b_sanitize')
    check_dep = declare_dependency(dependencies: [check_dep, double_if_any], compile_args: double_args)
endif

# No file or variable of the developer's may reach the tests.
default_settings = environment({'STREAMPOL_CONFIG': '/dev/null'})
foreach key : ['POLICY', 'MAX_STREAMS', 'PRIORITY', 'ORDERING']
    default_settings.unset('STREAMPOL_' + key)
endforeach

subdir('abi')
subdir('faults')
subdir('libsrc')
subdir('soak')
