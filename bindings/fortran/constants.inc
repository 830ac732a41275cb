! The constants of ndmove.h, which says what they mean.

! Values of stat
integer(c_int32_t), parameter, public :: &
  NDM_OK = 0, NDM_ERR_ARGUMENT = 1, NDM_ERR_SHAPE = 2, NDM_ERR_DTYPE = 3, NDM_ERR_INDEX = 4, &
  NDM_ERR_OVERLAP = 5, NDM_ERR_MEMORY = 6, NDM_ERR_DEVICE = 7, NDM_ERR_UNSUPPORTED = 8

! Dtypes
integer(c_int32_t), parameter, public :: &
  NDM_BOOL = 1, NDM_I8 = 2, NDM_U8 = 3, NDM_I16 = 4, NDM_U16 = 5, NDM_I32 = 6, NDM_U32 = 7, &
  NDM_I64 = 8, NDM_U64 = 9, NDM_F8E4M3 = 10, NDM_F8E5M2 = 11, NDM_F16 = 12, NDM_BF16 = 13, &
  NDM_F32 = 14, NDM_F64 = 15, NDM_C64 = 16, NDM_C128 = 17, NDM_F8E8M0 = 18, NDM_F4E2M1X2 = 19

! Values of index_mode
integer(c_int32_t), parameter, public :: &
  NDM_INDEX_CHECK = 0, NDM_INDEX_SKIP = 1, NDM_INDEX_CLAMP = 2, NDM_INDEX_WRAP = 3, &
  NDM_INDEX_STRICT = 4

! Values of reduction
integer(c_int32_t), parameter, public :: &
  NDM_SUM = 1, NDM_PROD = 2, NDM_MIN = 3, NDM_MAX = 4, NDM_MEAN = 5

! Values of rule and apply, and a block's extent that spans its dimension
integer(c_int32_t), parameter, public :: &
  NDM_SCALE_DIVIDE = 0, NDM_SCALE_MULTIPLY = 1, NDM_SCALE_FLOOR = 2, NDM_SCALE_CEIL = 3, &
  NDM_SCALE_GIVEN = 4, NDM_APPLY_DIVIDE = 0, NDM_APPLY_RECIPROCAL = 1, NDM_WHOLE_AXIS = -1

! Arguments stand for these, so they are private
integer(c_int32_t), parameter :: &
  NDM_ASYNC = 1, NDM_SATURATE = 2, NDM_ANY_ORDER = 4, NDM_INCLUDE_SELF = 0, NDM_EXCLUDE_SELF = 1, &
  NDM_CLEAR = 2, NDM_HOST = 0, NDM_CUDA = 1, NDM_ROW_MAJOR = 0
integer(c_int32_t), parameter :: NDM_MAX_RANK = 64, NDM_MAX_INDICES = 8
