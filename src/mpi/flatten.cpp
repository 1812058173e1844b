#include "mpi/flatten.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>

#include "base/hash.hpp"
#include "base/small_vector.hpp"
#include "mpi/constructors.hpp"

namespace mlc::mpi {
namespace {

struct Node {
    Handle type = 0;
    TypeContents contents;
    Measures measures;
    Subtype part;
    std::size_t uses = 0;           // by types that are not flattened yet
    std::size_t unsorted_uses = 0;  // by types that are not in the order yet
};

// A type and all that it is made of.
class Graph {
  public:
    Graph() = default;
    Graph(const Graph&) = delete;
    Graph& operator=(const Graph&) = delete;

    ~Graph() {
        for (Node* const node : nodes_) {
            node->~Node();
            std::free(node);
        }
    }

    // Null if memory runs out, or the MPI refuses.
    const Node* flatten(Handle type) {
        SmallVector<Node*, 8> order;
        if (!discover(type) || !sort(order)) return nullptr;
        for (std::size_t index = order.size(); index-- != 0;) build(*order[index]);
        return nodes_[0];
    }

  private:
    bool discover(Handle root) {
        if (find_or_add(root) == nullptr) return false;
        // NOLINTNEXTLINE(modernize-loop-convert): it grows
        for (std::size_t next = 0; next < nodes_.size(); ++next) {
            Node& node = *nodes_[next];
            const std::optional<Measures> measures = measures_of(node.type);
            if (!measures) return false;
            node.measures = *measures;
            if (measures->size != 0 && !node.contents.read(node.type)) return false;
            for (Count index = 0; index < node.contents.type_count(); ++index) {
                Node* const part = find_or_add(node.contents.type(index));
                if (part == nullptr) return false;
                part->unsorted_uses = ++part->uses;
            }
        }
        return true;
    }

    // Puts each type after all that use it.
    bool sort(SmallVector<Node*, 8>& order) {
        if (!order.add(nodes_[0])) return false;
        // NOLINTNEXTLINE(modernize-loop-convert): it grows
        for (std::size_t next = 0; next < order.size(); ++next) {
            const Node& node = *order[next];
            for (Count index = 0; index < node.contents.type_count(); ++index) {
                Node& part = part_of(node, index);
                if (--part.unsorted_uses == 0 && !order.add(&part)) return false;
            }
        }
        return true;
    }

    void build(Node& node) {
        const std::optional<layout::Layout> layout =
            construct(node.contents, node.measures,
                      [&](Count index) -> const Subtype& { return part_of(node, index).part; });
        node.part = {layout ? layout->with_free_level() : std::nullopt, node.measures.extent};
        for (Count index = 0; index < node.contents.type_count(); ++index) {
            Node& part = part_of(node, index);
            if (--part.uses == 0) part.part.layout.reset();
        }
    }

    Node& part_of(const Node& node, Count index) { return *slot_of(node.contents.type(index)); }

    // The one that holds the type, or the empty one where it belongs.
    Node*& slot_of(Handle type) {
        for (std::size_t index = (type * kGoldenRatio) >> 32;; ++index) {
            Node*& slot = slots_[index & (slots_.size() - 1)];
            if (slot == nullptr || slot->type == type) return slot;
        }
    }

    Node* find_or_add(Handle type) {
        if (slots_.size() <= 2 * nodes_.size()) {
            const std::size_t size = std::max<std::size_t>(16, 2 * slots_.size());
            slots_.clear();
            if (!slots_.resize(size)) return nullptr;
            for (Node* const node : nodes_) slot_of(node->type) = node;
        }
        Node*& slot = slot_of(type);
        if (slot != nullptr) return slot;
        MallocPtr<Node> room(static_cast<Node*>(std::malloc(sizeof(Node))));
        if (!room || !nodes_.add(room.get())) return nullptr;
        slot = new (room.release()) Node;
        slot->type = type;
        return slot;
    }

    SmallVector<Node*, 8> nodes_;
    SmallVector<Node*, 16> slots_;  // a hash table of them
};

// MPIs count some blocks without data in a true extent, so theirs may be the wider.
bool agrees(const layout::Layout& layout, const Measures& measures) {
    if (static_cast<Count>(layout.size()) != measures.size) return false;
    const Range span = layout.span(-static_cast<Address>(measures.true_low));
    return measures.size == 0 ||
           (!span.empty() && span.end <= static_cast<Address>(measures.true_extent));
}

}  // namespace

std::optional<Datatype> flatten(Handle type) {
    Graph graph;
    const Node* const root = graph.flatten(type);
    if (root == nullptr || !root->part.layout || !agrees(*root->part.layout, root->measures)) {
        return std::nullopt;
    }
    return Datatype{*root->part.layout, root->part.extent};
}

}  // namespace mlc::mpi
