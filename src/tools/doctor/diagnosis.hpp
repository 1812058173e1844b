// What `memlocus doctor` finds out, and the steps that fill it in.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stack/abilities.hpp"
#include "stack/software.hpp"
#include "tools/doctor/libraries.hpp"
#include "tools/doctor/settings.hpp"

namespace mlc::tools {

// Empty where it cannot be told before the job runs.
using Answer = std::optional<bool>;

struct Software {
    std::string name;  // empty if there is none
    std::string version;
    std::string library;
    Answer cuda;  // can it take GPU buffers, with these settings?
    Answer ipc;   // and move them within a node by CUDA IPC?
};

struct Finding {
    bool is_problem;  // or just a note
    std::string code;
    std::string summary;
    std::string cure;
    std::optional<Setting> setting = std::nullopt;  // the one to blame
};

// One thing that memlocus can do for a job.
struct Service {
    std::string name;
    bool in_effect;
    std::string detail;  // what it does, or why it will not
};

// A transport that the job may get.
struct Candidate {
    std::string name;
    stack::Abilities abilities;
};

// The way of a large message from one sort of buffer, under each candidate.
struct Ways {
    const char* key;
    const char* label;
    std::vector<const char*> names;
};

struct Diagnosis {
    std::string program;
    std::string launcher;
    std::string found_by;  // how the MPI was found
    Software mpi;
    std::optional<stack::Software> family;
    std::string transport;
    std::vector<Candidate> candidates;
    bool has_adapter = false;  // memlocus has one for this MPI as it is built and set
    bool may_use_ucx = false;
    bool may_use_smcuda = false;
    Software ucx;

    std::string driver;
    bool has_gpu = false;
    std::string mode;
    std::vector<Service> services;
    std::vector<Ways> ways;         // empty without routing
    std::vector<Setting> settings;  // memlocus's own, where they are not the default
    std::vector<Finding> findings;
};

// Fills in the MPI, whose library is known, and its UCX. `loaded` comes with the program.
void examine_mpi(Diagnosis& diagnosis, const Dependencies& loaded);

// What UCX carries decides whether a lack in it is a problem.
enum class UcxRole { kUnused, kBetweenNodes, kEverything };
void examine_ucx(Diagnosis& diagnosis, const std::string& library, UcxRole role);

// Adds routing to the services, and says what each lack of CUDA then leads to.
void examine_routing(Diagnosis& diagnosis, bool is_switched_off);

// Whether `user` has all its libraries, or lacks only a driver that this machine has none of.
bool check_libraries(Diagnosis& diagnosis, const std::string& user, const Dependencies& needs,
                     bool is_problem = true);

std::string as_text(const Diagnosis& diagnosis);
std::string as_json(const Diagnosis& diagnosis);

}  // namespace mlc::tools
