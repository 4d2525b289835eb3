foreach name : [
    '__init__.py',
    'accumulator.py',
    'autograd.py',
    'custom.py',
    'entry.py',
    'explain.py',
    'groups.py',
    'hooks.py',
    'ops.py',
    'plan.py',
    'reduce.py',
    'traced.py',
]
    fs.copyfile(name, install: true, install_dir: package_dir / '_calls', install_tag: 'python-runtime')
endforeach
