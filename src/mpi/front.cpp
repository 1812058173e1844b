#include "mpi/front.hpp"

#include <pthread.h>

#include <utility>

#include "base/literal.hpp"
#include "config/options.hpp"
#include "hook/entry_patch.hpp"
#include "hook/mmap_vector.hpp"
#include "mpi/ages.hpp"
#include "mpi/hooks.hpp"
#include "mpi/requests.hpp"
#include "mpi/teams.hpp"
#include "mpi/watch.hpp"
#include "report/job_report.hpp"
#include "team/mappings.hpp"
#include "transfer/guards.hpp"
#include "transfer/overrides.hpp"

namespace mlc::mpi {
namespace {

constinit decltype(Library::find_abilities) find_abilities = nullptr;

constinit std::atomic<bool> has_world{false};
constinit std::atomic<int> sessions{0};
constinit std::atomic<bool> has_had_session{false};

// UCX uses its fragments for a host buffer too, so this cannot wait for the rank's first GPU
// buffer.
void stand_before_copies(const stack::Abilities& mpi) {
    transfer::serve_transports();
    if (!mpi.is_over_ucx()) return;
    transfer::guard_fragments(is_established);
    transfer::avoid_first_waits_of_ucx();
}

// MPI_Finalize deletes the attributes of MPI_COMM_SELF newest first, and the program's callbacks
// may still communicate. So ours is the oldest.
int after_start(int result) {
    if (result != kSuccess) return result;
    const auto drain = [](Word /*communicator*/, int /*key*/, void* /*value*/, void* /*state*/) {
        sessions == 0 ? drain_freed_requests() : reap_freed_requests();
        if (sessions == 0) end_teams();
        has_world = false;
        return kSuccess;
    };
    int key = 0;
    if (pmpi.Comm_create_keyval(never_copy, +drain, &key, nullptr) == kSuccess) {
        pmpi.Comm_set_attr(abi.self, key, nullptr);
        pmpi.Comm_free_keyval(&key);
    }
    has_world = true;
    transfer::prepare_current_gpu();
    const stack::Abilities mpi = find_abilities();
    stand_before_copies(mpi);
    if (mpi.starts_with_fence) begin_teams();
    return result;
}

// The fence is part of starting the MPI, which a session may have done already.
template <auto kFunction, class... Parameters>
int start(Parameters... arguments) {
    if (is_routing && !has_had_session) publish_proof();
    report::join_job_report();
    const int result = (pmpi.*kFunction)(arguments...);
    report::close_job_report_to_newcomers();
    return is_routing ? after_start(result) : result;
}

template <auto kFunction, class... Parameters>
int finalize(Parameters... arguments) {
    note_finalize();
    is_finalizing = true;
    const int result = (pmpi.*kFunction)(arguments...);
    is_finalizing = false;
    note_finalize();
    return result;
}

int finalize_world() {
    report::hand_in_job_report();
    const int result = finalize<&Functions::Finalize>();
    report::leave_job_report();
    return result;
}

int open_session(Handle info, Handle handler, void* session) {
    has_had_session = true;
    const int result = pmpi.Session_init(info, handler, session);
    if (result == kSuccess) ++sessions;
    return result;
}

int close_session(void* session) {
    const bool is_last = sessions == 1 && !has_world;
    is_last ? drain_freed_requests() : reap_freed_requests();
    if (is_last) end_teams();
    const int result = finalize<&Functions::Session_finalize>(session);
    if (result == kSuccess) --sessions;
    return result;
}

int free_communicator(void* communicator) {
    const EndingCommunicator ending(communicator);
    return pmpi.Comm_free(communicator);
}

int disconnect(void* communicator) {
    const EndingCommunicator ending(communicator);
    if (ending.handle != 0) await_freed_requests(ending.handle);
    return pmpi.Comm_disconnect(communicator);
}

int commit_type(Handle* type) {
    const int result = pmpi.Type_commit(type);
    if (result == kSuccess) note_commit(abi.handle_at(type, 0));
    return result;
}

int free_type(Handle* type) {
    if (type != nullptr) note_free(abi.handle_at(type, 0));
    return pmpi.Type_free(type);
}

int duplicate_type(Handle old_type, Handle* new_type) {
    const int result = pmpi.Type_dup(old_type, new_type);
    if (result == kSuccess) note_duplicate(abi.handle(old_type), abi.handle_at(new_type, 0));
    return result;
}

int get_view(Handle file, Count* displacement, Handle* element, Handle* tile,
             char* representation) {
    const int result = pmpi.File_get_view(file, displacement, element, tile, representation);
    if (result != kSuccess) return result;
    for (const Handle* type : {element, tile}) note_commit(abi.handle_at(type, 0));
    return result;
}

// Has no buffer, but may tell the program that a peer has got so far.
template <Literal kName, auto kFunction, class... Parameters>
[[gnu::always_inline]] inline int synchronise(Parameters... arguments) {
    return watched(kName.text, [=] {
        const int result = (pmpi.*kFunction)(arguments...);
        reap_freed_receives();
        return result;
    });
}

// A rank that has freed a buffer may next need its memory.
int barrier(Handle communicator) {
    team::close_stale_mappings();
    const int result = synchronise<"Barrier", &Functions::Barrier>(communicator);
    team::close_stale_mappings();
    return result;
}

template <Literal kName, auto kFunction, class... Rest>
int take_message(int source, int tag, Handle communicator, Rest... rest) {
    note_unfollowed(Envelope{abi.handle(communicator), source, tag});
    return synchronise<kName, kFunction>(source, tag, communicator, rest...);
}

void list_hooks(const HookList& hooks) {
    list_attachment_hooks(hooks);
    list_buffer_hooks(hooks);
    list_completion_hooks(hooks);
    list_epoch_hooks(hooks);
    hooks.add("Init", start<&Functions::Init, int*, char***>, pmpi.Init);
    hooks.add("Init_thread", start<&Functions::Init_thread, int*, char***, int, int*>,
              pmpi.Init_thread);
    hooks.add("Finalize", finalize_world, pmpi.Finalize);
    hooks.add("Session_init", open_session, pmpi.Session_init);
    hooks.add("Session_finalize", close_session, pmpi.Session_finalize);
    hooks.add("Comm_free", free_communicator, pmpi.Comm_free);
    hooks.add("Comm_disconnect", disconnect, pmpi.Comm_disconnect);
    hooks.add("Type_commit", commit_type, pmpi.Type_commit);
    hooks.add("Type_dup", duplicate_type, pmpi.Type_dup);
    hooks.add("Type_free", free_type, pmpi.Type_free);
    hooks.add("File_get_view", get_view, pmpi.File_get_view);
    hooks.add("Barrier", barrier, pmpi.Barrier);
    hooks.add("Win_wait", synchronise<"Win_wait", &Functions::Win_wait, Handle>, pmpi.Win_wait);
    hooks.add("Win_test", synchronise<"Win_test", &Functions::Win_test, Handle, int*>,
              pmpi.Win_test);
    hooks.add("Probe", synchronise<"Probe", &Functions::Probe, int, int, Handle, void*>,
              pmpi.Probe);
    hooks.add("Iprobe", synchronise<"Iprobe", &Functions::Iprobe, int, int, Handle, int*, void*>,
              pmpi.Iprobe);
    hooks.add("Mprobe", take_message<"Mprobe", &Functions::Mprobe, void*, void*>, pmpi.Mprobe);
    hooks.add("Improbe", take_message<"Improbe", &Functions::Improbe, int*, void*, void*>,
              pmpi.Improbe);
}

}  // namespace

// An entry patch is reached by every binding and every tool, whatever the order of loading, and
// MPI_Send is only another name for the same code.
std::optional<Text> stand_before(const Library& library) {
    if (!recognise_abi(library.object.soname(), library.find_symbol))
        return Text::format("its binary interface is not known");
    bind_functions([&](const char* name) { return library.object.definition_of(name); });
    if (!pmpi.Type_size_x || !pmpi.Mprobe) return Text::format("it is older than MPI 3.0");
    find_abilities = library.find_abilities;
    is_routing = options().zero_copy;

    hook::MmapVector<hook::EntryPatch> patches;
    const auto add = [&](const char* name, void* hook, std::atomic<void*>& original) {
        // Open MPI 4.1 has the persistent collectives as extensions.
        for (const char* prefix : {"PMPI_", "PMPIX_"}) {
            const Range code = library.object.symbol_of(Text::format("%s%s", prefix, name).c_str());
            if (code.begin != 0) {
                patches.add({name, pointer_to(code.begin), hook, &original, code.length()});
                return;
            }
        }
    };
    list_hooks(HookList(add));
    if (!patches.complete()) return Text::format("out of memory");
    return hook::patch_entries(patches,
                               options().far_jump ? hook::Jump::kFar : hook::Jump::kNearest,
                               library.is_running ? hook::Users::kAnyThread : hook::Users::kNone);
}

const stack::Abilities& abilities() {
    static constinit stack::Abilities known;
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] { known = find_abilities(); });
    return known;
}

bool is_among_threads() {
    static constinit std::atomic<unsigned> threads{0};
    static constinit thread_local bool is_counted = false;
    if (!std::exchange(is_counted, true)) ++threads;
    return threads.load(std::memory_order_relaxed) > 1;
}

void note_gpu_buffer(const mlc_info_t& allocation) {
    static constinit std::atomic<bool> has_seen_one{false};
    if (has_seen_one.load(std::memory_order_acquire)) return;
    stand_before_copies(abilities());
    transfer::gpu_for(allocation);  // which claims the card
    has_seen_one = true;
}

}  // namespace mlc::mpi
