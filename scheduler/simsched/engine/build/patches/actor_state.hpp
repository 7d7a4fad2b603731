/* Lets Python actors share one thread, as SimGrid's raw contexts make them do.
 *
 * Python and pybind11 keep some state for each thread. Here each actor has its own copy, which is
 * put back in place whenever the actor resumes. With thread contexts this does no harm.
 */
#pragma once

#include <pybind11/pybind11.h>

#include "src/kernel/actor/ActorImpl.hpp"
#include <simgrid/s4u/Actor.hpp>

#include <algorithm>

extern "C" void bind_gil_state(PyThreadState* state); // in gil_state.c

namespace actor_state {

/* The thread that imports the module runs the engine, and with raw contexts every actor too. */
inline const unsigned long engine_thread = PyThread_get_thread_ident();

/* Where pybind11 keeps the innermost call from Python to C++ that is under way. */
inline auto& current_call_key()
{
#if PYBIND11_INTERNALS_VERSION == 4
  return pybind11::detail::get_local_internals().loader_life_support_tls_key;
#else
  return pybind11::detail::get_internals().loader_life_support_tls_key;
#endif
}

/* Take the GIL, and make this thread's state that of one actor. */
inline void resume(PyThreadState* state, void* current_call)
{
  bind_gil_state(state);
  PyEval_RestoreThread(state);
  PYBIND11_TLS_REPLACE_VALUE(pybind11::detail::get_internals().tstate, state);
  PYBIND11_TLS_REPLACE_VALUE(current_call_key(), current_call);
}

/* Tell Python how much stack the actor has, so that it stops a recursion before the stack ends. */
inline void describe_stack([[maybe_unused]] PyThreadState* state)
{
  [[maybe_unused]] const size_t size = simgrid::s4u::Actor::self()->get_impl()->get_stacksize();
#if PY_VERSION_HEX >= 0x030E0000
  // The actor has only just started, so this frame is within a page of the top of its stack.
  // Python refuses a very small stack, and could not raise that error without the GIL.
  const size_t room = std::max<size_t>(size, 64 * 1024) - 4096;
  char* top         = static_cast<char*>(__builtin_frame_address(0));
  PyUnstable_ThreadState_SetStackProtection(state, top - room, room);
#elif PY_VERSION_HEX >= 0x030D0000
  // Python 3.13 counts nested C calls, even to free objects, and allows 10,000 for a stack of 8 MiB.
  constexpr size_t bytes_per_call = 800;
  state->c_recursion_remaining    = std::min<int>(state->c_recursion_remaining, size / bytes_per_call);
#endif
}

/* Holds the GIL, with a new thread state, for as long as an actor's body runs. */
class Lifetime {
  PyThreadState* const state_ = PyThreadState_New(PyInterpreterState_Main());

public:
  Lifetime()
  {
    if (state_ == nullptr)
      throw std::bad_alloc();
    // Python finds a thread's own stack by itself. An actor's must be described before it resumes,
    // or Python would search all of /proc/self/maps for each actor.
    if (PyThread_get_thread_ident() == engine_thread)
      describe_stack(state_);
    resume(state_, nullptr);
  }
  Lifetime(const Lifetime&)            = delete;
  Lifetime& operator=(const Lifetime&) = delete;
  ~Lifetime()
  {
    PyThreadState_Clear(state_);
    PYBIND11_TLS_DELETE_VALUE(pybind11::detail::get_internals().tstate);
    PyThreadState_DeleteCurrent();
  }
};

/* Releases the GIL during a call to SimGrid, in which other actors may run. */
class Pause {
  void* const current_call_   = PYBIND11_TLS_GET_VALUE(current_call_key());
  PyThreadState* const state_ = PyEval_SaveThread();

public:
  Pause() {}
  Pause(const Pause&)            = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause() { resume(state_, current_call_); }
};

} // namespace actor_state

/* The bindings write py::gil_scoped_release in 149 places. This makes each of them a Pause. */
namespace pybind11 {
using actor_pause = actor_state::Pause;
}
#define gil_scoped_release actor_pause
