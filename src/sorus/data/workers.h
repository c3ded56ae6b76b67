#pragma once

// Note [Workers]
// The pipeline's thread cuts a stage's work into tasks, in order, and takes their results and
// their errors in that order. Only the tasks themselves run on other threads, so a stage's input is
// read by one thread, and the number of workers changes no result. Threads start once the rows have
// proved costly: handing over cheap ones would only take cores from training.

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "sorus/data/stage.h"

namespace sorus::data {

struct Task {
  int64_t rows = 0;  // none at the end of the data
  std::function<Blocks()> run;
};

class Workers {
 public:
  // Makes the next task, of at most so many rows.
  using Prepare = std::function<Task(int64_t)>;

  // Must be destroyed before whatever its tasks use.
  Workers(int count, const Epoch& epoch, Prepare prepare);
  ~Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  // As `Cursor::next`.
  Block next(int64_t wanted);

 private:
  // The tasks that one thread runs in one go.
  struct Job {
    std::vector<Task> tasks;
    int64_t rows = 0;
    Blocks results;
    std::exception_ptr failure;
    double seconds = 0;
    bool is_done = false;
  };

  Job run_here(int64_t wanted);
  Job collect();
  void submit();
  void run(Job& job) const;
  void serve();
  void record_cost(const Job& job);

  size_t count_;
  Epoch epoch_;
  Prepare prepare_;
  Blocks ready_;                // the next is at the back
  std::exception_ptr failure_;  // follows `ready_`
  bool is_prepared_ = false;    // every task has been made
  double seconds_per_row_ = 0;
  double bytes_per_row_ = 0;
  double seconds_spent_ = 0;

  std::mutex mutex_;
  std::condition_variable submitted_;
  std::condition_variable done_;
  std::deque<Job> jobs_;
  size_t started_ = 0;  // of `jobs_`
  bool is_stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace sorus::data
