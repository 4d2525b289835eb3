#include "ops/reduce/custom.h"

#include <stdio.h>
#include <string.h>

#include "backend/custom_op.h"
#include "base/error.h"
#include "kernels/host/cast.h"
#include "ops/reduce/init.h"

typedef struct type_name {
    char text[32];
} type_name;

static type_name name_of(sp_custom_type type) {
    type_name name;
    (void)snprintf(name.text, sizeof name.text,
                   type.type == SP_TYPE_STRUCT ? "%s of %d bytes" : "%s (%d bytes)", sp_types[type.type].name,
                   type.size);
    return name;
}

static streampol_status check_device(const sp_call *call) {
    const bool is_on_host = call->in.device.device_type == STREAMPOL_DEVICE_CPU;
    if (is_on_host && !call->custom->host.combine)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "the arrays are on the host, and the custom op has no host function");
    if (!is_on_host && !call->custom->names[SP_ROLE_COMBINE])
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "the arrays are on a GPU, and the custom op has only a host function");
    return STREAMPOL_OK;
}

static streampol_status check_declared(streampol_dtype declared, sp_custom_type found, const char *role) {
    sp_custom_type wanted = {SP_TYPE_STRUCT, declared.lanes, 1};
    if (declared.bits == 0)
        return STREAMPOL_OK;
    if (!sp_dtype_is_struct(declared)) {
        sp_type type;
        SP_TRY(sp_type_from_dtype(declared, "the custom op", &type));
        wanted = (sp_custom_type){type, sp_types[type].size, 1};
    }
    if (wanted.type == found.type && wanted.size == found.size)
        return STREAMPOL_OK;
    return SP_FAIL(STREAMPOL_ERROR_TYPE, "an item of the %s is %s, but the custom op is for %s", role,
                   name_of(found).text, name_of(wanted).text);
}

static streampol_status check_items(const sp_call *call, const sp_custom *custom) {
    const sp_custom_type item = custom->item;
    const sp_custom_type value = custom->value;
    if (custom->loads || call->custom->has[SP_ROLE_TRANSFORM])
        return STREAMPOL_OK;
    const bool has_struct = item.type == SP_TYPE_STRUCT || value.type == SP_TYPE_STRUCT;
    if (has_struct ? item.type == value.type && item.size == value.size
                   : sp_types[item.type].kind <= sp_types[value.type].kind)
        return STREAMPOL_OK;
    return SP_FAIL(STREAMPOL_ERROR_TYPE,
                   "an item is %s, which a custom op needs a transform to turn into the output's %s",
                   name_of(item).text, name_of(value).text);
}

static streampol_status read_init(const sp_call *call, sp_custom *custom) {
    const sp_type value = (sp_type)custom->value.type;
    sp_view view;
    SP_TRY(sp_view_read_any(call->options.h_init, "h_init", &view));
    SP_TRY(sp_init_check_place(&view, "h_init"));
    if (view.type == SP_TYPE_STRUCT && view.item_size == custom->value.size) {
        memcpy(custom->values.words, view.first, (size_t)view.item_size);
        return STREAMPOL_OK;
    }
    if (view.type == SP_TYPE_STRUCT || value == SP_TYPE_STRUCT)
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "h_init is %s, but an item of the output is %s",
                       name_of(sp_view_custom_type(&view)).text, name_of(custom->value).text);
    sp_finish checked = {0};
    SP_TRY(sp_init_read(call->options.h_init, call->results[0].op, value, value, &checked));
    sp_host_cast(view.type, view.first, value, custom->values.words);
    return STREAMPOL_OK;
}

streampol_status sp_custom_plan(const sp_call *call, sp_custom *custom) {
    const streampol_reduce_options *options = &call->options;
    *custom = (sp_custom){
        .item = sp_view_custom_type(&call->in),
        .value = call->value,
        .context_size =
            (int32_t)((options->context_size + SP_CONTEXT_STEP - 1) / SP_CONTEXT_STEP * SP_CONTEXT_STEP),
        .loads = call->custom->has[SP_ROLE_LOAD],
        .stores = call->custom->has[SP_ROLE_STORE],
        .checks_indices = call->custom->checks_indices || call->in.device.device_type == STREAMPOL_DEVICE_CPU,
        .host = call->custom->host};
    SP_TRY(check_device(call));
    SP_TRY(check_declared(call->custom->value_type, custom->value, "output"));
    SP_TRY(check_declared(call->custom->item_type, custom->item, "input"));
    SP_TRY(check_items(call, custom));
    if (options->context_size > 0)
        memcpy((char *)custom->values.words + SP_CONTEXT_AT((size_t)custom->value.size), options->context,
               options->context_size);
    if (options->h_init)
        return read_init(call, custom);
    if (sp_call_has_labels(call))
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "a custom op needs an h_init, which is the result of an empty %s",
                       call->grouping == SP_BY_KEYS ? "key" : "segment");
    return STREAMPOL_OK;
}

void sp_custom_name_types(const sp_custom *custom) {
    if (!custom->loads)
        sp_set_error("%s; an item of the input is %s", streampol_last_error(), name_of(custom->item).text);
    sp_set_error("%s; an item of the output is %s", streampol_last_error(), name_of(custom->value).text);
}
