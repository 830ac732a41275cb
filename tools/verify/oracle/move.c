/* ndm_move, ndm_group and ndm_nonzero as plain loops. */
#include "tools/verify/oracle/index_value.h"

#include <stdlib.h>
#include <string.h>

typedef struct moving {
    const op_call *call;
    const ndm_view *dst, *src, *weight, *offsets, *order;
    box entries, row;
    int64_t entry_count, counted;
    int leading[2]; /* the axes of dst, and of src, that are not in its row */
    reduction_rule rule;
    oracle_total *totals; /* these two have one for each element of dst */
    int64_t *winners;
    oracle_verdict verdict;
} moving;

static int axes_of(const op_call *call, int part)
{
    return call->axes[part] ? call->axes[part] : 1;
}

static void set_point(int64_t *at, const int64_t *shape, int rank, int64_t position)
{
    for (int k = rank - 1; k >= 0; position /= shape[k--])
        at[k] = position % shape[k];
}

static int64_t position_of(const int64_t *at, const int64_t *shape, int rank)
{
    int64_t position = 0;
    for (int k = 0; k < rank; k++)
        position = position * shape[k] + at[k];
    return position;
}

static void find_shapes(moving *m)
{
    box *entries = &m->entries;
    for (int part = MOVE_DST_INDEX; part < MOVE_PARTS; part++) {
        const ndm_view *index = move_view(m->call, part);
        while (index && entries->rank < index->rank)
            entries->shape[entries->rank++] = 1;
    }
    for (int part = MOVE_DST_INDEX; part < MOVE_PARTS; part++) {
        const ndm_view *index = move_view(m->call, part);
        m->leading[part >= MOVE_SRC_INDEX] += index ? axes_of(m->call, part) : 0;
        for (int k = 1; index && k <= index->rank; k++)
            if (index->shape[index->rank - k] != 1)
                entries->shape[entries->rank - k] = index->shape[index->rank - k];
    }
    if (m->offsets && m->leading[SRC] == 0) {
        box_extend(entries, m->src->shape, 1);
        m->leading[SRC] = 1;
    }
    if (m->leading[DST] == 0)
        m->leading[DST] = m->offsets ? 1 : entries->rank;
    box_extend(&m->row, m->dst->shape + m->leading[DST], m->dst->rank - m->leading[DST]);
    m->counted = m->entry_count = box_count(entries);
    const ndm_view *count = move_view(m->call, MOVE_COUNT);
    exact given = count ? index_value(count, (int64_t[NDM_MAX_RANK]){0}) : 0;
    if (count && given < entries->shape[0])
        m->counted = given < 0 ? 0 : (int64_t)given * (m->entry_count / entries->shape[0]);
}

static void keep_first_bad(moving *m, int64_t position, exact value)
{
    if (m->verdict.status == NDM_OK)
        condemn(&m->verdict, position, value);
}

/* Sets the coordinates that a side's indices give for the present entry. False if they name
 * nothing. */
static bool follow_indices(moving *m, int first_part, const ndm_view *array, int64_t entry,
                           int64_t *at)
{
    bool names = true;
    for (int part = first_part, axis = 0;
         part < first_part + NDM_MAX_INDICES && move_view(m->call, part); part++) {
        const ndm_view *index = move_view(m->call, part);
        exact value = index_value(index, m->entries.at + m->entries.rank - index->rank), extent = 1;
        for (int k = 0; k < axes_of(m->call, part); k++)
            extent *= array->shape[axis + k];
        int64_t coordinate = coordinate_among(extent, value, &m->call->options);
        if (coordinate == BAD)
            keep_first_bad(m, entry, value);
        if (coordinate >= 0)
            set_point(at + axis, array->shape + axis, axes_of(m->call, part), coordinate);
        names &= coordinate >= 0;
        axis += axes_of(m->call, part);
    }
    return names;
}

/* The element of src for a point of E + row. `at` has the coordinates of its leading axes. */
static const char *source_element(const moving *m, const int64_t *at, const box *whole)
{
    if (m->leading[SRC] == 0)
        return element_at(m->src, whole->at, whole->rank);
    int64_t own[NDM_MAX_RANK];
    for (int k = 0; k < m->src->rank; k++) {
        int along_row = k - m->src->rank + m->row.rank;
        own[k] = k < m->leading[SRC] ? at[k] : along_row < 0 ? 0 : m->row.at[along_row];
    }
    return element_at(m->src, own, m->src->rank);
}

/* With offsets, the entry goes to that `row`. Without `writes`, it is only checked. */
static void take_entry(moving *m, int64_t entry, int64_t row, bool writes)
{
    int64_t to[NDM_MAX_RANK] = {row}, from[NDM_MAX_RANK] = {entry};
    if (entry >= m->counted)
        return;
    set_point(m->entries.at, m->entries.shape, m->entries.rank, entry);
    bool is_bag = !m->offsets && !move_view(m->call, MOVE_DST_INDEX);
    for (int k = 0; is_bag && k < m->entries.rank; k++)
        to[k] = m->dst->shape[k] == 1 ? 0 : m->entries.at[k];
    bool takes_part = follow_indices(m, MOVE_DST_INDEX, m->dst, entry, to);
    takes_part &= follow_indices(m, MOVE_SRC_INDEX, m->src, entry, from);
    if (!writes || (!takes_part && (!is_bag || m->rule.reduction)))
        return;
    box whole = m->entries;
    box_extend(&whole, m->row.shape, m->row.rank);
    for (int64_t left = box_count(&m->row); left > 0; left--, box_step(&m->row)) {
        for (int k = 0; k < m->row.rank; k++)
            whole.at[m->entries.rank + k] = to[m->leading[DST] + k] = m->row.at[k];
        char *element = element_at(m->dst, to, m->dst->rank);
        int64_t target = position_of(to, m->dst->shape, m->dst->rank);
        if (!takes_part)
            memset(element, 0, (size_t)bytes_of(m->dst->dtype));
        else if (oracle_apply(&m->rule, &m->totals[target], element,
                              source_element(m, from, &whole),
                              m->weight ? element_at(m->weight, whole.at, whole.rank) : NULL))
            m->winners[target] = entry;
    }
}

static exact position_in(const moving *m, const ndm_view *vector, int64_t k)
{
    return index_value(vector, &k) - m->call->options.index_base;
}

static bool offsets_are_good(moving *m)
{
    for (int64_t k = 0; k < m->offsets->shape[0]; k++) {
        exact offset = position_in(m, m->offsets, k);
        if (offset > m->entry_count || offset < (k ? position_in(m, m->offsets, k - 1) : 0)) {
            keep_first_bad(m, k, index_value(m->offsets, &k));
            return false;
        }
    }
    return true;
}

static void take_entries(moving *m, bool writes)
{
    for (int64_t entry = 0; !m->offsets && entry < m->entry_count; entry++)
        take_entry(m, entry, 0, writes);
    for (int64_t row = 0, rows = m->offsets && offsets_are_good(m) ? m->dst->shape[0] : 0;
         row < rows; row++) {
        for (int64_t place = (int64_t)position_in(m, m->offsets, row);
             place < position_in(m, m->offsets, row + 1); place++) {
            exact entry = m->order ? position_in(m, m->order, place) : place;
            if (m->order && (entry < 0 || entry >= m->entry_count))
                keep_first_bad(m, place, index_value(m->order, &place));
            else
                take_entry(m, (int64_t)entry, row, writes);
        }
    }
}

static void write_position(const op_call *call, const ndm_view *output, const int64_t *at,
                           int64_t position)
{
    write_bits(element_at(output, at, output->rank), bytes_of(output->dtype),
               (uint64_t)(position + call->options.index_base));
}

static void write_results(moving *m, int64_t count)
{
    const ndm_view *arg = move_view(m->call, MOVE_ARG);
    for (int64_t k = 0; k < count; k++)
        m->winners[k] = m->entry_count;
    take_entries(m, true);
    box b = box_of(m->dst);
    for (int64_t k = 0; k < count; k++, box_step(&b)) {
        oracle_finish(&m->rule, &m->totals[k]);
        if (m->totals[k].values == 0 && m->call->options.start == NDM_CLEAR)
            memset(element_at(m->dst, b.at, b.rank), 0, (size_t)bytes_of(m->dst->dtype));
        if (arg)
            write_position(m->call, arg, b.at, m->winners[k]);
    }
}

oracle_verdict oracle_move(const op_call *call)
{
    moving m = {call,
                move_view(call, MOVE_DST),
                move_view(call, MOVE_SRC),
                move_view(call, MOVE_WEIGHT),
                move_view(call, MOVE_OFFSETS),
                move_view(call, MOVE_ORDER)};
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every move has its two arrays */
    m.rule = (reduction_rule){m.dst->dtype, m.src->dtype, m.weight ? m.weight->dtype : 0,
                              call->reduction, call->options};
    find_shapes(&m);
    take_entries(&m, false);
    bool overwrites_all = call->options.start == NDM_CLEAR ||
                          (!call->reduction && !m.offsets && !move_view(call, MOVE_COUNT));
    if (m.verdict.status != NDM_OK && (move_view(call, MOVE_DST_INDEX) || !overwrites_all))
        return m.verdict;
    int64_t count = count_of(m.dst);
    m.totals = calloc((size_t)count + 1, sizeof *m.totals);
    m.winners = calloc((size_t)count + 1, sizeof *m.winners);
    if (m.totals && m.winners)
        write_results(&m, count);
    else
        m.verdict.status = NDM_ERR_MEMORY;
    free(m.totals);
    free(m.winners);
    return m.verdict;
}

/* The row that an element of ndm_group's index names, PADDING or BAD. A mask's true elements are
 * row 0. */
static int64_t row_named(const op_call *call, const int64_t *at)
{
    const ndm_view *input = &call->view[INPUT];
    if (call->kind == OP_GROUP)
        return coordinate_among(call->view[TOTALS].shape[0] - 1, index_value(input, at),
                                &call->options);
    uint8_t is_true = 0;
    oracle_cast(NDM_BOOL, &is_true, input->dtype, element_at(input, at, input->rank), false);
    return is_true ? 0 : PADDING;
}

/* A counting sort. starts[row + 1] first counts a row's elements; summed, starts[row] says where
 * its next goes. */
oracle_verdict oracle_list_positions(const op_call *call)
{
    const ndm_view *positions = &call->view[POSITIONS], *totals = &call->view[TOTALS],
                   *input = &call->view[INPUT];
    int64_t count = count_of(input), rows = call->kind == OP_GROUP ? totals->shape[0] - 1 : 1;
    int64_t *starts = calloc((size_t)rows + 2, sizeof *starts);
    oracle_verdict verdict = {starts ? NDM_OK : NDM_ERR_MEMORY};
    box b = box_of(input);
    for (int64_t k = 0; k < count && verdict.status == NDM_OK; k++, box_step(&b)) {
        int64_t row = row_named(call, b.at);
        if (row == BAD)
            condemn(&verdict, k, index_value(input, b.at));
        else if (row >= 0)
            starts[row + 1]++;
    }
    if (verdict.status == NDM_OK) {
        for (int64_t row = 0; row <= rows; starts[row + 1] += starts[row], row++)
            if (call->kind == OP_GROUP)
                write_position(call, totals, &row, starts[row]);
        if (call->kind == OP_NONZERO)
            write_bits(totals->data, bytes_of(totals->dtype), (uint64_t)starts[1]);
        for (int64_t k = 0; k < positions->shape[0]; k++)
            write_position(call, positions, &k, count);
        for (int64_t k = 0; k < count; k++, box_step(&b)) {
            int64_t row = row_named(call, b.at), place = row < 0 ? INT64_MAX : starts[row]++;
            if (place < positions->shape[0])
                write_position(call, positions, &place, k);
        }
    }
    free(starts);
    return verdict;
}
