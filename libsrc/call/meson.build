library_sources += files(
    'broadcast.c',
    'call.c',
    'count_keys.c',
    'op_info.c',
    'operands.c',
    'options.c',
    'overlap.c',
    'quantiles.c',
    'shape.c',
    'types.c',
    'view.c',
)
