/* Tell PyGILState_Ensure, which numpy and ctypes call, which thread state is this thread's.
 *
 * From 3.12 Python does so itself whenever a state is resumed. For 3.11 it takes an internal name,
 * from a header that only C can include.
 */
#include <patchlevel.h>

#if PY_VERSION_HEX < 0x030C0000
#define Py_BUILD_CORE_MODULE
#include <Python.h>
#include <internal/pycore_runtime.h>

void bind_gil_state(PyThreadState* state)
{
  PyThread_tss_set(&_PyRuntime.gilstate.autoTSSkey, state);
}
#else
#include <Python.h>

void bind_gil_state(PyThreadState* Py_UNUSED(state)) {}
#endif
