#include "kernels/cpu/index.h"
#include "kernels/cpu/line.h"

/* Zero bits stay zero bits through every cast. */
static const char zero_element[NDMI_MAX_WIDTH];

/* One index serves the whole line. */
static void read_row(ndmi_cpu_read_job *job, const ndmi_walk *walk)
{
    const ndmi_indexing *io = &job->plan->io;
    int64_t coordinate = ndmi_cpu_resolve(io, walk, 0, &job->first_bad);
    char *dst = io->dst + walk->offset[NDMI_DST];
    if (coordinate < 0)
        ndmi_cast_line(dst, walk->step[NDMI_DST], zero_element, 0, walk->length, io->cast);
    else
        ndmi_cast_line(dst, walk->step[NDMI_DST],
                       io->src + walk->offset[NDMI_SRC] + coordinate * job->plan->table_stride,
                       walk->step[NDMI_SRC], walk->length, io->cast);
}

NDMI_INLINE void read_each(ndmi_cpu_read_job *job, const ndmi_walk *walk, int width)
{
    const ndmi_indexing io = job->plan->io;
    int64_t table_stride = job->plan->table_stride;
    ndmi_chunk picked;
    for (int64_t done = 0; done < walk->length; done += NDMI_CHUNK) {
        int64_t length = ndmi_min(walk->length - done, NDMI_CHUNK);
        for (int64_t k = done; k < done + length; k++) {
            int64_t coordinate = ndmi_cpu_resolve(&io, walk, k, &job->first_bad);
            int64_t lane = walk->offset[NDMI_SRC] + k * walk->step[NDMI_SRC];
            memcpy(picked.bytes + (k - done) * width,
                   coordinate < 0 ? zero_element : io.src + lane + coordinate * table_stride,
                   (size_t)width);
        }
        ndmi_cast_line(io.dst + walk->offset[NDMI_DST] + done * walk->step[NDMI_DST],
                       walk->step[NDMI_DST], picked.bytes, width, length, io.cast);
    }
}

static void read_elements(ndmi_cpu_read_job *job, const ndmi_walk *walk)
{
    switch (ndmi_width(job->plan->io.cast.from)) {
    case 1: read_each(job, walk, 1); break;
    case 2: read_each(job, walk, 2); break;
    case 4: read_each(job, walk, 4); break;
    case 8: read_each(job, walk, 8); break;
    default: read_each(job, walk, NDMI_MAX_WIDTH);
    }
}

static void check_elements(ndmi_cpu_read_job *job, const ndmi_walk *walk)
{
    for (int64_t k = 0; k < walk->length; k++)
        ndmi_cpu_resolve(&job->plan->io, walk, k, &job->first_bad);
}

void ndmi_cpu_read(void *job, int64_t begin, int64_t end)
{
    ndmi_cpu_read_job *read = job;
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, &read->plan->layout, begin, end); walk.length;
         ndmi_walk_next(&walk)) {
        if (!read->plan->io.dst)
            check_elements(read, &walk);
        else if (walk.step[NDMI_INDEX] == 0)
            read_row(read, &walk);
        else
            read_elements(read, &walk);
    }
}
