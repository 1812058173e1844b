#pragma once

#include <pthread.h>

namespace mlc::adapter::mpich {

class Held {
  public:
    explicit Held(pthread_mutex_t& mutex) : mutex_(mutex) { pthread_mutex_lock(&mutex_); }
    ~Held() { pthread_mutex_unlock(&mutex_); }
    Held(const Held&) = delete;
    Held& operator=(const Held&) = delete;

  private:
    pthread_mutex_t& mutex_;
};

}  // namespace mlc::adapter::mpich
