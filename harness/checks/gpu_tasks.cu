// The checks' tasks, for a truth that lies on the GPU.

#include "harness/bounds/comparison_tasks.hpp"
#include "harness/bounds/rounding_tasks.hpp"
#include "harness/checks/probe_tasks.hpp"
#include "harness/device/gpu_loops.cuh"

namespace assay {

ASSAY_GPU_TASK(ChangeEach<AtLeastRow>);
ASSAY_GPU_TASK(ChangeEach<BoundOf>);
ASSAY_GPU_TASK(ChangeEach<CoveringFlip>);
ASSAY_GPU_TASK(ChangeEach<Jittered>);
ASSAY_GPU_TASK(ChangeEach<Magnitude>);
ASSAY_GPU_TASK(ChangeEach<NegativeZerosAs>);
ASSAY_GPU_TASK(ChangeEach<Nudged>);
ASSAY_GPU_TASK(ChangeEach<Rescaled>);
ASSAY_GPU_TASK(ChangeEach<Rounded>);
ASSAY_GPU_TASK(ChangeEach<StoredTerm>);
ASSAY_GPU_TASK(ChangeEach<StoredTermError>);
ASSAY_GPU_TASK(ChangeEach<ValueAt>);
ASSAY_GPU_TASK(ChangeEach<Widened>);
ASSAY_GPU_TASK(ChangeEach<WithAllBits>);
ASSAY_GPU_TASK(MarkWrong<FloatErrors>);
ASSAY_GPU_TASK(MarkWrong<IntegerErrors<CanFlip>>);
ASSAY_GPU_TASK(PoolSize);
ASSAY_GPU_TASK(PoolSquares);
ASSAY_GPU_TASK(ReadPoints);
ASSAY_GPU_TASK(RightRanks);

ASSAY_GPU_FOLD(AddDeviation);
ASSAY_GPU_FOLD(Differences);
ASSAY_GPU_FOLD(FindReach);
ASSAY_GPU_FOLD(FindResolution);
ASSAY_GPU_FOLD(FloatErrors);
ASSAY_GPU_FOLD(IntegerErrors<CanFlip>);
ASSAY_GPU_FOLD(MaskCensus);
ASSAY_GPU_FOLD(PlaceProbe);
ASSAY_GPU_FOLD(SumOfSquares);
ASSAY_GPU_FOLD(ValueCensus);
ASSAY_GPU_FOLD(WeighProbe);
ASSAY_GPU_FOLD(WeightedChange);

}  // namespace assay
