foreach name : ['fork', 'handoff', 'host_order', 'pool', 'scope', 'task']
    program = executable('test_' + name, 'test_' + name + '.c', dependencies: check_dep)
    test(name, program, suite: 'policy', env: default_settings, timeout: 180)
endforeach

foreach name : cuda_enabled ? ['cuda_host_order', 'cuda_scope', 'cuda_scope_capture'] : []
    program = executable('test_' + name, 'test_' + name + '.c', dependencies: [check_dep, driver_double_dep])
    test(name, program, suite: ['policy', 'double'], env: default_settings, timeout: 180)
endforeach

if cuda_enabled and has_nvtx
    profiler = shared_library('nvtx_profiler', 'nvtx_profiler.c', include_directories: cuda_include)
    program = executable('test_nvtx', 'test_nvtx.c', dependencies: [check_dep, driver_double_dep], link_with: profiler)
    test('nvtx', program, suite: ['policy', 'double'], env: default_settings)
endif
