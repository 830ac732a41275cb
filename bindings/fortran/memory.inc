! Allocation and pinning.

subroutine ndm_alloc(ctx, view, dtype, shape, pinned, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(ndm_view), intent(out) :: view
  integer, intent(in) :: dtype
  type(*), intent(in), target :: shape(..)
  logical, intent(in), optional :: pinned
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  integer(int64) :: extents(NDM_MAX_RANK)
  integer :: rank
  call read_reversed(so_far, "shape", shape, extents, rank)
  if (ok(so_far) .and. is_set(pinned)) then
    call take(so_far, c_alloc_pinned(ctx%handle, view%c, dtype, rank, extents))
  else if (ok(so_far)) then
    call take(so_far, c_alloc(ctx%handle, view%c, dtype, rank, extents))
  end if
  if (ok(so_far)) view%origin = merge(FROM_ALLOC_PINNED, FROM_ALLOC, is_set(pinned))
  call finish(so_far, "ndm_alloc", stat, errmsg)
end subroutine

subroutine ndm_free(ctx, view, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(ndm_view), intent(inout) :: view
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  if (.not. c_associated(ctx%handle)) then
    call refuse(so_far, NDM_ERR_ARGUMENT, "ctx is not open")
  else if (view%origin == FROM_ALLOC) then
    call c_free(ctx%handle, view%c)
  else if (view%origin == FROM_ALLOC_PINNED) then
    call c_free_pinned(ctx%handle, view%c)
  else
    call refuse(so_far, NDM_ERR_ARGUMENT, "view is not one that ndm_alloc gave, or has been freed")
  end if
  if (ok(so_far)) view = ndm_view(c=c_view())
  call finish(so_far, "ndm_free", stat, errmsg)
end subroutine

subroutine ndm_pin(ctx, memory, bytes, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(c_ptr), intent(in) :: memory
  integer(c_size_t), intent(in) :: bytes
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  call finish_with(c_pin(ctx%handle, memory, bytes), "ndm_pin", stat, errmsg)
end subroutine

subroutine ndm_unpin(ctx, memory, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(c_ptr), intent(in) :: memory
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  call finish_with(c_unpin(ctx%handle, memory), "ndm_unpin", stat, errmsg)
end subroutine

! With neither function, restores the library's own pool.
subroutine ndm_set_allocator(ctx, alloc, free, user, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(c_funptr), intent(in), optional :: alloc, free
  type(c_ptr), intent(in), optional :: user
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(c_allocator), target :: allocator
  type(c_ptr) :: given
  allocator = c_allocator(c_null_funptr, c_null_funptr, c_null_ptr)
  if (present(alloc)) allocator%alloc = alloc
  if (present(free)) allocator%free = free
  if (present(user)) allocator%user = user
  given = c_null_ptr
  if (present(alloc) .or. present(free)) given = c_loc(allocator)
  call finish_with(c_set_allocator(ctx%handle, given), "ndm_set_allocator", stat, errmsg)
end subroutine

subroutine ndm_trim(ctx, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  call finish_with(c_trim(ctx%handle), "ndm_trim", stat, errmsg)
end subroutine
