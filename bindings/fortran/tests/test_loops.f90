! Each operation equals its natural loop. An operand is resident, so that a GPU takes part.
module test_loops
  use, intrinsic :: iso_fortran_env, only: int8
  use support
  implicit none
  private
  public :: run_loop_tests

contains

  subroutine run_loop_tests()
    call duplicates()
    call mesh()
    call along_a_dimension()
    call by_element()
    call windows()
    call weighted_moves()
    call several_indices()
    call positions()
    call dot_products()
    call scaled_casts()
    call recipes()
    call comparisons()
    call digests()
  end subroutine

  subroutine duplicates()
    real(real64) :: total(1), values(2, 2)
    integer :: conn(2, 2)
    conn = 1
    values = reshape([1d16, 1d0, -1d16, 1d0], [2, 2])
    total = 0
    call ndm_index_add(ctx, total, values, conn)
    call check("duplicates are added in array element order", total(1) == 1)
  end subroutine

  subroutine mesh()
    integer, parameter :: nodes = 50, elements = 60
    real(real64) :: local(3, 8, elements), got(3, nodes), want(3, nodes)
    integer :: conn(8, elements), order(8 * elements), offsets(nodes + 1), e, k
    type(ndm_view) :: there
    conn = reshape(picks(size(conn), nodes), shape(conn))
    local = reshape(wild(size(local)), shape(local))
    want = 0
    do e = 1, elements
      do k = 1, 8
        want(:, conn(k, e)) = want(:, conn(k, e)) + local(:, k, e)
      end do
    end do
    there = resident(0 * want, NDM_F64)
    call ndm_index_add(ctx, there, local, conn)
    call ndm_copy(ctx, got, there)
    call check("assembly by index_add", all(got == want))

    call ndm_group(ctx, order, offsets, resident(conn, NDM_I32))
    call check("group", all(order(offsets(7):offsets(8) - 1) == &
                            pack(counting(size(conn)), reshape(conn, [size(conn)]) == 7)) .and. &
               offsets(1) == 1 .and. offsets(nodes + 1) == size(conn) + 1)
    call ndm_move(ctx, there, local, src_index=order, src_dims=2, offsets=offsets, &
                  reduction=NDM_SUM, clear=.true.)
    call ndm_copy(ctx, got, there)
    call check("assembly by offsets and a flat index", all(got == want))
    got = -1
    call ndm_move(ctx, got, ndm_reshape(resident(local, NDM_F64), [3, -1]), offsets=offsets, &
                  order=order, reduction=NDM_SUM, clear=.true.)
    call check("assembly by offsets and order", all(got == want))
  end subroutine

  subroutine along_a_dimension()
    real(real64) :: a(2, 5, 3), rows(2, 4, 3), got(2, 5, 3), want(2, 5, 3)
    integer :: at(4), i
    type(ndm_view) :: there
    at = [5, 2, 5, 1]
    a = reshape(wild(size(a)), shape(a))
    call ndm_index_select(ctx, rows, resident(a, NDM_F64), at, dim=2)
    call check("index_select", all(rows == a(:, at, :)))

    rows = reshape(counting(size(rows)), shape(rows))
    there = resident(rows, NDM_F64)
    got = a
    want = a
    do i = 1, 4
      want(:, at(i), :) = rows(:, i, :)
    end do
    call ndm_index_copy(ctx, got, there, at, dim=2)
    call check("index_copy", all(got == want))
    got = a
    want(:, 5, :) = (rows(:, 1, :) + rows(:, 3, :)) / 2
    call ndm_index_reduce(ctx, got, there, at, NDM_MEAN, dim=2, include_self=.false.)
    call check("index_reduce", all(got == want))

    call ndm_index_select(ctx, at, [10, 20, 30], [0, 1, 3, 4], index_mode=NDM_INDEX_SKIP)
    call check("skip", all(at == [0, 10, 30, 0]))
    call ndm_index_select(ctx, at, [10, 20, 30], [0, 1, 3, 4], index_mode=NDM_INDEX_WRAP)
    call check("wrap", all(at == [30, 10, 30, 10]))
    call ndm_index_add(ctx, at, 1, [-5, 2, 2, 9], index_mode=NDM_INDEX_CLAMP, any_order=.true.)
    call check("clamp", all(at == [31, 12, 30, 11]))
  end subroutine

  subroutine by_element()
    real(real64), dimension(3, 4) :: a, got, last, sums, greatest
    real(real64) :: values(7, 4), taken(7, 4)
    integer :: at(7, 4), i, j
    type(ndm_view) :: there
    a = reshape(counting(size(a)), shape(a))
    at = reshape(picks(size(at), 3), shape(at))
    there = resident(at, NDM_I32)
    call ndm_gather(ctx, taken, a, there, dim=1)
    call check("gather", all([((taken(i, j) == a(at(i, j), j), i = 1, 7), j = 1, 4)]))
    values = reshape(wild(size(values)), shape(values))
    last = a
    sums = a
    greatest = a
    do j = 1, 4
      do i = 1, 7
        last(at(i, j), j) = values(i, j)
        sums(at(i, j), j) = sums(at(i, j), j) + values(i, j)
        greatest(at(i, j), j) = max(greatest(at(i, j), j), values(i, j))
      end do
    end do
    got = a
    call ndm_scatter(ctx, got, values, there, dim=1)
    call check("scatter", all(got == last))
    got = a
    call ndm_scatter_add(ctx, got, values, there, dim=1)
    call check("scatter_add", all(got == sums))
    got = a
    call ndm_scatter_reduce(ctx, got, values, there, NDM_MAX, dim=1)
    call check("scatter_reduce", all(got == greatest))
  end subroutine

  subroutine windows()
    integer :: a(6, 5), got(4, 7), want(4, 7)
    type(ndm_view) :: there
    a = reshape(counting(size(a)), shape(a))
    want = 0
    there = resident(want, NDM_I32)
    want(2:3, 5:7) = a(4:5, 1:3)
    call ndm_copy_window(ctx, there, a, [2, 3], dst_start=resident([2, 5], NDM_I64), &
                         src_start=[4, 1])
    call ndm_copy(ctx, got, there)
    call check("copy_window", all(got == want))
    want(1:1, 1:2) = a(1:1, 1:2)
    call ndm_copy_window(ctx, got, a, [1_int64, 2_int64])
    call check("a window starts at the first element", all(got == want))
  end subroutine

  subroutine weighted_moves()
    integer :: x(2, 4), from(5), to(5), weight(1, 5), winner(2, 3), e
    real(real64) :: got(2, 3), want(2, 3)
    x = reshape(counting(size(x)), shape(x))
    from = [1, 4, 2, 4, 3]
    to = [3, 1, 1, 3, 2]
    weight(1, :) = [2, 3, 5, 7, 11]
    want = 0
    do e = 1, 4
      want(:, to(e)) = want(:, to(e)) + weight(1, e) * x(:, from(e))
    end do
    call ndm_move(ctx, got, resident(x, NDM_F64), dst_index=to, src_index=from, weight=weight, &
                  count=4, reduction=NDM_SUM, clear=.true.)
    call check("move with a weight and a count", all(got == want))
    call ndm_move(ctx, got, resident(x, NDM_F64), dst_index=to, src_index=from, reduction=NDM_MAX, &
                  clear=.true., arg=winner)
    call check("arg counts from 1", all(winner(1, :) == [2, 5, 4]))
  end subroutine

  subroutine several_indices()
    integer :: a(2, 3, 4, 5), got(2, 3), i(3), j(3), k(3), e
    type(ndm_view) :: indices(3)
    a = reshape(counting(size(a)), shape(a))
    i = [3, 1, 2]
    j = [4, 4, 1]
    k = [2, 5, 3]
    indices = [resident(i, NDM_I32), resident(j, NDM_I32), resident(k, NDM_I32)]
    call ndm_move(ctx, got, a, src_index=indices)
    call check("an index for each dimension", &
               all([(got(:, e) == a(:, i(e), j(e), k(e)), e = 1, 3)]))
    indices(1) = resident(i + 3 * (j - 1), NDM_I32)
    call ndm_move(ctx, a, -got, dst_index=[indices(1), indices(3)], dst_dims=[2, 1])
    call check("a flat index beside a plain one", &
               all([(-got(:, e) == a(:, i(e), j(e), k(e)), e = 1, 3)]) .and. count(a < 0) == 6)
  end subroutine

  subroutine positions()
    integer :: a(2, 3), found(4), total
    a = reshape([0, 5, 7, 0, 0, 9], shape(a))
    call ndm_nonzero(ctx, found, total, resident(a > 0, NDM_BOOL))
    call check("nonzero, with the end position as padding", &
               total == 3 .and. all(found == [2, 3, 6, 7]))
  end subroutine

  subroutine dot_products()
    real :: a(5, 2, 3), b(5, 2, 4), got(2, 3)
    integer :: i(3), j(3), e, h
    a = reshape(counting(size(a)), shape(a))
    b = reshape(picks(size(b), 9), shape(b))
    i = [3, 1, 3]
    j = [2, 4, 1]
    call ndm_index_dot(ctx, got, resident(a, NDM_F32), b, i, j)
    call check("index_dot", &
               all([((got(h, e) == sum(a(:, h, i(e)) * b(:, h, j(e))), h = 1, 2), e = 1, 3)]))
  end subroutine

  subroutine scaled_casts()
    real :: x(6, 2), scales(2, 2), back(6, 2), g
    integer(int8) :: codes(6, 2)
    x = reshape([127, 3, -5, 9, 254, 8, 4, 508, 12, 16, -1016, 24], shape(x))
    call ndm_quantize(ctx, codes, scales, resident(x, NDM_F32), block=[4, 1])
    call check("quantize", all(reshape(scales, [4]) == [1, 2, 4, 8]) .and. &
               all(codes == x / scales([1, 1, 1, 1, 2, 2], :)))
    call ndm_dequantize(ctx, back, resident(codes, NDM_I8), scales, block=[4, 1])
    call check("dequantize", all(back == x))
    call ndm_quantize(ctx, codes, scales(1, :), x, block=[NDM_WHOLE_AXIS, 1], least=2032.0)
    call check("least, and a block that spans its dimension", all(scales(1, :) == 16))
    g = 2
    call ndm_quantize(ctx, codes(:2, 1), g, [8.0, -4.0], block=2, rule=NDM_SCALE_GIVEN, &
                      apply=NDM_APPLY_RECIPROCAL, zero=3, tensor_scale=2.0)
    call ndm_dequantize(ctx, back(:2, 1), codes(:2, 1), g, block=2, zero=3, tensor_scale=2.0)
    call check("given scales", all(codes(:2, 1) == [5, 2]) .and. all(back(:2, 1) == [8, -4]))
    call ndm_tensor_scale(ctx, g, resident([5.0, -5376.0], NDM_F32))
    call check("tensor_scale", g == 2)
  end subroutine

  subroutine recipes()
    real :: x(64, 3), back(64, 3)
    integer(int8) :: codes(32, 3), scales(2, 3)
    integer :: tiled(4, 2, 32, 4, 1)
    type(ndm_view) :: planned_codes, planned_scales
    call ndm_recipe("mxfp4", shape(x), planned_codes, planned_scales)
    call check("a recipe's blocks lie along the first dimension", &
               all(ndm_shape(planned_codes) == shape(codes)) .and. &
               all(ndm_shape(planned_scales) == shape(scales)) .and. &
               ndm_dtype(planned_codes) == NDM_F4E2M1X2 .and. &
               ndm_dtype(planned_scales) == NDM_F8E8M0)
    x(1::2, :) = 0.5
    x(2::2, :) = 6
    x(33:, 2) = x(33:, 2) / 4
    call ndm_quantize(ctx, codes, scales, resident(x, NDM_F32), recipe="mxfp4")
    call ndm_dequantize(ctx, back, codes, scales, recipe="mxfp4")
    call check("mxfp4 in arrays of integers", all(codes == int(z"71")) .and. all(back == x) .and. &
               all(reshape(scales, [6]) == [127, 127, 127, 125, 127, 127]))
    ! Scale (6, 35) has c = 5 and r = 34.
    call ndm_copy(ctx, tiled, ndm_tiled_scales(resident(counting(1024), NDM_I32), [8, 100]))
    call check("tiled scales", tiled(2, 2, 3, 2, 1) == 1 + 512 + 2 * 16 + 4 + 1)
  end subroutine

  subroutine comparisons()
    real :: a(4, 3), b(4, 3)
    type(ndm_difference) :: difference
    integer :: stat
    a = 2
    b = a
    call ndm_compare(ctx, difference, a, resident(b, NDM_F32))
    call check("equal arrays", difference%count == 0 .and. difference%max_ulps == 0)
    b(4, 2) = nearest(2.0, 1.0)
    b(1, 3) = nearest(b(4, 2), 1.0)
    call ndm_compare(ctx, difference, a, resident(b, NDM_F32))
    call check("the first difference in array element order", difference%count == 2 .and. &
               difference%max_ulps == 2 .and. all(difference%first == [4, 2]) .and. &
               difference%a_bits(1) == transfer(2.0, 0) .and. &
               difference%b_bits(1) == transfer(b(4, 2), 0) .and. &
               index(difference%text, "at (4, 2)") > 0)
    call ndm_compare(ctx, difference, -huge(0_int64), huge(0_int64))
    call check("a distance past huge stays there", difference%max_ulps == huge(0_int64))
    call ndm_compare(ctx, difference, a, b(:, :2), stat=stat)
    call check("a failed comparison is no match", &
               stat == NDM_ERR_SHAPE .and. difference%count == -1)
  end subroutine

  ! The values are those of docs/checking.md for C's [3][2] and [2][3].
  subroutine digests()
    integer :: a(4, 3)
    integer(int64) :: dense, strided, turned
    character(16) :: text(3)
    a = -1
    a(3:1:-2, :) = reshape(counting(6) - 1, [2, 3])
    call ndm_digest(ctx, dense, resident(a(3:1:-2, :), NDM_I32))
    call ndm_digest(ctx, strided, a(3:1:-2, :))
    call ndm_digest(ctx, turned, reshape(counting(6) - 1, [3, 2]))
    write (text, "(z16.16)") dense, strided, turned
    call check("a(m, n) has the digest of C's [n][m]", &
               all(text == ["074AEA68997B1161", "074AEA68997B1161", "E19E33F665D593CF"]))
  end subroutine
end module
