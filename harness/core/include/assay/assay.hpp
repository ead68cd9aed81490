#pragma once

// All that a plugin includes.

#include "assay/op.hpp"

#ifndef ASSAY_API_VERSION
#define ASSAY_API_VERSION 2
#endif

/// This one signature is the same in every version, so that a plugin built for another is refused before any of its
/// declarations runs.
extern "C" bool assay_register(int api_version, const char* op, bool extends, void (*declare)(assay::OpBuilder&));

#define ASSAY_JOIN_TOKENS(a, b) a##b
#define ASSAY_JOIN(a, b) ASSAY_JOIN_TOKENS(a, b)
#define ASSAY_REGISTER(op, extends, ...)                                  \
  [[maybe_unused]] static const bool ASSAY_JOIN(assay_op_, __COUNTER__) = \
      assay_register(ASSAY_API_VERSION, op, extends, __VA_ARGS__)

/// Declares an op: `ASSAY_OP("name", [](assay::OpBuilder& op) { ... });`
#define ASSAY_OP(op, ...) ASSAY_REGISTER(op, false, __VA_ARGS__)

/// Continues the declaration of an existing op, usually to add a variant that inherits its reference and checks.
#define ASSAY_EXTEND_OP(op, ...) ASSAY_REGISTER(op, true, __VA_ARGS__)
