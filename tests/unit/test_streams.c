/* Every operation behind slow work, in graphs and across streams, and the memory that it takes. */
#include "tests/unit/test_streams.h"

#include "tests/unit/suite.h"

void stream_tests(void)
{
    stream_order_tests();
    stream_graph_tests();
    stream_memory_tests();
    stream_pageable_tests();
}
