/* Runs each stream's work in order. Callbacks get a thread of their own, as in the driver. */
#include <stdlib.h>

#include "state.h"

/* Driver 580 holds up the caller of one more, and every other thread's launches, until one has run. */
enum { MOST_CALLBACKS = 56 };

int active_captures;

static pthread_cond_t progressed = PTHREAD_COND_INITIALIZER;
static queue *all_queues;
static queue *busy_queues;
static uint64_t releases;
static bool callbacks_are_served, callbacks_are_withheld;
static int pending_callbacks;

queue *queue_create(CUcontext context, bool is_blocking) {
    queue *made = allocate_zeroed(sizeof *made);
    *made = (queue){.next = all_queues,
                    .context = context,
                    .id = all_queues ? all_queues->id + 1 : 0,
                    .is_blocking = is_blocking};
    all_queues = made;
    return made;
}

queue *legacy_queue(CUcontext context) {
    static queue *legacy[DOUBLE_DEVICES];
    if (!legacy[context->device]) {
        legacy[context->device] = queue_create(context, true);
        legacy[context->device]->is_legacy = true;
    }
    return legacy[context->device];
}

bool blocking_stream_is_capturing(CUcontext context) {
    for (const queue *each = all_queues; each && active_captures > 0; each = each->next)
        if (each->capture && each->is_blocking && each->context == context)
            return true;
    return false;
}

bool is_reached(point at) {
    return !at.queue || at.queue->finished >= at.position;
}

void wait_until(point at) {
    while (!is_reached(at))
        pthread_cond_wait(&progressed, &double_lock);
}

static bool first_is_ready(const queue *self) {
    const work *first = self->first;
    return first &&
           (self->context->fault || (is_reached(first->after) && first->held_until_release <= releases));
}

static void finish_first(queue *self) {
    work *done = self->first;
    self->first = done->next;
    self->finished++;
    free(done);
}

static void run_ready_work(void) {
    for (bool ran = true; ran;) {
        ran = false;
        for (queue **link = &busy_queues; *link;) {
            queue *each = *link;
            for (; first_is_ready(each) && !each->first->callback; ran = true) {
                if (each->first->run && !each->context->fault)
                    each->first->run(each->first);
                finish_first(each);
            }
            if (each->first)
                link = &each->next_busy;
            else
                *link = each->next_busy;
        }
    }
    pthread_cond_broadcast(&progressed);
}

static void *serve_callbacks(void *unused) {
    in_callback = true;
    pthread_mutex_lock(&double_lock);
    for (;;) {
        queue *ready = busy_queues;
        while (ready && !first_is_ready(ready))
            ready = ready->next_busy;
        if (!ready || callbacks_are_withheld) {
            pthread_cond_wait(&progressed, &double_lock);
            continue;
        }
        work call = *ready->first;
        CUresult result = ready->context->fault;
        pthread_mutex_unlock(&double_lock);
        call.callback(NULL, result, call.target);
        pthread_mutex_lock(&double_lock);
        pending_callbacks--;
        finish_first(ready);
        run_ready_work();
    }
    return unused;
}

static void append(queue *self, work added) {
    work *made = allocate_zeroed(sizeof *made);
    *made = added;
    if (self->first) {
        self->last->next = made;
    } else {
        self->first = made;
        self->next_busy = busy_queues;
        busy_queues = self;
    }
    self->last = made;
    self->queued++;
}

static bool are_implicitly_ordered(const queue *a, const queue *b) {
    return a->context == b->context && a->is_legacy != b->is_legacy && a->is_blocking && b->is_blocking;
}

point queue_add(queue *self, work added) {
    if (self->capture)
        broken_rule("the double captures only kernels and events");
    if (self->is_legacy && blocking_stream_is_capturing(self->context))
        broken_rule("using the legacy stream ruins a blocking stream's capture");
    if (added.callback && ++pending_callbacks > MOST_CALLBACKS)
        broken_rule("with so many callbacks pending, this would wait for the GPU");
    pthread_t thread;
    if (added.callback && !callbacks_are_served)
        callbacks_are_served =
            pthread_create(&thread, NULL, serve_callbacks, NULL) == 0 && pthread_detach(thread) == 0;
    for (queue *other = busy_queues; other; other = other->next_busy)
        if (are_implicitly_ordered(self, other))
            append(self, (work){.after = {other, other->queued}});
    append(self, added);
    run_ready_work();
    return (point){self, self->queued};
}

void double_hold(void *handle) {
    LOCK();
    queue_add(any_queue_of(handle), (work){.held_until_release = releases + 1});
}

void double_release(void *handle) {
    LOCK();
    for (work *each = any_queue_of(handle)->first; each; each = each->next)
        each->held_until_release = 0;
    run_ready_work();
}

void double_release_all(void) {
    LOCK();
    releases++;
    run_ready_work();
}

int double_pending_callbacks(void) {
    LOCK();
    return pending_callbacks;
}

void double_withhold_callbacks(void) {
    LOCK();
    callbacks_are_withheld = true;
}

void double_fault(int device) {
    LOCK();
    contexts[device].fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    run_ready_work();
}
