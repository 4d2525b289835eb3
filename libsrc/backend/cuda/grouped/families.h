/* Queues a launcher, in the way of each sp_family. The launcher's outputs and kept digits are set. */
#ifndef SP_BACKEND_CUDA_GROUPED_FAMILIES_H
#define SP_BACKEND_CUDA_GROUPED_FAMILIES_H

#include "backend/cuda/grouped/launcher.h"

streampol_status sp_queue_tiles(sp_launcher *launcher);
streampol_status sp_queue_packed(sp_launcher *launcher);
streampol_status sp_queue_pieces(sp_launcher *launcher);
streampol_status sp_queue_bins(sp_launcher *launcher);
streampol_status sp_queue_extremes(sp_launcher *launcher);

/* In place of any of those, where the output has no items. */
streampol_status sp_queue_label_check(sp_launcher *launcher);

/* For tiles: queues the table of a list's arrays. */
streampol_status sp_queue_list_table(sp_launcher *launcher, sp_tiles_args *tiles);

/* For pieces: queues the laying out of a custom op's segments, and sets the offsets and the shifts. */
streampol_status sp_queue_bounds(sp_launcher *launcher, sp_pieces_args *pieces);

/* For pieces: queues the sort of the keys, and sets the offsets. It also sets the order that it will leave,
 * or makes the sorted items the source. */
streampol_status sp_queue_sort(sp_launcher *launcher, sp_pieces_args *pieces);

#endif
