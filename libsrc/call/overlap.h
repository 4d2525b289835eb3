/* Whether arrays share memory. The gaps of a strided view do not count. Strides so tangled that the
 * search would take long count as an overlap. */
#ifndef SP_CALL_OVERLAP_H
#define SP_CALL_OVERLAP_H

#include "call/view.h"

bool sp_views_overlap(const sp_view *a, const sp_view *b);

/* Whether two items of the view share a byte. */
bool sp_view_overlaps_itself(const sp_view *view);

#endif
