#include "tests/faults/shortage.h"

#include "tests/faults/tap.h"
#include "tests/faults/trial.h"

#include <string.h>

static int still_granted = -1; /* negative outside a shortage, and once it has struck */

void shortage_begin(int granted) { still_granted = granted; }

bool shortage_strikes(void) { return still_granted >= 0 && still_granted-- == 0; }

bool shortage_end(void)
{
    bool struck = still_granted < 0;
    still_granted = -1;
    return struck;
}

const char *check_refusal(ndm_status status, bool struck)
{
    if (struck && status == NDM_ERR_MEMORY && strstr(ndm_last_error(), "memory"))
        return NULL;
    return problem("%s allocation failed, and the call gave \"%s\": %s", struck ? "an" : "no",
                   ndm_status_text(status), ndm_last_error());
}

static const char *call_short(trial *t, int granted, bool *struck)
{
    shortage_begin(granted);
    ndm_status status = trial_call(t);
    *struck = shortage_end();
    if (status != NDM_ERR_MEMORY)
        return trial_check_result(t, status);
    const char *found = check_refusal(status, *struck);
    if (!found)
        found = trial_check_untouched(t);
    return found ? found : trial_check_result(t, trial_call(t));
}

const char *run_case_short(ndm_context *ctx, const test_case *c, int granted, bool *struck)
{
    trial t;
    const char *found = trial_begin(&t, ctx, c);
    if (!found)
        found = call_short(&t, granted, struck);
    trial_end(&t);
    return found ? problem("%s, failing allocation %d: %s", op_name(c->call.kind), granted, found)
                 : NULL;
}
