// Sorts a reduction's picks by target.
#include "kernels/cuda/index_jobs.h"
#include "kernels/cuda/module.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <utility>

namespace
{

template <class Target, class Value>
cudaError_t sort(ndmi_pick_list &list, ndmi_pick_list &spare, const void *borrowed, int bits,
                 void *scratch, size_t &scratch_bytes, cudaStream_t stream)
{
    cub::DoubleBuffer<Target> targets(static_cast<Target *>(list.targets),
                                      static_cast<Target *>(spare.targets));
    cub::DoubleBuffer<Value> values(static_cast<Value *>(list.values),
                                    static_cast<Value *>(spare.values));
    cudaError_t error =
        borrowed ? cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, targets.Current(),
                                                   targets.Alternate(),
                                                   static_cast<const Value *>(borrowed),
                                                   values.Alternate(), list.count, 0, bits, stream)
                 : cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, targets, values,
                                                   list.count, 0, bits, stream);
    if (scratch && (borrowed || targets.selector))
        std::swap(list, spare);
    return error;
}

} // namespace

cudaError_t ndmi_sort_picks(ndmi_pick_list *list, ndmi_pick_list *spare, const void *values,
                            int bits, void *scratch, size_t *scratch_bytes, cudaStream_t stream)
{
    auto function = list->target_bytes == 8  ? sort<uint64_t, uint64_t>
                    : list->value_bytes == 8 ? sort<uint32_t, uint64_t>
                                             : sort<uint32_t, uint32_t>;
    return function(*list, *spare, values, bits, scratch, *scratch_bytes, stream);
}
