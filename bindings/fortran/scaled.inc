! Scaled casts.

subroutine ndm_quantize(ctx, dst, scales, src, block, recipe, rule, apply, least, zero, &
    tensor_scale, async, dst_dtype, scales_dtype, src_dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: dst(..), scales(..)
  type(*), intent(in), target :: src(..)
  type(*), intent(in), target, optional :: block(..), zero(..), tensor_scale(..)
  character(*), intent(in), optional :: recipe
  integer, intent(in), optional :: rule, apply, dst_dtype, scales_dtype, src_dtype
  real(real32), intent(in), optional :: least
  logical, intent(in), optional :: async
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view), target :: codes, factors, values, others(2)
  type(c_scaling) :: scaling
  call operand(so_far, "dst", dst, codes, dst_dtype)
  call operand(so_far, "scales", scales, factors, scales_dtype)
  call operand(so_far, "src", src, values, src_dtype)
  call choose_scaling(so_far, scaling, "dst", codes, factors, values, block, recipe)
  call optional_operand(so_far, "zero", zero, others(1), scaling%zero)
  call optional_operand(so_far, "tensor_scale", tensor_scale, others(2), scaling%tensor_scale)
  if (present(rule)) scaling%rule = rule
  if (present(apply)) scaling%apply = apply
  if (present(least)) scaling%least = least
  if (ok(so_far)) call take(so_far, c_quantize(ctx%handle, codes, factors, values, scaling, &
    options(async)))
  call finish(so_far, "ndm_quantize", stat, errmsg)
end subroutine

subroutine ndm_dequantize(ctx, dst, src, scales, block, recipe, zero, tensor_scale, saturate, &
    async, dst_dtype, src_dtype, scales_dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: dst(..)
  type(*), intent(in), target :: src(..), scales(..)
  type(*), intent(in), target, optional :: block(..), zero(..), tensor_scale(..)
  character(*), intent(in), optional :: recipe
  logical, intent(in), optional :: saturate, async
  integer, intent(in), optional :: dst_dtype, src_dtype, scales_dtype
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view), target :: codes, factors, values, others(2)
  type(c_scaling) :: scaling
  call destination(so_far, ctx, dst, values, dst_dtype)
  call operand(so_far, "src", src, codes, src_dtype)
  call operand(so_far, "scales", scales, factors, scales_dtype)
  call choose_scaling(so_far, scaling, "src", codes, factors, values, block, recipe)
  call optional_operand(so_far, "zero", zero, others(1), scaling%zero)
  call optional_operand(so_far, "tensor_scale", tensor_scale, others(2), scaling%tensor_scale)
  if (ok(so_far)) call take(so_far, c_dequantize(ctx%handle, values, codes, factors, scaling, &
    options(async, saturate)))
  call finish(so_far, "ndm_dequantize", stat, errmsg)
end subroutine

! A recipe also names the dtypes of the codes and the scales.
subroutine choose_scaling(so_far, scaling, codes_name, codes, scales, values, block, recipe)
  type(outcome), intent(inout) :: so_far
  type(c_scaling), intent(inout) :: scaling
  character(*), intent(in) :: codes_name
  type(c_view), intent(inout) :: codes, scales
  type(c_view), intent(in) :: values
  type(*), intent(in), target, optional :: block(..)
  character(*), intent(in), optional :: recipe
  type(c_view) :: planned_codes, planned_scales
  if (present(block) .eqv. present(recipe)) &
    call refuse(so_far, NDM_ERR_ARGUMENT, "give either block or recipe")
  if (.not. ok(so_far)) return
  if (present(block)) then
    call read_per_dimension(so_far, "block", block, values%rank, scaling%block)
  else
    call take(so_far, c_recipe(scaling, planned_codes, planned_scales, &
      trim(recipe) // c_null_char, values%rank, values%shape))
    call relabel(so_far, codes_name, codes, planned_codes%dtype)
    call relabel(so_far, "scales", scales, planned_scales%dtype)
  end if
end subroutine

subroutine ndm_tensor_scale(ctx, dst, src, async, src_dtype, stat, errmsg)
  type(ndm_context), intent(in) :: ctx
  type(*), intent(inout), target :: dst(..)
  type(*), intent(in), target :: src(..)
  logical, intent(in), optional :: async
  integer, intent(in), optional :: src_dtype
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: to, from
  call operand(so_far, "dst", dst, to)
  call operand(so_far, "src", src, from, src_dtype)
  if (ok(so_far)) call take(so_far, c_tensor_scale(ctx%handle, to, from, options(async)))
  call finish(so_far, "ndm_tensor_scale", stat, errmsg)
end subroutine

! Describes the codes and scales for values of some shape, as views that have no data.
subroutine ndm_recipe(name, shape, codes, scales, stat, errmsg)
  character(*), intent(in) :: name
  type(*), intent(in), target :: shape(..)
  type(ndm_view), intent(out) :: codes, scales
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_scaling) :: scaling
  integer(int64) :: extents(NDM_MAX_RANK)
  integer :: rank
  call read_reversed(so_far, "shape", shape, extents, rank)
  if (ok(so_far)) call take(so_far, c_recipe(scaling, codes%c, scales%c, &
    trim(name) // c_null_char, rank, extents))
  call finish(so_far, "ndm_recipe", stat, errmsg)
end subroutine

! Views a buffer as a matrix of scales of that shape, in tiles of 4 x 128.
type(ndm_view) function ndm_tiled_scales(buffer, shape, stat, errmsg) result(made)
  type(ndm_view), intent(in) :: buffer
  type(*), intent(in), target :: shape(..)
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  type(outcome) :: so_far
  type(c_view) :: whole
  integer(int64) :: extents(NDM_MAX_RANK)
  call unwrap(so_far, "buffer", buffer, whole)
  call read_per_dimension(so_far, "shape", shape, 2, extents)
  if (ok(so_far)) call take(so_far, c_view_tiled_scales(made%c, whole, extents(1), extents(2)))
  call finish(so_far, "ndm_tiled_scales", stat, errmsg)
end function
