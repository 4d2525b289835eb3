# The package is built as it is installed, so this folder of the build directory can go on PYTHONPATH.
fs = import('fs')
python = import('python').find_installation(pure: false, modules: ['cffi'])
if python.get_variable('Py_GIL_DISABLED', 0) == 1
    error('The package uses the stable ABI, which a free-threaded Python does not have: use a Python with the GIL')
endif
package_dir = python.get_install_dir() / 'streampol'

ffi_source = custom_target(
    input: ['generate_ffi.py', public_header, 'waits.h'],
    output: '_ffi.c',
    command: [python, '@INPUT0@', '@OUTPUT@', '@INPUT1@', '@INPUT2@'],
)
waits_source = files('waits.c')
native_source = files(
    'native/arguments.c',
    'native/call.c',
    'native/call_type.c',
    'native/common.c',
    'native/contents.c',
    'native/entry.c',
    'native/flat_call.c',
    'native/launch.c',
    'native/module.c',
    'native/numbers.c',
    'native/operand.c',
    'native/options.c',
    'native/packed.c',
    'native/plan.c',
    'native/quantiles.c',
    'native/read_cupy.c',
    'native/read_dlpack.c',
    'native/read_numpy.c',
    'native/read_torch.c',
    'native/results.c',
    'native/scopes.c',
    'native/uncompiled.c',
    'native/xla.c',
)
waits_include = include_directories('.')

subdir('streampol')
