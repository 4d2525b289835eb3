#include "call/options.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/sized.h"

enum {
    SOFTMAX_FLAGS = STREAMPOL_REDUCE_SOFTMAX | STREAMPOL_REDUCE_LOG_SOFTMAX,
    KNOWN_FLAGS = STREAMPOL_REDUCE_SKIP_NAN | STREAMPOL_REDUCE_EXACT | STREAMPOL_REDUCE_LIST |
        STREAMPOL_REDUCE_EACH | SOFTMAX_FLAGS
};

static streampol_status check_values(const streampol_reduce_options *options, const sp_subject *subject) {
    if (options->flags & ~(uint64_t)KNOWN_FLAGS)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "flags 0x%" PRIx64 " need a newer streampol than this one",
                       options->flags);
    if (!isfinite(options->ddof))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "ddof must be finite, not %g", options->ddof);
    if (options->num_axes > 0 && !options->axes)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "num_axes is %zu, but `axes` is NULL", options->num_axes);
    if (options->num_keys && *options->num_keys < 0)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "num_keys must not be negative, and is %" PRId64,
                       *options->num_keys);

    if (options->context_size > 0 && (!options->context || !subject->is_custom))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "context_size is %zu, but %s", options->context_size,
                       subject->is_custom ? "`context` is NULL" : "only a custom op takes a context");
    if (options->context_size > STREAMPOL_MAX_CONTEXT_BYTES)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the context has %zu bytes, and the limit is %d",
                       options->context_size, STREAMPOL_MAX_CONTEXT_BYTES);

    if (options->scratch_size > 0 && !options->scratch)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "scratch_size is %zu, but `scratch` is NULL",
                       options->scratch_size);
    if ((uintptr_t)options->scratch % STREAMPOL_SCRATCH_ALIGNMENT != 0)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "the scratch memory is misaligned: it needs a multiple of %d, and it is at %p",
                       STREAMPOL_SCRATCH_ALIGNMENT, options->scratch);
    return STREAMPOL_OK;
}

static streampol_status check_ops(const streampol_reduce_options *options, const sp_subject *subject) {
    const bool is_exact = options->flags & STREAMPOL_REDUCE_EXACT;
    bool takes_ddof = false;
    for (int i = 0; i < subject->num_ops; i++) {
        const sp_op_info *op = subject->ops[i];
        takes_ddof |= op->fold == SP_FOLD_Moments;
        if (is_exact && op->fold != SP_FOLD_Sum && op->fold != SP_FOLD_Norm1 && op->fold != SP_FOLD_Norm2)
            return SP_FAIL(STREAMPOL_ERROR_VALUE,
                           "%s cannot be exact; the exact ops are sum, mean, norm1 and norm2", op->name);
        if (options->weights && op->fold != SP_FOLD_Sum && op->fold != SP_FOLD_Moments &&
            op->fold != SP_FOLD_LogSumExp)
            return SP_FAIL(STREAMPOL_ERROR_VALUE,
                           "%s takes no weights; the ops that do are sum, mean, var, std and logsumexp",
                           op->name);
        if (is_exact && options->h_init && (options->weights || op->fold == SP_FOLD_Norm2))
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "an exact %s%s takes no h_init: make it one of the items",
                           options->weights ? "weighted " : "", op->name);
    }
    if (options->ddof != 0 && !takes_ddof)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "ddof applies to var and std, not to %s",
                       subject->ops[0]->name);
    return STREAMPOL_OK;
}

/* The name of an option that changes the items, or NULL. */
static const char *item_option(const streampol_reduce_options *options) {
    if (options->where)
        return "`where`";
    if (options->weights)
        return "weights";
    return options->index ? "an index" : NULL;
}

static streampol_status check_custom(const streampol_reduce_options *options) {
    if (options->flags & STREAMPOL_REDUCE_SKIP_NAN)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a custom op cannot skip NaNs: let its transform replace them");
    if (options->fills)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a custom op takes no fill: an empty group gets its h_init");
    if (options->flags & STREAMPOL_REDUCE_EACH)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a custom op takes one array, not each of a list");
    if (item_option(options))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a custom op cannot take %s: give it a function that loads",
                       item_option(options));
    return STREAMPOL_OK;
}

static streampol_status check_softmax(const streampol_reduce_options *options, const sp_subject *subject) {
    if (subject->num_ops != 1 || subject->ops[0]->fold != SP_FOLD_LogSumExp)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the op of a softmax must be logsumexp alone");
    if (sp_options_have_list(options, subject->num_ins))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "softmax takes one array, not a list of them");
    if ((options->flags != STREAMPOL_REDUCE_SOFTMAX && options->flags != STREAMPOL_REDUCE_LOG_SOFTMAX) ||
        item_option(options) || options->num_items || options->h_init || options->fills)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "softmax takes axes, offsets or keys, and no other flag or operand");
    return STREAMPOL_OK;
}

static streampol_status check_selection(const streampol_reduce_options *options, const sp_subject *subject,
                                        const char *name) {
    if (options->h_init)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s takes no h_init: for the result of no items, give a fill",
                       name);
    if (sp_options_have_list(options, subject->num_ins) && !(options->flags & STREAMPOL_REDUCE_EACH))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s takes one array, not a list of them: join them first",
                       name);
    return STREAMPOL_OK;
}

static streampol_status choose_grouping(const streampol_reduce_options *options, const sp_subject *subject,
                                        sp_grouping *grouping) {
    const bool has_labels = options->offsets || options->keys;
    const struct {
        bool is_set;
        sp_grouping grouping;
        const char *name;
    } choices[] = {{options->num_items, SP_BY_AXES, "num_items"},
                   {options->axes && !has_labels, SP_BY_AXES, "an axis"},
                   {options->offsets, SP_BY_OFFSETS, "offsets"},
                   {options->keys, SP_BY_KEYS, "keys"},
                   {subject->has_bounds, SP_BY_BOUNDS, "an op that has bounds"}};
    const char *chosen = NULL;
    *grouping = subject->num_ins > 1 ? SP_BY_LIST : SP_BY_AXES;
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++) {
        if (!choices[i].is_set)
            continue;
        if (chosen)
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s cannot be combined with %s", chosen, choices[i].name);
        chosen = choices[i].name;
        *grouping = choices[i].grouping;
    }
    if (sp_options_have_list(options, subject->num_ins) && (chosen || item_option(options)))
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "a list of arrays cannot be combined with %s, because it is reduced whole, even a "
                       "list of one: pass the array itself, or stack the arrays first",
                       chosen ? chosen : item_option(options));
    if (options->num_items && item_option(options))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "num_items cannot be combined with %s", item_option(options));
    if (has_labels && options->axes && options->num_axes != 1)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s divide one axis, not %zu", chosen, options->num_axes);
    if (options->index && !has_labels)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "an index applies only with keys or offsets");
    if (options->sorted_keys && !options->keys)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "sorted_keys applies only with keys");
    if (options->num_keys && !options->keys && !subject->has_bounds)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "num_keys applies only with keys");
    return STREAMPOL_OK;
}

streampol_status sp_options_read(const streampol_reduce_options *given, const sp_subject *subject,
                                 streampol_reduce_options *options, sp_grouping *grouping) {
    SP_TRY(sp_sized_read("streampol_reduce_options", given, options, sizeof *options));
    SP_TRY(check_values(options, subject));
    if (subject->is_custom)
        SP_TRY(check_custom(options));
    SP_TRY(check_ops(options, subject));
    if (options->flags & SOFTMAX_FLAGS)
        SP_TRY(check_softmax(options, subject));
    for (int i = 0; i < subject->num_ops; i++)
        if (subject->ops[i]->fold == SP_FOLD_Select)
            SP_TRY(check_selection(options, subject, subject->ops[i]->name));
    return choose_grouping(options, subject, grouping);
}
