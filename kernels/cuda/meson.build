# nvcc only turns the kernels into fat binaries. Nothing links against the CUDA Toolkit.
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'), version: '>=12.0')
cuda_enabled = nvcc.found()
if not cuda_enabled
    summary('CUDA', 'none: a host-only build')
    subdir_done()
endif

fs = import('fs')
# The headers must be those of this nvcc, wherever its toolkit keeps them. So it is asked what it includes.
included = run_command(nvcc, '-M', '-x', 'cu', '/dev/null', check: false)
assert(included.returncode() == 0, 'nvcc does not work with this C++ compiler:\n' + included.stderr())
cuda_folder = ''
foreach path : included.stdout().split()
    if path.endswith('/cuda_runtime.h')
        cuda_folder = fs.parent(path)
    endif
endforeach
if cuda_folder.startswith(meson.project_source_root() + '/')  # Meson takes no absolute path there.
    cuda_folder = fs.relative_to(cuda_folder, meson.current_source_dir())
endif
cuda_include = include_directories(cuda_folder, is_system: true)
if not cc.has_header('cudaTypedefs.h', include_directories: cuda_include)
    error(f'@cuda_folder@ has no cudaTypedefs.h: install the headers of the CUDA driver API')
endif
has_nvtx = cc.has_header('nvtx3/nvToolsExtCuda.h', include_directories: cuda_include)
summary('Stream names in Nsight', has_nvtx ? 'yes' : 'no: the toolkit has no NVTX header')
library_dependencies += declare_dependency(
    include_directories: cuda_include,
    compile_args: has_nvtx ? ['-DSP_HAS_NVTX'] : [],
)

build_python = import('python').find_installation()
chosen = run_command(build_python, files('architectures.py'), nvcc, get_option('gpu_architectures'), check: false)
assert(chosen.returncode() == 0, chosen.stderr())
gpu_architectures = chosen.stdout().split()

nvcc_targets = []
built_for = []
foreach number : gpu_architectures
    nvcc_targets += f'-gencode=arch=compute_@number@,code=sm_@number@'
    built_for += f'sm_@number@'
endforeach
# PTX lets a later GPU compile the kernels for itself.
newest = gpu_architectures[-1]
nvcc_targets += f'-gencode=arch=compute_@newest@,code=compute_@newest@'
built_for += f'compute_@newest@'
summary('CUDA', ' '.join(built_for))

nvcc_command = [
    nvcc,
    '--fatbin',
    '-std=c++17',
    # Every rounding is one that the source spells out, and so the same in each kernel.
    '-fmad=false',
    '-Xfatbin=-compress-all',
    '-DSP_TARGET=sp_cuda',
    '-I' + meson.project_source_root(),
    '-I' + meson.project_source_root() / 'include',
    nvcc_targets,
    ['-MD', '-MF', '@DEPFILE@', '-o', '@OUTPUT@', '@INPUT@'],
]
# This takes a fifth off the wheel. An older nvcc would need a newer driver for it than it otherwise does.
if gpu_architectures.length() > 1 and nvcc.version().version_compare('>=13.0')
    nvcc_command += '--compress-mode=size'
endif
if get_option('werror')
    nvcc_command += '--Werror=all-warnings'
endif
empty_command = [build_python, files('empty_image.py'), '@OUTPUT@', '@DEPFILE@']
read_matrix = [build_python, files('read_matrix.py', '../matrix.h')]

# The images of images.h. With many, they build in parallel, and a first call loads little. The slowest to build
# come first.
images = [['grouped_exact', 'grouped/kernels.cu', []]]
foreach value : run_command(read_matrix, 'SP_VALUE_TYPES', check: true).stdout().split()
    images += [['grouped_' + value, 'grouped/kernels.cu', '-DSP_VALUE=' + value]]
endforeach
foreach fold : run_command(read_matrix, 'SP_FOLDS', check: true).stdout().split()
    images += [[fold, 'whole.cu', '-DSP_FOLD=' + fold], ['grouped_' + fold, 'grouped/kernels.cu', '-DSP_FOLD=' + fold]]
endforeach
images += [['select', 'select/select.cu', []]]
images += [['softmax', 'softmax/softmax.cu', []], ['groups', 'groups/groups.cu', []]]
images += [['row_copies', 'groups/row_copies.cu', []], ['row_dots', 'groups/row_dots.cu', []]]
images += [['delay', 'delay.cu', []], ['exact', 'exact/whole.cu', []], ['states', 'exact/states.cu', []]]
foreach name : ['weighted', 'products', 'rows', 'row_slots', 'upload', 'sort', 'bins', 'extremes', 'labels']
    images += [[name, f'grouped/@name@.cu', []]]
endforeach

fat_binaries = []
wanted = get_option('gpu_images')
names = []
foreach image : images
    names += image[0]
    is_built = get_option('gpu_kernels') and (wanted.length() == 0 or image[0] in wanted)
    fat_binaries += custom_target(
        input: image[1],
        output: image[0] + '.fatbin',
        depfile: image[0] + '.d',
        command: is_built ? nvcc_command + [image[2]] : empty_command,
    )
endforeach
foreach name : wanted
    assert(name in names, f'gpu_images: there is no image @name@, only ' + ', '.join(names))
endforeach

library_sources += custom_target(
    input: fat_binaries,
    output: 'images.c',
    command: [build_python, files('embed.py'), '@OUTPUT@', ' '.join(built_for), '@INPUT@'],
)

library_sources += custom_target(
    output: 'headers.c',
    depfile: 'headers.d',
    command: [build_python, files('embed_headers.py'), '@OUTPUT@', '@DEPFILE@', meson.project_source_root()],
)
