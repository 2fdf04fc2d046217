#include "client-lib/load/errands.h"

#include <sys/eventfd.h>

#include <stdexcept>
#include <utility>

namespace txtriage::client {

void Errands::perform(const Errand& errand) {
  std::unique_lock lock(mutex_);
  if (taken_) throw std::runtime_error("the load generator is busy: wait for the last reply");
  taken_ = true;
  errand_.store(&errand, std::memory_order_release);
  eventfd_write(wake_fd_, 1);
  finished_.wait(lock, [this] { return errand_ == nullptr || closed_; });
  taken_ = false;
  if (errand_.exchange(nullptr) != nullptr) {
    throw std::runtime_error("the load generator is stopping");
  }
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Errands::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  finished_.notify_all();
}

void Errands::advance(std::uint64_t now_ns) {
  try {
    const Errand& errand = *errand_;
    if (!std::exchange(begun_, true)) errand.begin(now_ns);
    if (errand.finished(now_ns)) finish(nullptr);
  } catch (const std::exception&) {
    finish(std::current_exception());
  }
}

void Errands::finish(const std::exception_ptr& error) {
  begun_ = false;
  const std::lock_guard lock(mutex_);
  error_ = error;
  errand_ = nullptr;
  finished_.notify_all();
}

}  // namespace txtriage::client
