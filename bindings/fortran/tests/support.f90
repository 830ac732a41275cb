! Reports in TAP, and what the tests share.
module support
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use ndmove
  implicit none

  type(ndm_context) :: ctx
  character(:), allocatable :: backend
  integer :: reported = 0, failed = 0

contains

  subroutine check(title, holds)
    character(*), intent(in) :: title
    logical, intent(in) :: holds
    reported = reported + 1
    if (.not. holds) failed = failed + 1
    print "(2a, i0, 4a)", trim(merge("ok    ", "not ok", holds)), " ", reported, " - ", backend, &
      ": ", title
  end subroutine

  subroutine skip(why)
    character(*), intent(in) :: why
    reported = reported + 1
    print "(a, i0, 4a)", "ok ", reported, " - ", backend, " # SKIP ", why
  end subroutine

  ! Their magnitudes differ so widely that a sum in another order has other bits.
  function wild(count) result(values)
    integer, intent(in) :: count
    real(real64) :: values(count)
    integer :: k
    values = [(sin(real(k, real64)) * 10.0_real64**mod(7 * k, 13), k = 1, count)]
  end function

  ! Indices from 1 to `limit`, with duplicates.
  function picks(count, limit) result(values)
    integer, intent(in) :: count, limit
    integer :: values(count), k
    values = [(1 + int(mod(mod(int(k, int64)**2 * 7919, 10007_int64), int(limit, int64))), &
               k = 1, count)]
  end function

  function counting(count) result(values)
    integer, intent(in) :: count
    integer :: values(count), k
    values = [(k, k = 1, count)]
  end function

  ! A copy in the context's own memory, which lasts until the program ends.
  type(ndm_view) function resident(array, dtype) result(view)
    type(*), intent(in) :: array(..)
    integer, intent(in) :: dtype
    call ndm_alloc(ctx, view, dtype, shape(array))
    call ndm_copy(ctx, view, array)
  end function
end module
