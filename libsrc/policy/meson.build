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

library_sources += toml_sources + files(
    'call_order.c',
    'config.c',
    'config_file.c',
    'config_text.c',
    'current.c',
    'default_streams.c',
    'handoff.c',
    'host_order.c',
    'lock.c',
    'marks.c',
    'open_streams.c',
    'pool.c',
    'ptds.c',
    'scope.c',
    'scope_stack.c',
    'setting.c',
    'task.c',
    'thread_state.c',
)
