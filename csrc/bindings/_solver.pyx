# cython: language_level=3, boundscheck=False, wraparound=False
"""Binds csrc/solve. levan.svm.solver checks the arrays first."""

from cython.operator cimport dereference
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint64_t
from libcpp cimport bool
from libcpp.memory cimport unique_ptr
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

cdef extern from "solve/instances.hpp" namespace "levan" nogil:
    cdef cppclass Space:
        size_t size

    cdef struct Block:
        const uint8_t* codes
        const float* extras
        const float* lower
        size_t n_examples, n_codes, n_extras
        float* weights

    cdef enum Kind "levan::Rows::Kind":
        kBytes "levan::Rows::kBytes"
        kFloats "levan::Rows::kFloats"
        kSparse "levan::Rows::kSparse"

    cdef cppclass Rows:
        Kind kind
        vector[const void*] values
        vector[const int32_t*] columns
        vector[size_t] lengths
        size_t n_features
        float bias
        float* weights

    cdef struct Examples:
        const int8_t* labels
        const double* costs
        const int64_t* groups
        size_t n_groups
        double* duals
        float* scores

    cdef struct Bags:
        const int64_t* starts
        size_t count

    cdef struct Prices:
        double positive, negative
        bool is_balanced

    cdef struct Stopping:
        double tolerance
        int max_epochs
        double max_passes
        bool (*interrupted)() noexcept nogil

    cdef struct Outcome:
        double primal, dual
        int epochs, rounds
        double passes
        bool converged

    unique_ptr[Space] block_space(const vector[Block]&) except +
    unique_ptr[Space] row_space(const Rows&) except +
    unique_ptr[Space] gram_space(const float*, size_t) except +
    Outcome descend(Space&, Examples, Stopping, uint64_t) except +
    Outcome descend_bags(Space&, Examples, int8_t*, double*, Prices, Bags, int, Stopping, uint64_t) except +
    bool relabel_bags "levan::relabel"(Bags, const float*, int8_t*)


cdef Block view(const uint8_t[:, ::1] codes, const float[:, ::1] extras, const float[::1] lower, float[::1] weights):
    return Block(&codes[0, 0], &extras[0, 0], &lower[0], codes.shape[0], codes.shape[1], extras.shape[1], &weights[0])


cdef class Problem:
    """Examples and their weights, for one call of `solve`. It keeps alive the arrays that it points into."""

    cdef unique_ptr[Space] space
    cdef Rows rows
    cdef object arrays

    @staticmethod
    def of_blocks(list blocks):
        cdef Problem self = Problem()
        cdef vector[Block] views
        for codes, extras, lower, weights in blocks:
            views.push_back(view(codes, extras, lower, weights))
        self.arrays = blocks
        self.space = block_space(views)
        return self

    @staticmethod
    def of_dense(list pieces, bool is_bytes, float bias, float[::1] weights):
        cdef Problem self = Problem()
        cdef const uint8_t[:, ::1] raw
        cdef const int64_t[::1] chosen
        cdef Py_ssize_t i
        for array, rows in pieces:
            raw, chosen = array.view("uint8"), rows
            for i in range(chosen.shape[0]):
                self.rows.values.push_back(&raw[chosen[i], 0])
        return self.with_rows(kBytes if is_bytes else kFloats, pieces, bias, weights)

    @staticmethod
    def of_sparse(
        const float[::1] values, const int32_t[::1] columns, const int64_t[::1] starts, float bias, float[::1] weights
    ):
        cdef Problem self = Problem()
        cdef Py_ssize_t i
        for i in range(starts.shape[0] - 1):
            self.rows.values.push_back(&values[starts[i]])
            self.rows.columns.push_back(&columns[starts[i]])
            self.rows.lengths.push_back(starts[i + 1] - starts[i])
        return self.with_rows(kSparse, (values, columns), bias, weights)

    @staticmethod
    def of_gram(const float[:, ::1] gram):
        cdef Problem self = Problem()
        self.arrays = gram
        self.space = gram_space(&gram[0, 0], gram.shape[0])
        return self

    cdef Problem with_rows(self, Kind kind, arrays, float bias, float[::1] weights):
        self.rows.kind, self.rows.bias, self.rows.weights = kind, bias, &weights[0]
        self.rows.n_features = weights.shape[0] - 1
        self.arrays = arrays, weights
        self.space = row_space(self.rows)
        return self

    def solve(
        self,
        int8_t[::1] labels,
        double[::1] costs,
        double[::1] duals,
        float[::1] scores,
        *,
        double tolerance,
        uint64_t seed,
        int max_epochs=2_000_000_000,
        double max_passes=float("inf"),
        const int64_t[::1] groups=None,
        size_t n_groups=0,
        const int64_t[::1] starts=None,
        double positive_cost=0,
        double negative_cost=0,
        bool is_balanced=False,
        int rounds=1,
    ):
        cdef Examples examples = Examples(&labels[0], &costs[0], NULL, labels.shape[0], &duals[0], &scores[0])
        if groups is not None:
            examples.groups, examples.n_groups = &groups[0], n_groups
        cdef Stopping stopping
        stopping.tolerance, stopping.interrupted = tolerance, signal_raised
        stopping.max_epochs, stopping.max_passes = max_epochs, max_passes
        cdef Outcome outcome
        cdef Bags bags
        cdef Prices prices = Prices(positive_cost, negative_cost, is_balanced)
        if starts is None:
            with nogil:
                outcome = descend(dereference(self.space), examples, stopping, seed)
        else:
            bags = Bags(&starts[0], starts.shape[0] - 1)
            with nogil:
                outcome = descend_bags(
                    dereference(self.space), examples, &labels[0], &costs[0], prices, bags, rounds, stopping, seed
                )
        pending_error()
        return outcome.primal, outcome.dual, outcome.epochs, outcome.converged, outcome.passes, outcome.rounds


def relabel(const int64_t[::1] starts, const float[::1] scores, int8_t[::1] labels):
    return relabel_bags(Bags(&starts[0], starts.shape[0] - 1), &scores[0], &labels[0])
