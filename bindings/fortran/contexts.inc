! Contexts and events.

subroutine ndm_open(ctx, backend, stat, errmsg)
  type(ndm_context), intent(out) :: ctx
  character(*), intent(in), optional :: backend
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  character(kind=c_char), allocatable, target :: letters(:)
  type(c_ptr) :: name
  name = c_null_ptr
  if (present(backend)) then
    allocate (letters, source=transfer(trim(backend) // c_null_char, [c_null_char]))
    name = c_loc(letters)
  end if
  call finish_with(c_open(ctx%handle, name), "ndm_open", stat, errmsg)
end subroutine

subroutine ndm_close(ctx)
  type(ndm_context), intent(inout) :: ctx
  call c_close(ctx%handle)
  ctx%handle = c_null_ptr
end subroutine

subroutine ndm_set_stream(ctx, stream, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(c_ptr), intent(in) :: stream
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  call finish_with(c_set_stream(ctx%handle, stream), "ndm_set_stream", stat, errmsg)
end subroutine

subroutine ndm_set_threads(ctx, threads, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  integer, intent(in) :: threads
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  call finish_with(c_set_threads(ctx%handle, threads), "ndm_set_threads", stat, errmsg)
end subroutine

subroutine ndm_sync(ctx, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  call finish_with(c_sync(ctx%handle), "ndm_sync", stat, errmsg)
end subroutine

subroutine ndm_wait_device(ctx, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  call finish_with(c_wait_device(ctx%handle), "ndm_wait_device", stat, errmsg)
end subroutine

subroutine ndm_query(ctx, done, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  logical, intent(out) :: done
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  integer(c_int32_t) :: answer
  answer = 0
  call finish_with(c_query(ctx%handle, answer), "ndm_query", stat, errmsg)
  done = answer /= 0
end subroutine

logical function ndm_has_bad_index(ctx)
  type(ndm_context), intent(in) :: ctx
  ndm_has_bad_index = c_has_bad_index(ctx%handle) /= 0
end function

subroutine ndm_event_record(ctx, event, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(ndm_event), intent(out) :: event
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  call finish_with(c_event_record(ctx%handle, event%handle), "ndm_event_record", stat, errmsg)
end subroutine

subroutine ndm_event_order(ctx, event, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(ndm_event), intent(in) :: event
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  call finish_with(c_event_order(ctx%handle, event%handle), "ndm_event_order", stat, errmsg)
end subroutine

subroutine ndm_event_wait(event, stat, errmsg)
  type(ndm_event), intent(in) :: event
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  call finish_with(c_event_wait(event%handle), "ndm_event_wait", stat, errmsg)
end subroutine

logical function ndm_event_is_done(event)
  type(ndm_event), intent(in) :: event
  ndm_event_is_done = c_event_is_done(event%handle) /= 0
end function

subroutine ndm_event_free(event)
  type(ndm_event), intent(inout) :: event
  call c_event_free(event%handle)
  event%handle = c_null_ptr
end subroutine
