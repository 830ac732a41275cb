! Assembles forces on a mesh of hexahedra, on the host and in the context's own memory. Both give
! the bits of the plain loop.
!
!     gfortran assembly.f90 $(pkg-config --cflags --libs ndmove-fortran)
program assembly
  use, intrinsic :: iso_fortran_env, only: real64
  use ndmove
  implicit none

  integer, parameter :: nodes = 500, elements = 400
  integer :: conn(8, elements), e, k
  real(real64) :: local(3, 8, elements), force(3, nodes), by_loop(3, nodes)
  type(ndm_context) :: ctx
  type(ndm_view) :: resident

  conn = reshape([(1 + mod(k * k, nodes), k = 1, size(conn))], shape(conn))
  call random_number(local)

  by_loop = 0
  do e = 1, elements
    do k = 1, 8
      by_loop(:, conn(k, e)) = by_loop(:, conn(k, e)) + local(:, k, e)
    end do
  end do

  call ndm_open(ctx)

  force = 0
  call ndm_index_add(ctx, force, local, conn)
  call report("Fortran arrays")

  ! This array lies on the GPU, if there is one.
  call ndm_alloc(ctx, resident, NDM_F64, shape(force))
  call ndm_fill(ctx, resident, 0)
  call ndm_index_add(ctx, resident, local, conn)
  call ndm_copy(ctx, force, resident)
  call report("memory of the " // ndm_context_backend(ctx) // " backend")

  call ndm_free(ctx, resident)
  call ndm_close(ctx)

contains

  subroutine report(place)
    character(*), intent(in) :: place
    type(ndm_difference) :: difference
    call ndm_compare(ctx, difference, force, by_loop)
    if (difference%count /= 0) error stop "the sums differ from the loop's"
    print "(3a)", "In ", place, ", the sums have the bits of the loop"
  end subroutine
end program
