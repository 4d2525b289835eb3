subdir('calls')
subdir('kernels')
subdir('policy')
