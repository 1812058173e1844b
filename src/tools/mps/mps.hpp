// `memlocus run --mps`: a private MPS daemon for the ranks of a job that share GPUs on this node.
#pragma once

namespace mlc::tools::mps {

// Sets the variables that make this process a client, if it should be one and can be. It leaves no
// child, descriptor or signal behind.
void join();

}  // namespace mlc::tools::mps
