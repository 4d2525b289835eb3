foreach name : [
    '__init__.py',
    '_binding.py',
    '_built_in.py',
    '_extensions.py',
    '_fingerprint.py',
    '_functions.py',
    '_host.py',
    '_numba.py',
    '_numba_types.py',
    '_prelude.cuh',
    '_records.py',
    '_reduction.py',
    '_source.py',
    '_terms.py',
    'algorithms.py',
    'determinism.py',
    'iterators.py',
    'op.py',
    'struct.py',
    'types.py',
]
    fs.copyfile(name, install: true, install_dir: package_dir / 'compute', install_tag: 'python-runtime')
endforeach
