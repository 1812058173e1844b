// Times driver calls with memlocus's hooks and without them.
//
//     hooks [--rows REGEX] [--bursts N] [--smoke]
//
// Hooks cannot be taken out, so each contender is a child process. They take turns, so that drift
// hits both alike. Each line of the output is a row's name, the best time of its baseline and of
// memlocus in nanoseconds, and their ratio. It calls only functions that release 0.1 has.
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <map>
#include <regex>

#include "hooks_rows.hpp"

using namespace mlc::bench;  // NOLINT(google-build-using-namespace)

namespace {

constexpr const char* kUsage = "usage: hooks [--rows REGEX] [--bursts N] [--smoke]";
constexpr std::chrono::seconds kTimeForEachRow{2};
constexpr int kBurstTimeoutMs = 20'000;  // includes starting CUDA and making the live buffers

struct Options {
    std::regex rows{""};
    long bursts = 5;
    std::chrono::milliseconds duration{40};
    std::size_t scale = 1;
};

Options parse_options(int argc, char** argv) {
    Options options;
    for (int i = 1; i < argc; ++i) {
        const std::string option = argv[i];
        if (option == "--smoke") {
            options.bursts = 1;
            options.duration = {};
            options.scale = 500;
        } else if (option == "--bursts" && i + 1 < argc) {
            options.bursts = std::strtol(argv[++i], nullptr, 10);
            require(options.bursts > 0, "--bursts takes a positive number");
        } else {
            require(option == "--rows" && i + 1 < argc, kUsage);
            options.rows = argv[++i];
        }
    }
    return options;
}

// A contender's process. It is sent the index of a row, and answers with the time of one burst.
class Child {
  public:
    Child(Contender contender, const Options& options) {
        int ends[2] = {};
        require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0, "socketpair");
        pid_ = fork();
        require(pid_ >= 0, "fork");
        socket_ = ends[pid_ == 0 ? 1 : 0];
        close(ends[pid_ == 0 ? 0 : 1]);
        if (pid_ == 0) serve(contender, options);
    }

    // An orderly exit would spend seconds on the live buffers.
    ~Child() {
        kill(pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
        close(socket_);
    }

    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;

    // Nothing if the child has failed or stalled.
    std::optional<double> burst(std::size_t row) const {
        double time = 0;
        pollfd answer{socket_, POLLIN, 0};
        const bool answered = send(socket_, &row, sizeof row, MSG_NOSIGNAL) == sizeof row &&
                              poll(&answer, 1, kBurstTimeoutMs) == 1 &&
                              read(socket_, &time, sizeof time) == sizeof time;
        return answered ? std::optional(time) : std::nullopt;
    }

  private:
    [[noreturn]] void serve(Contender contender, const Options& options) const {
        const std::vector<Row> rows = all_rows();
        Workload workload(contender, options.scale);
        for (std::size_t row = 0; read(socket_, &row, sizeof row) == sizeof row;) {
            const double time = workload.burst(rows[row], options.duration);
            send(socket_, &time, sizeof time, MSG_NOSIGNAL);
        }
        std::_Exit(EXIT_SUCCESS);
    }

    pid_t pid_;
    int socket_;
};

// Prints the row's line. False if a child gave no answer.
bool compare(const Row& row, std::size_t index, const Child& baseline, const Child& measured,
             long bursts) {
    double best_baseline = INFINITY;
    double best_measured = INFINITY;
    auto end = std::chrono::steady_clock::time_point::max();
    for (long burst = 0; burst < bursts && std::chrono::steady_clock::now() < end; ++burst) {
        const std::optional<double> first = baseline.burst(index);
        const std::optional<double> second = first ? measured.burst(index) : std::nullopt;
        if (!first || !second) {
            std::fprintf(stderr, "benchmark failed: %s: %s failed or stalled\n", row.name.c_str(),
                         first ? "memlocus" : "the baseline");
            return false;
        }
        best_baseline = std::min(best_baseline, *first);
        best_measured = std::min(best_measured, *second);
        if (burst == 0) end = std::chrono::steady_clock::now() + kTimeForEachRow;
    }
    std::printf("%-28s %14.1f %14.1f %10.2f\n", row.name.c_str(), best_baseline, best_measured,
                best_measured / best_baseline);
    std::fflush(stdout);
    return true;
}

int compare_rows(const Options& options) {
    const std::vector<Row> rows = all_rows();
    const auto is_selected = [&](const Row& row) {
        return std::regex_search(row.name, options.rows);
    };
    require(std::ranges::any_of(rows, is_selected), "--rows matches no row");

    std::map<Contender, Child> children;
    const auto child = [&](Contender contender) -> const Child& {
        return children.try_emplace(contender, contender, options).first->second;
    };
    int status = EXIT_SUCCESS;
    for (std::size_t i = 0; i < rows.size(); ++i) {
        if (i > 0 && rows[i].pooled != rows[i - 1].pooled) children.clear();
        if (!is_selected(rows[i])) continue;
        const bool lookup = rows[i].operation == Operation::kLookup;
        const Child& baseline = child(lookup ? Contender::kHooked : Contender::kUnhooked);
        const Child& measured = child(lookup ? Contender::kNoDriver : Contender::kHooked);
        if (!compare(rows[i], i, baseline, measured, options.bursts)) {
            children.clear();
            status = EXIT_FAILURE;
        }
    }
    return status;
}

}  // namespace

int main(int argc, char** argv) {
    try {
        return compare_rows(parse_options(argc, argv));
    } catch (const std::regex_error&) {
        require(false, "--rows takes a regular expression");
    } catch (const std::exception& error) {
        require(false, error.what());
    }
}
