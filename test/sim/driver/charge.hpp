// How much of a device's memory is in use, by this process or by all the processes of its job.
//
// Each charge has a range of numbers that no other has, one number for each 2 MiB. In a job,
// whoever holds a charge holds a lock on that range of the job's directory, and what is locked is
// in use. So shared memory counts once, the kernel cleans up after a killed process, and nothing is
// written.
#pragma once

#include "file.hpp"

namespace mlc::sim {

// Joins the job that the environment names, if any, and takes the devices' size from there too.
void set_up_accounting();

size_t& capacity_of(Device device);
size_t available_on(Device device);

class Charge {
  public:
    static std::shared_ptr<Charge> make(Device device, size_t size);  // null when out of memory

    // For memory that has been charged already, possibly by another process.
    static std::shared_ptr<Charge> join(Range numbers);

    explicit Charge(Range numbers);
    ~Charge();
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;

    Range numbers() const { return numbers_; }

    // A descriptor for `bytes`, which File::receive takes. In a job it holds this charge too.
    Result share(const File& bytes, int& fd) const;

  private:
    Range numbers_;
};

bool is_charge(Range numbers);

// Where a charge's bytes lie in the device_file of the process that made it. Never reused.
Range bytes_of(Range numbers);

}  // namespace mlc::sim
