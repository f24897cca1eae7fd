# cython: language_level=3, boundscheck=False, wraparound=False
"""Binds csrc/solve. levan.svm.solver checks the arrays first."""

from libc.stdint cimport int8_t, int64_t, uint8_t, uint64_t
from libcpp cimport bool
from libcpp.vector cimport vector

cdef extern from *:
    """
    // Runs Python's signal handlers, and leaves set the exception that one raises.
    static bool signal_raised() {
      const PyGILState_STATE state = PyGILState_Ensure();
      const bool raised = PyErr_CheckSignals() < 0;
      PyGILState_Release(state);
      return raised;
    }
    static int pending_error() { return PyErr_Occurred() ? -1 : 0; }
    """
    bool signal_raised() noexcept nogil
    int pending_error() except -1

cdef extern from "solve/descent.hpp" namespace "levan" nogil:
    cdef struct Block:
        const uint8_t* codes
        const float* extras
        const float* lower
        size_t n_examples, n_codes, n_extras
        float* weights

    cdef struct Examples:
        const int8_t* labels
        const double* costs
        const int64_t* groups
        size_t n_groups
        double* duals
        float* scores

    cdef struct Stopping:
        double tolerance
        int max_epochs
        bool (*interrupted)() noexcept nogil

    cdef struct Outcome:
        double primal, dual
        int epochs
        bool converged

    Outcome run "levan::descend"(const vector[Block]&, Examples, Stopping, uint64_t) except +


cdef Block view(const uint8_t[:, ::1] codes, const float[:, ::1] extras, const float[::1] lower, float[::1] weights):
    return Block(&codes[0, 0], &extras[0, 0], &lower[0], codes.shape[0], codes.shape[1], extras.shape[1], &weights[0])


def descend(
    list blocks,
    const int8_t[::1] labels,
    const double[::1] costs,
    const int64_t[::1] groups,
    size_t n_groups,
    double[::1] duals,
    float[::1] scores,
    double tolerance,
    int max_epochs,
    uint64_t seed,
):
    cdef vector[Block] views
    for codes, extras, lower, weights in blocks:
        views.push_back(view(codes, extras, lower, weights))
    cdef Examples examples = Examples(&labels[0], &costs[0], &groups[0], n_groups, &duals[0], &scores[0])
    cdef Stopping stopping
    stopping.tolerance, stopping.max_epochs, stopping.interrupted = tolerance, max_epochs, signal_raised
    cdef Outcome outcome
    with nogil:
        outcome = run(views, examples, stopping, seed)
    pending_error()
    return outcome.primal, outcome.dual, outcome.epochs, outcome.converged
