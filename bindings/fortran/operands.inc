! Turns a call's arguments into the library's views and options.

subroutine describe(so_far, array, found)
  type(outcome), intent(inout) :: so_far
  type(*), intent(in), target :: array(..)
  type(description), intent(out) :: found
  if (.not. c_describe(array, found)) call refuse(so_far, NDM_ERR_UNSUPPORTED, &
    "descriptor.c was compiled with the ISO_Fortran_binding.h of another compiler")
end subroutine

! The standard gives no type code to most logicals, so all codes are learnt from samples.
logical function has_type_of(found, sample)
  type(description), intent(in) :: found
  type(*), intent(in), target :: sample(..)
  type(description) :: known
  has_type_of = c_describe(sample, known)
  if (has_type_of) &
    has_type_of = found%type == known%type .and. found%element_bytes == known%element_bytes
end function

! 0 for a type that has no dtype.
integer(c_int32_t) function dtype_of(found) result(dtype)
  type(description), intent(in) :: found
  dtype = 0
  select case (found%element_bytes)
  case (1)
    if (has_type_of(found, 0_int8)) dtype = NDM_I8
    if (has_type_of(found, .true._c_bool)) dtype = NDM_BOOL
  case (2)
    if (has_type_of(found, 0_int16)) dtype = NDM_I16
    if (has_type_of(found, .true._int16)) dtype = NDM_BOOL
  case (4)
    if (has_type_of(found, 0_int32)) dtype = NDM_I32
    if (has_type_of(found, 0.0_real32)) dtype = NDM_F32
    if (has_type_of(found, .true._int32)) dtype = NDM_BOOL
  case (8)
    if (has_type_of(found, 0_int64)) dtype = NDM_I64
    if (has_type_of(found, 0.0_real64)) dtype = NDM_F64
    if (has_type_of(found, (0.0_real32, 0.0_real32))) dtype = NDM_C64
    if (has_type_of(found, .true._int64)) dtype = NDM_BOOL
  case (16)
    if (has_type_of(found, (0.0_real64, 0.0_real64))) dtype = NDM_C128
  end select
end function

type(c_ptr) function advanced(address, bytes)
  type(c_ptr), intent(in) :: address
  integer(int64), intent(in) :: bytes
  advanced = transfer(transfer(address, 0_c_intptr_t) + bytes, address)
end function

! Element k of a vector, or the scalar itself.
type(c_ptr) function address_of(found, k)
  type(description), intent(in) :: found
  integer, intent(in) :: k
  address_of = found%data
  if (k > 1) address_of = advanced(found%data, (k - 1) * found%byte_strides(1))
end function

logical function holds_views(found)
  type(description), intent(in) :: found
  type(ndm_view), parameter :: sample = ndm_view(c=c_view())
  type(ndm_view), pointer :: first
  holds_views = .false.
  if (found%element_bytes /= storage_size(sample) / 8 .or. .not. c_associated(found%data)) return
  if (any(found%extents(:found%rank) < 1)) return
  call c_f_pointer(found%data, first)
  holds_views = first%tag == VIEW_TAG
end function

subroutine unwrap(so_far, name, given, view)
  type(outcome), intent(inout) :: so_far
  character(*), intent(in) :: name
  type(ndm_view), intent(in) :: given
  type(c_view), intent(inout) :: view
  view = given%c
  if (view%dtype == 0) call refuse(so_far, NDM_ERR_ARGUMENT, &
    name // " is a view that was never set, has been freed, or came from a call that failed")
end subroutine

! gfortran describes transpose(z%im) as it does transpose(z). No section has such strides.
logical function may_be_a_transposed_part(found, dtype) result(may_be)
  type(description), intent(in) :: found
  integer(c_int32_t), intent(in) :: dtype
  complex(real32) :: single(2, 2)
  complex(real64) :: double(2, 2)
  integer(int64) :: strides(2)
  may_be = found%rank == 2 .and. (dtype == NDM_C64 .or. dtype == NDM_C128)
  if (.not. may_be) return
  strides = abs(found%byte_strides(:2))
  if (strides(1) > strides(2) .or. (strides(1) == strides(2) .and. found%extents(1) > 1)) then
    single = 0
    double = 0
    if (has_type_of(found, transpose(single%re))) return
    if (has_type_of(found, transpose(double%re))) return
  end if
  may_be = .false.
end function

! A logical of any kind is a bool in its lowest byte.
subroutine view_array(so_far, name, found, view)
  type(outcome), intent(inout) :: so_far
  character(*), intent(in) :: name
  type(description), intent(in) :: found
  type(c_view), intent(inout) :: view
  integer(int64) :: width
  integer :: rank
  rank = found%rank
  view%data = found%data
  view%dtype = dtype_of(found)
  view%rank = rank
  view%shape(:rank) = max(found%extents(rank:1:-1), 0_int64)
  if (view%dtype == 0) then
    call refuse(so_far, NDM_ERR_DTYPE, name // " must be one ndm_view, or an integer, " // &
      "logical, real or complex of 8 bytes or fewer in each part")
  else if (.not. c_associated(found%data) .and. all(found%extents(:rank) /= 0)) then
    call refuse(so_far, NDM_ERR_ARGUMENT, name // " is not allocated or not associated")
  else if (any(found%extents(max(rank, 1):rank) == -1) .and. all(view%shape(2:rank) > 0)) then
    ! gfortran gives both this extent. To take it for 0 could lose a write.
    call refuse(so_far, NDM_ERR_SHAPE, name // " is of assumed size, or has the last bounds " // &
      "k:k-2. Pass a section with an upper bound, which for an empty one is k:k-1")
  else if (all(view%shape(:rank) > 0)) then
    if (may_be_a_transposed_part(found, view%dtype)) call refuse(so_far, NDM_ERR_UNSUPPORTED, &
      name // " is the transpose of a complex array or of a part of one, which this compiler " // &
      "does not tell apart: put it in parentheses")
    width = c_dtype_size(view%dtype)
    view%strides(:rank) = found%byte_strides(rank:1:-1) / width
    if (any(mod(found%byte_strides(:rank), width) /= 0 .and. found%extents(:rank) > 1)) &
      call refuse(so_far, NDM_ERR_UNSUPPORTED, name // " has a stride that is no multiple of " // &
        "its elements' " // trim(decimal(width)) // " bytes: copy it to an array of its own")
  end if
end subroutine

! Integers may hold the bits of a dtype that Fortran lacks.
subroutine relabel(so_far, name, view, dtype)
  type(outcome), intent(inout) :: so_far
  character(*), intent(in) :: name
  type(c_view), intent(inout) :: view
  integer, intent(in) :: dtype
  character(:), allocatable :: own, wanted
  integer(c_size_t) :: own_size, wanted_size
  if (.not. ok(so_far) .or. view%dtype == dtype) return
  own_size = c_dtype_size(view%dtype)
  wanted_size = c_dtype_size(dtype)
  if (view%dtype >= NDM_I8 .and. view%dtype <= NDM_U64 .and. own_size == wanted_size) then
    view%dtype = dtype
    return
  end if
  call read_string(c_dtype_name(view%dtype), own)
  call read_string(c_dtype_name(dtype), wanted)
  call refuse(so_far, NDM_ERR_DTYPE, name // " has dtype " // own // ", but must be " // wanted // &
    " or an integer of that size")
end subroutine

subroutine view_found(so_far, name, found, view, dtype)
  type(outcome), intent(inout) :: so_far
  character(*), intent(in) :: name
  type(description), intent(in) :: found
  type(c_view), intent(inout) :: view
  integer, intent(in), optional :: dtype
  type(ndm_view), pointer :: given
  if (.not. ok(so_far)) return
  if (holds_views(found) .and. found%rank == 0) then
    call c_f_pointer(found%data, given)
    call unwrap(so_far, name, given, view)
  else
    call view_array(so_far, name, found, view)
  end if
  if (present(dtype)) call relabel(so_far, name, view, dtype)
end subroutine

subroutine operand(so_far, name, array, view, dtype)
  type(outcome), intent(inout) :: so_far
  character(*), intent(in) :: name
  type(*), intent(in), target :: array(..)
  type(c_view), intent(inout) :: view
  integer, intent(in), optional :: dtype
  type(description) :: found
  call describe(so_far, array, found)
  call view_found(so_far, name, found, view, dtype)
end subroutine

! An operand that may be absent, which C takes as NULL.
subroutine optional_operand(so_far, name, array, view, address)
  type(outcome), intent(inout) :: so_far
  character(*), intent(in) :: name
  type(*), intent(in), target, optional :: array(..)
  type(c_view), intent(inout), target :: view
  type(c_ptr), intent(out) :: address
  address = c_null_ptr
  if (.not. present(array)) return
  call operand(so_far, name, array, view)
  address = c_loc(view)
end subroutine

! The library writes one byte of a wide logical, so the others are cleared first. That changes the
! value of no logical that had one.
subroutine destination(so_far, ctx, array, view, dtype)
  type(outcome), intent(inout) :: so_far
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: array(..)
  type(c_view), intent(inout) :: view
  integer, intent(in), optional :: dtype
  type(description) :: found
  call describe(so_far, array, found)
  call view_found(so_far, "dst", found, view, dtype)
  if (.not. ok(so_far)) return
  if (view%dtype /= NDM_BOOL .or. found%element_bytes == 1) return
  if (dtype_of(found) == NDM_BOOL) call clear_high_bytes(so_far, ctx, view, found%element_bytes - 1)
end subroutine

subroutine clear_high_bytes(so_far, ctx, low_bytes, count)
  type(outcome), intent(inout) :: so_far
  type(ndm_context), intent(in) :: ctx
  type(c_view), intent(in) :: low_bytes
  integer(int64), intent(in) :: count
  type(c_view) :: high_bytes
  integer(int8), target :: zero
  zero = 0
  high_bytes = low_bytes
  high_bytes%data = advanced(low_bytes%data, 1_int64)
  high_bytes%rank = low_bytes%rank + 1
  high_bytes%shape(high_bytes%rank) = count
  high_bytes%strides(high_bytes%rank) = 1
  call take(so_far, c_fill(ctx%handle, high_bytes, c_view(c_loc(zero), NDM_BOOL), c_options()))
end subroutine

! Reads a scalar or a vector of default or 64-bit integers, last first as the library wants them.
subroutine read_reversed(so_far, name, list, values, length)
  type(outcome), intent(inout) :: so_far
  character(*), intent(in) :: name
  type(*), intent(in), target :: list(..)
  integer(int64), intent(out) :: values(NDM_MAX_RANK)
  integer, intent(out) :: length
  type(description) :: found
  type(c_view) :: view
  integer(int32), pointer :: narrow
  integer(int64), pointer :: wide
  integer :: k
  values = 0
  length = 0
  call describe(so_far, list, found)
  if (ok(so_far)) call view_array(so_far, name, found, view)
  if (view%dtype /= NDM_I32 .and. view%dtype /= NDM_I64) &
    call refuse(so_far, NDM_ERR_DTYPE, name // " must hold integers of 4 or 8 bytes")
  if (view%rank > 1 .or. view%shape(1) > NDM_MAX_RANK) &
    call refuse(so_far, NDM_ERR_SHAPE, name // " must be a scalar, or a vector of up to 64")
  if (.not. ok(so_far)) return
  length = merge(1, int(view%shape(1)), view%rank == 0)
  do k = 1, length
    if (view%dtype == NDM_I32) then
      call c_f_pointer(address_of(found, k), narrow)
      values(length + 1 - k) = narrow
    else
      call c_f_pointer(address_of(found, k), wide)
      values(length + 1 - k) = wide
    end if
  end do
end subroutine

! The same for a list that has a value for each dimension.
subroutine read_per_dimension(so_far, name, list, rank, values)
  type(outcome), intent(inout) :: so_far
  character(*), intent(in) :: name
  type(*), intent(in), target :: list(..)
  integer, intent(in) :: rank
  integer(int64), intent(out) :: values(NDM_MAX_RANK)
  integer :: length
  call read_reversed(so_far, name, list, values, length)
  if (length /= rank) call refuse(so_far, NDM_ERR_SHAPE, name // " has size " // &
    trim(decimal(int(length, int64))) // ", but the rank is " // trim(decimal(int(rank, int64))))
end subroutine

! The library's axis for a dimension, by default the last.
subroutine find_axis(so_far, name, view, dim, axis)
  type(outcome), intent(inout) :: so_far
  character(*), intent(in) :: name
  type(c_view), intent(in) :: view
  integer, intent(in), optional :: dim
  integer(c_int32_t), intent(out) :: axis
  integer :: chosen
  axis = 0
  chosen = max(view%rank, 1)
  if (present(dim)) chosen = dim
  if (chosen >= 1 .and. chosen <= view%rank) then
    axis = view%rank - chosen
  else
    call refuse(so_far, NDM_ERR_ARGUMENT, "dim is " // trim(decimal(int(chosen, int64))) // &
      ", but " // name // " has rank " // trim(decimal(int(view%rank, int64))))
  end if
end subroutine

pure logical function is_set(flag)
  logical, intent(in), optional :: flag
  is_set = .false.
  if (present(flag)) is_set = flag
end function

pure type(c_options) function options(async, saturate, index_mode, any_order, include_self, clear)
  logical, intent(in), optional :: async, saturate, any_order, include_self, clear
  integer, intent(in), optional :: index_mode
  options = c_options()
  if (is_set(async)) options%flags = ior(options%flags, NDM_ASYNC)
  if (is_set(saturate)) options%flags = ior(options%flags, NDM_SATURATE)
  if (is_set(any_order)) options%flags = ior(options%flags, NDM_ANY_ORDER)
  if (present(index_mode)) options%index_mode = index_mode
  if (present(include_self)) options%start = merge(NDM_INCLUDE_SELF, NDM_EXCLUDE_SELF, include_self)
  if (is_set(clear)) options%start = NDM_CLEAR
end function
