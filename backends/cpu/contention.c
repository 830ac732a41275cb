/* Notices when other work keeps the cores busy. A team ends only once each of its threads has had a
 * turn on a core, which then takes milliseconds, however small the call. */
#include "backends/cpu/cpu.h"
#include "src/core/arith.h"

#include <time.h>

enum {
    MOST_SAVINGS_NS = 20000000, /* cover a rare stall on an idle machine */
    MOST_DEBT_NS = 20000000,
    FRESH_START_NS = 1000000, /* covers waking the threads after a pause */
    PAUSE_FOR_DEBT = 16       /* so that finding out again costs a sixteenth of the time */
};

static _Thread_local int64_t savings_ns = MOST_SAVINGS_NS, paused_until_ns;

int64_t ndmi_cpu_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

void ndmi_cpu_note_team_time(int64_t start_ns, int64_t worked_ns)
{
    int64_t now = ndmi_cpu_now_ns();
    savings_ns = ndmi_min(savings_ns + worked_ns - (now - start_ns), MOST_SAVINGS_NS);
    if (savings_ns < 0) {
        paused_until_ns = now + PAUSE_FOR_DEBT * ndmi_min(-savings_ns, MOST_DEBT_NS);
        savings_ns = FRESH_START_NS;
    }
}

bool ndmi_cpu_teams_are_paused(void) { return ndmi_cpu_now_ns() < paused_until_ns; }
