# Named, because the tests also build the reader alone.
toml_sources = files(
    'text.c',
    'toml/cursor.c',
    'toml/parser.c',
    'toml/quoted.c',
    'toml/tree.c',
    'toml/unquoted.c',
    'utf8.c',
)

library_sources += toml_sources + files('config.c', 'file.c', 'setting.c', 'tables.c')
