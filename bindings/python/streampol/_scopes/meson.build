foreach name : [
    '__init__.py',
    'contents.py',
    'current.py',
    'decorators.py',
    'executor.py',
    'frames.py',
    'handoff.py',
    'layer.py',
    'loops.py',
    'marks.py',
    'reuse.py',
    'scope.py',
    'strands.py',
    'switch.py',
    'tasks.py',
    'unknown_tasks.py',
]
    fs.copyfile(name, install: true, install_dir: package_dir / '_scopes', install_tag: 'python-runtime')
endforeach
