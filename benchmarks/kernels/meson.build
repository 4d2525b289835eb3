if not cuda_enabled
    subdir_done()
endif

# The newest CUB is the fair one: PyPI's nvidia-cuda-cccl where it is installed, else the toolkit's.
cccl_include = run_command(
    build_python,
    '-c',
    'import glob, sys; print(*(f"-I{d}" for p in sys.path for d in glob.glob(f"{p}/nvidia/*/include/cccl")))',
    check: true,
).stdout().split()

cub_command = [nvcc, '-O3', '-std=c++17', cccl_include, nvcc_targets, '-o', '@OUTPUT@', '@INPUT@']

foreach name : ['cub_exact', 'cub_sum']
    custom_target(
        input: name + '.cu',
        output: name,
        depends: libstreampol,
        depend_files: 'cub_rig.cuh',
        build_by_default: true,
        command: [
            cub_command,
            '-I' + meson.project_source_root() / 'include',
            ['-Llibsrc', '-lstreampol', '-Xlinker=-rpath=$ORIGIN/../../libsrc'],
        ],
    )
endforeach

custom_target(
    input: 'cub_segments.cu',
    output: 'cub_segments.so',
    build_by_default: true,
    command: [cub_command, '-shared', '-Xcompiler=-fPIC'],
)
