! ndmove for Fortran 2018. docs/fortran.md is the manual.
!
! The library sees every array with its dimensions reversed. Its row-major order is then Fortran's
! array element order, and so a call equals the natural loop.
!
! Operands are type(*) dummies of procedures that are not bind(C). Other forms go wrong in gfortran:
! it gives the wrong component of p%y to a class(*) or pointer dummy, and in version 12 to a bind(C)
! one too. Here it may pass a copy, so no operand's address may be kept after the call.
module ndmove
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  implicit none
  private

  include "constants.inc"
  include "c_interfaces.inc"

  ! The handle is the ndm_context * of C.
  type, public :: ndm_context
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, public :: ndm_event
    type(c_ptr) :: handle = c_null_ptr
  end type

  integer(int64), parameter :: VIEW_TAG = int(z"6E646D5F76696577", int64)
  integer(c_int32_t), parameter :: BORROWED = 0, FROM_ALLOC = 1, FROM_ALLOC_PINNED = 2

  ! An array that is not a Fortran variable. The tag tells it from other derived types.
  type, bind(C), public :: ndm_view
    private
    integer(c_int64_t) :: tag = VIEW_TAG
    integer(c_int32_t) :: origin = BORROWED
    type(c_view) :: c
  end type

  ! The count is -1 until a comparison succeeds, so that a failed one is not taken for a match.
  type, public :: ndm_difference
    integer(int64) :: count = -1, max_ulps = 0, a_bits(2) = 0, b_bits(2) = 0
    integer(int64), allocatable :: first(:)
    character(:), allocatable :: text
  end type

  ! The first failure of a call. Later steps see it and do nothing.
  type :: outcome
    integer :: status = NDM_OK
    character(:), allocatable :: message
  end type

  public :: ndm_open, ndm_close, ndm_set_stream, ndm_set_threads, ndm_sync, ndm_wait_device, &
    ndm_query, ndm_has_bad_index
  public :: ndm_event_record, ndm_event_order, ndm_event_wait, ndm_event_is_done, ndm_event_free
  public :: ndm_alloc, ndm_free, ndm_pin, ndm_unpin, ndm_set_allocator, ndm_trim
  public :: ndm_wrap, ndm_section, ndm_select, ndm_permute, ndm_broadcast, ndm_reshape, &
    ndm_reinterpret, ndm_shape, ndm_size, ndm_dtype, ndm_data, ndm_device
  public :: ndm_copy, ndm_fill, ndm_copy_window, ndm_copy_batch
  public :: ndm_index_select, ndm_gather, ndm_index_copy, ndm_scatter, ndm_index_add, &
    ndm_scatter_add, ndm_index_reduce, ndm_scatter_reduce
  public :: ndm_move, ndm_index_dot, ndm_group, ndm_nonzero
  public :: ndm_quantize, ndm_dequantize, ndm_tensor_scale, ndm_recipe, ndm_tiled_scales
  public :: ndm_compare, ndm_digest
  public :: ndm_version, ndm_status_text, ndm_dtype_size, ndm_dtype_name, ndm_dtype_from_name, &
    ndm_recipe_name, ndm_backend_name, ndm_device_count, ndm_current_device, ndm_device_describe, &
    ndm_context_backend, ndm_context_device, ndm_context_threads, ndm_kernel_name, ndm_kernel_uses

contains

  include "errors.inc"
  include "operands.inc"
  include "contexts.inc"
  include "memory.inc"
  include "views.inc"
  include "copies.inc"
  include "indexed.inc"
  include "moves.inc"
  include "scaled.inc"
  include "comparisons.inc"
  include "queries.inc"
end module
