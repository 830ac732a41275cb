! Checking results.

subroutine ndm_compare(ctx, difference, a, b, dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(ndm_difference), intent(out) :: difference
  type(*), intent(in), target :: a(..), b(..)
  integer, intent(in), optional :: dtype
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: left, right
  type(c_difference), target :: found
  type(c_ptr) :: text
  call operand(so_far, "a", a, left, dtype)
  call operand(so_far, "b", b, right, dtype)
  if (ok(so_far)) call take(so_far, c_compare(ctx%handle, found, left, right, c_options()))
  if (ok(so_far)) then
    difference%count = found%count
    difference%max_ulps = merge(found%max_ulps, huge(found%max_ulps), found%max_ulps >= 0)
    difference%first = found%first(left%rank:1:-1)
    difference%a_bits = found%a_bits
    difference%b_bits = found%b_bits
    text = c_loc(found%text)
    call read_string(text, difference%text)
    call reverse_shapes(difference%text)
  end if
  call finish(so_far, "ndm_compare", stat, errmsg)
end subroutine

subroutine ndm_digest(ctx, digest, src, dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  integer(int64), intent(out) :: digest
  type(*), intent(in), target :: src(..)
  integer, intent(in), optional :: dtype
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: from
  digest = 0
  call operand(so_far, "src", src, from, dtype)
  if (ok(so_far)) call take(so_far, c_digest(ctx%handle, digest, from, c_options()))
  call finish(so_far, "ndm_digest", stat, errmsg)
end subroutine
