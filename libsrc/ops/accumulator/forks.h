/* A forked child has neither its parent's other threads nor the work that they queued. There, an
 * accumulator that either was using refuses every call. A fork waits for neither. */
#ifndef SP_OPS_ACCUMULATOR_FORKS_H
#define SP_OPS_ACCUMULATOR_FORKS_H

#include "streampol.h"

/* Every accumulator is listed from its creation to its destruction. */
void sp_accumulator_list(streampol_accumulator *self);
void sp_accumulator_unlist(streampol_accumulator *self);

#endif
