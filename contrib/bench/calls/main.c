/* Times MPI calls, each beside hand-written code. It knows nothing of memlocus.
 *
 *     calls GATE WAYS MILLISECONDS SECONDS CASE...
 *
 * It starts up, says "ready", and times nothing until it can lock the file GATE. WAYS lists what
 * takes turns: plain, device and pinned. With "growth", a case's set-up and memory are measured
 * too; with "aged", the plain call warms up at least 12 times; with "short", nothing above 1 MiB is
 * done by hand; with "warm" or "device", long-lived cudaMalloc buffers are sent a few times first.
 * Each way has MILLISECONDS to warm up and as many to be timed. A case that takes
 * SECONDS ends the job. A case is FAMILY/SHAPE/MEMORY/BYTES[xPIECES], and only sums take more than
 * two ranks. Rank 0 prints a JSON object for each, with times in microseconds.
 * The word "pause" among the cases says "ready" again, and waits for GATE.1, then GATE.2, and so
 * on. */
#include "calls.h"

#include <malloc.h>
#include <signal.h>

enum {
    WARM_UP_CALLS = 20,
    AGEING_CALLS = 12,
    MOST_RANKS = 16,
    MOST_BURSTS = 15,
    LONGEST_BURST = 2000
};
static const double burst_seconds = 1e-3;
static const char* const way_names[WAYS] = {"plain", "device", "pinned"};

int rank, ranks;
case_t current;
binding_t binding;
static const char* wanted_ways;
static double budget_seconds;

typedef struct {
    bool runs;
    int wrong;
    int calls; /* in a burst */
    int bursts;
    double spent, first_call, seconds[MOST_BURSTS];
} timing_t;

static bool is_wanted(const char* word) { return strstr(wanted_ways, word) != NULL; }

/* Seconds for each call: all of them, and those that count. */
typedef struct {
    double whole, counted;
} burst_t;

/* The slowest rank's times. All ranks get them, and so decide alike. */
static burst_t time_burst(int calls) {
    const bool idle = is_idle();
    current.untimed = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = since_boot();
    for (int call = 0; call < calls && !idle; ++call) {
        if (binding.call) {
            binding.call(current.family->name, current.way, current.layout.count);
        } else {
            current.family->call();
        }
    }
    const double whole = since_boot() - start;
    double seconds[] = {whole / calls, (whole - current.untimed) / calls};
    MPI_Allreduce(MPI_IN_PLACE, seconds, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return (burst_t){seconds[0], seconds[1]};
}

static void warm_up(timing_t* timing) {
    double last = timing->first_call = time_burst(1).whole, spent = last;
    const int fewest = current.way == PLAIN && is_wanted("aged") ? AGEING_CALLS : 1;
    for (int call = 1; call < WARM_UP_CALLS && (call < fewest || spent < budget_seconds); ++call) {
        spent += last = time_burst(1).whole;
    }
    timing->calls =
        last * LONGEST_BURST < burst_seconds ? LONGEST_BURST : 1 + (int)(burst_seconds / last);
}

/* The first burst after the warm-up carries new data, and is checked. It is a single call if a
 * second one would add to the result. */
static void take_sample(timing_t* timing) {
    if (timing->bursts == 0) write_buffers();
    const source_t source = current.family->source;
    const bool adds_up = source == SUMMED_IN_PLACE || source == SUMMED_LOCALLY;
    const int calls = adds_up && timing->bursts == 0 ? 1 : timing->calls;
    const burst_t burst = time_burst(calls);
    if (timing->bursts == 0) {
        timing->wrong = !arrived_whole(&current.layout, current.buffers[IN], current.seed);
        MPI_Allreduce(MPI_IN_PLACE, &timing->wrong, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    timing->spent += burst.whole * calls;
    timing->seconds[timing->bursts++] = burst.counted / current.family->legs;
}

static bool takes_part(way_t way) {
    if (!is_wanted(way_names[way])) return false;
    if (way == PLAIN) return true;
    if (current.layout.on_cpu || !(current.family->ways >> way & 1)) return false;
    if (is_wanted("short") && current.layout.span[PACKED] > MIB) return false;
    /* Pinning this much takes long, and it cannot win. */
    return way == DEVICE || current.layout.span[PACKED] <= 4 * MIB || !takes_part(DEVICE);
}

static void take_turns(timing_t timings[WAYS]) {
    for (way_t way = PLAIN; way < WAYS; ++way) {
        timings[way].runs = takes_part(way);
        /* The ranks make their staging together. MPI_Pack's output is the device's. */
        const bool staged =
            timings[way].runs || (way == DEVICE && !strcmp(current.family->name, "pack"));
        for (side_t side = OUT; way != PLAIN && staged && side <= IN; ++side) staging(way, side);
    }
    for (int round = -1; round < MOST_BURSTS; ++round) {
        for (current.way = PLAIN; current.way < WAYS; ++current.way) {
            timing_t* timing = &timings[current.way];
            if (!timing->runs || timing->spent > budget_seconds) continue;
            (round < 0 ? warm_up : take_sample)(timing);
        }
    }
}

static double resident_mib(const char* field) {
    FILE* status = fopen("/proc/self/status", "re");
    require(status != NULL, "cannot read /proc/self/status");
    char line[256] = "";
    while (fgets(line, sizeof line, status) && strstr(line, field) != line) continue;
    fclose(status);
    return strtod(line + strlen(field), NULL) / 1024;
}

/* Returns the resident MiB, from which the peak now starts. */
static double reset_peak(void) {
    malloc_trim(0);
    const int file = open("/proc/self/clear_refs", O_WRONLY);
    require(write(file, "5", 1) == 1, "cannot reset the peak of resident memory");
    close(file);
    return resident_mib("VmRSS:");
}

static double free_gpu_mib(void) {
    size_t available = 0, total = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    CUDA(cudaMemGetInfo(&available, &total));
    return (double)available / MIB;
}

static void print(const char* figure, double value) {
    if (rank == 0) printf("{\"%s/%s\": %g}\n", current.name, figure, value);
}

static void time_case(const char* name) {
    char family[32], shape[32], memory[32];
    int length = 0;
    require(
        sscanf(name, "%31[^/]/%31[^/]/%31[^/]/%n", family, shape, memory, &length) == 3 && length,
        "a case is FAMILY/SHAPE/MEMORY/BYTES[xPIECES]");
    char* rest = NULL;
    long bytes = strtol(name + length, &rest, 10);
    long pieces = *rest == 'x' ? strtol(rest + 1, NULL, 10) : 1;
    require(bytes > 0 && bytes < INT32_MAX && pieces > 0 && pieces <= INT16_MAX,
            "a size is out of range");
    current = (case_t){.name = name, .family = family_named(family), .seed = current.seed};
    current.layout.on_cpu = is_on_cpu(memory);
    const source_t source = current.family->source;
    if (source == GATHERED || source == FROM_ALL || source == TRANSPOSED) pieces = 2;
    if (source == SUMMED_IN_PARTS) {
        pieces = ranks;
        bytes /= ranks;
    }
    current.layout.floats = source >= SUMMED;
    require(ranks == 2 || (current.layout.floats && !is_wanted(way_names[DEVICE])),
            "this case takes two ranks");

    const bool growth = is_wanted("growth");
    const double resident = growth ? reset_peak() : 0, start = since_boot();
    begin_shape(shape, (size_t)bytes, (int)pieces);
    const double making_types = since_boot() - start;
    begin_memory(memory, is_wanted(way_names[DEVICE]) || is_wanted("warm"));
    const double available = growth ? free_gpu_mib() : 0;
    timing_t timings[WAYS] = {0};
    take_turns(timings);
    if (growth) {
        print("first", 1e6 * (making_types + timings[PLAIN].first_call));
        print("resident", resident_mib("VmHWM:") - resident);
        print("gpu", available - free_gpu_mib());
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (binding.end_case) binding.end_case();
    end_family();
    end_memory();
    end_shape();

    for (int way = WAYS - 1; way >= PLAIN; --way) {
        timing_t* timing = &timings[way];
        if (timing->wrong) print("wrong", way);
        if (!timing->runs) continue;
        /* median() sorts. Whatever else runs on the host only adds to a host message's time. */
        const double middle = median(timing->seconds, timing->bursts);
        print(way_names[way], 1e6 * (strcmp(memory, "host") == 0 ? timing->seconds[0] : middle));
    }
    fflush(stdout);
}

static void give_up(int signal_number) {
    static const char message[] = "a case ran out of time\n";
    (void)signal_number;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_FAILURE);
}

/* Between the start and the end of MPI. */
void time_cases(int argc, char** argv) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(argc > 5 && ranks >= 2 && ranks <= MOST_RANKS,
            "usage: mpirun -n RANKS calls GATE WAYS MILLISECONDS SECONDS CASE...");
    wanted_ways = argv[2];
    budget_seconds = 1e-3 * strtod(argv[3], NULL);
    signal(SIGALRM, give_up);
    take_a_processor();
    wait_for_turn(argv[1]);
    for (int at = 5, pauses = 0; at < argc; ++at) {
        if (strcmp(argv[at], "pause") == 0) {
            char gate[PATH_MAX];
            snprintf(gate, sizeof gate, "%s.%d", argv[1], ++pauses);
            alarm(0);
            wait_for_turn(gate);
            continue;
        }
        alarm((unsigned)strtol(argv[4], NULL, 10));
        time_case(argv[at]);
    }
    alarm(0);
    wait_for_other_jobs(argv[1]);
}

int main(int argc, char** argv) {
    CUDA(cudaFree(NULL)); /* CUDA starts first, or Open MPI's ob1 would use no IPC at all */
    MPI_Init(NULL, NULL);
    time_cases(argc, argv);
    return MPI_Finalize();
}
