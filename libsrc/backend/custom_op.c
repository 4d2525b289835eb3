#include "backend/custom_op.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sized.h"

const char *const sp_role_names[SP_ROLE_COUNT] = {"combine", "transform", "load", "store", "bounds"};

static streampol_status check_code(const streampol_custom_op_options *options) {
    if ((options->num_compiler_options > 0 && !options->compiler_options) ||
        (options->num_lto_ir > 0 && !options->lto_ir))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a list in the custom op's options has a count, but is NULL");
    for (size_t i = 0; i < options->num_compiler_options; i++)
        if (!options->compiler_options[i])
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "compiler option %zu is NULL", i);
    for (size_t i = 0; i < options->num_lto_ir; i++)
        if (!options->lto_ir[i].data || options->lto_ir[i].size == 0)
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "piece %zu of the LTO-IR is empty", i);
    const bool has_code = options->source || options->num_lto_ir > 0;
    if (has_code != (options->combine != NULL))
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "a custom op for GPUs needs both its code and the name of its function");
    if (!has_code && !options->host_combine)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a custom op needs source, LTO-IR or a host function");
    return STREAMPOL_OK;
}

static streampol_status check_roles(const char *const *names, const bool *on_host) {
    for (int role = 0; role < SP_ROLE_COUNT; role++) {
        const bool has_role = names[role] || on_host[role];
        if (has_role &&
            (!names[role] != !names[SP_ROLE_COMBINE] || on_host[role] != on_host[SP_ROLE_COMBINE]))
            return SP_FAIL(STREAMPOL_ERROR_VALUE,
                           "a custom op needs its %s function for the same devices as its combine function",
                           sp_role_names[role]);
        if (names[role] && (!*names[role] || strpbrk(names[role], "\n\r")))
            return SP_FAIL(STREAMPOL_ERROR_VALUE,
                           "the name of a custom op's %s function must be one line of text",
                           sp_role_names[role]);
    }
    if ((names[SP_ROLE_LOAD] && names[SP_ROLE_TRANSFORM]) ||
        (on_host[SP_ROLE_LOAD] && on_host[SP_ROLE_TRANSFORM]))
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "a custom op that has a load function has no use for a transform");
    return STREAMPOL_OK;
}

static bool copy_text(const char *text, char **copy) {
    *copy = text ? strdup(text) : NULL;
    return !text || *copy;
}

/* After a failure, `op` can still be destroyed. */
static bool copy_code(const streampol_custom_op_options *options, const char *const *names,
                      streampol_custom_op *op) {
    op->options = (char **)calloc(options->num_compiler_options + 1, sizeof *op->options);
    op->lto_ir = calloc(options->num_lto_ir + 1, sizeof *op->lto_ir);
    bool is_copied = op->options && op->lto_ir && copy_text(options->source, &op->source) &&
                     copy_text(options->source_name ? options->source_name : "source", &op->source_name);
    for (int role = 0; is_copied && role < SP_ROLE_COUNT; role++)
        is_copied = copy_text(names[role], &op->names[role]);
    for (; is_copied && op->num_options < options->num_compiler_options; op->num_options++)
        is_copied = copy_text(options->compiler_options[op->num_options], &op->options[op->num_options]);
    for (; is_copied && op->num_lto_ir < options->num_lto_ir; op->num_lto_ir++) {
        const streampol_bytes piece = options->lto_ir[op->num_lto_ir];
        void *copy = malloc(piece.size);
        op->lto_ir[op->num_lto_ir] =
            (streampol_bytes){copy ? memcpy(copy, piece.data, piece.size) : NULL, piece.size};
        is_copied = copy;
    }
    return is_copied;
}

streampol_status streampol_custom_op_create(const streampol_custom_op_options *options,
                                            streampol_custom_op **op) {
    SP_REQUIRE(options);
    SP_REQUIRE(op);
    streampol_custom_op_options given;
    SP_TRY(sp_sized_read("streampol_custom_op_options", options, &given, sizeof given));
    const char *const names[SP_ROLE_COUNT] = {given.combine, given.transform, given.load, given.store,
                                              given.bounds};
    const bool on_host[SP_ROLE_COUNT] = {given.host_combine, given.host_transform, given.host_load,
                                         given.host_store, given.host_bounds};
    SP_TRY(check_code(&given));
    SP_TRY(check_roles(names, on_host));
    if (given.item_type.bits != 0 && !given.transform && !given.host_transform)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "only a custom op that has a transform has a type for its items");

    const bool checks_indices = given.source && strstr(given.source, "streampol_custom_check_index");
    /* Any other op may get the packed kernels, which cannot spoil their results. */
    if (checks_indices && !given.load && !given.store && !given.bounds)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "a custom op that checks indices on a GPU needs a load, store or bounds function");

    streampol_custom_op *made = calloc(1, sizeof *made);
    if (!made || !copy_code(&given, names, made)) {
        streampol_custom_op_destroy(made);
        return SP_FAIL_MEMORY("a custom op");
    }
    for (int role = 0; role < SP_ROLE_COUNT; role++)
        made->has[role] = names[role] || on_host[role];
    made->checks_indices = checks_indices;
    made->value_type = given.value_type;
    made->item_type = given.item_type;
    made->host = (sp_host_functions){given.host_combine, given.host_transform, given.host_load,
                                     given.host_store, given.host_bounds};
    *op = made;
    return STREAMPOL_OK;
}

void streampol_custom_op_destroy(streampol_custom_op *op) {
    if (!op)
        return;
    for (sp_prepared *each = atomic_load(&op->prepared), *next; each; each = next) {
        next = each->next;
        free(each);
    }
    for (int role = 0; role < SP_ROLE_COUNT; role++)
        free(op->names[role]);
    for (size_t i = 0; i < op->num_options; i++)
        free(op->options[i]);
    for (size_t i = 0; i < op->num_lto_ir; i++)
        free((void *)op->lto_ir[i].data);
    free((void *)op->options);
    free(op->lto_ir);
    free(op->source);
    free(op->source_name);
    free(op);
}
