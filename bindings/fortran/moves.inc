! The general indexed operation, and those that serve it.

! For each entry e in array element order:
!   dst(:, dst_index(e)) (op)= weight(e) * src(:, src_index(e))
subroutine ndm_move(ctx, dst, src, dst_index, src_index, dst_dims, src_dims, offsets, order, &
    weight, count, arg, reduction, include_self, clear, index_mode, any_order, saturate, async, &
    dst_dtype, src_dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: dst(..)
  type(*), intent(in), target :: src(..)
  type(*), intent(in), target, optional :: dst_index(..), src_index(..), dst_dims(..), src_dims(..)
  type(*), intent(in), target, optional :: offsets(..), order(..), weight(..), count(..)
  type(*), intent(inout), target, optional :: arg(..)
  integer, intent(in), optional :: reduction, index_mode, dst_dtype, src_dtype
  logical, intent(in), optional :: include_self, clear, any_order, saturate, async
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view), target :: to, from, to_at(NDM_MAX_INDICES), from_at(NDM_MAX_INDICES), others(5)
  type(c_move_parts) :: parts
  call destination(so_far, ctx, dst, to, dst_dtype)
  call operand(so_far, "src", src, from, src_dtype)
  if (present(dst_index)) call read_indices(so_far, "dst_index", dst_index, to_at, parts%dst_index)
  if (present(src_index)) call read_indices(so_far, "src_index", src_index, from_at, &
    parts%src_index)
  if (present(dst_dims)) call read_dims(so_far, "dst_dims", dst_dims, parts%dst_index, &
    parts%dst_axes)
  if (present(src_dims)) call read_dims(so_far, "src_dims", src_dims, parts%src_index, &
    parts%src_axes)
  call optional_operand(so_far, "offsets", offsets, others(1), parts%offsets)
  call optional_operand(so_far, "order", order, others(2), parts%order)
  call optional_operand(so_far, "weight", weight, others(3), parts%weight)
  call optional_operand(so_far, "count", count, others(4), parts%count)
  call optional_operand(so_far, "arg", arg, others(5), parts%arg)
  if (present(reduction)) parts%reduction = reduction
  if (ok(so_far)) call take(so_far, c_move(ctx%handle, to, from, parts, &
    options(async, saturate, index_mode, any_order, include_self, clear)))
  call finish(so_far, "ndm_move", stat, errmsg)
end subroutine

! A side has one index, or a vector of views whose last stands for the last dimension.
subroutine read_indices(so_far, name, indices, views, addresses)
  type(outcome), intent(inout) :: so_far
  character(*), intent(in) :: name
  type(*), intent(in), target :: indices(..)
  type(c_view), intent(inout), target :: views(NDM_MAX_INDICES)
  type(c_ptr), intent(inout) :: addresses(NDM_MAX_INDICES)
  type(description) :: found
  type(ndm_view), pointer :: given
  integer :: k, length
  call describe(so_far, indices, found)
  if (.not. ok(so_far)) return
  if (.not. holds_views(found) .or. found%rank /= 1) then
    call view_found(so_far, name, found, views(1))
    addresses(1) = c_loc(views(1))
  else if (found%extents(1) > NDM_MAX_INDICES) then
    call refuse(so_far, NDM_ERR_ARGUMENT, name // " has more than 8 indices")
  else
    length = int(found%extents(1))
    do k = 1, length
      call c_f_pointer(address_of(found, length + 1 - k), given)
      call unwrap(so_far, "an element of " // name, given, views(k))
      addresses(k) = c_loc(views(k))
    end do
  end if
end subroutine

! How many dimensions each index stands for.
subroutine read_dims(so_far, name, dims, indices, axes)
  type(outcome), intent(inout) :: so_far
  character(*), intent(in) :: name
  type(*), intent(in), target :: dims(..)
  type(c_ptr), intent(in) :: indices(NDM_MAX_INDICES)
  integer(c_int32_t), intent(inout) :: axes(NDM_MAX_INDICES)
  integer(int64) :: values(NDM_MAX_RANK)
  integer :: k, length
  call read_reversed(so_far, name, dims, values, length)
  if (length /= count([(c_associated(indices(k)), k = 1, NDM_MAX_INDICES)])) then
    call refuse(so_far, NDM_ERR_ARGUMENT, name // " must have a value for each index of its side")
  else if (any(values(:length) < 1 .or. values(:length) > NDM_MAX_RANK)) then
    call refuse(so_far, NDM_ERR_ARGUMENT, name // " must lie from 1 to 64")
  else
    axes(:length) = int(values(:length), c_int32_t)
  end if
end subroutine

! dst(h, e) = sum(a(:, h, a_index(e)) * b(:, h, b_index(e))), where h may be left out.
subroutine ndm_index_dot(ctx, dst, a, b, a_index, b_index, index_mode, async, dst_dtype, &
    src_dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: dst(..)
  type(*), intent(in), target :: a(..), b(..), a_index(..), b_index(..)
  integer, intent(in), optional :: index_mode, dst_dtype, src_dtype
  logical, intent(in), optional :: async
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: to, left, right, left_at, right_at
  call operand(so_far, "dst", dst, to, dst_dtype)
  call operand(so_far, "a", a, left, src_dtype)
  call operand(so_far, "b", b, right, src_dtype)
  call operand(so_far, "a_index", a_index, left_at)
  call operand(so_far, "b_index", b_index, right_at)
  if (ok(so_far)) call take(so_far, c_index_dot(ctx%handle, to, left, right, left_at, right_at, &
    options(async, index_mode=index_mode)))
  call finish(so_far, "ndm_index_dot", stat, errmsg)
end subroutine

! Value s of the index lies at the positions order(offsets(s):offsets(s + 1) - 1).
subroutine ndm_group(ctx, order, offsets, index, index_mode, async, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: order(..), offsets(..)
  type(*), intent(in), target :: index(..)
  integer, intent(in), optional :: index_mode
  logical, intent(in), optional :: async
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: sorted, starts, at
  call operand(so_far, "order", order, sorted)
  call operand(so_far, "offsets", offsets, starts)
  call operand(so_far, "index", index, at)
  if (ok(so_far)) call take(so_far, c_group(ctx%handle, sorted, starts, at, &
    options(async, index_mode=index_mode)))
  call finish(so_far, "ndm_group", stat, errmsg)
end subroutine

subroutine ndm_nonzero(ctx, positions, count, mask, async, mask_dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: positions(..), count(..)
  type(*), intent(in), target :: mask(..)
  logical, intent(in), optional :: async
  integer, intent(in), optional :: mask_dtype
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: found, total, from
  call operand(so_far, "positions", positions, found)
  call operand(so_far, "count", count, total)
  call operand(so_far, "mask", mask, from, mask_dtype)
  if (ok(so_far)) call take(so_far, c_nonzero(ctx%handle, found, total, from, options(async)))
  call finish(so_far, "ndm_nonzero", stat, errmsg)
end subroutine
