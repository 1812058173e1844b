// Every MPI call that takes a buffer. A row stands for all its forms.
#pragma once

#include <array>
#include <string_view>

#include "mpi/signature.hpp"
#include "stack/abilities.hpp"

namespace mlc::mpi {

// Which ranks use a call's buffers, and how many parts each has: see roles.cpp.
enum class Pattern : std::uint8_t {
    kPlain,
    kBcast,
    kGather,
    kScatter,
    kAllgather,
    kAlltoall,
    kNeighborAllgather,
    kNeighborAlltoall,
    kReduce,
    kAllreduce,
    kScan,
    kExscan,
    kReduceScatter,
};

// How a call ends.
enum Form : std::uint8_t {
    kBlocking = 1,    // as it returns; a one-sided call, at its window's next synchronisation
    kImmediate = 2,   // with its request
    kPersistent = 4,  // likewise, after each start
    kSplit = 8,       // with the file's next call whose name ends in _end
};

struct Row {  // NOLINT(clang-analyzer-optin.performance.Padding): in the order of the table
    // The immediate form has its letter in place of the '|': an I, or for a window an R.
    std::string_view name;
    std::string_view signature;  // of the blocking form
    stack::Use use;
    unsigned forms;
    Pattern pattern = Pattern::kPlain;
};

namespace table {

using enum Pattern;
using enum stack::Use;

constexpr unsigned kBoth = kBlocking | kImmediate;
constexpr unsigned kAll = kBoth | kPersistent;

// clang-format off
constexpr Row kRows[] = {
    {"|Send",                   "<ntdgc",       kMessage,    kAll},
    {"|Ssend",                  "<ntdgc",       kMessage,    kAll},
    {"|Rsend",                  "<ntdgc",       kMessage,    kAll},
    {"|Bsend",                  "<ntdgc",       kCollective, kAll},
    {"|Recv",                   ">ntshcS",      kMessage,    kAll},
    {"|Mrecv",                  ">ntmS",        kMessage,    kBoth},
    {"|Sendrecv",               "<ntdg>ntshcS", kMessage,    kBoth},
    {"|Sendrecv_replace",       "=ntdgshcS",    kCollective, kBoth},

    {"|Bcast",                  "=ntdc",        kBroadcast,  kAll, kBcast},
    {"|Gather",                 "<nt>ntdc",     kCollective, kAll, kGather},
    {"|Gatherv",                "<nt>NDtdc",    kCollective, kAll, kGather},
    {"|Scatter",                "<nt>ntdc",     kCollective, kAll, kScatter},
    {"|Scatterv",               "<NDt>ntdc",    kCollective, kAll, kScatter},
    {"|Allgather",              "<nt>ntc",      kCollective, kAll, kAllgather},
    {"|Allgatherv",             "<nt>NDtc",     kCollective, kAll, kAllgather},
    {"|Alltoall",               "<nt>ntc",      kCollective, kAll, kAlltoall},
    {"|Alltoallv",              "<NDt>NDtc",    kCollective, kAll, kAlltoall},
    {"|Alltoallw",              "<NDT>NDTc",    kCollective, kAll, kAlltoall},
    {"|Neighbor_allgather",     "<nt>ntc",      kCollective, kAll, kNeighborAllgather},
    {"|Neighbor_allgatherv",    "<nt>NDtc",     kCollective, kAll, kNeighborAllgather},
    {"|Neighbor_alltoall",      "<nt>ntc",      kCollective, kAll, kNeighborAlltoall},
    {"|Neighbor_alltoallv",     "<NDt>NDtc",    kCollective, kAll, kNeighborAlltoall},
    {"|Neighbor_alltoallw",     "<NDT>NDTc",    kCollective, kAll, kNeighborAlltoall},

    {"|Reduce",                 "<>ntodc",      kReduction,  kAll, kReduce},
    {"|Allreduce",              "<>ntoc",       kReduction,  kAll, kAllreduce},
    {"|Scan",                   "<>ntoc",       kReduction,  kAll, kScan},
    {"|Exscan",                 "<>ntoc",       kReduction,  kAll, kExscan},
    {"|Reduce_scatter",         "<>Ntoc",       kReduction,  kAll, kReduceScatter},
    {"|Reduce_scatter_block",   "<>ntoc",       kReduction,  kAll, kReduceScatter},
    {"Reduce_local",            "<=nto",        kAccumulate, kBlocking},

    {"Pack",                    "<nt>zpc",      kAccumulate, kBlocking},
    {"Unpack",                  "<zp>ntc",      kAccumulate, kBlocking},
    {"Pack_external",           "x<nt>zp",      kAccumulate, kBlocking},
    {"Unpack_external",         "x<zp>nt",      kAccumulate, kBlocking},

    {"|Put",                    "<ntd---w",     kOneSided,   kBoth},
    {"|Get",                    ">ntd---w",     kOneSided,   kBoth},
    {"|Accumulate",             "<ntd---ow",    kAccumulate, kBoth},
    {"|Get_accumulate",         "<nt>ntd---ow", kAccumulate, kBoth},
    {"Fetch_and_op",            "<>td-ow",      kAccumulate, kBlocking},
    {"Compare_and_swap",        "<<>td-w",      kAccumulate, kBlocking},

    {"File_|read",              "f>ntS",        kFile,       kBoth},
    {"File_|read_all",          "f>ntS",        kFile,       kBoth | kSplit},
    {"File_|read_at",           "f->ntS",       kFile,       kBoth},
    {"File_|read_at_all",       "f->ntS",       kFile,       kBoth | kSplit},
    {"File_|read_shared",       "f>ntS",        kFile,       kBoth},
    {"File_read_ordered",       "f>ntS",        kFile,       kBlocking | kSplit},
    {"File_|write",             "f<ntS",        kFile,       kBoth},
    {"File_|write_all",         "f<ntS",        kFile,       kBoth | kSplit},
    {"File_|write_at",          "f-<ntS",       kFile,       kBoth},
    {"File_|write_at_all",      "f-<ntS",       kFile,       kBoth | kSplit},
    {"File_|write_shared",      "f<ntS",        kFile,       kBoth},
    {"File_write_ordered",      "f<ntS",        kFile,       kBlocking | kSplit},
};
// clang-format on

}  // namespace table

// One function of the MPI.
struct Entry {
    constexpr Entry() = default;

    constexpr Entry(const Row& row, Form its_form, bool large)
        : use(row.use), pattern(row.pattern), form(its_form), is_large(large) {
        for (const char letter : row.signature) {
            if (letter != 'S' || form == kBlocking) signature.add(letter);
        }
        if (form == kPersistent && pattern != Pattern::kPlain) signature.add('-');  // an MPI_Info
        if (form == kImmediate || form == kPersistent) signature.add('R');

        char* end = name.data();
        for (std::size_t at = 0; at < row.name.size(); ++at) {
            if (row.name[at] != '|') {
                *end++ = row.name[at];
            } else if (form == kImmediate) {
                *end++ = at != 0 ? 'i' : signature.window ? 'R' : 'I';
                *end++ = static_cast<char>(row.name[++at] | ('a' - 'A'));
            }
        }
        const std::string_view ending = form == kPersistent ? "_init"
                                        : form == kSplit    ? "_begin"
                                                            : "";
        for (const char letter : ending) *end++ = letter;
        for (const char letter : std::string_view(is_large ? "_c" : "")) *end++ = letter;
    }

    std::array<char, 32> name{};  // without MPI_
    Signature signature;
    stack::Use use{};
    Pattern pattern{};
    Form form{};
    bool is_large = false;  // its counts are MPI_Count, and its displacements MPI_Aint
};

template <class Visit>
constexpr std::size_t for_each_entry(Visit visit) {
    std::size_t count = 0;
    for (const Row& row : table::kRows) {
        const bool has_counts = row.signature.find_first_of("nN") != row.signature.npos;
        for (const Form form : {kBlocking, kImmediate, kPersistent, kSplit}) {
            if ((row.forms & form) == 0) continue;
            visit(count++, Entry(row, form, false));
            if (has_counts) visit(count++, Entry(row, form, true));
        }
    }
    return count;
}

inline constexpr auto kEntries = [] {
    std::array<Entry, for_each_entry([](std::size_t, const Entry&) {})> entries{};
    for_each_entry([&](std::size_t index, const Entry& entry) { entries[index] = entry; });
    return entries;
}();

}  // namespace mlc::mpi
