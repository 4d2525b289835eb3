project(
    'streampol',
    'c',
    'cpp',
    version: '1.1.0',
    meson_version: '>=1.4',
    default_options: [
        'buildtype=release',
        'c_std=c11',
        'cpp_std=c++17',
        'cpp_eh=none',
        'cpp_rtti=false',
        'warning_level=2',
    ],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', language: 'c')
add_project_arguments(cc.get_supported_arguments('-Wshadow', '-Wmissing-prototypes', '-Wvla'), language: 'c')

public_header = files('include/streampol.h')
public_include = include_directories('include')
private_include = include_directories('.', 'include', 'libsrc')
threads = dependency('threads')

# Each layer adds to these, lowest first.
library_sources = []
library_parts = []
library_dependencies = [threads, cc.find_library('m'), cc.find_library('dl', required: false)]

major_version = meson.project_version().split('.')[0]
if get_option('system_library')
    if not get_option('python') or get_option('tests') or get_option('benchmarks')
        error('-Dsystem_library=true builds only the Python package, and needs -Dpython=true')
    endif
    oldest = major_version + '.' + meson.project_version().split('.')[1]
    streampol_dep = dependency('streampol', version: ['>=' + oldest, '<@0@'.format(major_version.to_int() + 1)])
else
    subdir('kernels/cuda')
    subdir('kernels/host')
    subdir('libsrc')
    subdir('packaging')
endif

if get_option('python')
    subdir('bindings/python')
endif
if get_option('tests')
    subdir('tests')
    subdir('examples')
endif
if get_option('benchmarks')
    subdir('benchmarks')
endif
