/* Streams and the graph: lists of steps that have yet to run. */
#include "tests/late/device.h"

#include <stdlib.h>

typedef struct step_list {
    late_step *first, *last;
    int64_t given, done;
} step_list;

static step_list streams[LATE_STREAMS], graph;
static const step_list *being_captured;

void *late_stream(int number) { return number ? &streams[number] : NULL; }

static step_list *list_of(void *stream) { return stream ? stream : &streams[0]; }

bool late_is_idle(void *stream) { return !list_of(stream)->first; }
bool late_is_capturing(void *stream) { return being_captured == list_of(stream); }
late_fence late_mark(void *stream) { return (late_fence){stream, list_of(stream)->given}; }

void late_enqueue(void *stream, const late_step *step)
{
    step_list *list = late_is_capturing(stream) ? &graph : list_of(stream);
    late_step *copy = malloc(sizeof *copy);
    if (!copy)
        abort();
    *copy = *step;
    copy->next = NULL;
    *(list->first ? &list->last->next : &list->first) = copy;
    list->last = copy;
    list->given++;
}

static late_step *take_first(step_list *list)
{
    late_step *step = list->first;
    list->first = step->next;
    list->done++;
    return step;
}

void late_run_until(late_fence fence)
{
    step_list *list = list_of(fence.stream);
    if (list->done >= fence.steps)
        return;
    late_expose_memory(true);
    while (list->done < fence.steps) {
        late_step *step = take_first(list);
        late_carry_out(step);
        free(step);
    }
    late_expose_memory(false);
}

void late_run_everything(void)
{
    for (int k = 0; k < LATE_STREAMS; k++)
        late_run_until(late_mark(late_stream(k)));
}

void late_forget_graph(void)
{
    while (graph.first)
        free(take_first(&graph));
    late_destroy_graph_memory();
    being_captured = NULL;
}

void late_begin_capture(void *stream)
{
    late_forget_graph();
    being_captured = list_of(stream);
}

int64_t late_end_capture(void)
{
    being_captured = NULL;
    return graph.given - graph.done;
}

void late_replay(void *stream)
{
    for (const late_step *step = graph.first; step; step = step->next)
        late_enqueue(stream, step);
}
