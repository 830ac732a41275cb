! Reads and writes through one index, along dimension dim.

! dst(a, i..., b) = src(a, index(i...), b)
subroutine ndm_index_select(ctx, dst, src, index, dim, index_mode, saturate, async, dst_dtype, &
    src_dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: dst(..)
  type(*), intent(in), target :: src(..), index(..)
  integer, intent(in), optional :: dim, index_mode, dst_dtype, src_dtype
  logical, intent(in), optional :: saturate, async
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: to, from, at
  integer(c_int32_t) :: axis
  call destination(so_far, ctx, dst, to, dst_dtype)
  call operand(so_far, "src", src, from, src_dtype)
  call operand(so_far, "index", index, at)
  call find_axis(so_far, "src", from, dim, axis)
  if (ok(so_far)) call take(so_far, c_index_select(ctx%handle, to, from, axis, at, &
    options(async, saturate, index_mode)))
  call finish(so_far, "ndm_index_select", stat, errmsg)
end subroutine

! dst(a, index(i...), b) = src(a, i..., b)
subroutine ndm_index_copy(ctx, dst, src, index, dim, index_mode, any_order, saturate, async, &
    dst_dtype, src_dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: dst(..)
  type(*), intent(in), target :: src(..), index(..)
  integer, intent(in), optional :: dim, index_mode, dst_dtype, src_dtype
  logical, intent(in), optional :: any_order, saturate, async
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: to, from, at
  integer(c_int32_t) :: axis
  call destination(so_far, ctx, dst, to, dst_dtype)
  call operand(so_far, "src", src, from, src_dtype)
  call operand(so_far, "index", index, at)
  call find_axis(so_far, "dst", to, dim, axis)
  if (ok(so_far)) call take(so_far, c_index_copy(ctx%handle, to, from, axis, at, &
    options(async, saturate, index_mode, any_order)))
  call finish(so_far, "ndm_index_copy", stat, errmsg)
end subroutine

! ndm_index_copy that adds.
subroutine ndm_index_add(ctx, dst, src, index, dim, index_mode, any_order, saturate, async, &
    dst_dtype, src_dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: dst(..)
  type(*), intent(in), target :: src(..), index(..)
  integer, intent(in), optional :: dim, index_mode, dst_dtype, src_dtype
  logical, intent(in), optional :: any_order, saturate, async
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: to, from, at
  integer(c_int32_t) :: axis
  call destination(so_far, ctx, dst, to, dst_dtype)
  call operand(so_far, "src", src, from, src_dtype)
  call operand(so_far, "index", index, at)
  call find_axis(so_far, "dst", to, dim, axis)
  if (ok(so_far)) call take(so_far, c_index_add(ctx%handle, to, from, axis, at, &
    options(async, saturate, index_mode, any_order)))
  call finish(so_far, "ndm_index_add", stat, errmsg)
end subroutine

! ndm_index_copy with any reduction.
subroutine ndm_index_reduce(ctx, dst, src, index, reduction, dim, index_mode, include_self, &
    any_order, saturate, async, dst_dtype, src_dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: dst(..)
  type(*), intent(in), target :: src(..), index(..)
  integer, intent(in) :: reduction
  integer, intent(in), optional :: dim, index_mode, dst_dtype, src_dtype
  logical, intent(in), optional :: include_self, any_order, saturate, async
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: to, from, at
  integer(c_int32_t) :: axis
  call destination(so_far, ctx, dst, to, dst_dtype)
  call operand(so_far, "src", src, from, src_dtype)
  call operand(so_far, "index", index, at)
  call find_axis(so_far, "dst", to, dim, axis)
  if (ok(so_far)) call take(so_far, c_index_reduce(ctx%handle, to, from, axis, at, reduction, &
    options(async, saturate, index_mode, any_order, include_self)))
  call finish(so_far, "ndm_index_reduce", stat, errmsg)
end subroutine

! dst(a, i, b) = src(a, index(a, i, b), b)
subroutine ndm_gather(ctx, dst, src, index, dim, index_mode, saturate, async, dst_dtype, &
    src_dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: dst(..)
  type(*), intent(in), target :: src(..), index(..)
  integer, intent(in), optional :: dim, index_mode, dst_dtype, src_dtype
  logical, intent(in), optional :: saturate, async
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: to, from, at
  integer(c_int32_t) :: axis
  call destination(so_far, ctx, dst, to, dst_dtype)
  call operand(so_far, "src", src, from, src_dtype)
  call operand(so_far, "index", index, at)
  call find_axis(so_far, "src", from, dim, axis)
  if (ok(so_far)) call take(so_far, c_gather(ctx%handle, to, from, axis, at, &
    options(async, saturate, index_mode)))
  call finish(so_far, "ndm_gather", stat, errmsg)
end subroutine

! dst(a, index(a, i, b), b) = src(a, i, b)
subroutine ndm_scatter(ctx, dst, src, index, dim, index_mode, any_order, saturate, async, &
    dst_dtype, src_dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: dst(..)
  type(*), intent(in), target :: src(..), index(..)
  integer, intent(in), optional :: dim, index_mode, dst_dtype, src_dtype
  logical, intent(in), optional :: any_order, saturate, async
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: to, from, at
  integer(c_int32_t) :: axis
  call destination(so_far, ctx, dst, to, dst_dtype)
  call operand(so_far, "src", src, from, src_dtype)
  call operand(so_far, "index", index, at)
  call find_axis(so_far, "dst", to, dim, axis)
  if (ok(so_far)) call take(so_far, c_scatter(ctx%handle, to, from, axis, at, &
    options(async, saturate, index_mode, any_order)))
  call finish(so_far, "ndm_scatter", stat, errmsg)
end subroutine

! ndm_scatter that adds.
subroutine ndm_scatter_add(ctx, dst, src, index, dim, index_mode, any_order, saturate, async, &
    dst_dtype, src_dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: dst(..)
  type(*), intent(in), target :: src(..), index(..)
  integer, intent(in), optional :: dim, index_mode, dst_dtype, src_dtype
  logical, intent(in), optional :: any_order, saturate, async
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: to, from, at
  integer(c_int32_t) :: axis
  call destination(so_far, ctx, dst, to, dst_dtype)
  call operand(so_far, "src", src, from, src_dtype)
  call operand(so_far, "index", index, at)
  call find_axis(so_far, "dst", to, dim, axis)
  if (ok(so_far)) call take(so_far, c_scatter_add(ctx%handle, to, from, axis, at, &
    options(async, saturate, index_mode, any_order)))
  call finish(so_far, "ndm_scatter_add", stat, errmsg)
end subroutine

! ndm_scatter with any reduction.
subroutine ndm_scatter_reduce(ctx, dst, src, index, reduction, dim, index_mode, include_self, &
    any_order, saturate, async, dst_dtype, src_dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: dst(..)
  type(*), intent(in), target :: src(..), index(..)
  integer, intent(in) :: reduction
  integer, intent(in), optional :: dim, index_mode, dst_dtype, src_dtype
  logical, intent(in), optional :: include_self, any_order, saturate, async
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: to, from, at
  integer(c_int32_t) :: axis
  call destination(so_far, ctx, dst, to, dst_dtype)
  call operand(so_far, "src", src, from, src_dtype)
  call operand(so_far, "index", index, at)
  call find_axis(so_far, "dst", to, dim, axis)
  if (ok(so_far)) call take(so_far, c_scatter_reduce(ctx%handle, to, from, axis, at, reduction, &
    options(async, saturate, index_mode, any_order, include_self)))
  call finish(so_far, "ndm_scatter_reduce", stat, errmsg)
end subroutine
