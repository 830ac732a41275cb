/* Runs a file of ONNX operator vectors on each backend, and reports in TAP.
 *
 *     onnx [PATH]        the default is $NDM_ONNX_VECTORS; docs/conformance.md gives the format */
#include "tools/verify/oracle/oracle.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WANT = OPERANDS, ROLES };

typedef struct vector {
    char name[128], operation[32];
    int32_t arguments[NDM_MAX_RANK];
    ndm_view tensor[ROLES]; /* dtype 0 if absent */
} vector;

static int count, failures;

static void give_up(const char *problem, const char *detail)
{
    printf("Bail out! %s: %s\n", problem, detail);
    exit(2);
}

static const char *next_word(void)
{
    const char *word = strtok(NULL, " \r\n");
    if (!word)
        give_up("a line ends early", "expected another field");
    return word;
}

static uint64_t parse_number(const char *word, int base)
{
    char *end = NULL;
    uint64_t number = strtoull(word, &end, base);
    if (*end)
        give_up("not a number", word);
    return number;
}

static void parse_tensor(ndm_view *tensor)
{
    int64_t shape[NDM_MAX_RANK];
    int32_t dtype = ndm_dtype_from_name(next_word()), rank = (int32_t)parse_number(next_word(), 10);
    for (int axis = 0; axis < rank && axis < NDM_MAX_RANK; axis++)
        shape[axis] = (int64_t)parse_number(next_word(), 10);
    free(tensor->data);
    if (ndm_view_wrap(tensor, shape, dtype, rank, shape, NDM_ROW_MAJOR) != NDM_OK)
        give_up("bad tensor", ndm_last_error());
    int64_t parts = ndm_view_count(tensor) * facts_of(dtype)->parts,
            width = facts_of(dtype)->part_bytes;
    tensor->data = malloc((size_t)(parts * width) + 1);
    if (!tensor->data)
        give_up("bad tensor", "out of memory");
    for (int64_t k = 0; k < parts; k++)
        write_bits((char *)tensor->data + k * width, (int)width, parse_number(next_word(), 16));
}

static ndm_status carry_out(ndm_context *ctx, const vector *v, op_call *call)
{
    if (strcmp(v->operation, "cast") == 0) {
        call->options.flags = v->arguments[0] ? NDM_SATURATE : 0;
    } else if (strcmp(v->operation, "permute") == 0) {
        if (ndm_view_permute(&call->view[SRC], &call->view[SRC], v->arguments) != NDM_OK)
            return NDM_ERR_ARGUMENT;
    } else {
        while (call->kind < OP_KINDS && strcmp(op_name(call->kind), v->operation) != 0)
            call->kind++;
        if (call->kind == OP_KINDS)
            give_up("unknown operation", v->operation);
        call->axis = v->arguments[0];
    }
    return op_invoke(ctx, call);
}

/* NULL, or what went wrong. */
static const char *run_vector(ndm_context *ctx, const vector *v)
{
    const ndm_view *want = &v->tensor[WANT];
    size_t bytes = (size_t)ndm_view_count(want) * ndm_dtype_size(want->dtype);
    ndm_view got = *want;
    got.data = malloc(bytes + 1);
    if (!got.data)
        return "out of memory";
    for (size_t k = 0; k < bytes; k++) /* poison */
        ((uint8_t *)got.data)[k] = (uint8_t) ~((const uint8_t *)want->data)[k];

    op_call call = {.kind = OP_COPY};
    ndm_status status = NDM_OK;
    for (int k = 0; k < OPERANDS && !status; k++) {
        const ndm_view *given = k == DST && !v->tensor[k].dtype ? &got : &v->tensor[k];
        if (given->dtype &&
            !(status = ndm_alloc(ctx, &call.view[k], given->dtype, given->rank, given->shape)))
            status = ndm_copy(ctx, &call.view[k], given, NULL);
    }
    status = status ? status : carry_out(ctx, v, &call);
    status = status ? status : ndm_copy(ctx, &got, &call.view[DST], NULL);
    bool same = memcmp(got.data, want->data, bytes) == 0;
    for (int k = 0; k < OPERANDS; k++)
        ndm_free(ctx, &call.view[k]);
    free(got.data);
    return status ? ndm_last_error() : same ? NULL : "the result differs";
}

static void finish_vector(ndm_context *const *contexts, vector *v)
{
    if (*v->name && !v->tensor[WANT].dtype)
        give_up("a case has no 'want'", v->name);
    for (int32_t k = 0; *v->name && ndm_backend_name(k); k++) {
        const char *backend = ndm_backend_name(k);
        bool skipped = !contexts[k] && strcmp(backend, "cpu") != 0 && !getenv("NDM_REQUIRE_GPU");
        const char *problem = skipped       ? NULL
                              : contexts[k] ? run_vector(contexts[k], v)
                                            : "no device";
        printf("%s %d - %s: %s%s%s\n", problem ? "not ok" : "ok", ++count, backend, v->name,
               skipped   ? " # SKIP no device"
               : problem ? ": "
                         : "",
               problem ? problem : "");
        failures += problem != NULL;
    }
    for (int role = 0; role < ROLES; role++)
        free(v->tensor[role].data);
    *v = (vector){0};
}

static void parse_line(ndm_context *const *contexts, vector *v, char *line)
{
    static const char *const roles[ROLES] = {"dst", "src", "index", "want"};
    const char *word = strtok(line, " \r\n");
    if (!word)
        return;
    for (int role = 0; role < ROLES; role++) {
        if (strcmp(word, roles[role]) == 0) {
            parse_tensor(&v->tensor[role]);
            return;
        }
    }
    if (strcmp(word, "case") != 0)
        give_up("a line starts with an unknown word", word);
    finish_vector(contexts, v);
    snprintf(v->name, sizeof v->name, "%s", next_word());
    snprintf(v->operation, sizeof v->operation, "%s", next_word());
    for (int k = 0; k < NDM_MAX_RANK && (word = strtok(NULL, " \r\n")); k++)
        v->arguments[k] = (int32_t)parse_number(word, 10);
}

int main(int argc, char **argv)
{
    enum { MAX_BACKENDS = 8 };
    const char *path = argc > 1 ? argv[1] : getenv("NDM_ONNX_VECTORS");
    if (!path || !*path)
        return puts("1..0 # SKIP set NDM_ONNX_VECTORS to a file of vectors") < 0;
    FILE *file = fopen(path, "r");
    if (!file)
        give_up("cannot read", path);
    ndm_context *contexts[MAX_BACKENDS] = {NULL};
    for (int32_t k = 0; ndm_backend_name(k); k++)
        ndm_open(&contexts[k], ndm_backend_name(k));

    static vector v;
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, file) >= 0)
        parse_line(contexts, &v, line);
    finish_vector(contexts, &v);
    if (count == 0)
        give_up("no cases in", path);
    printf("1..%d\n", count);
    free(line);
    fclose(file);
    for (int k = 0; k < MAX_BACKENDS; k++)
        ndm_close(contexts[k]);
    return failures != 0;
}
