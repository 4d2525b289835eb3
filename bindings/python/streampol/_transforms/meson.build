foreach name : [
    '__init__.py',
    'batching.py',
    'derivatives.py',
    'formulas.py',
    'items.py',
    'jax_ops.py',
    'kit.py',
    'reduction.py',
    'torch_node.py',
    'torch_ops.py',
]
    fs.copyfile(name, install: true, install_dir: package_dir / '_transforms', install_tag: 'python-runtime')
endforeach
