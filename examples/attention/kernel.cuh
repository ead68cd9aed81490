#pragma once

// Flash attention, written to be read rather than to be fast: a warp takes 16 queries through the keys, 16 at a time,
// with an online softmax. Probabilities are rounded to bf16 for the tensor cores, which is why it needs `compute`.

#include "tiles.cuh"

namespace flash {

/// The steps that are easiest to get wrong. Assay's own tests replace each in turn.
struct Steps {
  __device__ static bool is_ahead(std::int64_t key, std::int64_t query) { return key > query; }
  __device__ static float rescaled(float sum, float factor) { return sum * factor; }
  __device__ static __nv_bfloat16 stored(float value) { return __float2bfloat16_rn(value); }
};

template <class Steps>
__device__ bool sees(const Attention& args, const Rows& queries, int query, const Rows& keys, int key) {
  return queries.has(query) && keys.has(key) &&
         !(args.causal && Steps::is_ahead(keys.first + key, queries.first + query));
}

template <class Steps>
__device__ bool skips(const Attention& args, const Rows& queries, const Rows& keys) {
  return args.causal && Steps::is_ahead(keys.first, queries.first + tile - 1);
}

/// The tile of a tensor with `positions` that this block owns.
__device__ inline Rows own_rows(const Attention& args, std::int64_t positions) {
  const std::int64_t tiles = (positions + tile - 1) / tile;
  return {blockIdx.x / tiles, blockIdx.x % tiles * tile, positions, args.dim};
}

template <class Steps>
__device__ void store(const Rows& rows, const HeadsView& view, const Sums& sums) {
  for_each(rows.dim, [&](int row, int column) {
    if (rows.has(row, column)) rows.in(view, row, column) = Steps::stored(sums.at[row][column]);
  });
}

template <class Steps>
__global__ void forward_kernel(Attention args) {
  __shared__ Operand q, k, v;
  __shared__ Sums o;
  __shared__ Scores scores;
  __shared__ Weights p;
  __shared__ float factors[tile];
  const Rows queries = own_rows(args, args.queries);
  const int query = threadIdx.x;  // Half of the lanes each keep one query's running maximum and sum
  float max = -INFINITY;
  float sum = 0;
  queries.load(q, args.q);
  for_each(args.dim, [&](int row, int column) { o.at[row][column] = 0; });

  for (Rows keys{queries.head, 0, args.keys, args.dim}; keys.has(0) && !skips<Steps>(args, queries, keys);
       keys.first += tile) {
    keys.load(k, args.k);
    keys.load(v, args.v);
    dot_products(scores, q, k, args.dim);
    if (query < tile) {
      float row[tile];
      const float old_max = max;
      for (int key = 0; key < tile; ++key) {
        row[key] =
            sees<Steps>(args, queries, query, keys, key) ? __fmul_rn(args.scale, scores.at[query][key]) : -INFINITY;
        max = fmaxf(max, row[key]);
      }
      const float shift = max == -INFINITY ? 0 : max;
      factors[query] = __expf(old_max - shift);
      sum *= factors[query];
      for (int key = 0; key < tile; ++key) {
        const float weight = __expf(row[key] - shift);
        sum += weight;
        p.at[query][key] = __float2bfloat16(weight);
      }
    }
    __syncwarp();
    for_each(args.dim,
             [&](int row, int column) { o.at[row][column] = Steps::rescaled(o.at[row][column], factors[row]); });
    multiply_add<false, false>(o, p, v, args.dim, tile);
  }

  if (query < tile) factors[query] = 1 / sum;
  if (query < tile && queries.has(query))
    args.log_sums[queries.head * args.queries + queries.first + query] = max + logf(sum);
  __syncwarp();
  for_each(args.dim, [&](int row, int column) { o.at[row][column] *= factors[row]; });
  store<Steps>(queries, args.o, o);
}

/// What the backward pass recomputes for one tile of queries and one of keys.
struct TilePair {
  Operand q, d_o, k, v;
  Scores scores, d_p;
  Weights p, d_scores;
  float log_sums[tile], mean_d_p[tile];

  __device__ void load_queries(const Attention& args, const Rows& queries) {
    queries.load(q, args.q);
    queries.load(d_o, args.d_o);
    if (const int query = threadIdx.x; query < tile && queries.has(query)) {
      float sum = 0;
      for (int i = 0; i < args.dim; ++i)
        sum += __bfloat162float(d_o.at[query][i]) * __bfloat162float(queries.in(args.o, query, i));
      mean_d_p[query] = sum;
      log_sums[query] = args.log_sums[queries.head * args.queries + queries.first + query];
    }
    __syncwarp();
  }

  __device__ void load_keys(const Attention& args, const Rows& keys) {
    keys.load(k, args.k);
    keys.load(v, args.v);
  }

  template <class Steps>
  __device__ void recompute(const Attention& args, const Rows& queries, const Rows& keys) {
    dot_products(scores, q, k, args.dim);
    dot_products(d_p, d_o, v, args.dim);
    for_each(tile, [&](int query, int key) {
      const bool seen = sees<Steps>(args, queries, query, keys, key);
      const float weight = seen ? __expf(__fmul_rn(args.scale, scores.at[query][key]) - log_sums[query]) : 0;
      p.at[query][key] = __float2bfloat16(weight);
      d_scores.at[query][key] =
          __float2bfloat16(seen ? args.scale * weight * (d_p.at[query][key] - mean_d_p[query]) : 0);
    });
  }
};

template <class Steps>
__global__ void query_gradient_kernel(Attention args) {
  __shared__ TilePair pair;
  __shared__ Sums d_q;
  const Rows queries = own_rows(args, args.queries);
  pair.load_queries(args, queries);
  for_each(args.dim, [&](int row, int column) { d_q.at[row][column] = 0; });
  for (Rows keys{queries.head, 0, args.keys, args.dim}; keys.has(0) && !skips<Steps>(args, queries, keys);
       keys.first += tile) {
    pair.load_keys(args, keys);
    pair.recompute<Steps>(args, queries, keys);
    multiply_add<false, false>(d_q, pair.d_scores, pair.k, args.dim, tile);
  }
  store<Steps>(queries, args.d_q, d_q);
}

template <class Steps>
__global__ void key_gradient_kernel(Attention args) {
  __shared__ TilePair pair;
  __shared__ Sums d_k, d_v;
  const Rows keys = own_rows(args, args.keys);
  pair.load_keys(args, keys);
  for_each(args.dim, [&](int row, int column) { d_k.at[row][column] = d_v.at[row][column] = 0; });
  for (Rows queries{keys.head, 0, args.queries, args.dim}; queries.has(0); queries.first += tile) {
    if (skips<Steps>(args, queries, keys)) continue;
    pair.load_queries(args, queries);
    pair.recompute<Steps>(args, queries, keys);
    multiply_add<true, false>(d_k, pair.d_scores, pair.q, args.dim, tile);
    multiply_add<true, false>(d_v, pair.p, pair.d_o, args.dim, tile);
  }
  store<Steps>(keys, args.d_k, d_k);
  store<Steps>(keys, args.d_v, d_v);
}

inline void launch(void (*kernel)(Attention), const Attention& args, std::int64_t positions, cudaStream_t stream) {
  const auto blocks = static_cast<unsigned>(args.heads * ((positions + tile - 1) / tile));
  if (blocks > 0) kernel<<<blocks, lanes, 0, stream>>>(args);
}

template <class Steps>
void forward(const Attention& args, cudaStream_t stream) {
  launch(forward_kernel<Steps>, args, args.queries, stream);
}

template <class Steps>
void backward(const Attention& args, cudaStream_t stream) {
  launch(query_gradient_kernel<Steps>, args, args.queries, stream);
  launch(key_gradient_kernel<Steps>, args, args.keys, stream);
}

}  // namespace flash
