foreach name : [
    '__init__.py',
    'arrow.py',
    'converter.py',
    'items.py',
    'iterables.py',
    'pandas.py',
    'sequences.py',
    'times.py',
]
    fs.copyfile(name, install: true, install_dir: package_dir / '_inputs', install_tag: 'python-runtime')
endforeach
