foreach name : [
    '__init__.py',
    'accumulator.py',
    'autograd.py',
    'call.py',
    'choice.py',
    'custom.py',
    'explain.py',
    'ops.py',
    'options.py',
    'ordering.py',
    'plan.py',
    'reduce.py',
    'results.py',
    'shortcut.py',
]
    fs.copyfile(name, install: true, install_dir: package_dir / '_calls', install_tag: 'python-runtime')
endforeach
