library_sources += files(
    'call.c',
    'op_info.c',
    'operands.c',
    'overlap.c',
    'shape.c',
    'types.c',
    'view.c',
)
