! Views of memory that Fortran does not own, and the context's other services.
module test_views
  use, intrinsic :: iso_c_binding
  use support
  implicit none
  private
  public :: run_view_tests

contains

  subroutine run_view_tests()
    call wrapped_pointers()
    call rearrangements()
    call batches()
    call pinned_memory()
    call queries()
  end subroutine

  subroutine wrapped_pointers()
    integer :: a(8, 5), got(8, 5), part(3, 2)
    type(ndm_view) :: owner, whole, section
    a = reshape(counting(size(a)), shape(a))
    owner = resident(a, NDM_I32)
    call check("ndm_alloc uses the context's memory", &
               ndm_device(owner) == merge(-1, ndm_context_device(ctx), backend == "cpu") .and. &
               all(ndm_shape(owner) == [8, 5]) .and. ndm_size(owner) == 40)
    if (ndm_device(owner) < 0) then
      whole = ndm_wrap(ndm_data(owner), NDM_I32, [8, 5])
    else
      whole = ndm_wrap(ndm_data(owner), NDM_I32, [8, 5], device=ndm_device(owner))
    end if
    call ndm_copy(ctx, part, ndm_section(whole, [2, 4], [7, 5], [2, 1]))
    call check("a section of a wrapped pointer is read", all(part == a(2:7:2, 4:5)))
    section = ndm_section(whole, [7, 5], [0, 2], [-3, -3])
    call ndm_copy(ctx, section, -part)
    a(7:0:-3, 5:2:-3) = -part
    call ndm_copy(ctx, got, owner)
    call check("and one with negative strides is written", all(got == a))
    call check("bounds may be left out, and an empty section may lie anywhere", &
               all(ndm_shape(ndm_section(whole, upper=[3, 4])) == [3, 4]) .and. &
               all(ndm_shape(ndm_section(whole, lower=[20, 2])) == [0, 4]))
    call ndm_free(ctx, owner)
  end subroutine

  subroutine rearrangements()
    integer :: a(2, 3, 4), turned(3, 4, 2), plane(2, 4), spread_out(2, 3, 4), i, j, k
    integer(c_int16_t) :: halves(4, 3, 4)
    type(ndm_view) :: there
    a = reshape(counting(size(a)), shape(a))
    there = resident(a, NDM_I32)
    call ndm_copy(ctx, turned, ndm_permute(there, [2, 3, 1]))
    call check("permute", all([(((turned(j, k, i) == a(i, j, k), i = 1, 2), j = 1, 3), k = 1, 4)]))
    call ndm_copy(ctx, plane, ndm_select(there, 2, 3))
    call check("select", all(plane == a(:, 3, :)))
    call ndm_copy(ctx, turned, ndm_reshape(there, shape(turned)))
    call check("reshape", all(turned == reshape(a, shape(turned))))
    call ndm_copy(ctx, spread_out, ndm_broadcast(ndm_select(there, 3, 2), shape(a)))
    call check("broadcast", all(spread_out == spread(a(:, :, 2), 3, 4)))
    call ndm_copy(ctx, halves, ndm_reinterpret(there, NDM_I16))
    call check("reinterpret", all(halves(1::2, :, :) == a) .and. all(halves(2::2, :, :) == 0))
  end subroutine

  subroutine batches()
    integer, target :: a(6, 4)
    integer :: want(6, 4)
    type(ndm_view) :: host, there
    a = reshape(counting(size(a)), shape(a))
    want = a
    want(1, :) = -a(5, :)
    want(6, :) = -a(2, :)
    host = ndm_wrap(c_loc(a), NDM_I32, shape(a))
    there = resident(-a, NDM_I32)
    call ndm_copy_batch(ctx, [ndm_select(host, 1, 1), ndm_select(host, 1, 6)], &
                        [ndm_select(there, 1, 5), ndm_select(there, 1, 2)])
    call check("copy_batch", all(a == want))
  end subroutine

  subroutine pinned_memory()
    real, pointer, asynchronous :: staged(:)
    real, allocatable, target, asynchronous :: own(:)
    type(ndm_view) :: pinned, there
    type(ndm_event) :: event
    logical :: done
    there = resident(counting(1000), NDM_F32)
    call ndm_set_stream(ctx, c_null_ptr)
    call ndm_alloc(ctx, pinned, NDM_F32, 1000, pinned=.true.)
    call c_f_pointer(ndm_data(pinned), staged, ndm_shape(pinned))
    call ndm_copy(ctx, staged, there, async=.true.)
    call ndm_event_record(ctx, event)
    call ndm_event_order(ctx, event)
    call ndm_event_wait(event)
    done = ndm_event_is_done(event)
    call check("pinned memory and an event", done .and. all(staged == counting(1000)))
    call ndm_event_free(event)
    call ndm_free(ctx, pinned)

    allocate (own(1000))
    call ndm_pin(ctx, c_loc(own), size(own, kind=c_size_t) * c_sizeof(own(1)))
    call ndm_copy(ctx, own(1000:1:-1), there, async=.true.)
    call ndm_wait_device(ctx)
    call ndm_query(ctx, done)
    call check("a pinned array of Fortran's", done .and. all(own == 1001 - counting(1000)))
    call ndm_unpin(ctx, c_loc(own))
    call ndm_trim(ctx)
  end subroutine

  subroutine queries()
    character(:), allocatable :: text
    integer :: devices, device, k
    integer(int64) :: uses
    call ndm_set_threads(ctx, 3)
    call check("threads", ndm_context_threads(ctx) == 3)
    call ndm_set_threads(ctx, 0)
    call ndm_device_count(backend, devices)
    call ndm_current_device(backend, device)
    call ndm_device_describe(backend, device, text)
    call check("devices", devices > device .and. device >= 0 .and. len(text) > 0)
    call check("names", ndm_context_backend(ctx) == backend .and. &
               ndm_recipe_name(1) == "fp8_per_tensor" .and. &
               ndm_backend_name(1) /= "" .and. ndm_backend_name(99) == "" .and. &
               ndm_status_text(NDM_OK) == "success" .and. index(ndm_version(), ".") > 1)
    call check("dtypes", &
               ndm_dtype_name(NDM_BF16) == "bf16" .and. ndm_dtype_size(NDM_BF16) == 2 .and. &
               ndm_dtype_from_name("bf16  ") == NDM_BF16)
    uses = 0
    k = 1
    do while (ndm_kernel_name(ctx, k) /= "")
      if (index(ndm_kernel_name(ctx, k), backend) == 1) uses = uses + ndm_kernel_uses(ctx, k)
      k = k + 1
    end do
    call check("the backend's own kernels have run", uses > 0)
  end subroutine
end module
