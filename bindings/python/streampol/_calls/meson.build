foreach name : [
    '__init__.py',
    'accumulator.py',
    'autograd.py',
    'conversion.py',
    'converting_plan.py',
    'custom.py',
    'entry.py',
    'explain.py',
    'groups.py',
    'hooks.py',
    'ops.py',
    'plan.py',
    'reduce.py',
    'retry.py',
    'traced.py',
]
    fs.copyfile(name, install: true, install_dir: package_dir / '_calls', install_tag: 'python-runtime')
endforeach
