// A C++11 user of both headers: transposes a matrix and casts it.
#include <ndmove/dlpack.h>
#include <ndmove/ndmove.h>

#include <algorithm>
#include <cstdio>
#include <vector>

int main()
{
    std::vector<float> columns{1, 4, 2, 5, 3, 6};
    const std::vector<int32_t> rows{1, 2, 3, 4, 5, 6};
    const int64_t shape[] = {2, 3};
    ndm_context *ctx = nullptr;
    ndm_tensor *result = nullptr;
    ndm_view src;
    if (ndm_open(&ctx, nullptr) ||
        ndm_view_wrap(&src, columns.data(), NDM_F32, 2, shape, NDM_COLUMN_MAJOR) ||
        ndm_to_host(ctx, &result, &src, NDM_I32, nullptr)) {
        std::fprintf(stderr, "%s\n", ndm_last_error());
        return 1;
    }
    const auto *values = static_cast<const int32_t *>(ndm_tensor_view(result)->data);
    const bool right = std::equal(rows.begin(), rows.end(), values);
    ndm_tensor_release(result);
    ndm_close(ctx);
    return right ? 0 : 1;
}
