/* A pool of events, and their times on the host's clock.
 *
 * CUDA gives only the milliseconds between two events, as a float, which after an hour has steps of
 * a quarter of a millisecond. Nor does it promise a negative time, and queues are read in any
 * order. So each call is measured from an anchor: a recent call that had ended when it was
 * submitted.
 *
 * The two clocks also drift apart. Rather than stop the device to compare them, we use that no call
 * begins before it is submitted or ends after it is read. */
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "device/cuda/card.h"

enum { ANCHOR_REACH = 1000000000 }; /* Nanoseconds. Within it, a float's steps are 61 or fewer. */

static struct stopwatch *hold(struct stopwatch *watch)
{
    if (watch)
        watch->holders++;
    return watch;
}

static void let_go(struct timeline *timeline, struct stopwatch *watch)
{
    if (watch && --watch->holders == 0) {
        watch->next = timeline->spare;
        timeline->spare = watch;
    }
}

bool timeline_close(struct timeline *timeline, struct error *error)
{
    bool fine = true;
    let_go(timeline, timeline->anchor);
    while (timeline->spare) {
        struct stopwatch *watch = timeline->spare;
        timeline->spare = watch->next;
        fine = fine && (!watch->begin || CUDA(cudaEventDestroy, watch->begin)) &&
               (!watch->end || CUDA(cudaEventDestroy, watch->end));
        free(watch);
    }
    return fine;
}

void timeline_give_back(struct timeline *timeline, struct stopwatch *watch)
{
    let_go(timeline, watch->anchor);
    let_go(timeline, watch);
}

/* Recording an event anew does not disturb the waits that are already queued for it. */
struct stopwatch *timeline_take(struct timeline *timeline, struct error *error)
{
    struct stopwatch *watch = timeline->spare ? timeline->spare : calloc(1, sizeof *watch);
    if (!watch) {
        fail(error, "out of memory for an event");
        return NULL;
    }
    timeline->spare = watch->next;
    watch->holders = 1;
    watch->anchor = hold(timeline->anchor);
    if ((!watch->begin && !CUDA(cudaEventCreateWithFlags, &watch->begin, cudaEventDefault)) ||
        (!watch->end && !CUDA(cudaEventCreateWithFlags, &watch->end, cudaEventDefault))) {
        timeline_give_back(timeline, watch);
        return NULL;
    }
    watch->submitted = clock_nanoseconds();
    return watch;
}

static bool add_elapsed(int64_t *time, cudaEvent_t earlier, cudaEvent_t later, struct error *error)
{
    float milliseconds = 0;
    if (!CUDA(cudaEventElapsedTime, &milliseconds, earlier, later))
        return false;
    *time += llround((double)milliseconds * 1e6);
    return true;
}

bool timeline_read(struct timeline *timeline, struct stopwatch *watch, struct range *nanoseconds,
                   struct error *error)
{
    int64_t begin = watch->anchor->ended;
    if (!add_elapsed(&begin, watch->anchor->end, watch->begin, error))
        return false;
    watch->ended = begin;
    if (!add_elapsed(&watch->ended, watch->begin, watch->end, error))
        return false;
    if (watch->ended - timeline->anchor->ended > ANCHOR_REACH) {
        let_go(timeline, timeline->anchor);
        timeline->anchor = hold(watch);
    }
    timeline->offset = min64(max64(timeline->offset, watch->submitted - begin),
                             clock_nanoseconds() - watch->ended);
    *nanoseconds = (struct range){max64(begin + timeline->offset, watch->submitted),
                                  watch->ended + timeline->offset};
    return true;
}

/* The card's clock counts from the first anchor. The offset starts out too small, and a few empty
 * calls bring it within a launch's delay. */
bool timeline_open(struct timeline *timeline, cudaStream_t stream, struct error *error)
{
    enum { ROUNDS = 8 };
    timeline->offset = clock_nanoseconds();
    timeline->anchor = timeline_take(timeline, error);
    bool fine = timeline->anchor && CUDA(cudaEventRecord, timeline->anchor->end, stream);
    for (int round = 0; fine && round < ROUNDS; round++) {
        struct stopwatch *watch = timeline_take(timeline, error);
        struct range times;
        if (!watch)
            return false;
        fine = CUDA(cudaEventRecord, watch->begin, stream) &&
               CUDA(cudaEventRecord, watch->end, stream) && CUDA(cudaStreamSynchronize, stream) &&
               timeline_read(timeline, watch, &times, error);
        timeline_give_back(timeline, watch);
    }
    return fine;
}
