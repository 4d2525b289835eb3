/* kernels/cuda/custom/kernels.cuh has the macros that the program uses. */
#include "backend/cuda/custom/program.h"

#include <string.h>

#include "compiler/compile.h"

static const struct {
    const char *name, *definition;
} kernels[] = {
    [SP_CUSTOM_DIRECT] = {"sp_direct_custom", "SP_DIRECT_KERNEL"},
    [SP_CUSTOM_GENERAL] = {"sp_general_custom", "SP_GENERAL_KERNEL"},
    [SP_CUSTOM_TILES] = {"sp_tiles_custom", "SP_GROUPED_KERNEL(sp_tiles, sp_tiles)"},
    [SP_CUSTOM_PACKED] = {"sp_packed_custom", "SP_GROUPED_KERNEL(sp_packed, sp_packed)"},
    [SP_CUSTOM_PIECES] = {"sp_pieces_custom", "SP_GROUPED_KERNEL(sp_pieces, sp_pieces)"},
    [SP_CUSTOM_PLAIN_PIECES] = {"sp_pieces_custom", "SP_GROUPED_KERNEL(sp_pieces, sp_plain_pieces)"},
};

/* A custom op takes no float8. */
#define NAME(type) [SP_TYPE_##type] = #type
static const char *const type_names[SP_TYPE_STRUCT + 1] = {
    NAME(B8),  NAME(I8),  NAME(I16),  NAME(I32),
    NAME(I64), NAME(U8),  NAME(U16),  NAME(U32),
    NAME(U64), NAME(F16), NAME(BF16), NAME(F32),
    NAME(F64), NAME(C64), NAME(C128), [SP_TYPE_STRUCT] = "Struct"};

static const char *const parameters[SP_ROLE_COUNT] = {"void *, void *, void *", "void *, void *",
                                                      "long long, void *", "long long, void *",
                                                      "long long, long long *, long long *"};

const char *sp_custom_kernel_name(sp_custom_kernel kernel) {
    return kernels[kernel].name;
}

static void write_type(FILE *text, const char *name, sp_custom_type type) {
    (void)fprintf(text, "using %s = sp_cuda::Raw<sp_cuda::%s, %d, %d>;\n", name, type_names[type.type],
                  type.size, type.alignment);
}

/* As options, they would change our kernels too. */
static void write_macros(FILE *text, const streampol_custom_op *op) {
    for (size_t i = 0; i < op->num_options; i++) {
        const char *option = op->options[i];
        if (!sp_option_is_macro(option))
            continue;
        const int length = (int)strcspn(option + 2, "=");
        const char *value = option[2 + length] ? option + 3 + length : "1";
        (void)fprintf(text, "#%s %.*s %s\n", option[1] == 'D' ? "define" : "undef", length, option + 2,
                      option[1] == 'D' ? value : "");
    }
}

static void write_source(FILE *text, const streampol_custom_op *op) {
    write_macros(text, op);
    (void)fputs("#line 1 \"", text);
    for (const char *at = op->source_name; *at; at++)
        (void)fputc(*at == '"' || *at == '\\' || (unsigned char)*at < ' ' ? '_' : *at, text);
    /* The second new line ends one that the source continues. */
    (void)fprintf(text, "\"\n%s\n\n#line 1 \"after the source\"\n", op->source ? op->source : "");
    for (int role = 0; !op->source && role < SP_ROLE_COUNT; role++)
        if (op->names[role])
            (void)fprintf(text, "extern \"C\" __device__ void %s(%s);\n", op->names[role], parameters[role]);
}

streampol_status sp_custom_write_program(const streampol_custom_op *op, const sp_variant *variant,
                                         sp_buffer *text) {
    FILE *stream = open_memstream(&text->data, &text->size);
    if (!stream)
        return SP_FAIL_MEMORY("a custom op");
    (void)fprintf(stream,
                  "#define SP_TARGET sp_cuda\n#define SP_VALUE_TYPE %d\n#define SP_VALUE_SIZE %d\n"
                  "#define SP_CONTEXT_SIZE %d\n#define SP_CHECKS_INDICES %d\n"
                  "namespace sp_library {\n#include <kernels/cuda/custom/kernels.cuh>\n",
                  variant->value.type, variant->value.size, variant->context_size, op->checks_indices);
    write_type(stream, "sp_item", variant->item);
    write_type(stream, "sp_output_item", variant->value);
    (void)fputs("}\nextern \"C\" __device__ const void *streampol_custom_context();\n"
                "extern \"C\" __device__ int streampol_custom_check_index(long long, long long);\n"
                "extern \"C\" __device__ int streampol_custom_is_spoiled();\n",
                stream);
    write_source(stream, op);

    for (int role = 0; role < SP_ROLE_COUNT; role++) {
        if (op->names[role])
            (void)fprintf(stream, "SP_CUSTOM_FUNCTION(sp_op_%s, %s)\n", sp_role_names[role], op->names[role]);
        else
            (void)fprintf(stream, "using sp_op_%s = sp_library::sp_absent;\n", sp_role_names[role]);
    }
    (void)fprintf(
        stream,
        "using sp_kernels = sp_library::sp_kernels_of<sp_library::sp_item, sp_library::sp_output_item,\n"
        "    sp_op_combine, sp_op_transform, sp_op_load, sp_op_store, sp_op_bounds>;\n%s\n%s\n",
        kernels[variant->kernel].definition,
        op->has[SP_ROLE_BOUNDS] ? "SP_GROUPED_KERNEL(sp_bounds, sp_bounds)" : "");
    return sp_buffer_close(stream, text);
}
