! The structs and functions of ndmove.h and descriptor.c, as C sees them.

type, bind(C) :: c_view
  type(c_ptr) :: data = c_null_ptr
  integer(c_int32_t) :: dtype = 0, memory = NDM_HOST, device = 0, rank = 0
  integer(c_int64_t) :: flags = 0, reserved(4) = 0
  integer(c_int64_t) :: shape(NDM_MAX_RANK) = 0, strides(NDM_MAX_RANK) = 0
end type

type, bind(C) :: c_options
  integer(c_int32_t) :: flags = 0, index_mode = NDM_INDEX_CHECK, index_base = 1
  integer(c_int32_t) :: start = NDM_INCLUDE_SELF
  integer(c_int64_t) :: reserved(14) = 0
end type

type, bind(C) :: c_move_parts
  type(c_ptr) :: dst_index(NDM_MAX_INDICES) = c_null_ptr, src_index(NDM_MAX_INDICES) = c_null_ptr
  integer(c_int32_t) :: dst_axes(NDM_MAX_INDICES) = 0, src_axes(NDM_MAX_INDICES) = 0
  type(c_ptr) :: offsets = c_null_ptr, order = c_null_ptr, weight = c_null_ptr
  type(c_ptr) :: count = c_null_ptr, arg = c_null_ptr
  integer(c_int32_t) :: reduction = 0, reserved0 = 0
  integer(c_int64_t) :: reserved(8) = 0
end type

type, bind(C) :: c_scaling
  integer(c_int64_t) :: block(NDM_MAX_RANK) = 0
  type(c_ptr) :: zero = c_null_ptr, tensor_scale = c_null_ptr
  integer(c_int32_t) :: rule = NDM_SCALE_DIVIDE, apply = NDM_APPLY_DIVIDE
  real(c_float) :: least = 0
  integer(c_int32_t) :: reserved0 = 0
  integer(c_int64_t) :: reserved(8) = 0
end type

type, bind(C) :: c_difference
  integer(c_int64_t) :: count, max_ulps, first(NDM_MAX_RANK), a_bits(2), b_bits(2)
  character(kind=c_char) :: text(512)
  integer(c_int64_t) :: reserved(8)
end type

type, bind(C) :: c_allocator
  type(c_funptr) :: alloc, free
  type(c_ptr) :: user
end type

type, bind(C) :: description
  type(c_ptr) :: data
  integer(c_int64_t) :: element_bytes
  integer(c_int32_t) :: type, rank
  integer(c_int64_t) :: extents(31), byte_strides(31)
end type

interface
  logical(c_bool) function c_describe(array, out) bind(C, name="ndmf_describe")
    import
    type(*), intent(in), target :: array(..)
    type(description), intent(out) :: out
  end function

  integer(c_size_t) function c_strlen(text) bind(C, name="strlen")
    import
    type(c_ptr), value :: text
  end function

  type(c_ptr) function c_version() bind(C, name="ndm_version")
    import
  end function

  type(c_ptr) function c_status_text(status) bind(C, name="ndm_status_text")
    import
    integer(c_int32_t), value :: status
  end function

  type(c_ptr) function c_last_error() bind(C, name="ndm_last_error")
    import
  end function

  integer(c_size_t) function c_dtype_size(dtype) bind(C, name="ndm_dtype_size")
    import
    integer(c_int32_t), value :: dtype
  end function

  type(c_ptr) function c_dtype_name(dtype) bind(C, name="ndm_dtype_name")
    import
    integer(c_int32_t), value :: dtype
  end function

  integer(c_int32_t) function c_dtype_from_name(name) bind(C, name="ndm_dtype_from_name")
    import
    character(kind=c_char), intent(in) :: name(*)
  end function

  integer(c_int32_t) function c_view_wrap(out, data, dtype, rank, shape, order) &
      bind(C, name="ndm_view_wrap")
    import
    type(c_view), intent(inout) :: out
    type(c_ptr), value :: data
    integer(c_int32_t), value :: dtype, rank, order
    integer(c_int64_t), intent(in) :: shape(*)
  end function

  integer(c_int32_t) function c_view_wrap_cuda(out, data, dtype, rank, shape, order, device) &
      bind(C, name="ndm_view_wrap_cuda")
    import
    type(c_view), intent(inout) :: out
    type(c_ptr), value :: data
    integer(c_int32_t), value :: dtype, rank, order, device
    integer(c_int64_t), intent(in) :: shape(*)
  end function

  integer(c_int32_t) function c_view_slice(out, in, axis, start, stop, step) &
      bind(C, name="ndm_view_slice")
    import
    type(c_view), intent(inout) :: out
    type(c_view), intent(in) :: in
    integer(c_int32_t), value :: axis
    integer(c_int64_t), value :: start, stop, step
  end function

  integer(c_int32_t) function c_view_select(out, in, axis, position) bind(C, name="ndm_view_select")
    import
    type(c_view), intent(inout) :: out
    type(c_view), intent(in) :: in
    integer(c_int32_t), value :: axis
    integer(c_int64_t), value :: position
  end function

  integer(c_int32_t) function c_view_permute(out, in, axes) bind(C, name="ndm_view_permute")
    import
    type(c_view), intent(inout) :: out
    type(c_view), intent(in) :: in
    integer(c_int32_t), intent(in) :: axes(*)
  end function

  integer(c_int32_t) function c_view_broadcast(out, in, rank, shape) &
      bind(C, name="ndm_view_broadcast")
    import
    type(c_view), intent(inout) :: out
    type(c_view), intent(in) :: in
    integer(c_int32_t), value :: rank
    integer(c_int64_t), intent(in) :: shape(*)
  end function

  integer(c_int32_t) function c_view_reshape(out, in, rank, shape) bind(C, name="ndm_view_reshape")
    import
    type(c_view), intent(inout) :: out
    type(c_view), intent(in) :: in
    integer(c_int32_t), value :: rank
    integer(c_int64_t), intent(in) :: shape(*)
  end function

  integer(c_int32_t) function c_view_reinterpret(out, in, dtype) &
      bind(C, name="ndm_view_reinterpret")
    import
    type(c_view), intent(inout) :: out
    type(c_view), intent(in) :: in
    integer(c_int32_t), value :: dtype
  end function

  integer(c_int32_t) function c_view_tiled_scales(out, buffer, rows, columns) &
      bind(C, name="ndm_view_tiled_scales")
    import
    type(c_view), intent(inout) :: out
    type(c_view), intent(in) :: buffer
    integer(c_int64_t), value :: rows, columns
  end function

  integer(c_int32_t) function c_open(ctx, backend) bind(C, name="ndm_open")
    import
    type(c_ptr), intent(inout) :: ctx
    type(c_ptr), value :: backend
  end function

  subroutine c_close(ctx) bind(C, name="ndm_close")
    import
    type(c_ptr), value :: ctx
  end subroutine

  integer(c_int32_t) function c_set_stream(ctx, stream) bind(C, name="ndm_set_stream")
    import
    type(c_ptr), value :: ctx, stream
  end function

  integer(c_int32_t) function c_set_threads(ctx, threads) bind(C, name="ndm_set_threads")
    import
    type(c_ptr), value :: ctx
    integer(c_int32_t), value :: threads
  end function

  integer(c_int32_t) function c_sync(ctx) bind(C, name="ndm_sync")
    import
    type(c_ptr), value :: ctx
  end function

  integer(c_int32_t) function c_wait_device(ctx) bind(C, name="ndm_wait_device")
    import
    type(c_ptr), value :: ctx
  end function

  integer(c_int32_t) function c_query(ctx, done) bind(C, name="ndm_query")
    import
    type(c_ptr), value :: ctx
    integer(c_int32_t), intent(inout) :: done
  end function

  integer(c_int32_t) function c_has_bad_index(ctx) bind(C, name="ndm_has_bad_index")
    import
    type(c_ptr), value :: ctx
  end function

  integer(c_int32_t) function c_event_record(ctx, out) bind(C, name="ndm_event_record")
    import
    type(c_ptr), value :: ctx
    type(c_ptr), intent(inout) :: out
  end function

  integer(c_int32_t) function c_event_order(ctx, event) bind(C, name="ndm_event_order")
    import
    type(c_ptr), value :: ctx, event
  end function

  integer(c_int32_t) function c_event_wait(event) bind(C, name="ndm_event_wait")
    import
    type(c_ptr), value :: event
  end function

  integer(c_int32_t) function c_event_is_done(event) bind(C, name="ndm_event_is_done")
    import
    type(c_ptr), value :: event
  end function

  subroutine c_event_free(event) bind(C, name="ndm_event_free")
    import
    type(c_ptr), value :: event
  end subroutine

  integer(c_int32_t) function c_alloc(ctx, out, dtype, rank, shape) bind(C, name="ndm_alloc")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(inout) :: out
    integer(c_int32_t), value :: dtype, rank
    integer(c_int64_t), intent(in) :: shape(*)
  end function

  integer(c_int32_t) function c_alloc_pinned(ctx, out, dtype, rank, shape) &
      bind(C, name="ndm_alloc_pinned")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(inout) :: out
    integer(c_int32_t), value :: dtype, rank
    integer(c_int64_t), intent(in) :: shape(*)
  end function

  subroutine c_free(ctx, view) bind(C, name="ndm_free")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(inout) :: view
  end subroutine

  subroutine c_free_pinned(ctx, view) bind(C, name="ndm_free_pinned")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(inout) :: view
  end subroutine

  integer(c_int32_t) function c_pin(ctx, memory, bytes) bind(C, name="ndm_pin")
    import
    type(c_ptr), value :: ctx, memory
    integer(c_size_t), value :: bytes
  end function

  integer(c_int32_t) function c_unpin(ctx, memory) bind(C, name="ndm_unpin")
    import
    type(c_ptr), value :: ctx, memory
  end function

  integer(c_int32_t) function c_set_allocator(ctx, allocator) bind(C, name="ndm_set_allocator")
    import
    type(c_ptr), value :: ctx, allocator
  end function

  integer(c_int32_t) function c_trim(ctx) bind(C, name="ndm_trim")
    import
    type(c_ptr), value :: ctx
  end function

  integer(c_int32_t) function c_copy(ctx, dst, src, opt) bind(C, name="ndm_copy")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(in) :: dst, src
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_fill(ctx, dst, value, opt) bind(C, name="ndm_fill")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(in) :: dst, value
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_copy_window(ctx, dst, dst_start, src, src_start, extent, opt) &
      bind(C, name="ndm_copy_window")
    import
    type(c_ptr), value :: ctx, dst_start, src_start
    type(c_view), intent(in) :: dst, src
    integer(c_int64_t), intent(in) :: extent(*)
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_copy_batch(ctx, count, dsts, srcs, opt) &
      bind(C, name="ndm_copy_batch")
    import
    type(c_ptr), value :: ctx
    integer(c_size_t), value :: count
    type(c_view), intent(in) :: dsts(*), srcs(*)
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_index_select(ctx, dst, src, axis, index, opt) &
      bind(C, name="ndm_index_select")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(in) :: dst, src, index
    integer(c_int32_t), value :: axis
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_gather(ctx, dst, src, axis, index, opt) bind(C, name="ndm_gather")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(in) :: dst, src, index
    integer(c_int32_t), value :: axis
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_index_copy(ctx, dst, src, axis, index, opt) &
      bind(C, name="ndm_index_copy")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(in) :: dst, src, index
    integer(c_int32_t), value :: axis
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_scatter(ctx, dst, src, axis, index, opt) bind(C, name="ndm_scatter")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(in) :: dst, src, index
    integer(c_int32_t), value :: axis
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_index_add(ctx, dst, src, axis, index, opt) &
      bind(C, name="ndm_index_add")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(in) :: dst, src, index
    integer(c_int32_t), value :: axis
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_scatter_add(ctx, dst, src, axis, index, opt) &
      bind(C, name="ndm_scatter_add")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(in) :: dst, src, index
    integer(c_int32_t), value :: axis
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_index_reduce(ctx, dst, src, axis, index, reduction, opt) &
      bind(C, name="ndm_index_reduce")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(in) :: dst, src, index
    integer(c_int32_t), value :: axis, reduction
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_scatter_reduce(ctx, dst, src, axis, index, reduction, opt) &
      bind(C, name="ndm_scatter_reduce")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(in) :: dst, src, index
    integer(c_int32_t), value :: axis, reduction
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_move(ctx, dst, src, parts, opt) bind(C, name="ndm_move")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(in) :: dst, src
    type(c_move_parts), intent(in) :: parts
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_index_dot(ctx, dst, a, b, a_index, b_index, opt) &
      bind(C, name="ndm_index_dot")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(in) :: dst, a, b, a_index, b_index
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_group(ctx, order, offsets, index, opt) bind(C, name="ndm_group")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(in) :: order, offsets, index
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_nonzero(ctx, positions, count, mask, opt) &
      bind(C, name="ndm_nonzero")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(in) :: positions, count, mask
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_quantize(ctx, dst, scales, src, scaling, opt) &
      bind(C, name="ndm_quantize")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(in) :: dst, scales, src
    type(c_scaling), intent(in) :: scaling
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_dequantize(ctx, dst, src, scales, scaling, opt) &
      bind(C, name="ndm_dequantize")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(in) :: dst, src, scales
    type(c_scaling), intent(in) :: scaling
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_tensor_scale(ctx, dst, src, opt) bind(C, name="ndm_tensor_scale")
    import
    type(c_ptr), value :: ctx
    type(c_view), intent(in) :: dst, src
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_recipe(scaling, codes, scales, name, rank, shape) &
      bind(C, name="ndm_recipe")
    import
    type(c_scaling), intent(inout) :: scaling
    type(c_view), intent(inout) :: codes, scales
    character(kind=c_char), intent(in) :: name(*)
    integer(c_int32_t), value :: rank
    integer(c_int64_t), intent(in) :: shape(*)
  end function

  type(c_ptr) function c_recipe_name(number) bind(C, name="ndm_recipe_name")
    import
    integer(c_int32_t), value :: number
  end function

  integer(c_int32_t) function c_compare(ctx, out, a, b, opt) bind(C, name="ndm_compare")
    import
    type(c_ptr), value :: ctx
    type(c_difference), intent(out) :: out
    type(c_view), intent(in) :: a, b
    type(c_options), intent(in) :: opt
  end function

  integer(c_int32_t) function c_digest(ctx, out, src, opt) bind(C, name="ndm_digest")
    import
    type(c_ptr), value :: ctx
    integer(c_int64_t), intent(inout) :: out
    type(c_view), intent(in) :: src
    type(c_options), intent(in) :: opt
  end function

  type(c_ptr) function c_backend_name(number) bind(C, name="ndm_backend_name")
    import
    integer(c_int32_t), value :: number
  end function

  integer(c_int32_t) function c_device_count(backend, count) bind(C, name="ndm_device_count")
    import
    character(kind=c_char), intent(in) :: backend(*)
    integer(c_int32_t), intent(inout) :: count
  end function

  integer(c_int32_t) function c_current_device(backend, device) bind(C, name="ndm_current_device")
    import
    character(kind=c_char), intent(in) :: backend(*)
    integer(c_int32_t), intent(inout) :: device
  end function

  integer(c_int32_t) function c_device_describe(backend, device, text, size) &
      bind(C, name="ndm_device_describe")
    import
    character(kind=c_char), intent(in) :: backend(*)
    integer(c_int32_t), value :: device
    character(kind=c_char), intent(inout) :: text(*)
    integer(c_size_t), value :: size
  end function

  type(c_ptr) function c_context_backend(ctx) bind(C, name="ndm_context_backend")
    import
    type(c_ptr), value :: ctx
  end function

  integer(c_int32_t) function c_context_device(ctx) bind(C, name="ndm_context_device")
    import
    type(c_ptr), value :: ctx
  end function

  integer(c_int32_t) function c_context_threads(ctx) bind(C, name="ndm_context_threads")
    import
    type(c_ptr), value :: ctx
  end function

  type(c_ptr) function c_kernel_name(ctx, number) bind(C, name="ndm_kernel_name")
    import
    type(c_ptr), value :: ctx
    integer(c_int32_t), value :: number
  end function

  integer(c_int64_t) function c_kernel_uses(ctx, number) bind(C, name="ndm_kernel_uses")
    import
    type(c_ptr), value :: ctx
    integer(c_int32_t), value :: number
  end function
end interface
