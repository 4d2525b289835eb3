# The package is built as it is installed, so this folder of the build directory can go on PYTHONPATH.
fs = import('fs')
python = import('python').find_installation(pure: false, modules: ['cffi'])
package_dir = python.get_install_dir() / 'streampol'

ffi_source = custom_target(
    input: ['generate_ffi.py', public_header, 'glue.h'],
    output: '_ffi.c',
    command: [python, '@INPUT0@', '@OUTPUT@', '@INPUT1@', '@INPUT2@'],
)
glue_source = files('glue.c')
direct_source = files(
    'direct/arguments.c',
    'direct/autograd.c',
    'direct/common.c',
    'direct/contents.c',
    'direct/module.c',
    'direct/operands.c',
    'direct/readers.c',
    'direct/scopes.c',
    'direct/streams.c',
    'direct/uncompiled.c',
)
glue_include = include_directories('.')

subdir('streampol')
