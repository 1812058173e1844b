/* Stands in for `nvidia-cuda-mps-control -f`. It has a server as its child, notes each start in the
 * file "starts", and tells each client its CUDA_VISIBLE_DEVICES. MLC_MPS_FAULT may be:
 *
 *   exits     it ends at once
 *   hangs     it never opens its socket
 *   refuses   the server fails for each client
 *   stays     it and its server ignore SIGTERM */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int has_fault(const char* name) {
    const char* fault = getenv("MLC_MPS_FAULT");
    return fault && strcmp(fault, name) == 0;
}

int main(int argc, char** argv) {
    const char* directory = getenv("CUDA_MPS_PIPE_DIRECTORY");
    FILE* starts = fopen("starts", "a");
    if (argc != 2 || strcmp(argv[1], "-f") != 0 || !directory || !starts) return 2;
    fprintf(starts, "%s\n", directory);
    fclose(starts);

    if (has_fault("exits")) return puts("no luck today");
    if (has_fault("stays")) signal(SIGTERM, SIG_IGN);
    if (fork() == 0 || has_fault("hangs")) return pause();

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/control", directory);
    const int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    if (bind(listener, (struct sockaddr*)&address, sizeof address) || listen(listener, 64))
        return 1;
    const char* visible = getenv("CUDA_VISIBLE_DEVICES");
    if (!visible) visible = "all";
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        if (!has_fault("refuses")) send(client, visible, strlen(visible), MSG_NOSIGNAL);
    }
    return 1;
}
