# Named, because the tests also build the reader alone.
toml_sources = files(
    'decode.c',
    'lock.c',
    'text.c',
    'toml/cursor.c',
    'toml/parser.c',
    'toml/quoted.c',
    'toml/tree.c',
    'toml/unquoted.c',
)

library_sources += toml_sources + files('config.c', 'file.c', 'setting.c', 'tables.c')
