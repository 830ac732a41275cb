! Every form of actual argument is read and written where it lies, whatever the compiler copies.
! interface.sh has the forms that must not compile.
module test_arguments
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, real32
  use support
  implicit none
  private
  public :: run_argument_tests

  type :: particle
    real :: x = 1, y = 2
    integer :: id = 3
    real :: v(3) = [4, 5, 6]
  end type

  type, extends(particle) :: ion
    real :: charge = 9
  end type

contains

  subroutine run_argument_tests()
    call sections()
    call empty_arrays()
    call expressions()
    call scalars()
    call optional_operands()
    call components()
    call complex_parts()
    call transposed_parts()
    call odd_strides()
    call kinds()
    call logicals()
    call asynchronous_temporaries()
  end subroutine

  subroutine double_through_dummy(a, copy)
    real, intent(inout) :: a(:, :)
    real, intent(out) :: copy(:, :)
    call ndm_copy(ctx, copy, a)
    call ndm_copy(ctx, a, 2 * copy)
  end subroutine

  subroutine fill_assumed_size(a, stat)
    real, intent(inout) :: a(2, *)
    integer, intent(out) :: stat
    call ndm_fill(ctx, a, 7, stat=stat)
    call ndm_fill(ctx, a(:, 2:2), 8)
  end subroutine

  subroutine sections()
    real :: a(8, 5), old(8, 5), copy(3, 5), shifted(-2:5, 0:4), small(2, 3)
    integer :: deep(2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3), stat
    old = reshape(counting(40), shape(a))
    a = old
    call double_through_dummy(a(2:6:2, :), copy)
    call check("a section is read through an assumed-shape dummy", all(copy == old(2:6:2, :)))
    old(2:6:2, :) = 2 * copy
    call check("and is written through it, with its gaps kept", all(a == old))
    call ndm_copy(ctx, a(8:1:-1, :), a(:, 5:1:-1))
    call check("negative strides, in place", all(a == old(8:1:-1, 5:1:-1)))
    shifted = old
    call ndm_index_select(ctx, copy, shifted, [1, 8, 3], dim=1)
    call check("indices count from 1 whatever the lower bound", all(copy == old([1, 8, 3], :)))
    call ndm_fill(ctx, a(3, 4), -1)
    call check("an element is a scalar", a(3, 4) == -1 .and. count(a == -1) == 1)
    deep = 0
    call ndm_copy(ctx, deep, [5, 6])
    call check("rank 15, and broadcasting", all(reshape(deep, [6]) == [5, 6, 5, 6, 5, 6]))
    small = 0
    call fill_assumed_size(small, stat)
    call check("assumed size is refused, but not its sections", &
               stat == NDM_ERR_SHAPE .and. all(reshape(small, [6]) == [0, 0, 8, 8, 0, 0]))
  end subroutine

  subroutine empty_arrays()
    real :: a(4)
    real, allocatable :: none(:, :)
    integer :: stat(6), last
    a = 1
    stat = -1
    last = 1
    call ndm_fill(ctx, a(4:last), 7, stat=stat(1))
    call ndm_index_add(ctx, a, a(3:2), [integer ::], stat=stat(2))
    call ndm_index_add(ctx, a, 1, pack([1, 2], .false.), stat=stat(3))
    allocate (none(3, 2:last))
    call ndm_fill(ctx, none, 7, stat=stat(4))
    deallocate (none)
    allocate (none(5:last, 2))
    call ndm_fill(ctx, none, 7, stat=stat(5))
    call check("zero-size arrays are accepted", all(stat(:5) == NDM_OK) .and. all(a == 1))
    call ndm_fill(ctx, a(3:last), 7, stat=stat(6))
    call check("one that gfortran describes as of assumed size writes nothing", &
               any(stat(6) == [NDM_OK, NDM_ERR_SHAPE]) .and. all(a == 1))
  end subroutine

  subroutine expressions()
    real :: a(3, 2), b(2, 3), picked(2, 2), row(3)
    integer :: rows(2)
    a = reshape(counting(6), shape(a))
    rows = [3, 1]
    call ndm_copy(ctx, picked, a(rows, :))
    call check("a vector subscript as a source", all(picked == a(rows, :)))
    call ndm_copy(ctx, b, transpose(a))
    call check("transpose as a source", all(b == transpose(a)))
    call ndm_index_select(ctx, row, a(:, 1) + a(:, 2), 4 - counting(3))
    call check("expressions as source and index", all(row == [9, 7, 5]))
  end subroutine

  subroutine scalars()
    type :: field
      integer :: step = 0
      type(ndm_view) :: view
    end type
    type(field), allocatable :: fields(:)
    type(ndm_view), allocatable :: view
    real, allocatable :: total
    integer(int16), pointer :: factor
    allocate (fields(2), total, factor)
    factor = 7
    fields(2)%view = resident(0, NDM_I32)
    call ndm_fill(ctx, fields(2)%view, factor)
    view = fields(2)%view
    call ndm_copy(ctx, total, view)
    call check("scalars and views that are allocatable, pointers or components", total == 7)
    deallocate (factor)
  end subroutine

  subroutine weigh(a, weight)
    real, intent(inout) :: a(3)
    real, intent(in), optional :: weight(:)
    call ndm_move(ctx, a, [1, 2, 3], weight=weight)
  end subroutine

  subroutine optional_operands()
    real :: a(3), b(3), c(3)
    real, allocatable :: none(:)
    allocate (none(3))
    deallocate (none)
    call weigh(a)
    call weigh(b, [2.0, 3.0, 4.0])
    call ndm_move(ctx, c, [1, 2, 3], weight=none)
    call check("an optional dummy, or an array that is not allocated, may stand for no operand", &
               all(a == [1, 2, 3]) .and. all(b == [2, 6, 12]) .and. all(c == a))
  end subroutine

  subroutine fill_pointer(target)
    real, pointer, intent(in) :: target(:)
    call ndm_fill(ctx, target(1:3:2), 13)
  end subroutine

  subroutine components()
    type(particle), target :: p(3)
    type(particle), allocatable :: heap(:)
    class(particle), allocatable :: ions(:)
    real, pointer :: y(:)
    real :: got(3)
    p = particle()
    call ndm_copy(ctx, p%y, [7, 8, 9])
    call check("p%y is written", all(p%y == [7, 8, 9]) .and. all(p%x == 1) .and. all(p%id == 3))
    call ndm_copy(ctx, p(3:1:-1)%v(2), p%y)
    call check("one component from another", all(p%v(2) == [9, 8, 7]) .and. all(p%v(1) == 4))
    call ndm_index_add(ctx, p%x, p%y, p%id)
    call check("components as dst, src and index", all(p%x == [1, 1, 25]))
    y => p%y
    call fill_pointer(y)
    call check("a pointer to a component", all(p%y == [13, 8, 13]) .and. all(p%x == [1, 1, 25]))

    allocate (heap(3))
    call ndm_copy(ctx, heap%y, [7, 8, 9])
    call ndm_copy(ctx, got, heap%y)
    call check("a component of an allocatable array", &
               all(heap%y == [7, 8, 9]) .and. all(heap%x == 1) .and. all(got == [7, 8, 9]))
    call ndm_move(ctx, heap%x, [5, 6, 7], dst_index=[3, 3, 1], reduction=NDM_MAX, arg=heap%id)
    call check("a component as an optional output", &
               all(heap%x == [7, 1, 6]) .and. all(heap%id == [3, 4, 2]) .and. all(heap%y == got))
    call ndm_move(ctx, got, [10, 20, 30, 40], src_index=heap%id, weight=heap%y)
    call check("components as optional inputs", all(got == [210, 320, 180]))
    allocate (ion :: ions(3))
    call ndm_fill(ctx, ions%y, 7)
    call check("a component of a polymorphic array", all(ions%y == 7) .and. all(ions%x == 1))
  end subroutine

  subroutine complex_parts()
    complex, allocatable :: z(:)
    allocate (z(3), source=(1.0, 2.0))
    call ndm_copy(ctx, z%re, [7, 8, 9])
    call check("z%re is written", all(z == cmplx([7, 8, 9], 2)))
    associate (imaginary => z%im)
      call ndm_copy(ctx, imaginary, [4, 5, 6])
    end associate
    call check("z%im is written through associate", all(z == cmplx([7, 8, 9], [4, 5, 6])))
  end subroutine

  subroutine transposed_parts()
    complex :: z(2, 3), whole(3, 2)
    real :: part(3, 2)
    integer :: stat, rows
    z = cmplx(1, reshape(counting(6), [2, 3]))
    do rows = 1, 2
      part = 0
      call ndm_copy(ctx, part(:, :rows), transpose(z(:rows, :)%im), stat=stat)
      call check("a transposed imaginary part is right or refused", &
                 merge(all(nint(part(:, :rows)) == nint(transpose(aimag(z(:rows, :))))), &
                       stat == NDM_ERR_UNSUPPORTED, stat == NDM_OK))
    end do
    call ndm_copy(ctx, whole, (transpose(z)))
    call ndm_copy(ctx, part, (transpose(z%im)))
    call check("in parentheses, it and the whole are right", &
               all(nint(part) == nint(transpose(aimag(z))) .and. nint(aimag(whole)) == nint(part)))
  end subroutine

  subroutine fill_complex(target, stat)
    complex, pointer, intent(in) :: target(:)
    integer, intent(out) :: stat
    call ndm_fill(ctx, target, (7.0, 8.0), stat=stat)
  end subroutine

  ! A compiler that passes a copy gets the write, and one that passes the stride is refused.
  subroutine odd_strides()
    type :: mode
      real :: weight = 1
      complex :: z = (2, 3)
    end type
    type(mode), target :: modes(3)
    complex, pointer :: z(:)
    integer :: stat
    call ndm_fill(ctx, modes%z, (7.0, 8.0), stat=stat)
    call check("a stride of one and a half elements", right_or_refused())
    modes = mode()
    z => modes%z
    call fill_complex(z, stat)
    call check("the same through a pointer", right_or_refused())
  contains
    logical function right_or_refused()
      right_or_refused = all(modes%weight == 1) .and. &
        (stat == NDM_OK .and. all(modes%z == (7, 8)) .or. &
         stat == NDM_ERR_UNSUPPORTED .and. all(modes%z == (2, 3)))
    end function
  end subroutine

  subroutine kinds()
    integer(int8) :: i8(2)
    integer(int16) :: i16(2), bits(4)
    integer(int64) :: i64(2)
    real(real32) :: f32(2)
    complex(real32) :: c64(2)
    complex(real64) :: c128(2)
    call ndm_copy(ctx, i8, [-3.5_real64, 100.0_real64])
    call ndm_copy(ctx, i16, i8)
    call ndm_copy(ctx, i64, i16)
    call ndm_copy(ctx, f32, i64)
    call ndm_copy(ctx, c64, f32)
    call ndm_copy(ctx, c128, c64)
    call check("every kind casts", all(i8 == [-3, 100]) .and. all(i16 == i8) .and. &
               all(i64 == i8) .and. all(f32 == i8) .and. all(c64 == i8) .and. all(c128 == i8))
    call ndm_copy(ctx, i8, [300, -300], saturate=.true.)
    call check("saturate", all(i8 == [127, -128]))
    bits = 0
    call ndm_copy(ctx, bits(1:4:2), [1.0, 2.0], dst_dtype=NDM_BF16)
    call check("integers hold bf16", all(bits == [int(z"3F80"), 0, int(z"4000"), 0]))
    call ndm_copy(ctx, f32, int([56, 126], int8), src_dtype=NDM_F8E4M3)
    call check("integers hold fp8", all(f32 == [1, 448]))
  end subroutine

  ! Leaves three logicals as if they had never been set.
  subroutine spoil(address, width)
    type(c_ptr), intent(in) :: address
    integer, intent(in) :: width
    integer(int8), pointer :: bytes(:)
    call c_f_pointer(address, bytes, [3 * width])
    bytes = -1
  end subroutine

  subroutine logicals()
    logical(int8) :: l1(3)
    logical(int16), target :: l2(3)
    logical(int32), target :: l4(3)
    logical(int64), target :: l8(3)
    integer :: numbers(3)
    call spoil(c_loc(l2), 2)
    call spoil(c_loc(l4), 4)
    call spoil(c_loc(l8), 8)
    call ndm_copy(ctx, l1, [256, 0, -1])
    call ndm_copy(ctx, l2, l1)
    call ndm_copy(ctx, l4, l2)
    call ndm_copy(ctx, l8, l4)
    call ndm_copy(ctx, numbers, l8)
    call check("logicals of each kind are read, and written whole", &
               all(numbers == [1, 0, 1]) .and. &
               all(transfer(l2, [0_int16]) == numbers) .and. &
               all(transfer(l4, [0]) == numbers) .and. &
               all(transfer(l8, [0_int64]) == numbers))
    call ndm_index_reduce(ctx, l4, [.true., .false.], [3, 3], NDM_MIN)
    call check("logicals that no index names are kept", all(l4 .eqv. [.true., .false., .false.]))
  end subroutine

  subroutine asynchronous_temporaries()
    integer, parameter :: n = 100000
    type(particle), allocatable :: p(:)
    real, allocatable :: a(:)
    type(ndm_view) :: there
    integer :: k
    allocate (p(n))
    allocate (a(n), source=real(counting(n)))
    call ndm_alloc(ctx, there, NDM_F32, n)
    call ndm_fill(ctx, there, 0, async=.true.)
    do k = 1, 4
      call ndm_index_add(ctx, there, k * a, n + 1 - counting(n), async=.true.)
    end do
    call ndm_copy(ctx, p%y, there, async=.true.)
    call ndm_sync(ctx)
    call check("async calls finish with temporaries", &
               all(p%y == 10 * a(n:1:-1)) .and. all(p%x == 1))
    call ndm_free(ctx, there)
  end subroutine
end module
