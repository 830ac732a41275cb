/* The parts of stream_tests, one for each test_streams_*.c. */
#ifndef TESTS_TEST_STREAMS_H
#define TESTS_TEST_STREAMS_H

void stream_order_tests(void);
void stream_graph_tests(void);
void stream_memory_tests(void);
void stream_pageable_tests(void);

#endif
