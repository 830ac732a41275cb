// A part of the table in shared memory, which takes updates in order and without a sort. Each bin
// belongs to one thread. A multisplit puts a chunk's updates into those threads' queues, and each
// thread goes through its own.
#pragma once

#include "kernels/cuda/scatter/cast_reducer.cuh"
#include "kernels/cuda/scatter/multisplit.cuh"

// At the end of the room, each queue has a spare sum, to which its padding goes. The bins' sums
// follow, and then a byte for each that says whether an entry has named it.
template <class R> struct BinsRoom {
    static constexpr int GROUP = 32 / R::width; // updates that a thread reads at once
    static constexpr int LENGTH = NDMI_SPLIT_CHUNK + QUEUES * (GROUP - 1);
    static constexpr int END = NDMI_BINS_BYTES(R::width, 0) - QUEUES * R::width;
    Multisplit multisplit;
    alignas(16) typename R::Sum term[LENGTH];
    alignas(16) uint16_t place[LENGTH]; // among the sums, counted from the spare ones
};

template <class R> struct Bins {
    using Sum = typename R::Sum;
    static constexpr int GROUP = BinsRoom<R>::GROUP, BATCH = 4;

    const ndmi_reduction &op;
    int count;
    BinsRoom<R> &room = *shared_array<BinsRoom<R>>(0);
    Sum *sums = shared_array<Sum>(BinsRoom<R>::END) + QUEUES;
    bool *named = reinterpret_cast<bool *>(sums + count);

    // Calls function(first, places) for each batch of a thread's bins, which lie SPLIT_THREADS
    // apart. elements(bins, addresses) gives NULL for a bin that stands for no element.
    template <class Elements, class Wanted, class Function>
    NDMI_DEVICE_INLINE void for_each_batch(Elements elements, Wanted wanted, Function function)
    {
#pragma unroll 1
        for (int first = threadIdx.x; first < count; first += BATCH * SPLIT_THREADS) {
            int bin[BATCH];
            char *address[BATCH];
#pragma unroll
            for (int k = 0; k < BATCH; k++)
                bin[k] = min(first + k * SPLIT_THREADS, count - 1);
            elements(bin, address);
            function(first, [&](auto visit) {
#pragma unroll
                for (int k = 0; k < BATCH; k++)
                    if (first + k * SPLIT_THREADS < count && address[k] && wanted(bin[k]))
                        visit(k, address[k]);
            });
        }
    }

    template <class Elements> NDMI_DEVICE_INLINE void load(Elements elements)
    {
        auto all = [](int) { return true; };
        for_each_batch(elements, all, [&](int first, auto places) {
            Sum sum[BATCH] = {};
            R::load_sums(op, places, sum);
#pragma unroll
            for (int k = 0, bin = first; k < BATCH && bin < count; k++, bin += SPLIT_THREADS) {
                sums[bin] = sum[k];
                named[bin] = false;
            }
        });
    }

    // A barrier must come between this and the last chunk.
    template <class Elements> NDMI_DEVICE_INLINE void store(Elements elements)
    {
        auto is_named = [&](int bin) { return named[bin]; };
        for_each_batch(elements, is_named, [&](int first, auto places) {
            Sum sum[BATCH];
#pragma unroll
            for (int k = 0; k < BATCH; k++)
                sum[k] = sums[min(first + k * SPLIT_THREADS, count - 1)];
            R::store_sums(op, places, sum);
        });
    }

    using Places = Vector<2, GROUP>;

    NDMI_DEVICE_INLINE Places places_at(int at) const
    {
        return Places::load(reinterpret_cast<const char *>(room.place + at));
    }

    // Whether N groups have all their updates for one sum.
    template <int N> NDMI_DEVICE_INLINE bool all_go_to(uint32_t place, int at) const
    {
        uint32_t others = 0;
#pragma unroll
        for (int k = 0; k < N; k++)
#pragma unroll
            for (uint32_t pair : places_at(at + k * GROUP).word)
                others |= pair ^ place * 0x10001;
        return others == 0;
    }

    // Calls function(k, term) for the terms of N groups.
    template <int N, class Function>
    NDMI_DEVICE_INLINE void for_terms(int at, Function function) const
    {
        using Terms = Vector<R::width, GROUP / 2>;
        Terms terms[2 * N];
#pragma unroll
        for (int k = 0; k < 2 * N; k++)
            terms[k] = Terms::load(reinterpret_cast<const char *>(room.term + at) + 16 * k);
#pragma unroll
        for (int k = 0; k < N * GROUP; k++)
            function(k, terms[k / (GROUP / 2)][k % (GROUP / 2)]);
    }

    // A crowded bin sets the pace, so its sum stays in a register while nothing else comes.
    template <class Combine> NDMI_DEVICE_INLINE void serve(int at, int end, Combine combine)
    {
        constexpr int STREAK = 4;
        Sum *all = sums - QUEUES;
#pragma unroll 1
        while (at < end) {
            Places places = places_at(at);
            if (!all_go_to<1>(places[0], at)) {
                for_terms<1>(
                    at, [&](int k, Sum term) { all[places[k]] = combine(all[places[k]], term); });
                at += GROUP;
                continue;
            }
            Sum sum = all[places[0]];
            for_terms<1>(at, [&](int, Sum term) { sum = combine(sum, term); });
#pragma unroll 1
            for (at += GROUP; at + STREAK * GROUP <= end; at += STREAK * GROUP) {
                Sum next = sum;
                bool goes_on = all_go_to<STREAK>(places[0], at);
                for_terms<STREAK>(at, [&](int, Sum term) { next = combine(next, term); });
                sum = goes_on ? next : sum;
                if (!goes_on)
                    break;
            }
            all[places[0]] = sum;
        }
    }

    NDMI_DEVICE_INLINE void serve(Queue mine)
    {
        __syncthreads();
        R::with_operation(
            op, [&](auto combine) { serve(mine.first, mine.first + mine.length, combine); });
    }

    // For all threads, which must then serve their queues. A negative bin stands for no update.
    template <int U>
    NDMI_DEVICE_INLINE Queue enqueue(int steps, const int (&bin)[U],
                                     typename R::Update (&update)[U])
    {
        Sum term[U];
        int queue[U], at[U];
        R::make_terms(op, update);
        map(update, term, [](auto bits) { return bits; });
        // Folding the high bits in spreads the same bin of many slices over the threads.
        map(bin, queue, [](int k) { return k ^ (k >> 8 & (QUEUES - 1)); });
        Queue mine = room.multisplit.template split<GROUP>(steps, queue, at, [&](Queue own) {
            Places padding = {};
            map(padding.word, padding.word, [](uint32_t) { return threadIdx.x * 0x10001; });
            if (own.length % GROUP)
                padding.store(
                    reinterpret_cast<char *>(room.place + own.first + own.length / GROUP * GROUP));
        });
#pragma unroll
        for (int u = 0; u < U; u++) {
            if (bin[u] >= 0) {
                room.place[at[u]] = static_cast<uint16_t>(bin[u] + QUEUES);
                room.term[at[u]] = term[u];
                named[bin[u]] = true;
            }
        }
        return mine;
    }
};
