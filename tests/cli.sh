#!/bin/sh
# The ndmove command, run from the build folder.
. "${srcdir:-.}/tests/tap.sh"

recorded=$(grep '^digest: ' "${srcdir:-.}/tests/digest.txt")

need_a_gpu() {
    if [ -z "$NDM_REQUIRE_GPU" ] && exits 3 ./ndmove verify --backend cuda --cases 1; then skip "no GPU"; fi
}

the_cpu_gives_the_digest_recorded_on_a_gpu() {
    exits 0 ./ndmove verify --backend cpu
    printed ' 0 ran on the GPU$'
    [ "$(tail -n 1 "$work/out")" = "$recorded" ]
}

the_gpu_gives_the_recorded_digest() {
    need_a_gpu
    exits 0 ./ndmove verify --backend cuda
    printed ' [1-9][0-9]{3,} ran on the GPU$'
    [ "$(tail -n 1 "$work/out")" = "$recorded" ]
}

the_digest_follows_the_seed_and_not_the_threads() {
    digest() { OMP_NUM_THREADS=$1 ./ndmove verify --backend cpu --seed "$2" --cases 200 | grep '^digest: '; }
    one=$(digest 1 2)
    five=$(digest 5 2)
    other=$(digest 1 3)
    [ "$one" = "$five" ]
    [ "$one" = "$(OMP_MAX_ACTIVE_LEVELS=0 digest 5 2)" ] # asks for five threads, and gets one
    [ "$one" != "$other" ]
}

# catches FAULT PATTERN: verify finds the fault, and its replay command finds it again.
catches() {
    export NDM_PLANTED_FAULT="$1"
    exits 1 tests/ndmove-faulty verify --backend cpu
    failure=$(printed "^FAILED case [0-9]+: $2")
    replay=$(sed -n 's/^replay: ndmove //p' "$work/out")
    exits 1 tests/ndmove-faulty $replay
    grep -Fx "$failure" "$work/out"
    exits 0 ./ndmove $replay
}

double_rounding_is_caught() { catches rounds-twice 'first differing element: dst\[.*\] has bits [0-9A-F]{4}, expected'; }
a_write_past_the_end_is_caught() { catches overruns "a byte outside dst's elements"; }
a_sum_in_another_order_is_caught() { catches reorders 'first differing element'; }

info_lists_every_backend() {
    exits 0 ./ndmove info
    printed '^cpu +.*threads: [1-9]'
    printed '^cuda(:0 +.*compute| +unavailable: .+)'
    printed '^default (cpu|cuda)'
}

cpu_line() { env -u OMP_NUM_THREADS "$@" ./ndmove info | grep '^cpu '; }

bound_threads_leave_the_callers_affinity() {
    [ -x tests/suite ] || skip "no Check"
    OMP_PROC_BIND=spread tests/suite portable keeps_its_affinity | grep '^ok 1 '
}

threads_follow_the_cores_unless_openmp_is_told() {
    cpu_line OMP_NUM_THREADS=7 | grep 'threads: 7$'
    cpu_line HWLOC_SYNTHETIC='pack:2 numa:1 core:3 pu:2' | grep -E 'cores: 6( .quota.*)?, NUMA nodes: 2,'
    cpu_line | grep -E '(cores|quota): ([0-9]+)\)?, NUMA nodes: [0-9]+, OpenMP threads: \2$'
    [ "$(cpu_line OMP_PROC_BIND=true)" = "$(cpu_line)" ]
    first=$(taskset -cp $$ | sed 's/.*: //; s/[,-].*//')
    cpu_line taskset -c "$first" | grep 'cores: 1, NUMA nodes: 1, OpenMP threads: 1$'
}

the_instruction_set_can_be_forced() {
    cpu_line NDM_CPU_ISA=portable | grep ', portable, '
    if grep -qw avx2 /proc/cpuinfo; then cpu_line NDM_CPU_ISA= | grep ', avx2, '; fi
    exits 2 env NDM_CPU_ISA=sse9 ./ndmove verify --backend cpu
    printed 'NDM_CPU_ISA is "sse9"'
    exits 2 env NDM_CPU_CACHE=32M ./ndmove verify --backend cpu
    printed 'NDM_CPU_CACHE is "32M"'
}

bench_prints_json() {
    exits 0 ./ndmove bench --backend cpu --json qubits24_c64
    printed '^  \{"case": "qubits24_c64", .*"us": [0-9.]+, "floor_us": [0-9.]+'
    exits 0 ./ndmove bench --list copies indexing transfers
    [ "$(wc -l <"$work/out")" -eq 40 ]
}

bench_checks_its_results() {
    export NDM_PLANTED_FAULT=skips
    exits 1 tests/ndmove-faulty bench --backend cpu qubits24_c64
    printed 'differs from the oracle'
}

bench_checks_and_times_scaled_casts() {
    exits 0 ./ndmove bench --backend cpu quant_token_32_f8 quant_group_32_f8 dequant_nvfp4
    printed '^scaled_more: 3 cases'
}

mistakes_get_a_message_and_a_status() {
    exits 0 ./ndmove --version
    printed '^ndmove [0-9]+\.[0-9]+\.[0-9]+$'
    exits 2 ./ndmove frobnicate
    exits 2 ./ndmove verify --cases 0
    exits 2 ./ndmove verify --seed
    exits 2 ./ndmove verify --backend tpu
    printed 'unknown backend "tpu"'
    exits 3 ./ndmove verify --backend cuda:999
    exits 2 ./ndmove bench no_such_case
    exits 3 ./ndmove bench --backend cpu up_pinned
}

the_decode_loop_replays() {
    need_a_gpu
    exits 0 examples/decode-loop
    printed '^The cache holds the keys of all 12 tokens$'
}

a_kernel_with_atomics_parts_from_the_cpu_once_sums_round() {
    need_a_gpu
    exits 0 examples/check-kernel
    printed '^step 3: both have digest [0-9a-f]*$'
    printed 'of 10000 elements differ, by at most [0-9] ulp'
}

the_tour_runs() {
    exits 0 examples/tour
    printed '^ +1000 +1000 +1000$'
}

# The keys as fp8 rounds and saturates them, and nothing in the last slot, which -1 would name.
kv_cache_is_right_on() {
    exits 0 env NDM_BACKEND="$1" examples/kv-cache
    diff - "$work/out" <<END
A paged fp8 cache on $1
page 0, slot 0: 0.101562 0.203125 0.3125 16 20 96
page 1, slot 1: -1 -2 -3 448 448 -448
page 2, slot 3: 1 2 3 4 5 6
END
}

# numpy.add.at gives this checksum too.
embedding_backward_is_right_on() {
    exits 0 env NDM_BACKEND="$1" examples/embedding-backward
    printed " on $1\$"
    printed '^checksum: 711fbcc622c2ab31$'
}

message_passing_is_right_on() {
    exits 0 env NDM_BACKEND="$1" examples/message-passing
    printed '^by edges: 70 140 0 0 31 62$'
    printed '^grouped: 70 140 0 0 31 62$'
}

the_message_example_works_on_the_cpu() { message_passing_is_right_on cpu; }
the_message_example_works_on_the_gpu() { need_a_gpu; message_passing_is_right_on cuda; }
the_kv_cache_example_works_on_the_cpu() { kv_cache_is_right_on cpu; }
the_kv_cache_example_works_on_the_gpu() { need_a_gpu; kv_cache_is_right_on cuda; }
the_embedding_example_gives_its_checksum_on_the_cpu() { embedding_backward_is_right_on cpu; }
the_embedding_example_gives_its_checksum_on_the_gpu() { need_a_gpu; embedding_backward_is_right_on cuda; }

the_log_shows_layouts_and_kernels_only_on_request() {
    exits 0 env NDM_BACKEND=cpu NDM_LOG=1 examples/tour
    printed '^ndmove: cpu.lines: f32 to f16, shape \(12\), byte strides dst \(2\) src \(4\)$'
    printed '^ndmove: cpu.totals: i32 to bf16, shape \(1000, 3\), byte strides dst \(0, 2\) src \(0, 0\)$'
    NDM_LOG=0 examples/tour 2>"$work/errors"
    [ ! -s "$work/errors" ]
}

check the_cpu_gives_the_digest_recorded_on_a_gpu
check the_gpu_gives_the_recorded_digest
check the_digest_follows_the_seed_and_not_the_threads
check double_rounding_is_caught
check a_write_past_the_end_is_caught
check a_sum_in_another_order_is_caught
check info_lists_every_backend
check threads_follow_the_cores_unless_openmp_is_told
check bound_threads_leave_the_callers_affinity
check the_instruction_set_can_be_forced
check bench_prints_json
check bench_checks_its_results
check bench_checks_and_times_scaled_casts
check mistakes_get_a_message_and_a_status
check the_tour_runs
check the_decode_loop_replays
check a_kernel_with_atomics_parts_from_the_cpu_once_sums_round
check the_message_example_works_on_the_cpu
check the_message_example_works_on_the_gpu
check the_kv_cache_example_works_on_the_cpu
check the_kv_cache_example_works_on_the_gpu
check the_embedding_example_gives_its_checksum_on_the_cpu
check the_embedding_example_gives_its_checksum_on_the_gpu
check the_log_shows_layouts_and_kernels_only_on_request
finish
