// The calls that start, complete, cancel or free a request.
#include <sched.h>

#include "mpi/epochs.hpp"
#include "mpi/errors.hpp"
#include "mpi/hooks.hpp"
#include "mpi/overlap.hpp"
#include "mpi/requests.hpp"
#include "mpi/waits.hpp"
#include "mpi/watch.hpp"

namespace mlc::mpi {
namespace {

using Operations = SmallVector<Operation*, 16>;

int fail(const char* call, const char* cause) {
    return raise_on_communicator(abi.self, call, abi.error_class.other, cause);
}

// While it lives, the MPI sees each operation's direct request, if that is the one in use. Open MPI
// may give a request a new handle as it starts it.
class RequestsInUse {
  public:
    RequestsInUse(void* handles, std::span<Operation* const> operations)
        : handles_(handles), operations_(operations) {
        for (std::size_t index = 0; const Operation* operation : operations) {
            if (operation != nullptr && operation->is_direct)
                abi.set_handle_at(handles, index, operation->direct_request);
            ++index;
        }
    }
    ~RequestsInUse() {
        for (std::size_t index = 0; Operation * operation : operations_) {
            if (operation != nullptr && operation->is_direct) {
                operation->direct_request = abi.handle_at(handles_, index);
                abi.set_handle_at(handles_, index, operation->request);
            } else if (operation != nullptr) {
                operation->request = abi.handle_at(handles_, index);
            }
            ++index;
        }
    }
    RequestsInUse(const RequestsInUse&) = delete;
    RequestsInUse& operator=(const RequestsInUse&) = delete;

  private:
    void* handles_;
    std::span<Operation* const> operations_;
};

// Which of its requests a call completes.
enum class Extent { kOne, kAll, kAny, kSome };
enum class Manner { kWait, kTest, kPeek };

// A call of any of those kinds, with null for the arguments that it lacks.
struct Completion {
    const char* name;
    Extent extent;
    Manner manner;
    int count;
    void* requests;
    int* number;  // the index, or how many indices there are
    int* indices;
    int* flag;
    void* statuses;

    // Calls the MPI's function for that manner, with these arguments.
    int forward(Manner how) const {
        const auto call = [&](const auto& wait, const auto& test, const auto& peek,
                              auto... leading) {
            return how == Manner::kWait
                       ? wait(leading..., statuses)
                       : (how == Manner::kTest ? test : peek)(leading..., flag, statuses);
        };
        switch (extent) {
            case Extent::kOne:
                if (how == Manner::kPeek)
                    return pmpi.Request_get_status(abi.handle_at(requests, 0), flag, statuses);
                return call(pmpi.Wait, pmpi.Test, pmpi.Test, requests);
            case Extent::kAll:
                return call(pmpi.Waitall, pmpi.Testall, pmpi.Request_get_status_all, count,
                            requests);
            case Extent::kAny:
                return call(pmpi.Waitany, pmpi.Testany, pmpi.Request_get_status_any, count,
                            requests, number);
            case Extent::kSome: break;
        }
        return (how == Manner::kWait ? pmpi.Waitsome
                : how == Manner::kTest
                    ? pmpi.Testsome
                    : pmpi.Request_get_status_some)(count, requests, number, indices, statuses);
    }

    bool has_one_status() const { return extent == Extent::kOne || extent == Extent::kAny; }
};

class Completer {
  public:
    explicit Completer(const Completion& call) : call_(call) {}

    [[gnu::noinline]] int run() {
        const auto count = static_cast<std::size_t>(call_.count);
        if (!operations_.resize(count) || !ended_.reserve(count))
            return fail(call_.name, kOutOfMemory);
        take_requests(call_.requests, {operations_.begin(), count});
        if (std::ranges::all_of(operations_, [](Operation* each) { return each == nullptr; })) {
            return call_.forward(call_.manner);
        }
        const char* failure = nullptr;
        int result = kSuccess;
        if (provide_statuses()) {
            result = complete();
            note_ends(result);
            if (!Operation::write_back({ended_.begin(), ended_.size()})) failure = kCopyFailed;
        } else {
            failure = kOutOfMemory;
        }
        for (std::size_t index = 0; index < count; ++index) {
            if (abi.handle_at(call_.requests, index) != abi.null_request) continue;
            const Operation::Pointer gone(std::exchange(operations_[index], nullptr));
            if (gone && gone->entry.signature.window && gone->writes()) note_ended_early();
        }
        put_requests_back({operations_.begin(), count});
        return failure != nullptr ? fail(call_.name, failure) : result;
    }

  private:
    bool provide_statuses() {
        if (address_of(call_.statuses) != abi.ignored_status) return true;
        if (!statuses_.resize(call_.has_one_status() ? 1 : call_.count)) return false;
        call_.statuses = statuses_.begin();
        return true;
    }

    // A receive whose write-back must wait for the default stream is not complete yet, so the MPI
    // is not shown it. Only a call that waits for all its requests can wait for that too.
    int complete() {
        const RequestsInUse in_use(call_.requests, {operations_.begin(), operations_.size()});
        const bool needs_all = call_.extent == Extent::kOne || call_.extent == Extent::kAll;
        const bool waits = call_.manner == Manner::kWait;
        for (; !(needs_all && waits); sched_yield()) {
            const auto is_held = [](Operation* each) {
                return each != nullptr && each->is_held_back();
            };
            if (std::ranges::none_of(operations_, is_held)) break;
            drive_progress();
            if (needs_all) {
                *call_.flag = 0;
                return kSuccess;
            }
            bool has_any = false;
            const int result = complete_the_others(has_any);
            if (has_any || result != kSuccess || !waits) return result;
        }
        return call_.forward(call_.manner);
    }

    int complete_the_others(bool& has_any) {
        SmallVector<std::size_t, 16> hidden;
        for (std::size_t index = 0; index < operations_.size(); ++index) {
            if (operations_[index] != nullptr && operations_[index]->is_held_back() &&
                hidden.add(index)) {
                abi.set_handle_at(call_.requests, index, abi.null_request);
            }
        }
        int flag = 0;
        Completion test = call_;
        test.flag = &flag;
        const int result =
            test.forward(call_.manner == Manner::kPeek ? Manner::kPeek : Manner::kTest);
        for (const std::size_t index : hidden)
            abi.set_handle_at(call_.requests, index, operations_[index]->request);

        if (call_.extent == Extent::kSome && *call_.number == abi.undefined) *call_.number = 0;
        has_any = *call_.number != (call_.extent == Extent::kSome ? 0 : abi.undefined);
        if (call_.flag != nullptr) *call_.flag = has_any ? 1 : 0;
        return result;
    }

    void note_ends(int result) {
        int error_class = kSuccess;
        if (result != kSuccess) pmpi.Error_class(result, &error_class);
        const bool has_own_errors = error_class == abi.error_class.in_status;
        if (result != kSuccess && !has_own_errors && !call_.has_one_status()) return;

        const auto note = [&](int index, int place) {
            if (index < 0 || index >= call_.count || operations_[index] == nullptr) return;
            void* const status = abi.status_at(call_.statuses, place);
            const int error = has_own_errors ? abi.error_in(status) : result;
            if (error == abi.error_class.pending) return;
            operations_[index]->note_end(status, error);
            static_cast<void>(ended_.add(operations_[index]));
        };
        // After an error, MPI_Testall may have completed some requests and still say no.
        const bool says_no = call_.flag != nullptr && *call_.flag == 0;
        if (says_no && result == kSuccess) return;
        if (call_.extent == Extent::kAny) return note(*call_.number, 0);
        const bool is_listed = call_.extent == Extent::kSome;
        for (int place = 0; place < (is_listed ? *call_.number : call_.count); ++place) {
            note(is_listed ? call_.indices[place] : place, place);
        }
    }

    Completion call_;
    Operations operations_;
    Operations ended_;
    SmallVector<Status, 4> statuses_;
};

// What the MPI will refuse goes straight to it.
[[gnu::always_inline]] inline int complete_unwatched(const Completion& call) {
    const auto is_valid = [&] {
        const bool has_number = call.extent == Extent::kAny || call.extent == Extent::kSome;
        const bool has_flag = call.manner != Manner::kWait && call.extent != Extent::kSome;
        return call.count > 0 && call.requests != nullptr &&
               (!has_number || call.number != nullptr) && (!has_flag || call.flag != nullptr) &&
               (call.statuses != nullptr || abi.ignored_status == 0);
    };
    Overlap::note_completion(call.count);
    const int result =
        has_requests() && is_valid() ? Completer(call).run() : call.forward(call.manner);
    reap_freed_receives();
    return result;
}

[[gnu::always_inline]] inline int complete(const Completion& call) {
    return watched(
        call.name, [call]() __attribute__((always_inline)) { return complete_unwatched(call); },
        {call.requests, call.count});
}

int wait(void* request, void* status) {
    return complete(
        {"Wait", Extent::kOne, Manner::kWait, 1, request, nullptr, nullptr, nullptr, status});
}

int test(void* request, int* flag, void* status) {
    return complete(
        {"Test", Extent::kOne, Manner::kTest, 1, request, nullptr, nullptr, flag, status});
}

int peek(Handle request, int* flag, void* status) {
    return complete({"Request_get_status", Extent::kOne, Manner::kPeek, 1, &request, nullptr,
                     nullptr, flag, status});
}

int wait_all(int count, void* requests, void* statuses) {
    return complete({"Waitall", Extent::kAll, Manner::kWait, count, requests, nullptr, nullptr,
                     nullptr, statuses});
}

template <Manner kManner>
int test_all(int count, void* requests, int* flag, void* statuses) {
    return complete({kManner == Manner::kTest ? "Testall" : "Request_get_status_all", Extent::kAll,
                     kManner, count, requests, nullptr, nullptr, flag, statuses});
}

int wait_any(int count, void* requests, int* index, void* status) {
    return complete(
        {"Waitany", Extent::kAny, Manner::kWait, count, requests, index, nullptr, nullptr, status});
}

template <Manner kManner>
int test_any(int count, void* requests, int* index, int* flag, void* status) {
    return complete({kManner == Manner::kTest ? "Testany" : "Request_get_status_any", Extent::kAny,
                     kManner, count, requests, index, nullptr, flag, status});
}

template <Manner kManner>
int some(int count, void* requests, int* number, int* indices, void* statuses) {
    return complete({kManner == Manner::kWait   ? "Waitsome"
                     : kManner == Manner::kTest ? "Testsome"
                                                : "Request_get_status_some",
                     Extent::kSome, kManner, count, requests, number, indices, nullptr, statuses});
}

int start_requests(int count, void* requests, FunctionRef<int()> start) {
    if (!has_requests() || count <= 0 || requests == nullptr) return start();
    Operations operations;
    Operations idle;
    if (!operations.resize(count) || !idle.reserve(count)) return fail("Start", kOutOfMemory);
    take_requests(requests, {operations.begin(), operations.size()});
    for (Operation* operation : operations) {
        if (operation != nullptr && operation->entry.form == kPersistent &&
            !operation->is_active() && operation->choose_request()) {
            static_cast<void>(idle.add(operation));
        }
    }
    const bool is_packed = Operation::pack({idle.begin(), idle.size()});
    const int result = [&] {
        const RequestsInUse in_use(requests, {operations.begin(), operations.size()});
        return is_packed ? start() : fail("Start", kCopyFailed);
    }();
    put_requests_back({operations.begin(), operations.size()});
    return result;
}

int start(void* request) {
    const auto serve = [=] {
        return start_requests(1, request, [&] { return pmpi.Start(request); });
    };
    return watched("Start", serve, {request, 1, true});
}

int start_all(int count, void* requests) {
    const auto serve = [=] {
        return start_requests(count, requests, [&] { return pmpi.Startall(count, requests); });
    };
    return watched("Startall", serve, {requests, count, true});
}

int free_request(void* request) {
    if (is_watching()) watch_free(request);
    Operation* taken = nullptr;
    if (has_requests() && request != nullptr) take_requests(request, {&taken, 1});
    Operation::Pointer operation(taken);
    if (operation && operation->direct_request != 0) {
        if (operation->is_direct) std::swap(operation->request, operation->direct_request);
        pmpi.Request_free(&operation->direct_request);
        abi.set_handle_at(request, 0, operation->request);
    }
    if (!operation || !operation->is_active()) return pmpi.Request_free(request);
    abi.set_handle_at(request, 0, abi.null_request);
    keep_freed(std::move(operation));
    return kSuccess;
}

int cancel(void* request) {
    stop_following_unmatched();
    if (!has_requests() || request == nullptr) return pmpi.Cancel(request);
    Handle in_use = direct_request_for(abi.handle_at(request, 0));
    return pmpi.Cancel(in_use != 0 ? &in_use : request);
}

}  // namespace

void list_completion_hooks(const HookList& hooks) {
    hooks.add("Wait", wait, pmpi.Wait);
    hooks.add("Waitall", wait_all, pmpi.Waitall);
    hooks.add("Waitany", wait_any, pmpi.Waitany);
    hooks.add("Waitsome", some<Manner::kWait>, pmpi.Waitsome);
    hooks.add("Test", test, pmpi.Test);
    hooks.add("Testall", test_all<Manner::kTest>, pmpi.Testall);
    hooks.add("Testany", test_any<Manner::kTest>, pmpi.Testany);
    hooks.add("Testsome", some<Manner::kTest>, pmpi.Testsome);
    hooks.add("Request_get_status", peek, pmpi.Request_get_status);
    hooks.add("Request_get_status_all", test_all<Manner::kPeek>, pmpi.Request_get_status_all);
    hooks.add("Request_get_status_any", test_any<Manner::kPeek>, pmpi.Request_get_status_any);
    hooks.add("Request_get_status_some", some<Manner::kPeek>, pmpi.Request_get_status_some);
    hooks.add("Start", start, pmpi.Start);
    hooks.add("Startall", start_all, pmpi.Startall);
    hooks.add("Request_free", free_request, pmpi.Request_free);
    hooks.add("Cancel", cancel, pmpi.Cancel);
}

}  // namespace mlc::mpi
