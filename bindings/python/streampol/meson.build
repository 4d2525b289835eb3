if get_option('system_library')
    library_to_link = streampol_dep
else
    # The package carries the library under its SONAME. A process loads one copy, whoever asks first.
    bundled_library = custom_target(
        input: libstreampol,
        output: package_facts['soname'],
        command: ['cp', '--remove-destination', '@INPUT@', '@OUTPUT@'],
        install: true,
        install_dir: package_dir,
        install_tag: 'python-runtime',
    )
    library_to_link = declare_dependency(link_with: bundled_library)
    subdir('cmake')
    subdir('include')
    subdir('pkgconfig')
endif

python.extension_module(
    '_ffi',
    ffi_source,
    waits_source,
    include_directories: [public_include, waits_include],
    c_args: cc.get_supported_arguments('-Wno-missing-prototypes', '-Wno-shadow', '-Wno-unused-parameter'),
    dependencies: library_to_link,
    install_rpath: '$ORIGIN',
    limited_api: '3.10',
    install: true,
    install_tag: 'python-runtime',
    subdir: 'streampol',
)

python.extension_module(
    '_native',
    native_source,
    include_directories: public_include,
    # A call is dozens of tiny calls into Python, so a jump more in each shows.
    c_args: cc.get_supported_arguments('-fno-plt'),
    override_options: ['b_lto=true'],
    dependencies: library_to_link,
    install_rpath: '$ORIGIN',
    limited_api: '3.10',
    install: true,
    install_tag: 'python-runtime',
    subdir: 'streampol',
)

foreach name : [
    '__init__.py',
    '__main__.py',
    '_native.pyi',
    '_ffi.pyi',
    '_library.py',
    'dask.py',
    'jax.py',
    'mpi.py',
    'py.typed',
    'testing.py',
]
    fs.copyfile(name, install: true, install_dir: package_dir, install_tag: 'python-runtime')
endforeach

subdir('_calls')
subdir('_cli')
subdir('_core')
subdir('_inputs')
subdir('_libraries')
subdir('_scopes')
subdir('_transforms')
subdir('compute')
subdir('torch')
