! Runs every test on each backend. A missing GPU is skipped, or fails under NDM_REQUIRE_GPU.
program main
  use support
  use test_arguments, only: run_argument_tests
  use test_errors, only: run_error_tests
  use test_loops, only: run_loop_tests
  use test_views, only: run_view_tests
  implicit none

  call run_on("cpu")
  call run_on("cuda")
  print "(a, i0)", "1..", reported
  if (failed > 0) error stop 1

contains

  subroutine run_on(name)
    character(*), intent(in) :: name
    character(300) :: why
    integer :: stat, unset
    backend = name
    call ndm_open(ctx, name, stat, why)
    call get_environment_variable("NDM_REQUIRE_GPU", status=unset)
    if (stat == NDM_ERR_DEVICE .and. unset == 1) then
      call skip(trim(why))
    else if (stat /= NDM_OK) then
      call check(trim(why), .false.)
    else
      call run_argument_tests()
      call run_loop_tests()
      call run_view_tests()
      call run_error_tests()
      call ndm_close(ctx)
    end if
  end subroutine
end program
