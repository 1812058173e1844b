#pragma once

#include "stream.hpp"

namespace mlc::sim {

// One of the three members is set.
struct Node {
    Work work = nullptr;
    std::shared_ptr<Piece> allocated = nullptr;
    Address freed = 0;
};

// Nodes run in the order in which they were added, which satisfies any dependencies they can have.
struct Graph : Object {
    std::vector<Node> nodes;
};

struct GraphExecutable : Object {
    std::vector<Node> nodes;
    bool frees_on_launch = false;
};

struct UserObject : Object {
    std::shared_ptr<void> life;  // its deleter is the user's destructor
};

Result capture_node(Stream& stream, Node node);
Result capture_allocation(Stream& stream, size_t size, Address& address);
Result capture_free(Stream& stream, Address address);

}  // namespace mlc::sim
