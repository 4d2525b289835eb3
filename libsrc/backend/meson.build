library_sources += files(
    'custom_op.c',
    'deferred.c',
    'device.c',
    'event.c',
    'notifier.c',
    'selection.c',
    'shares.c',
    'stream.c',
    'type_info.c',
    'host/host.c',
    'host/queue.c',
)

# Planning for a GPU needs no CUDA, so a host-only build checks and describes such a call too.
library_sources += files('cuda/plan/model.c', 'cuda/plan/passes.c',
    'cuda/plan/planner.c', 'cuda/plan/route.c', 'cuda/plan/rows.c', 'cuda/plan/tiles.c', 'cuda/plan/twins.c',
    'cuda/plan/select.c')

if cuda_enabled
    library_sources += files(
        'cuda/alarms.c',
        'cuda/blocks.c',
        'cuda/cuda.c',
        'cuda/custom/modules.c',
        'cuda/custom/program.c',
        'cuda/driver.c',
        'cuda/event.c',
        'cuda/faults.c',
        'cuda/gpu.c',
        'cuda/graph.c',
        'cuda/grouped/bins.c',
        'cuda/grouped/bounds.c',
        'cuda/grouped/digits.c',
        'cuda/grouped/extremes.c',
        'cuda/grouped/grouped.c',
        'cuda/grouped/keep_sort.c',
        'cuda/grouped/launcher.c',
        'cuda/grouped/labels.c',
        'cuda/grouped/list.c',
        'cuda/grouped/operands.c',
        'cuda/grouped/packed.c',
        'cuda/grouped/pieces.c',
        'cuda/grouped/rows.c',
        'cuda/grouped/select.c',
        'cuda/grouped/softmax.c',
        'cuda/grouped/sort.c',
        'cuda/grouped/tiles.c',
        'cuda/handles.c',
        'cuda/ids.c',
        'cuda/kernels.c',
        'cuda/launch.c',
        'cuda/pool.c',
        'cuda/rows.c',
        'cuda/scratch.c',
        'cuda/states.c',
        'cuda/stream.c',
        'cuda/watch.c',
        'cuda/whole.c',
    )
else
    library_sources += files('cuda/absent.c')
endif
