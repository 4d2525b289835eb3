foreach name : [
    '__init__.py',
    'awaiting.py',
    'cache.py',
    'completion.py',
    'config.py',
    'devices.py',
    'dtypes.py',
    'errors.py',
    'events.py',
    'handles.py',
    'log.py',
    'notifier.py',
    'protocols.py',
    'streams.py',
    'uncompiled.py',
    'waiting.py',
]
    fs.copyfile(name, install: true, install_dir: package_dir / '_core', install_tag: 'python-runtime')
endforeach
