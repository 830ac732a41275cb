/* An indexed write stores nothing in the elements that no index names, not even their old bits. */
#include "tests/unit/suite.h"

#include <sys/mman.h>
#include <unistd.h>

/* The middle row is a page that cannot be written. So many updates make the table cross to a GPU.
 */
START_TEST(unnamed_rows_of_a_pageable_table_are_not_written)
{
    enum { ENTRIES = 16 };
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    int64_t row = (int64_t)(page / sizeof(float));
    float *cells = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(cells != MAP_FAILED && mprotect(cells + row, page, PROT_READ) == 0);
    int32_t entries[ENTRIES] = {-1, 2, 2};
    ndm_view *table = host_array(cells, NDM_F32, SHAPE(3, row));
    ndm_view *ones = own_array(NULL, NDM_F32, SHAPE(ENTRIES, row));
    ndm_view *index = own_array(entries, NDM_I32, SHAPE(ENTRIES));
    OK(ndm_fill(ctx, ones, host_array(&(float){1}, NDM_F32, 0, NULL), NULL));
    OK(ndm_index_copy(ctx, table, ones, 0, index, NULL));
    OK(ndm_index_add(ctx, table, ones, 0, index, NULL));
    entries[5] = 4; /* WRAP would take it for the middle row */
    FAILS(ndm_index_add(ctx, table, ones, 0, own_array(entries, NDM_I32, SHAPE(ENTRIES)), NULL),
          NDM_ERR_INDEX, "value 4 at position 5");
    for (int64_t k = 0; k < row; k++)
        ck_assert(cells[k] == 14 && cells[row + k] == 0 && cells[2 * row + k] == 4);
    munmap(cells, 3 * page);
}
END_TEST

void named_element_tests(void)
{
    run_on_each_backend(unnamed_rows_of_a_pageable_table_are_not_written);
}
