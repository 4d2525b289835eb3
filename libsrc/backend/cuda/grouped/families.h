/* Queues a launcher, in the way of each sp_family. The launcher's outputs and kept digits are set. */
#ifndef SP_BACKEND_CUDA_GROUPED_FAMILIES_H
#define SP_BACKEND_CUDA_GROUPED_FAMILIES_H

#include "backend/cuda/grouped/launcher.h"

streampol_status sp_queue_tiles(sp_launcher *launcher);
streampol_status sp_queue_packed(sp_launcher *launcher);
streampol_status sp_queue_pieces(sp_launcher *launcher);
streampol_status sp_queue_rows(sp_launcher *launcher);
streampol_status sp_queue_bins(sp_launcher *launcher);
streampol_status sp_queue_extremes(sp_launcher *launcher);
streampol_status sp_queue_selection(sp_launcher *launcher);

/* In place of any of those, where the output has no items. */
streampol_status sp_queue_label_check(sp_launcher *launcher);

/* In place of those, for a plan with a `sorting`. */
streampol_status sp_queue_kept_sort(sp_launcher *launcher);

/* A softmax, which may have `reduce` queue its normalizers. */
streampol_status sp_queue_softmax(sp_launcher *launcher, streampol_status (*reduce)(sp_launcher *launcher));

/* For tiles and pieces. */
void sp_set_operands(const sp_launcher *launcher, sp_operands *operands);

/* The steps of sp_queue_pieces, which rows take too: all that finds the segments and their rows, the check of
 * any index once the fault line has its word, and the launch. */
streampol_status sp_find_pieces(sp_launcher *launcher, sp_pieces_args *pieces);
streampol_status sp_queue_index_check(const sp_launcher *launcher);
streampol_status sp_launch_pieces(sp_launcher *launcher, sp_pieces_args *pieces);

/* For tiles: queues the table of a list's arrays. */
streampol_status sp_queue_list_table(sp_launcher *launcher, sp_tiles_args *tiles);

/* For pieces: queues the laying out of a custom op's segments, and sets the offsets and the shifts. */
streampol_status sp_queue_bounds(sp_launcher *launcher, sp_pieces_args *pieces);

/* For pieces: queues the sort of the keys, and sets the offsets. It also sets the order that it will leave,
 * or makes the sorted items the source. */
streampol_status sp_queue_sort(sp_launcher *launcher, sp_pieces_args *pieces);

/* Sorts `count` words by their low `bytes`. `*words` and `spare` take turns, and `*words` becomes the last.
 */
streampol_status sp_queue_sort_of_words(sp_launcher *launcher, uint64_t **words, uint64_t *spare,
                                        int64_t count, int bytes);

#endif
