! Bad input gets a status and a message in Fortran's terms, and changes nothing.
module test_errors
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: compiler_version
  use support
  implicit none
  private
  public :: run_error_tests

  integer :: stat
  character(300) :: errmsg

contains

  subroutine run_error_tests()
    call bad_operands()
    call bad_indices()
    call bad_views()
    call bad_parts()
  end subroutine

  subroutine refused(status, words)
    integer, intent(in) :: status
    character(*), intent(in) :: words
    logical :: right
    right = stat == status .and. index(errmsg, words) > 0
    call check("refused: " // words, right)
    if (.not. right) print "(a, i0, 2a)", "# got ", stat, ", ", trim(errmsg)
    errmsg = ""
  end subroutine

  subroutine bad_operands()
    real :: a(2, 3), b(4, 3)
    real, allocatable :: gone(:)
    type(ndm_context) :: closed
    character(4) :: short
    integer, parameter :: wide = selected_real_kind(18)
    a = 1
    b = 2
    errmsg = "as it was"
    call ndm_fill(ctx, a, 1, stat=stat, errmsg=errmsg)
    call check("success leaves errmsg", stat == NDM_OK .and. errmsg == "as it was")
    call ndm_copy(ctx, a, b, stat=stat, errmsg=short)
    call check("errmsg is cut to fit", short == "ndm_")
    call ndm_copy(ctx, a, b, stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_SHAPE, "ndm_copy: src of shape (4, 3) does not broadcast to dst of " // &
                 "shape (2, 3): its dimension 2 from the end has extent 4")
    call ndm_copy(ctx, a, [1.0_wide], stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_DTYPE, "src must be one ndm_view, or an integer")
    call ndm_copy(ctx, a, closed, stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_DTYPE, "src must be one ndm_view")
    call ndm_copy(ctx, a, 5, src_dtype=NDM_BF16, stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_DTYPE, "src has dtype i32, but must be bf16 or an integer of that size")
    allocate (gone(3))
    deallocate (gone)
    call ndm_fill(ctx, gone, 5, stat=stat, errmsg=errmsg)
    ! flang describes it as empty.
    if (index(compiler_version(), "GCC") > 0) call refused(NDM_ERR_ARGUMENT, "dst is not allocated")
    call ndm_fill(closed, a, 5, stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_ARGUMENT, "ctx is not open")
    call ndm_open(closed, "abacus", stat, errmsg)
    call refused(NDM_ERR_ARGUMENT, "abacus")
    call ndm_set_allocator(ctx, alloc=c_null_funptr, stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_ARGUMENT, "allocator")
    call check("bad operands wrote nothing", all(a == 1))
  end subroutine

  subroutine bad_indices()
    real :: a(2, 3)
    a = 1
    call ndm_index_add(ctx, a, 5, [1, 0], stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_INDEX, "index has value 0 at position 2, outside dimension 1 from the end")
    call ndm_index_add(ctx, a, 5, reshape([1, 1, 4, 1], [2, 2]), async=.true.)
    call check("an async call keeps its bad index", ndm_has_bad_index(ctx))
    call ndm_sync(ctx, stat, errmsg)
    call refused(NDM_ERR_INDEX, "index has value 4 at position 3")
    call ndm_index_add(ctx, a, 5, [1], dim=0, stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_ARGUMENT, "dim is 0, but dst has rank 2")
    call ndm_index_add(ctx, a, 5, [1], dim=3, stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_ARGUMENT, "dim is 3, but dst has rank 2")
    call ndm_copy_window(ctx, a, 2 * a, [1, 1], dst_start=[1, 4], stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_INDEX, "dst_start has value 4 at place 1 from the end")
    call ndm_copy_window(ctx, a, 2 * a, [1], stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_SHAPE, "extent has size 1, but the rank is 2")
    call check("bad indices wrote nothing", all(a == 1))
  end subroutine

  subroutine bad_views()
    type(ndm_view) :: whole, part
    call ndm_alloc(ctx, whole, NDM_F32, [2.0], stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_DTYPE, "shape must hold integers")
    call ndm_alloc(ctx, whole, NDM_F32, [4, 3])
    part = ndm_section(whole, upper=[5, 3], stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_INDEX, "1:5:1 is no section of dimension 1, of extent 4")
    call ndm_fill(ctx, part, 0, stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_ARGUMENT, "dst is a view that was never set")
    part = ndm_section(whole, stride=[1, 0], stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_ARGUMENT, "1:3:0 is no section of dimension 2")
    part = ndm_select(whole, 2, -1, stat, errmsg)
    call refused(NDM_ERR_INDEX, "-1:-1:1 is no section of dimension 2")
    part = ndm_permute(whole, [1, 1], stat, errmsg)
    call refused(NDM_ERR_ARGUMENT, "dims must name each")
    part = ndm_select(whole, 2, 1)
    call ndm_copy_batch(ctx, [part, part], [part, whole], stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_SHAPE, "srcs(2) of shape (4, 3)")
    call ndm_copy_batch(ctx, [part, part], [part], stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_SHAPE, "dsts and srcs differ in size")
    call ndm_free(ctx, part, stat, errmsg)
    call refused(NDM_ERR_ARGUMENT, "view is not one that ndm_alloc gave")
    call ndm_free(ctx, whole)
    call ndm_free(ctx, whole, stat, errmsg)
    call refused(NDM_ERR_ARGUMENT, "or has been freed")
  end subroutine

  subroutine bad_parts()
    real :: a(4), scale
    type(ndm_view) :: indices(9)
    a = 1
    indices = resident([1], NDM_I32)
    call ndm_move(ctx, a, 5, dst_index=indices, stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_ARGUMENT, "dst_index has more than 8 indices")
    call ndm_move(ctx, a, 5, dst_index=[1], dst_dims=[1, 1], stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_ARGUMENT, "dst_dims must have a value for each index")
    call ndm_quantize(ctx, a, scale, 2 * a, stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_ARGUMENT, "give either block or recipe")
    call ndm_quantize(ctx, a, scale, 2 * a, recipe="fp8_per_tensor", stat=stat, errmsg=errmsg)
    call refused(NDM_ERR_DTYPE, "dst has dtype f32, but must be f8e4m3")
    call check("bad parts wrote nothing", all(a == 1))
  end subroutine
end module
