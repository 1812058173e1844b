// A collective copies one block within the rank. Open MPI does that through the host, in small
// fragments, if the two sides name different datatypes. ob1 always does in MPI_Alltoallv.
#pragma once

#include "base/small_vector.hpp"
#include "mpi/operation.hpp"

namespace mlc::mpi {

// It must outlive a blocking call, whose arguments may point into it.
class OwnBlock {
  public:
    // Call it once the buffers are packed. It gives both sides one datatype, or copies the block
    // and leaves it out of the call.
    void spare_the_mpi(Call& call, Operation& operation);

  private:
    void leave_out(Call& call, const Group& group);

    SmallVector<Count, 16> counts_;
};

}  // namespace mlc::mpi
