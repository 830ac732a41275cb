// Sorts a reduction's entries stably, with CUB:
//
//     (key, value)[e] in order of key, and then of e          e.g. 16777216 keys of 20 bits
#include "kernels/cuda/common/module.cuh"
#include "kernels/cuda/scatter/params.h"

#include <cub/device/device_radix_sort.cuh>
#include <utility>

namespace
{

template <class Key, class Value>
cudaError_t sort_pairs(ndmi_sort_params &params, cudaStream_t stream)
{
    ndmi_entry_list &list = params.segments->list, &spare = params.spare;
    cub::DoubleBuffer<Key> keys(static_cast<Key *>(list.keys), static_cast<Key *>(spare.keys));
    cub::DoubleBuffer<Value> values(static_cast<Value *>(list.values),
                                    static_cast<Value *>(spare.values));
    cudaError_t error = cub::DeviceRadixSort::SortPairs(params.cub_scratch, params.cub_bytes, keys,
                                                        values, list.count, 0, params.bits, stream);
    if (params.cub_scratch && keys.selector)
        std::swap(list, spare);
    // The spare list's values follow its keys, so there is room for a segment for each entry.
    params.segments->short_segments = static_cast<ndmi_segment *>(spare.keys);
    return error;
}

} // namespace

cudaError_t ndmi_launch_sort(const ndmi_launch *launch, cudaStream_t stream)
{
    auto &params = *static_cast<ndmi_sort_params *>(launch->params);
    auto sort = params.spare.key_bytes == 8     ? sort_pairs<uint64_t, uint64_t>
                : params.spare.value_bytes == 8 ? sort_pairs<uint32_t, uint64_t>
                                                : sort_pairs<uint32_t, uint32_t>;
    return sort(params, stream);
}
