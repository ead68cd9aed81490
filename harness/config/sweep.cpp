#include "harness/config/sweep.hpp"

#include <fmt/ranges.h>

#include "harness/core/types.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

/// "8x16", a plain number for one axis, or within a sweep a list of sizes.
std::string read_shape(const Node& node) {
  if (node.json().is_number()) return shape_text({node.integer(0)});
  if (!node.json().is_array()) return node.text();
  Shape shape;
  for (const Node& size : node.elements()) shape.push_back(size.integer(0));
  return shape_text(shape);
}

void require_unambiguous_shapes(const Node& node) {
  const Json& list = node.json();
  if (!list.is_array() || list.size() < 2 || !std::all_of(list.begin(), list.end(), is_integer)) return;
  const std::string shape = read_shape(node);
  const Shape sizes = parse_shape(shape).value_or(Shape{});
  throw node.complaint(
      fmt::format(R"(this could be one shape or a sweep of several; write "{}" for one, or ["{}"] for a sweep)", shape,
                  fmt::join(sizes, "\", \"")));
}

ParamValue read_param(const Node& node, const ParamSpec& spec) {
  switch (spec.kind) {
    case ParamSpec::Kind::real:
      return node.real();
    case ParamSpec::Kind::flag:
      return node.flag();
    case ParamSpec::Kind::choice:
      return spec.choices[node.choice("value", spec.choices)];
    case ParamSpec::Kind::shape:
      return read_shape(node);
    case ParamSpec::Kind::size:
    case ParamSpec::Kind::integer:
      break;
  }
  return node.integer();
}

double point_count(const Node& node, const Declaration& example) {
  double count = 1;
  for (const Node& member : node.members()) {
    const ParamSpec* spec = example.find_param(member.key());
    if (spec == nullptr) throw member.complaint(unknown_name("parameter", member.key(), names_in(example.params)));
    if (spec->kind == ParamSpec::Kind::shape) require_unambiguous_shapes(member);
    if (member.json().is_array()) count *= static_cast<double>(member.json().size());
  }
  return count;
}

/// The last parameter that the op declares varies fastest.
std::vector<Params> cross_product(const Node& node, const Declaration& example) {
  std::vector<Params> points(1);
  for (const ParamSpec& spec : example.params) {
    const std::optional<Node> values = node.find(spec.name);
    if (!values) continue;
    const std::vector<Node> choices = values->one_or_more();
    std::vector<Params> longer;
    for (const Params& point : points) {
      for (const Node& value : choices) longer.emplace_back(point)[spec.name] = read_param(value, spec);
    }
    points = std::move(longer);
  }
  return points;
}

}  // namespace

void require_within_limit(const Node& node, double cases) {
  if (cases <= max_cases) return;
  throw node.complaint(fmt::format("this makes at least {:.0f} cases, and the limit is {}", cases, max_cases));
}

std::vector<SweepPoint> read_sweep(const Node& node, const Declaration& example, double cases_before,
                                   double cases_each) {
  const std::vector<Node> objects = node.one_or_more();
  double count = 0;
  for (const Node& object : objects) count += point_count(object, example);
  require_within_limit(node, cases_before + cases_each * count);
  std::vector<SweepPoint> points;
  for (const Node& object : objects) {
    for (Params& params : cross_product(object, example)) points.push_back({std::move(params), object});
  }
  return points;
}

std::vector<DType> read_dtypes(const Node& node, const Declaration& example) {
  std::vector<DType> dtypes;
  for (const Node& element : node.one_or_more()) {
    const std::optional<DType> dtype = dtype_named(element.text());
    if (!dtype) throw element.complaint(unknown_name("dtype", element.text(), names_in(example.dtypes)));
    if (std::ranges::count(example.dtypes, *dtype) == 0) {
      throw element.complaint(fmt::format("unknown dtype \"{}\" for {}; the choices are {}", element.text(),
                                          example.name, join(names_in(example.dtypes))));
    }
    if (std::ranges::count(dtypes, *dtype) > 0)
      throw element.complaint(fmt::format("{} is listed twice", name_of(*dtype)));
    dtypes.push_back(*dtype);
  }
  return dtypes;
}

}  // namespace assay
