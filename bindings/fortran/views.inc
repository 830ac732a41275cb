! Views. A function that fails gives a view that no call accepts.

! Dense memory in array element order: on that GPU if there is a device, else on the host.
type(ndm_view) function ndm_wrap(data, dtype, shape, device, stat, errmsg) result(made)
  type(c_ptr), intent(in) :: data
  integer, intent(in) :: dtype
  type(*), intent(in), target :: shape(..)
  integer, intent(in), optional :: device
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  integer(int64) :: extents(NDM_MAX_RANK)
  integer :: rank
  call read_reversed(so_far, "shape", shape, extents, rank)
  if (ok(so_far) .and. present(device)) then
    call take(so_far, c_view_wrap_cuda(made%c, data, dtype, rank, extents, NDM_ROW_MAJOR, device))
  else if (ok(so_far)) then
    call take(so_far, c_view_wrap(made%c, data, dtype, rank, extents, NDM_ROW_MAJOR))
  end if
  call finish(so_far, "ndm_wrap", stat, errmsg)
end function

! view(lower(1):upper(1):stride(1), lower(2):upper(2):stride(2), ...)
type(ndm_view) function ndm_section(view, lower, upper, stride, stat, errmsg) result(made)
  type(ndm_view), intent(in) :: view
  type(*), intent(in), target, optional :: lower(..), upper(..), stride(..)
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: part
  integer(int64), dimension(NDM_MAX_RANK) :: firsts, lasts, steps
  integer :: k
  call unwrap(so_far, "view", view, part)
  firsts = 1
  lasts = part%shape
  steps = 1
  if (present(lower)) call read_per_dimension(so_far, "lower", lower, part%rank, firsts)
  if (present(upper)) call read_per_dimension(so_far, "upper", upper, part%rank, lasts)
  if (present(stride)) call read_per_dimension(so_far, "stride", stride, part%rank, steps)
  do k = part%rank, 1, -1
    if (ok(so_far)) call apply_triplet(so_far, part, k, firsts(k), lasts(k), steps(k))
  end do
  if (ok(so_far)) made%c = part
  call finish(so_far, "ndm_section", stat, errmsg)
end function

! The library would cut a slice short at the bounds, where Fortran forbids it to leave them.
subroutine apply_triplet(so_far, view, k, first, last, step)
  type(outcome), intent(inout) :: so_far
  type(c_view), intent(inout) :: view
  integer, intent(in) :: k
  integer(int64), intent(in) :: first, last, step
  type(c_view) :: whole
  integer(int64) :: extent, final, past
  whole = view
  extent = whole%shape(k)
  if (step > 0 .and. last < first .or. step < 0 .and. last > first) then
    call take(so_far, c_view_slice(view, whole, k - 1, 0_int64, 0_int64, 1_int64))
    return
  end if
  final = 0
  if (step /= 0 .and. first >= 1 .and. last > first - huge(first)) &
    final = first + (last - first) / step * step
  if (min(first, final) < 1 .or. max(first, final) > extent) then
    call refuse(so_far, merge(NDM_ERR_ARGUMENT, NDM_ERR_INDEX, step == 0), &
      trim(decimal(first)) // ":" // trim(decimal(last)) // ":" // trim(decimal(step)) // &
      " is no section of dimension " // trim(decimal(int(whole%rank + 1 - k, int64))) // &
      ", of extent " // trim(decimal(extent)))
    return
  end if
  past = merge(final, final - 2, step > 0)
  if (past < 0) past = -extent - 1 ! since -1 would count from the end
  call take(so_far, c_view_slice(view, whole, k - 1, first - 1, past, step))
end subroutine

! view(:, position, :), with the position in dimension dim, which is dropped.
type(ndm_view) function ndm_select(view, dim, position, stat, errmsg) result(made)
  type(ndm_view), intent(in) :: view
  integer, intent(in) :: dim
  type(*), intent(in), target :: position(..)
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: part
  integer(int64) :: at(NDM_MAX_RANK)
  integer(c_int32_t) :: axis
  integer :: length
  call unwrap(so_far, "view", view, part)
  call find_axis(so_far, "view", part, dim, axis)
  call read_reversed(so_far, "position", position, at, length)
  if (length /= 1) call refuse(so_far, NDM_ERR_SHAPE, "position must be one integer")
  if (ok(so_far)) call apply_triplet(so_far, part, axis + 1, at(1), at(1), 1_int64)
  if (ok(so_far)) call take(so_far, c_view_select(made%c, part, axis, 0_int64))
  call finish(so_far, "ndm_select", stat, errmsg)
end function

! Dimension k of the result is dimension dims(k) of the view.
type(ndm_view) function ndm_permute(view, dims, stat, errmsg) result(made)
  type(ndm_view), intent(in) :: view
  integer, intent(in) :: dims(:)
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: whole
  integer :: k
  call unwrap(so_far, "view", view, whole)
  if (size(dims) /= whole%rank .or. .not. all([(any(dims == k), k = 1, size(dims))])) &
    call refuse(so_far, NDM_ERR_ARGUMENT, "dims must name each of the view's " // &
      trim(decimal(int(whole%rank, int64))) // " dimensions once")
  if (ok(so_far)) call take(so_far, c_view_permute(made%c, whole, &
    whole%rank - dims(whole%rank:1:-1)))
  call finish(so_far, "ndm_permute", stat, errmsg)
end function

type(ndm_view) function ndm_broadcast(view, shape, stat, errmsg) result(made)
  type(ndm_view), intent(in) :: view
  type(*), intent(in), target :: shape(..)
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: whole
  integer(int64) :: extents(NDM_MAX_RANK)
  integer :: rank
  call unwrap(so_far, "view", view, whole)
  call read_reversed(so_far, "shape", shape, extents, rank)
  if (ok(so_far)) call take(so_far, c_view_broadcast(made%c, whole, rank, extents))
  call finish(so_far, "ndm_broadcast", stat, errmsg)
end function

type(ndm_view) function ndm_reshape(view, shape, stat, errmsg) result(made)
  type(ndm_view), intent(in) :: view
  type(*), intent(in), target :: shape(..)
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: whole
  integer(int64) :: extents(NDM_MAX_RANK)
  integer :: rank
  call unwrap(so_far, "view", view, whole)
  call read_reversed(so_far, "shape", shape, extents, rank)
  if (ok(so_far)) call take(so_far, c_view_reshape(made%c, whole, rank, extents))
  call finish(so_far, "ndm_reshape", stat, errmsg)
end function

type(ndm_view) function ndm_reinterpret(view, dtype, stat, errmsg) result(made)
  type(ndm_view), intent(in) :: view
  integer, intent(in) :: dtype
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: whole
  call unwrap(so_far, "view", view, whole)
  if (ok(so_far)) call take(so_far, c_view_reinterpret(made%c, whole, dtype))
  call finish(so_far, "ndm_reinterpret", stat, errmsg)
end function

pure function ndm_shape(view) result(extents)
  type(ndm_view), intent(in) :: view
  integer(int64), allocatable :: extents(:)
  extents = view%c%shape(view%c%rank:1:-1)
end function

! -1 for a view that is not set.
integer(int64) function ndm_size(view)
  type(ndm_view), intent(in) :: view
  ndm_size = -1
  if (view%c%dtype /= 0) ndm_size = product(view%c%shape(:view%c%rank))
end function

pure integer function ndm_dtype(view)
  type(ndm_view), intent(in) :: view
  ndm_dtype = view%c%dtype
end function

! The address of the first element.
type(c_ptr) function ndm_data(view)
  type(ndm_view), intent(in) :: view
  ndm_data = view%c%data
end function

! The GPU's ordinal, or -1 for the host.
pure integer function ndm_device(view)
  type(ndm_view), intent(in) :: view
  ndm_device = merge(view%c%device, -1, view%c%memory == NDM_CUDA)
end function
