#include <memlocus.h>
#include <stdio.h>

mlc_path_t best_path(const void* buffer, size_t length) {
    mlc_peer_t peer = {.struct_size = sizeof peer, .locality = MLC_PEER_THIS_NODE};
    mlc_route_t route = {.struct_size = sizeof route};
    if (mlc_route_get(buffer, length, &peer, &route) != MLC_OK) return MLC_PATH_STAGED;

    mlc_refusal_t why = route.refusals[MLC_PATH_LEGACY_IPC];
    if (why != MLC_REFUSAL_NONE) printf("%s; %s\n", mlc_refusal_reason(why), mlc_refusal_cure(why));
    return route.paths[0];
}
