subdir('base')
subdir('config')
subdir('compiler')
subdir('backend')
subdir('policy')
subdir('call')
subdir('ops')

version_script = meson.project_source_root() / 'abi' / 'streampol.map'
library_link_args = [
    '-Wl,--version-script=' + version_script,
    # Threads and driver callbacks may outlive a dlclose.
    '-Wl,-z,nodelete',
]

libstreampol = shared_library(
    'streampol',
    library_sources,
    include_directories: private_include,
    dependencies: library_dependencies,
    link_whole: library_parts,
    # The host kernels are C++ that needs no C++ runtime.
    link_language: 'c',
    link_args: library_link_args,
    link_depends: version_script,
    c_args: ['-fno-semantic-interposition', '-fno-plt'],
    gnu_symbol_visibility: 'hidden',
    version: meson.project_version(),
    install: true,
)
streampol_dep = declare_dependency(link_with: libstreampol, include_directories: public_include)
