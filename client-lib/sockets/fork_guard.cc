#include "client-lib/sockets/fork_guard.h"

#include <pthread.h>

#include <vector>

namespace txtriage::client {
namespace {

constinit std::mutex guards_mutex;

/// Never freed, since a client may outlive any static object.
constinit std::vector<ForkGuard*>* guards = nullptr;

}  // namespace

ForkGuard::ForkGuard(std::mutex& mutex, std::function<void()> in_child)
    : mutex_(mutex), in_child_(std::move(in_child)) {
  // Unlike a static's guard, this cannot be left locked by a fork.
  static pthread_once_t installed = PTHREAD_ONCE_INIT;
  pthread_once(&installed, [] {
    guards = new std::vector<ForkGuard*>;
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  });
  const std::lock_guard lock(guards_mutex);
  guards->push_back(this);
}

ForkGuard::~ForkGuard() {
  const std::lock_guard lock(guards_mutex);
  std::erase(*guards, this);
}

void ForkGuard::before_fork() {
  guards_mutex.lock();
  for (ForkGuard* guard : *guards) guard->mutex_.lock();
}

void ForkGuard::after_fork_in_parent() {
  for (ForkGuard* guard : *guards) guard->mutex_.unlock();
  guards_mutex.unlock();
}

void ForkGuard::after_fork_in_child() {
  for (ForkGuard* guard : *guards) guard->in_child_();
  after_fork_in_parent();
}

}  // namespace txtriage::client
