#include <memlocus.h>

void drop_registration(uint64_t id);

static void on_free(const mlc_event_t* event, void* arg) {
    (void)arg;
    drop_registration(event->info->id);
}

mlc_status_t watch_frees(mlc_subscription_t* subscription) {
    const mlc_subscription_attr_t attr = {
        .struct_size = sizeof attr, .handler = on_free, .events = MLC_EVENT_FREE};
    return mlc_subscribe(&attr, subscription);
}
