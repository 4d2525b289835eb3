library_sources += files('accumulator.c', 'bytes.c', 'forks.c', 'shards.c')
