! How a failure reaches stat and errmsg, and the library's messages in Fortran's terms.

pure logical function ok(so_far)
  type(outcome), intent(in) :: so_far
  ok = so_far%status == NDM_OK
end function

subroutine refuse(so_far, status, message)
  type(outcome), intent(inout) :: so_far
  integer, intent(in) :: status
  character(*), intent(in) :: message
  if (.not. ok(so_far)) return
  so_far%status = status
  so_far%message = message
end subroutine

! Takes the status of a C function. Its message starts with its name, which finish replaces.
subroutine take(so_far, status)
  type(outcome), intent(inout) :: so_far
  integer(c_int32_t), intent(in) :: status
  character(:), allocatable :: message
  if (status == NDM_OK) return
  call read_string(c_last_error(), message)
  if (index(message, "ndm_") == 1) message = message(index(message, ": ") + 2:)
  call translate(message)
  call refuse(so_far, status, message)
end subroutine

subroutine finish(so_far, name, stat, errmsg)
  type(outcome), intent(in) :: so_far
  character(*), intent(in) :: name
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  character(:), allocatable :: message
  if (present(stat)) stat = so_far%status
  if (ok(so_far)) return
  message = name // ": " // so_far%message
  if (.not. present(stat)) error stop message
  if (present(errmsg)) errmsg = message
end subroutine

! For a procedure that is one C call.
subroutine finish_with(status, name, stat, errmsg)
  integer(c_int32_t), intent(in) :: status
  character(*), intent(in) :: name
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  call take(so_far, status)
  call finish(so_far, name, stat, errmsg)
end subroutine

! The helpers here return no deferred-length string, since gfortran keeps the length of such a
! result in a static variable, which threads would share.
subroutine read_string(address, string)
  type(c_ptr), intent(in) :: address
  character(:), allocatable, intent(out) :: string
  character(kind=c_char), pointer :: letters(:)
  integer :: k
  if (.not. c_associated(address)) then
    string = ""
    return
  end if
  call c_f_pointer(address, letters, [c_strlen(address)])
  allocate (character(size(letters)) :: string)
  do k = 1, size(letters)
    string(k:k) = letters(k)
  end do
end subroutine

character(20) function decimal(number)
  integer(int64), intent(in) :: number
  integer(int64) :: rest
  ! An internal write would fail if the caller is itself inside an output statement.
  decimal = ""
  rest = number
  do
    decimal = achar(iachar("0") + abs(mod(rest, 10_int64))) // decimal(:len(decimal) - 1)
    rest = rest / 10
    if (rest == 0) exit
  end do
  if (number < 0) decimal = "-" // decimal(:len(decimal) - 1)
end function

! The library speaks of the reversed array, and counts from 0.
subroutine translate(text)
  character(:), allocatable, intent(inout) :: text
  call reverse_shapes(text)
  call renumber(text, "_start has value ", "at position ", "at place ", " from the end")
  call renumber(text, "", "at position ", "at position ", "")
  call renumber(text, "", "axis ", "dimension ", " from the end")
  call renumber(text, "", "_index[", "_index number ", " from the end")
  call renumber(text, "", "dsts[", "dsts(", ")")
  call renumber(text, "", "srcs[", "srcs(", ")")
  call replace(text, "last axis", "first dimension")
  call replace(text, "first axis", "last dimension")
  call replace(text, "its first counts", "its last counts")
  call replace(text, "only in the first", "only in the last")
  call replace(text, "the entries, and then a's middle axis if any", &
    "a's middle axis if any, and then the entries")
  call replace(text, "an axis", "a dimension")
  call replace(text, " axis", " dimension")
  call replace(text, " axes", " dimensions")
  call replace(text, " (index_base is 1)", "")
  call replace(text, "ctx is NULL", "ctx is not open")
end subroutine

subroutine replace(text, old, new)
  character(:), allocatable, intent(inout) :: text
  character(*), intent(in) :: old, new
  integer :: at
  do
    at = index(text, old)
    if (at == 0) return
    text = text(:at - 1) // new // text(at + len(old):)
  end do
end subroutine

! In a text that has the sign, each number after `lead` is raised by 1 and put between new words.
subroutine renumber(text, sign, lead, before, after)
  character(:), allocatable, intent(inout) :: text
  character(*), intent(in) :: sign, lead, before, after
  integer :: at, first, past, k
  integer(int64) :: number
  if (index(text, sign) == 0) return
  at = len(text) + 1
  do
    at = index(text(:at - 1), lead, back=.true.)
    if (at == 0) return
    first = at + len(lead)
    past = first + verify(text(first:) // " ", "0123456789") - 1
    if (past == first .or. past - first > 18) cycle
    number = 0
    do k = first, past - 1
      number = 10 * number + (iachar(text(k:k)) - iachar("0"))
    end do
    if (index(text(past:), "]") == 1) past = past + 1
    text = text(:at - 1) // before // trim(decimal(number + 1)) // after // text(past:)
  end do
end subroutine

! "(2, 3)" becomes "(3, 2)".
subroutine reverse_shapes(text)
  character(:), allocatable, intent(inout) :: text
  character(:), allocatable :: rest, done
  integer :: left, right, comma
  do left = 1, len(text)
    if (text(left:left) /= "(") cycle
    right = left + verify(text(left + 1:), "0123456789-,. ")
    if (text(right:right) /= ")") cycle
    rest = text(left + 1:right - 1)
    done = ""
    do
      comma = index(rest, ", ")
      if (comma == 0) exit
      done = ", " // rest(:comma - 1) // done
      rest = rest(comma + 2:)
    end do
    text(left + 1:right - 1) = rest // done
  end do
end subroutine
