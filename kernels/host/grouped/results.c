#include "kernels/host/grouped/results.h"

#include "kernels/host/cursor.h"
#include "kernels/spoil.h"

/* An output's dimensions often merge where the input's do not. */
void sp_results_locate(sp_job *job) {
    const sp_grouped *plan = job->plan;
    for (int32_t i = 0; i < plan->num_outputs; i++) {
        sp_layout *places = &job->places[i];
        places->ndim = 0;
        for (int32_t d = 0; d < plan->kept.ndim; d++) {
            const sp_dim next = {plan->kept.dims[d].extent, plan->outputs[i].strides[d], 0};
            sp_dim *last = &places->dims[d > 0 ? places->ndim - 1 : 0];
            if (d > 0 && next.stride == last->stride * last->extent)
                last->extent *= next.extent;
            else
                places->dims[places->ndim++] = next;
        }
    }
}

static sp_finish finish_at(const sp_output *output, int64_t group, int64_t offset, bool is_empty) {
    sp_finish finish = output->finish;
    finish.out = (char *)finish.out + (group * output->group_stride) + offset;
    finish.has_init = finish.has_init || (is_empty && finish.init_is_identity);
    return finish;
}

/* Then a result with no item left gets any fill, or under `where` the identity. */
static void write_line(const sp_job *job, const sp_output *output, const sp_host_fold *fold,
                       const sp_host_results *line, sp_finish finish, int64_t stride) {
    fold->finish_each(line, &finish, stride);
    if (!finish.has_fill && !(finish.init_is_identity && job->plan->companions[SP_WHERE].first))
        return;
    char *first = finish.out;
    sp_host_partial none;
    fold->clear(&none);
    finish.has_init = true;
    for (size_t i = 0; i < line->number; i++) {
        finish.out = first + ((int64_t)i * stride);
        if (line->counts[i * line->count_step] > 0)
            continue;
        if (finish.has_fill)
            sp_store_fill(finish.out, finish.out_size, output->fill);
        else
            fold->finish(&none, &finish);
    }
}

static void write_positions(const sp_job *job, const sp_pass *pass, const sp_host_fold *fold,
                            sp_host_results results, int64_t group, int64_t first_position, bool is_empty) {
    for (uint32_t left = pass->outputs; left != 0; left &= left - 1) {
        const int i = __builtin_ctz(left);
        const sp_layout *places = &job->places[i];
        sp_cursor at;
        sp_cursor_seek(&at, places, first_position);
        sp_host_results line = results;
        for (size_t done = 0; done < results.number; done += line.number) {
            line.number =
                (size_t)sp_smaller((int64_t)(results.number - done), places->dims[0].extent - at.steps[0]);
            line.states = (const char *)results.states + (done * results.state_step * fold->state_size);
            line.counts = results.counts + (done * results.count_step);
            const sp_output *output = &job->plan->outputs[i];
            write_line(job, output, fold, &line, finish_at(output, group, at.offset, is_empty),
                       places->dims[0].stride);
            sp_cursor_advance(&at, places, 0, (int64_t)line.number);
        }
    }
}

void sp_results_write(const sp_job *job, const sp_pass *pass, const sp_host_fold *fold,
                      sp_host_results results, int64_t group, int64_t first_position) {
    write_positions(job, pass, fold, results, group, first_position, false);
}

void sp_results_write_groups(const sp_job *job, const sp_pass *pass, const sp_host_fold *fold,
                             sp_host_results results, const uint64_t *sizes, int64_t first_group,
                             int64_t position) {
    for (uint32_t left = pass->outputs; left != 0; left &= left - 1) {
        const int i = __builtin_ctz(left);
        const sp_output *output = &job->plan->outputs[i];
        const int64_t offset = sp_offset_at(&job->places[i], position);
        sp_finish finish = finish_at(output, first_group, offset, false);
        write_line(job, output, fold, &results, finish, output->group_stride);
        if (!finish.init_is_identity || finish.has_fill)
            continue;
        sp_host_partial none;
        fold->clear(&none);
        for (size_t group = 0; group < results.number; group++) {
            if (sizes[group] == 0) {
                finish = finish_at(output, first_group + (int64_t)group, offset, true);
                fold->finish(&none, &finish);
            }
        }
    }
}

void sp_results_write_empty(const sp_job *job, int64_t group, int64_t first_position, int64_t number) {
    for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        sp_host_partial none;
        pass->banked->clear(&none);
        const sp_host_results results = {none.state, &none.count, 0, 0, (size_t)number};
        write_positions(job, pass, pass->banked, results, group, first_position, true);
    }
}

bool sp_needs_sizes(const sp_grouped *plan) {
    for (int32_t i = 0; i < plan->num_outputs; i++) {
        if (plan->outputs[i].finish.has_fill)
            return true;
        switch (plan->outputs[i].finish.op) {
        case STREAMPOL_OP_SUM:
        case STREAMPOL_OP_PROD:
        case STREAMPOL_OP_ARGMIN:
        case STREAMPOL_OP_ARGMAX:
        case STREAMPOL_OP_NORM1:
        case STREAMPOL_OP_ABSMAX:
        case STREAMPOL_OP_ANY:
        case STREAMPOL_OP_COUNT_NONZERO: break;
        default: return true;
        }
    }
    return false;
}
