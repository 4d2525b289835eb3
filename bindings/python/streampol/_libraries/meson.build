foreach name : [
    '__init__.py',
    'adapter.py',
    'by_type.py',
    'cupy.py',
    'framework.py',
    'generic.py',
    'imported.py',
    'jax.py',
    'numba.py',
    'numpy.py',
    'torch.py',
    'units.py',
]
    fs.copyfile(name, install: true, install_dir: package_dir / '_libraries', install_tag: 'python-runtime')
endforeach
