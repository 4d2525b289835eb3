foreach name : [
    '__init__.py', 'demo.py', 'demo_data.py', 'demo_groups.py', 'demo_scopes.py', 'demo_tools.py', 'demo_whole.py',
    'gpu_buffer.py', 'info.py', 'link_flags.py',
]
    fs.copyfile(name, install: true, install_dir: package_dir / '_cli', install_tag: 'python-runtime')
endforeach
