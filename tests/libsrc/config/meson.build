program = executable('test_config', 'test_config.c', dependencies: check_dep)
test('config', program, suite: 'config', env: default_settings, timeout: 180)

# For the pytest files here.
executable('show_config', 'show_config.c', dependencies: streampol_dep)
executable(
    'toml_to_json',
    'toml_to_json.c',
    '../../../libsrc/base/error.c',
    toml_sources,
    include_directories: private_include,
    dependencies: threads,
)
