// Which ranks of MPI_COMM_WORLD are on this node and run this release's routing. A message cannot
// tell, since a rank without memlocus would misread it.
#pragma once

#include "stack/job.hpp"

namespace mlc::team {

using stack::Launcher;

// Call it before MPI starts. It does nothing under a launcher that names no job.
void publish_proof(Launcher launcher);

// Call it after a fence among the node's ranks. All that have published then get the same answer,
// and the others get false.
bool has_proof(int rank);

// After that fence too. False if all the node's ranks have proof, and see the same GPUs. A rank
// that has changed its view since counts as one that differs.
bool may_gpus_be_hidden();

}  // namespace mlc::team
