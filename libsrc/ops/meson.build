library_sources += files(
    'accumulator/accumulator.c',
    'accumulator/bytes.c',
    'accumulator/forks.c',
    'accumulator/shards.c',
    'reduce/custom.c',
    'reduce/describe.c',
    'reduce/init.c',
    'reduce/layout.c',
    'reduce/list.c',
    'reduce/outputs.c',
    'reduce/plan.c',
    'reduce/reduce.c',
)
