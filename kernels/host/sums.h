// A running sum in each lane of a vector.
#ifndef SP_KERNELS_HOST_SUMS_H
#define SP_KERNELS_HOST_SUMS_H

#include "kernels/host/vector.h"

namespace SP_TARGET {

// If `Carries`, they keep the rounding error of each addition, as Total<F64> does.
template <class Float, bool Carries>
struct Sums {
    Vec<Float> sum = {};

    void add(Vec<Float> terms) { sum += terms; }
    void add(Sums other) { sum += other.sum; }
    template <size_t (*Source)(size_t)>
    Sums picked() const {
        return {pick<Source>(sum, sum)};
    }
    Vec<Float> rounded() const { return sum; }
};

template <class Float>
struct Sums<Float, true> {
    Vec<Float> sum = {}, error = {};

    void add(Vec<Float> terms) {
        const Vec<Float> total = sum + terms;
        const Vec<Float> theirs = total - sum;
        error += (sum - (total - theirs)) + (terms - theirs);
        sum = total;
    }
    void add(Sums other) {
        error += other.error;
        add(other.sum);
    }
    template <size_t (*Source)(size_t)>
    Sums picked() const {
        return {pick<Source>(sum, sum), pick<Source>(error, error)};
    }
    // An infinite sum leaves a NaN error.
    Vec<Float> rounded() const { return magnitudes(error) < highest<Float>() ? sum + error : sum; }
};

} // namespace SP_TARGET

#endif
