foreach name : [
    '__init__.py',
    '_accelerate.py',
    '_clip.py',
    '_scatter_ops.py',
    '_scattering.py',
    '_updates.py',
    'scatter.py',
]
    fs.copyfile(name, install: true, install_dir: package_dir / 'torch', install_tag: 'python-runtime')
endforeach
