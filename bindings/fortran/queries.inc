! Names and facts. Lists are numbered from 1, and give "" past their end. GPUs keep CUDA's ordinals.

function ndm_version() result(text)
  character(:), allocatable :: text
  call read_string(c_version(), text)
end function

function ndm_status_text(status) result(text)
  integer, intent(in) :: status
  character(:), allocatable :: text
  call read_string(c_status_text(status), text)
end function

integer function ndm_dtype_size(dtype)
  integer, intent(in) :: dtype
  ndm_dtype_size = int(c_dtype_size(dtype))
end function

function ndm_dtype_name(dtype) result(text)
  integer, intent(in) :: dtype
  character(:), allocatable :: text
  call read_string(c_dtype_name(dtype), text)
end function

integer function ndm_dtype_from_name(name)
  character(*), intent(in) :: name
  ndm_dtype_from_name = c_dtype_from_name(trim(name) // c_null_char)
end function

function ndm_recipe_name(number) result(text)
  integer, intent(in) :: number
  character(:), allocatable :: text
  call read_string(c_recipe_name(number - 1), text)
end function

function ndm_backend_name(number) result(text)
  integer, intent(in) :: number
  character(:), allocatable :: text
  call read_string(c_backend_name(number - 1), text)
end function

subroutine ndm_device_count(backend, count, stat, errmsg)
  character(*), intent(in) :: backend
  integer, intent(out) :: count
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  count = 0
  call finish_with(c_device_count(trim(backend) // c_null_char, count), "ndm_device_count", stat, &
    errmsg)
end subroutine

subroutine ndm_current_device(backend, device, stat, errmsg)
  character(*), intent(in) :: backend
  integer, intent(out) :: device
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  device = -1
  call finish_with(c_current_device(trim(backend) // c_null_char, device), "ndm_current_device", &
    stat, errmsg)
end subroutine

subroutine ndm_device_describe(backend, device, text, stat, errmsg)
  character(*), intent(in) :: backend
  integer, intent(in) :: device
  character(:), allocatable, intent(out) :: text
  integer, intent(out), optional :: stat
  character(*), intent(inout), optional :: errmsg
  character(kind=c_char), target :: line(512)
  type(c_ptr) :: address
  line = c_null_char
  call finish_with(c_device_describe(trim(backend) // c_null_char, device, line, c_sizeof(line)), &
    "ndm_device_describe", stat, errmsg)
  address = c_loc(line) ! as an argument, gfortran 12 would add a length for it
  call read_string(address, text)
end subroutine

function ndm_context_backend(ctx) result(text)
  type(ndm_context), intent(in) :: ctx
  character(:), allocatable :: text
  call read_string(c_context_backend(ctx%handle), text)
end function

integer function ndm_context_device(ctx)
  type(ndm_context), intent(in) :: ctx
  ndm_context_device = c_context_device(ctx%handle)
end function

integer function ndm_context_threads(ctx)
  type(ndm_context), intent(in) :: ctx
  ndm_context_threads = c_context_threads(ctx%handle)
end function

function ndm_kernel_name(ctx, number) result(text)
  type(ndm_context), intent(in) :: ctx
  integer, intent(in) :: number
  character(:), allocatable :: text
  call read_string(c_kernel_name(ctx%handle, number - 1), text)
end function

integer(int64) function ndm_kernel_uses(ctx, number)
  type(ndm_context), intent(in) :: ctx
  integer, intent(in) :: number
  ndm_kernel_uses = c_kernel_uses(ctx%handle, number - 1)
end function
