# No file or variable of the developer's may reach the tests.
policy_environment = environment({'STREAMPOL_CONFIG': '/dev/null'})
foreach key : ['POLICY', 'MAX_STREAMS', 'PRIORITY', 'ORDERING']
    policy_environment.unset('STREAMPOL_' + key)
endforeach

foreach name : ['config', 'fork', 'handoff', 'host_order', 'pool', 'scope', 'task']
    program = executable('test_' + name, 'test_' + name + '.c', dependencies: check_dep)
    test(name, program, suite: 'policy', env: policy_environment, timeout: 180)
endforeach

foreach name : cuda_enabled ? ['cuda_host_order', 'cuda_scope', 'cuda_scope_capture'] : []
    program = executable('test_' + name, 'test_' + name + '.c', dependencies: [check_dep, driver_double_dep])
    test(name, program, suite: ['policy', 'double'], env: policy_environment, timeout: 180)
endforeach

if cuda_enabled
    profiler = shared_library('nvtx_profiler', 'nvtx_profiler.c', include_directories: cuda_include)
    program = executable('test_nvtx', 'test_nvtx.c', dependencies: [check_dep, driver_double_dep], link_with: profiler)
    test('nvtx', program, suite: ['policy', 'double'], env: policy_environment)
endif

# For the pytest files here.
executable('show_config', 'show_config.c', dependencies: streampol_dep)
executable(
    'toml_to_json',
    'toml_to_json.c',
    '../../libsrc/base/error.c',
    toml_sources,
    include_directories: private_include,
)
