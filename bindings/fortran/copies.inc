! Copies and fills.

subroutine ndm_copy(ctx, dst, src, saturate, async, dst_dtype, src_dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: dst(..)
  type(*), intent(in), target :: src(..)
  logical, intent(in), optional :: saturate, async
  integer, intent(in), optional :: dst_dtype, src_dtype
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: to, from
  call destination(so_far, ctx, dst, to, dst_dtype)
  call operand(so_far, "src", src, from, src_dtype)
  if (ok(so_far)) call take(so_far, c_copy(ctx%handle, to, from, options(async, saturate)))
  call finish(so_far, "ndm_copy", stat, errmsg)
end subroutine

subroutine ndm_fill(ctx, dst, value, saturate, async, dst_dtype, value_dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: dst(..)
  type(*), intent(in), target :: value(..)
  logical, intent(in), optional :: saturate, async
  integer, intent(in), optional :: dst_dtype, value_dtype
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: to, from
  call destination(so_far, ctx, dst, to, dst_dtype)
  call operand(so_far, "value", value, from, value_dtype)
  if (ok(so_far)) call take(so_far, c_fill(ctx%handle, to, from, options(async, saturate)))
  call finish(so_far, "ndm_fill", stat, errmsg)
end subroutine

subroutine ndm_copy_window(ctx, dst, src, extent, dst_start, src_start, index_mode, saturate, &
    async, dst_dtype, src_dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: dst(..)
  type(*), intent(in), target :: src(..), extent(..)
  type(*), intent(in), target, optional :: dst_start(..), src_start(..)
  integer, intent(in), optional :: index_mode, dst_dtype, src_dtype
  logical, intent(in), optional :: saturate, async
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view), target :: to, from, starts(2)
  type(c_ptr) :: to_start, from_start
  integer(int64) :: extents(NDM_MAX_RANK)
  call destination(so_far, ctx, dst, to, dst_dtype)
  call operand(so_far, "src", src, from, src_dtype)
  call optional_operand(so_far, "dst_start", dst_start, starts(1), to_start)
  call optional_operand(so_far, "src_start", src_start, starts(2), from_start)
  call read_per_dimension(so_far, "extent", extent, to%rank, extents)
  call reverse_vector(starts(1))
  call reverse_vector(starts(2))
  if (ok(so_far)) call take(so_far, c_copy_window(ctx%handle, to, to_start, from, from_start, &
    extents, options(async, saturate, index_mode)))
  call finish(so_far, "ndm_copy_window", stat, errmsg)
end subroutine

! By its stride, since a start is read only when the work runs.
subroutine reverse_vector(view)
  type(c_view), intent(inout) :: view
  integer(int64) :: width
  if (view%rank /= 1 .or. view%shape(1) < 2 .or. .not. c_associated(view%data)) return
  width = c_dtype_size(view%dtype)
  view%data = advanced(view%data, (view%shape(1) - 1) * view%strides(1) * width)
  view%strides(1) = -view%strides(1)
end subroutine

subroutine ndm_copy_batch(ctx, dsts, srcs, saturate, async, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(ndm_view), intent(in) :: dsts(:), srcs(:)
  logical, intent(in), optional :: saturate, async
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view), allocatable :: to(:), from(:)
  integer :: k
  allocate (to(size(dsts)), from(size(srcs)))
  if (size(dsts) /= size(srcs)) call refuse(so_far, NDM_ERR_SHAPE, "dsts and srcs differ in size")
  do k = 1, min(size(dsts), size(srcs))
    call unwrap(so_far, "an element of dsts", dsts(k), to(k))
    call unwrap(so_far, "an element of srcs", srcs(k), from(k))
  end do
  if (ok(so_far)) call take(so_far, c_copy_batch(ctx%handle, size(to, kind=c_size_t), to, from, &
    options(async, saturate)))
  call finish(so_far, "ndm_copy_batch", stat, errmsg)
end subroutine
