vector_probe = '''
    typedef float F __attribute__((vector_size(16)));
    typedef int I __attribute__((vector_size(16)));
    F convert(I v) { return __builtin_convertvector(v, F); }
'''
if not meson.get_compiler('cpp').compiles(vector_probe, name: 'vector conversions')
    error('This C++ compiler is too old for the host kernels: use GCC 9 or later, or Clang, by setting CC and CXX')
endif

# Each target compiles the same sources, with the width of its vectors and its instruction sets.
host_kernel_sources = files(
    'columns.cpp',
    'elementwise.cpp',
    'exact.cpp',
    'extreme.cpp',
    'gathered.cpp',
    'logic.cpp',
    'logsumexp.cpp',
    'moments.cpp',
    'norm2.cpp',
    'prod.cpp',
    'running.cpp',
    'select/keys.cpp',
    'select/partition.cpp',
    'staging.cpp',
    'sum.cpp',
    'target.cpp',
    'transpose.cpp',
    'tree/columns.cpp',
    'tree/rows.cpp',
)

host_targets = {'portable': ['-DSP_VECTOR_BYTES=16']}
if host_machine.cpu_family() == 'x86_64' and get_option('host_simd')
    avx2_flags = ['-mavx2', '-mfma', '-mf16c', '-mbmi', '-mbmi2']
    avx512_flags = avx2_flags + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl']
    host_targets += {
        'avx2': ['-DSP_VECTOR_BYTES=32'] + avx2_flags,
        'avx512': ['-DSP_VECTOR_BYTES=64'] + avx512_flags,
    }
endif

# Every rounding is one that the source spells out.
host_kernel_args = ['-ffp-contract=off', '-fno-math-errno']
# These passes take a tenth of GCC's time, and find little in vector loops, which have few branches.
vector_args = meson.get_compiler('cpp').get_id() == 'gcc' ? ['-fno-thread-jumps', '-fno-tree-vrp'] : []

foreach name, flags : host_targets
    args = [host_kernel_args, flags, '-DSP_TARGET=' + name, '-DSP_TARGET_SYMBOL=sp_host_target_' + name]
    settings = {'include_directories': private_include, 'gnu_symbol_visibility': 'hidden', 'pic': true}
    # The loops are vectorized and unrolled by hand, so -O3 would only take longer.
    options = get_option('optimization') == '3' ? ['optimization=2'] : []
    if name == 'portable'
        library_parts += static_library(
            'host_shared',
            files(
                'cast.cpp',
                'exact/sums.cpp',
                'row_dots.cpp',
                'scalar.cpp',
                'select/ranks.cpp',
                'states.cpp',
                'tree/overflow.cpp',
                'weighted.cpp',
            ),
            cpp_args: args,
            override_options: options,
            kwargs: settings,
        )
        # Beside the AVX2 kernels, these serve only processors that lack it. -O1 saves a quarter of their time.
        if options != [] and host_targets.has_key('avx2')
            options = ['optimization=1']
        endif
    endif
    # The compiler's headers take over a second to parse, so a target's files compile as one.
    library_parts += static_library(
        'host_' + name,
        host_kernel_sources,
        cpp_args: [args, vector_args],
        override_options: options + ['unity=on', 'unity_size=@0@'.format(host_kernel_sources.length())],
        kwargs: settings,
    )
    # This gives clang-tidy and editors a command for each file.
    static_library(
        'host_' + name + '_by_file',
        host_kernel_sources,
        build_by_default: false,
        cpp_args: args,
        kwargs: settings,
    )
endforeach

configure_file(
    output: 'targets.h',
    configuration: {'SP_HOST_HAS_X86_TARGETS': host_targets.has_key('avx2')},
)
library_sources += files(
    '../../libsrc/backend/host/custom.c',
    '../../libsrc/backend/host/exact.c',
    '../../libsrc/backend/host/grouped.c',
    '../../libsrc/backend/host/ids.c',
    '../../libsrc/backend/host/labels.c',
    '../../libsrc/backend/host/reduce.c',
    '../../libsrc/backend/host/rows.c',
    '../../libsrc/backend/host/select.c',
    '../../libsrc/backend/host/select_long.c',
    '../../libsrc/backend/host/settings.c',
    '../../libsrc/backend/host/softmax.c',
    '../../libsrc/backend/host/states.c',
    '../../libsrc/backend/host/workers.c',
    'choice.c',
    'cursor.c',
    'exact/strips.c',
    'grouped/by_columns.c',
    'grouped/by_loader.c',
    'grouped/by_runs.c',
    'grouped/by_sorted_rows.c',
    'grouped/by_tables.c',
    'grouped/gathered.c',
    'grouped/job.c',
    'grouped/labels.c',
    'grouped/results.c',
    'grouped/routes.c',
    'grouped/segments.c',
    'grouped/transposed.c',
    'loader.c',
    'select/load.c',
    'shares.c',
    'walk.c',
)
