! Calls ndmove from Fortran: picks columns of an array section by base-1 indices, and casts them.
!
!     gfortran section.f90 $(pkg-config --libs ndmove)

! The part of ndmove.h that the program uses.
module ndmove
  use, intrinsic :: iso_c_binding
  implicit none

  integer(c_int32_t), parameter :: NDM_OK = 0, NDM_COLUMN_MAJOR = 1, NDM_MAX_RANK = 64
  integer(c_int32_t), parameter :: NDM_I32 = 6, NDM_F32 = 14, NDM_F64 = 15

  type, bind(C) :: ndm_view
    type(c_ptr) :: data
    integer(c_int32_t) :: dtype, memory, device, rank
    integer(c_int64_t) :: flags, reserved(4), shape(NDM_MAX_RANK), strides(NDM_MAX_RANK)
  end type

  type, bind(C) :: ndm_options
    integer(c_int32_t) :: flags = 0, index_mode = 0, index_base = 0, start = 0
    integer(c_int64_t) :: reserved(14) = 0
  end type

  interface
    integer(c_int32_t) function ndm_open(ctx, backend) bind(C)
      import
      type(c_ptr), intent(out) :: ctx
      character(kind=c_char), intent(in) :: backend(*)
    end function

    subroutine ndm_close(ctx) bind(C)
      import
      type(c_ptr), value :: ctx
    end subroutine

    integer(c_int32_t) function ndm_view_wrap(out, data, dtype, rank, shape, order) bind(C)
      import
      type(ndm_view), intent(out) :: out
      type(c_ptr), value :: data
      integer(c_int32_t), value :: dtype, rank, order
      integer(c_int64_t), intent(in) :: shape(*)
    end function

    integer(c_int32_t) function ndm_view_slice(out, in, axis, start, stop, step) bind(C)
      import
      type(ndm_view), intent(out) :: out
      type(ndm_view), intent(in) :: in
      integer(c_int32_t), value :: axis
      integer(c_int64_t), value :: start, stop, step
    end function

    integer(c_int32_t) function ndm_index_select(ctx, dst, src, axis, index, opt) bind(C)
      import
      type(c_ptr), value :: ctx
      type(ndm_view), intent(in) :: dst, src, index
      integer(c_int32_t), value :: axis
      type(ndm_options), intent(in) :: opt
    end function

    type(c_ptr) function ndm_last_error() bind(C)
      import
    end function
  end interface
end module

program section
  use ndmove
  implicit none

  real(c_double), target :: a(8, 5)
  real(c_float), target :: picked(3, 4)
  integer(c_int32_t), target :: columns(4) = [5, 1, 3, 1]
  type(c_ptr) :: ctx
  type(ndm_view) :: rows
  integer :: i, j

  a = reshape([((10 * i + j, i = 1, 8), j = 1, 5)], shape(a))
  picked = 0
  call must(ndm_open(ctx, "auto" // c_null_char))

  ! a(2:6:2, :), with no temporary. Axes and slice bounds count from 0, and the stop is left out.
  call must(ndm_view_slice(rows, wrap(c_loc(a), NDM_F64, shape(a)), 0, &
                           1_c_int64_t, 6_c_int64_t, 2_c_int64_t))
  call must(ndm_index_select(ctx, wrap(c_loc(picked), NDM_F32, shape(picked)), rows, 1, &
                             wrap(c_loc(columns), NDM_I32, shape(columns)), &
                             ndm_options(index_base=1)))
  call ndm_close(ctx)

  print "(4f6.0)", transpose(picked)
  if (any(picked /= real(a(2:6:2, columns), c_float))) error stop "the result is wrong"
  print "(a)", "ndmove agrees with Fortran's a(2:6:2, columns)"

contains

  type(ndm_view) function wrap(data, dtype, extents) result(view)
    type(c_ptr), intent(in) :: data
    integer(c_int32_t), intent(in) :: dtype
    integer, intent(in) :: extents(:)
    call must(ndm_view_wrap(view, data, dtype, size(extents), int(extents, c_int64_t), &
                            NDM_COLUMN_MAJOR))
  end function

  subroutine must(status)
    integer(c_int32_t), intent(in) :: status
    interface
      integer(c_int) function puts(text) bind(C)
        import
        type(c_ptr), value :: text
      end function
    end interface
    if (status == NDM_OK) return
    if (puts(ndm_last_error()) < 0) error stop "ndmove failed"
    error stop 1
  end subroutine
end program
